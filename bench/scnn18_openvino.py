"""SCNN-18's inference in OpenVINO, at its best batch size and performance hint.

    python scnn18_openvino.py --precision bf16

Prints one JSON line with clips per second. The graph is built from the PyTorch peer's layers, with the
one-sided padding that OpenVINO has and PyTorch lacks, and is checked against that peer's output.
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import torch
from scnn18_torch import Scnn18, spectrogram

BATCHES = (1, 2, 4, 8, 16)
HINTS = ("LATENCY", "THROUGHPUT")


def graph(model: Scnn18, batch: int) -> ov.Model:
    x = parameter = ops.parameter([batch, 1, 63, 1024], np.float32)
    block: Any
    for block in model.blocks:
        conv, norm = block.conv, block.norm
        rows = conv.padding[0]
        x = ops.convolution(x, conv.weight.numpy(), conv.stride, [rows, 0], [rows, block.trim], [1, 1])
        x = ops.relu(ops.add(x, conv.bias.numpy().reshape(1, -1, 1, 1)))
        statistics = (norm.weight, norm.bias, norm.running_mean, norm.running_var)
        x = ops.batch_norm_inference(x, *(values.numpy() for values in statistics), norm.eps)
        if block.pool:
            x = ops.max_pool(x, block.pool, [1, 1], [0, 0], [0, 0], block.pool).output(0)
    x = ops.reshape(ops.transpose(x, [0, 2, 3, 1]), [batch, -1], False)
    x = ops.add(ops.matmul(x, model.dense.weight.numpy(), False, True), model.dense.bias.numpy())
    return ov.Model([x], [parameter])


def rate(compiled: ov.CompiledModel, clips: np.ndarray, seconds: float) -> float:
    """Keeps as many requests going as OpenVINO asks for."""
    requests = ov.AsyncInferQueue(compiled)
    done, began = 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        requests.start_async(clips, share_inputs=True)
        done += len(clips)
    requests.wait_all()
    return done / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--seconds", type=float, default=1, help="for each setting; the best gets 20 times that")
    args = parser.parse_args()

    model: Any = Scnn18().requires_grad_(False)
    clips = spectrogram(torch.randn(max(BATCHES), 32000) * 0.1).contiguous()
    # Statistics of its own, or every norm would be the identity and be optimised away.
    for block in model.blocks:
        block.norm.momentum = 1.0
    model(clips[:2])
    model.eval()
    core = ov.Core()
    found = core.compile_model(graph(model, 1), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(clips[:1].numpy())[0]
    np.testing.assert_allclose(found, model(clips[:1]).numpy(), atol=1e-2)

    def timed(batch: int, hint: str, seconds: float) -> float:
        settings = {"INFERENCE_PRECISION_HINT": args.precision, "PERFORMANCE_HINT": hint}
        compiled = core.compile_model(graph(model, batch), "CPU", settings)
        rate(compiled, clips[:batch].numpy(), seconds / 10)
        return rate(compiled, clips[:batch].numpy(), seconds)

    rates = {(batch, hint): timed(batch, hint, args.seconds) for batch in BATCHES for hint in HINTS}
    batch, hint = max(rates, key=lambda setting: rates[setting])
    result = {"batch": batch, "hint": hint, "clips_per_s": round(timed(batch, hint, 20 * args.seconds), 1)}
    print(json.dumps({"peer": f"openvino {ov.get_version()}", "precision": args.precision, **result}))


if __name__ == "__main__":
    main()
