"""Writes what torchvggish makes of a test signal with random weights, for vggish.rs to check against.

With no argument, the network is narrowed to a few channels and goes to the folder vggish beside this file. With a
folder, the whole network (288 MB) goes there; name that folder in TUTTI_TEST_VGGISH. Nothing is downloaded.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvggish import torchvggish, vggish_input


def signal() -> np.ndarray:
    """Two seconds of a rising tone in noise, in whole numbers that Rust can repeat exactly."""
    n = np.arange(32_000, dtype=np.int64)
    return 4 * ((n * n // 23) % 4096 - 2048) + (n * n * n + 7 * n) % 2003 - 1001


def narrow(model: nn.Module) -> None:
    """Gives each layer a few outputs, and leaves the order of the layers and `forward` as they are."""
    inputs, widths = 1, iter([4, 5, 6, 7, 6, 5, 24, 20, 16])
    for layers in (model.features, model.embeddings):
        assert isinstance(layers, nn.Sequential)
        for index, layer in enumerate(layers):
            if isinstance(layer, nn.Conv2d):
                layers[index] = nn.Conv2d(inputs, inputs := next(widths), 3, padding=1)
            elif isinstance(layer, nn.Linear):
                layers[index] = nn.Linear(inputs * (24 if index == 0 else 1), inputs := next(widths))


def main() -> None:
    torch.manual_seed(0)
    model = torchvggish.VGG(torchvggish.make_layers(), postprocess=False)
    if len(sys.argv) < 2:
        narrow(model)
    # With PyTorch's own initial weights, little but the last biases would reach the output.
    for name, parameter in model.named_parameters():
        if name.endswith("weight"):
            nn.init.kaiming_normal_(parameter)

    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_suffix("")
    folder.mkdir(exist_ok=True)
    # The published file is older than PyTorch's zip format.
    torch.save(model.state_dict(), folder / "weights.pth", _use_new_zipfile_serialization=False)
    patches = vggish_input.waveform_to_examples(signal() / 32_768, 16_000).detach()
    expected = {"log_mel": patches.flatten()[::37], "embeddings": model(patches).flatten()}
    rounded = {name: [round(value, 6) for value in values.tolist()] for name, values in expected.items()}
    (folder / "expected.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
