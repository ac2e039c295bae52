"""Times `tutti train` and `tutti predict` beside their peers, one after the other on this machine.

    python bench/side_by_side.py target/release/tutti [--precision f32] [--avx2] [--rows train150 predict]

Needs PyTorch, OpenVINO, and tcmalloc, which makes PyTorch faster. The peers are timed in their steady
state, with their spectrograms made beforehand. Tutti is timed from the start of each command to its end:
decoding, spectrograms, checkpoints, the batch-norm pass and validation all count against it.
"""

import argparse
import ctypes.util
import itertools
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import CLIP_SAMPLES, measure, settings, write_noise

ROWS = ("train150", "train32", "predict", "cores")
TRAINING_EPOCHS = 3
INFERENCE_CLIPS = 300
MEMBERS = 21
SHOWN = ("peer", "precision", "batch", "hint")
# Each library has its own switch.
AVX2 = {
    "TUTTI_MAX_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}

Timing = dict[str, Any]


@dataclass
class Bench:
    arguments: argparse.Namespace
    folder: Path
    tcmalloc: str

    def tutti(self, arguments: str, clips: int, **variables: str) -> Timing:
        variables |= settings(self.folder) | (AVX2 if self.arguments.avx2 else {})
        variables["TUTTI_PRECISION"] = self.arguments.precision
        run = measure([str(self.arguments.tutti.resolve()), *arguments.split()], self.folder, variables)
        return {"clips_per_s": round(clips / run.seconds, 1), "peak_megabytes": round(run.peak_megabytes)}

    def peer_precision(self) -> str:
        """Under `auto` that is bf16 where the processor multiplies it. Elsewhere the peers are faster in f32."""
        if self.arguments.precision != "auto":
            return str(self.arguments.precision)
        return "bf16" if "avx512_bf16" in Path("/proc/cpuinfo").read_text() and not self.arguments.avx2 else "f32"

    def peer(self, script: str, arguments: str = "", **variables: str) -> Timing:
        path = Path(__file__).resolve().with_name(script)
        command = [sys.executable, str(path), "--precision", self.peer_precision(), *arguments.split()]
        run = measure(command, self.folder, variables | (AVX2 if self.arguments.avx2 else {}))
        shown = {key: value for key, value in json.loads(run.output).items() if key in SHOWN}
        rate = json.loads(run.output)["clips_per_s"]
        return shown | {"clips_per_s": rate, "peak_megabytes": round(run.peak_megabytes)}

    def torch(self, job: str, batch: int, clips: int) -> Timing:
        # Only here: OpenVINO aborts under it.
        arguments = f"{job} --compile --batch {batch} --steps {clips // batch}"
        return self.peer("scnn18_torch.py", arguments, LD_PRELOAD=self.tcmalloc)

    def train(self, batch: int, clips: int, epochs: int, **variables: str) -> Timing:
        clips -= clips % batch
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            for label in ("a", "b"):
                write_noise(Path(folder, "train", label, f"train-{label}.wav"), clips // 2 * CLIP_SAMPLES)
            recipe = f"--members 1 --epochs {epochs} --batch {batch} --store {folder}/store"
            return self.tutti(
                f"train timed --train {folder}/train --validation held {recipe}", clips * epochs, **variables
            )

    def cores(self, clips: int) -> tuple[Timing, list[Timing]]:
        """Two commands of one thread, run at once, share only the machine: they show what a second core can give."""

        def train(threads: str) -> Timing:
            return self.train(150, clips, 2, RAYON_NUM_THREADS=threads)

        ours, one = train("2"), train("1")
        with ThreadPoolExecutor(2) as pool:
            apart = sum(timing["clips_per_s"] for timing in pool.map(train, ["1", "1"]))
        return ours, [one | {"peer": "one thread", "two_at_once": round(apart / one["clips_per_s"], 2)}]

    def row(self, name: str, turn: int) -> tuple[Timing, list[Timing]]:
        """Tutti's timing, and those to compare it with."""
        if name == "predict":
            self.tutti(f"train many --train few --validation held --members {MEMBERS} --epochs 1", 0)
            write_noise(self.folder / f"new{turn}" / f"new{turn}.wav", INFERENCE_CLIPS * CLIP_SAMPLES)
            ours = self.tutti(f"predict many new{turn} --out new{turn}.csv", INFERENCE_CLIPS * MEMBERS)
            openvino = self.peer("scnn18_openvino.py")
            return ours, [openvino, *(self.torch("infer", batch, clips=800) for batch in self.arguments.torch_batches)]
        if name == "cores":
            return self.cores(self.arguments.clips // 2)
        batch = int(name.removeprefix("train"))
        return self.train(batch, self.arguments.clips, TRAINING_EPOCHS), [self.torch("train", batch, clips=300)]

    def run(self) -> None:
        for name in ("few", "held"):
            for label in ("a", "b"):
                write_noise(self.folder / name / label / f"{name}-{label}.wav", 2 * CLIP_SAMPLES)
        for name, turn in itertools.product(self.arguments.rows, range(self.arguments.rounds)):
            ours, peers = self.row(name, turn)
            ratio = round(ours["clips_per_s"] / max(peer["clips_per_s"] for peer in peers), 2)
            print(json.dumps({"what": name, "ratio": ratio, "tutti": ours, "peers": peers}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutti", type=Path, help="a release build")
    parser.add_argument("--precision", choices=["auto", "f32", "bf16"], default="auto")
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off on both sides")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--rounds", type=int, default=1, help="of each row, for a machine whose speed drifts")
    parser.add_argument("--clips", type=int, default=2400, help="in the training set")
    parser.add_argument("--torch-batches", nargs="+", type=int, default=(1, 4, 8, 16, 32), help="to try in inference")
    arguments = parser.parse_args()
    tcmalloc = ctypes.util.find_library("tcmalloc_minimal")
    if tcmalloc is None:
        sys.exit("install tcmalloc (libtcmalloc-minimal4), or PyTorch would be timed below its best")
    with tempfile.TemporaryDirectory() as folder:
        Bench(arguments, Path(folder), tcmalloc).run()


if __name__ == "__main__":
    main()
