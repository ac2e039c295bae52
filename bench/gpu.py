"""Checks Tutti on a GPU and times it beside PyTorch, in under eight minutes.

    xz -c target/release/tutti > tutti.xz        # built anywhere, with --features cuda
    python3 bench/gpu.py tutti.xz --out gpu.json

Needs CUDA and PyTorch, and neither Rust nor a network. A step that fails or runs out of time is recorded,
and the rest go on. `--rehearse` runs the same steps with no GPU, on a build with `--features vulkan`.
"""

import argparse
import contextlib
import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from measure import CLIP_SAMPLES, settings, write_noise

PEER = Path(__file__).resolve().with_name("scnn18_torch.py")


@dataclass(frozen=True)
class Plan:
    """Where each side runs, and how much it does."""

    device: str = "cuda:0"
    demo_device: str = "cuda:0"
    peer_device: str = "cuda"
    precision: str = "auto"
    bench: str = "--batch 150 --seconds 3"
    peer_sizes: str = "--batch 150 --steps 40"
    cluster_clips: int = 64
    cluster_recipe: str = "--members 4 --epochs 20 --batch 16"
    seconds: float = 465


# A driver in software trains a few clips a second, so the demo's 10,000 are left to the CPU.
REHEARSAL = Plan(
    device="vulkan",
    demo_device="cpu",
    peer_device="cpu",
    precision="bf16",
    bench="--batch 2 --members 2 --seconds 1",
    peer_sizes="--batch 2 --steps 1",
    cluster_clips=2,
    cluster_recipe="--members 2 --epochs 2 --batch 2",
    seconds=2400,
)


