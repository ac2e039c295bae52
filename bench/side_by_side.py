"""Times `tutti train` and `tutti predict` beside `torch.compile`, one after the other on this machine.

    python bench/side_by_side.py target/release/tutti [--precision f32]

Needs PyTorch, and tcmalloc, which makes PyTorch faster. PyTorch is timed in its steady state, with its
spectrograms made beforehand. Tutti is timed from the start of each command to its end: decoding,
spectrograms, checkpoints, the batch-norm pass and validation all count against it.
"""

import argparse
import ctypes.util
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import wave
from dataclasses import asdict, dataclass
from pathlib import Path

CLIP_BYTES = 2 * 32_000
TRAINING_CLIPS = 2400  # A whole number of batches of 150 and of 32.
TRAINING_EPOCHS = 3
INFERENCE_CLIPS = 1000
MEMBERS = 21
PEER_INFERENCE_BATCHES = (1, 4, 8, 16, 32)


@dataclass
class Timing:
    clips_per_second: float
    peak_megabytes: float


def measure(command: list[str], folder: Path, variables: dict[str, str]) -> tuple[str, float, float]:
    """Runs a command, and gives its output, its seconds and its peak memory in MB."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return output, time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def write_noise(path: Path, clips: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(random.Random(path.name).randbytes(clips * CLIP_BYTES))


@dataclass
class Bench:
    binary: Path
    precision: str
    folder: Path
    tcmalloc: str

    def tutti(self, arguments: str, clips: int) -> Timing:
        settings = {"TUTTI_DEVICE": "cpu", "TUTTI_PRECISION": self.precision, "TUTTI_LOG": "warn"}
        settings["TUTTI_SECRETS"] = str(self.folder / "secrets.json")
        _, seconds, megabytes = measure([str(self.binary), *arguments.split()], self.folder, settings)
        return Timing(clips / seconds, megabytes)

    def peer(self, job: str, batch: int, clips: int) -> Timing:
        script = Path(__file__).resolve().with_name("scnn18_torch.py")
        arguments = f"{job} --compile --precision {self.precision} --batch {batch} --steps {clips // batch}"
        command = [sys.executable, str(script), *arguments.split()]
        output, _, megabytes = measure(command, self.folder, {"LD_PRELOAD": self.tcmalloc})
        return Timing(json.loads(output)["clips_per_s"], megabytes)

    def run(self) -> dict[str, tuple[Timing, Timing]]:
        for name, clips in (("train", TRAINING_CLIPS), ("few", 4), ("held", 4)):
            for label in ("a", "b"):
                write_noise(self.folder / name / label / f"{name}-{label}.wav", clips // 2)
        write_noise(self.folder / "new" / "new.wav", INFERENCE_CLIPS)

        rows = {}
        for batch in (150, 32):
            recipe = f"--members 1 --epochs {TRAINING_EPOCHS} --batch {batch} --store store-{batch}"
            ours = self.tutti(f"train timed --train train --validation held {recipe}", TRAINING_CLIPS * TRAINING_EPOCHS)
            rows[f"train, batch {batch}"] = ours, self.peer("train", batch, clips=450)

        self.tutti(f"train many --train few --validation held --members {MEMBERS} --epochs 1", 0)
        ours = self.tutti("predict many new --out new.csv", INFERENCE_CLIPS * MEMBERS)
        peers = {batch: self.peer("infer", batch, clips=800) for batch in PEER_INFERENCE_BATCHES}
        best = max(peers, key=lambda batch: peers[batch].clips_per_second)
        rows[f"predict, {MEMBERS} members (peer at its best batch, {best})"] = ours, peers[best]
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutti", type=Path, help="a release build")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="bf16")
    arguments = parser.parse_args()
    tcmalloc = ctypes.util.find_library("tcmalloc_minimal")
    if tcmalloc is None:
        sys.exit("install tcmalloc (libtcmalloc-minimal4), or PyTorch would be timed below its best")
    with tempfile.TemporaryDirectory() as folder:
        rows = Bench(arguments.tutti.resolve(), arguments.precision, Path(folder), tcmalloc).run()
    for name, (ours, peer) in rows.items():
        ratio = round(ours.clips_per_second / peer.clips_per_second, 2)
        print(json.dumps({"what": name, "tutti": asdict(ours), "torch": asdict(peer), "ratio": ratio}))


if __name__ == "__main__":
    main()
