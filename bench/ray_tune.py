"""The overhead of Ray Tune and of Tutti's coordinator, on the same equal short trials.

    python ray_tune.py [--trials 21] [--parallel 3] [--seconds 1] [--repeats 3]

A trial sleeps, then saves a result of a member's size. Overhead is the time beyond the sleeping.
Both sides start their clock with the cluster up. Ray reuses its actors, keeps one logger, and
is warmed by one run that does not count. Tutti syncs each result to disk, and Ray does not.

The last line printed is JSON. Ray listens on every interface, so run this in a network namespace.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

# Ray reads these as it is imported.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"

import ray
from ray import tune

REPOSITORY = Path(__file__).resolve().parent.parent


class Trial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        began = time.time()
        time.sleep(self.config["seconds"])
        return {"done": True, "began": began}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        Path(checkpoint_dir, "member").write_bytes(b"\1" * self.config["bytes"])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


def time_ray(args: argparse.Namespace, folder: str) -> tuple[float, float]:
    """Seconds for the whole run, and for the part of it after its last actor had started."""
    tuner = tune.Tuner(
        Trial,
        param_space={"seconds": args.seconds, "bytes": args.bytes},
        tune_config=tune.TuneConfig(num_samples=args.trials, reuse_actors=True),
        run_config=tune.RunConfig(
            storage_path=tempfile.mkdtemp(dir=folder),
            verbose=0,
            # Ray reads its results back from what this logger writes.
            callbacks=[tune.logger.JsonLoggerCallback()],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
        ),
    )
    time.sleep(2)  # Ray refills its pool of worker processes.
    began = time.time()
    results = list(tuner.fit())
    ended = time.time()
    assert [Path(result.checkpoint.path, "member").stat().st_size for result in results] == [args.bytes] * args.trials
    first_starts: dict[int, float] = {}
    for metrics in sorted((result.metrics for result in results), key=lambda metrics: metrics["began"]):
        first_starts.setdefault(metrics["pid"], metrics["began"])
    assert len(first_starts) == args.parallel, f"Ray used {len(first_starts)} actors"
    return ended - began, ended - max(first_starts.values())


def time_tutti(args: argparse.Namespace) -> float:
    trials = ["trials", *map(str, [args.trials, args.parallel, args.seconds, args.bytes])]
    ran = subprocess.run([*shlex.split(args.tutti), *trials], cwd=REPOSITORY, check=True, stdout=subprocess.PIPE)
    return float(json.loads(ran.stdout)["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=21)
    parser.add_argument("--parallel", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of a trial")
    parser.add_argument("--bytes", type=int, default=4_000_000, help="the size of its result")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tutti", default="cargo bench -q -p tutti-coordinator --bench cluster --")
    args = parser.parse_args()

    tutti = [time_tutti(args) for _ in range(args.repeats)]
    with tempfile.TemporaryDirectory() as folder:
        ray.init(address="local", num_cpus=args.parallel, include_dashboard=False, log_to_driver=False)
        try:
            whole, started = zip(*[time_ray(args, folder) for _ in range(1 + args.repeats)][1:], strict=True)
        finally:
            ray.shutdown()

    sleeping = math.ceil(args.trials / args.parallel) * args.seconds
    runs = {"tutti": tutti, "ray": list(whole), "ray_once_actors_have_started": list(started)}
    overheads = {side: [round(run - sleeping, 3) for run in seconds] for side, seconds in runs.items()}
    ratio = statistics.median(overheads["tutti"]) / statistics.median(overheads["ray"])
    print(json.dumps({"ray": ray.__version__, "sleeping": sleeping, "overheads": overheads, "ratio": round(ratio, 4)}))


if __name__ == "__main__":
    main()