@dataclass
class Run:
    plan: Plan
    folder: Path
    out: Path
    began: float = field(default_factory=time.monotonic)
    steps: dict[str, Any] = field(default_factory=dict)

    def step(self, name: str, share: float, work: Callable[[float], Any]) -> None:
        """Records what `work` gives or raises. It is told when to stop: after a share of the whole time."""
        began = time.monotonic()
        try:
            record = {
                "ok": True,
                "result": work(min(began + share * self.plan.seconds, self.began + self.plan.seconds)),
            }
        except (RuntimeError, OSError, ValueError, LookupError, TypeError) as error:
            record = {"ok": False, "error": str(error)}
        self.steps[name] = {**record, "seconds": round(time.monotonic() - began, 1)}
        print(f"{name}: {'ok' if record['ok'] else record['error']} ({self.steps[name]['seconds']} s)", flush=True)

    @contextlib.contextmanager
    def start(self, command: list[str], variables: dict[str, str]) -> Iterator[Callable[[float], str]]:
        """Starts a command, and gives a way to wait for its output. It is killed, with its children, on leaving."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
            child = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | variables, stdout=output, stderr=log, start_new_session=True
            )

            def finish(deadline: float) -> str:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(max(0, deadline - time.monotonic()))
                output.seek(0)
                log.seek(0)
                if child.returncode != 0:
                    how = "ran out of time" if child.returncode is None else f"exited with {child.returncode}"
                    raise RuntimeError(f"{how}: {output.read()[-2000:]}{log.read()[-2000:]}")
                return output.read()

            try:
                yield finish
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()

    def start_tutti(self, arguments: str) -> contextlib.AbstractContextManager[Callable[[float], str]]:
        device = {"TUTTI_DEVICE": self.plan.device, "TUTTI_PRECISION": self.plan.precision}
        return self.start([str(self.folder / "tutti"), *arguments.split(), "--json"], settings(self.folder) | device)

    def tutti(self, arguments: str, deadline: float) -> dict[str, Any]:
        with self.start_tutti(arguments) as finish:
            return json.loads(finish(deadline))

    def start_peer(self, arguments: str, cache: str) -> contextlib.AbstractContextManager[Callable[[float], str]]:
        arguments += f" --precision bf16 --device {self.plan.peer_device} {self.plan.peer_sizes}"
        caches = {"TORCHINDUCTOR_CACHE_DIR": self.folder / cache, "TRITON_CACHE_DIR": self.folder / "triton"}
        return self.start([sys.executable, str(PEER), *arguments.split()], {k: str(v) for k, v in caches.items()})

    def peer(self, arguments: str, deadline: float) -> dict[str, Any]:
        with self.start_peer(arguments, "inductor") as finish:
            return json.loads(finish(deadline).splitlines()[-1])

    def demo(self, deadline: float) -> dict[str, Any]:
        datasets = self.tutti(f"demo --store demo-store --device {self.plan.demo_device}", deadline)["datasets"]
        accuracies = {dataset["name"]: dataset["accuracy"] for dataset in datasets}
        if max(accuracies.values()) < 0.7:
            raise RuntimeError(f"the members learnt little: {accuracies}")
        return accuracies

    def cluster(self, deadline: float) -> dict[str, Any]:
        """Two workers on the GPU must give the very members that one command gives alone."""
        for name in ("train/a", "train/b", "held/a", "held/b"):
            write_noise(
                self.folder / name / f"{name.replace('/', '-')}.wav", self.plan.cluster_clips // 2 * CLIP_SAMPLES
            )
        train = f"train noise --train train --validation held {self.plan.cluster_recipe}"
        with contextlib.ExitStack() as running:
            alone = running.enter_context(self.start_tutti(f"{train} --store alone"))
            running.enter_context(self.start_tutti("coordinator --store shared --listen 127.0.0.1:0 --join-file join"))
            while not (self.folder / "join").exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            for _ in range(2):
                running.enter_context(self.start_tutti("worker --join-file join"))
            while len(self.tutti("status --join-file join", deadline)["workers"]) < 2:
                time.sleep(1)
            self.tutti(f"{train} --join-file join", deadline)
            alone(deadline)
            members = [
                self.tutti(f"ensemble show noise {place}", deadline)["members"]
                for place in ("--join-file join", "--store alone")
            ]
        if members[0] != members[1]:
            raise RuntimeError(f"the members differ: {members}")
        return {"members": members[0]}

    def everything(self) -> None:
        # Nothing is timed yet, so PyTorch compiles meanwhile. Only Triton's binaries are kept: it chooses among
        # them again later, on a quiet GPU.
        with contextlib.ExitStack() as warming, ThreadPoolExecutor() as pool:
            if self.plan.peer_device != "cpu":
                for job in ("train", "infer"):
                    warming.enter_context(self.start_peer(f"{job} --compile", "warming"))
            self.step("kernels against the oracle", 0.3, lambda end: self.tutti("doctor --precision auto", end))
            list(pool.map(self.step, ["demo", "cluster"], [0.25, 0.25], [self.demo, self.cluster]))
        self.step("fused", 0.3, lambda end: self.tutti(f"bench --kernels {self.plan.bench}", end))
        self.step("plain", 0.12, lambda end: self.tutti(f"bench --plain --precision f32 {self.plan.bench}", end))
        self.step("eager training", 0.06, lambda end: self.peer("train", end))
        self.step("eager inference", 0.06, lambda end: self.peer("infer", end))
        self.step("compiled inference", 0.4, lambda end: self.peer("infer --compile", end))
        # Its tuning takes longest by far, so it has all the time that is left.
        self.step("compiled training", 1, lambda end: self.peer("train --compile", end))

    def result(self, step: str) -> dict[str, Any]:
        return self.steps[step].get("result", {})

    def report(self) -> None:
        print(f"\n{'kernel':42}{'µs':>12}{'GB/s':>10}")
        for kernel in self.result("fused").get("kernels", []):
            name, seconds = f"{kernel['pass']}, {kernel['name']}", kernel["seconds"]
            print(f"{name:42}{seconds * 1e6:12.1f}{kernel['bytes'] / seconds / 1e9:10.1f}")
        rates = {}
        for job in ("training", "inference"):
            row = {path: self.result(path).get(f"{job}_clips_per_second") for path in ("fused", "plain")}
            row |= {mode: self.result(f"{mode} {job}").get("clips_per_s") for mode in ("eager", "compiled")}
            row["fused over compiled"] = row["fused"] and row["compiled"] and row["fused"] / row["compiled"]
            shown = (f"{name} {'-' if rate is None else f'{rate:.2f}'}" for name, rate in row.items())
            print(f"\n{job}, clips a second: {', '.join(shown)}")
            rates[job] = row
        self.out.write_text(json.dumps({"clips_per_second": rates, "steps": self.steps}, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="tutti, compressed with xz")
    parser.add_argument("--out", type=Path, default=Path("gpu.json"), help="where the JSON goes")
    parser.add_argument("--rehearse", action="store_true", help="use a Vulkan driver and the CPU, at tiny sizes")
    parser.add_argument("--seconds", type=float, help="the time to allow, if not eight minutes")
    arguments = parser.parse_args()
    plan = REHEARSAL if arguments.rehearse else Plan()
    with tempfile.TemporaryDirectory() as folder:
        run = Run(replace(plan, seconds=arguments.seconds or plan.seconds), Path(folder), arguments.out)
        try:
            run.out.touch()
            with lzma.open(arguments.binary) as packed, open(run.folder / "tutti", "wb") as binary:
                shutil.copyfileobj(packed, binary)
        except (OSError, EOFError, lzma.LZMAError) as error:
            parser.error(f"cannot unpack {arguments.binary} or write {run.out}: {error}")
        (run.folder / "tutti").chmod(0o755)
        run.everything()
        run.report()
    sys.exit(not all(step["ok"] for step in run.steps.values()))


if __name__ == "__main__":
    main()
