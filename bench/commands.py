"""Times Tutti's commands on one input, alone and against a cluster on loopback.

    cargo build --release --workspace
    python bench/commands.py target/release FOLDER --files 100000 --seconds 0.1     # ten classes
    python bench/commands.py target/release FOLDER --files 1 --seconds 36000        # one long recording

The audio stays in FOLDER for the next run. The ensemble has 21 members and ten classes. Their predictions
for the input are made up by `stand-in`, a worker that stores objects of the real size and computes nothing;
side_by_side.py times real inference. All else is done by the real commands, coordinator and worker.
"""

import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import CLASSES, CLIP_SAMPLES, measure, noise_arguments, noise_set, settings, write_noise


@dataclass
class Bench:
    build: Path
    folder: Path
    source: Path
    rounds: int
    variables: dict[str, str] = field(default_factory=dict)

    def tutti(self, arguments: str, name: str | None = None, rounds: int = 1) -> str:
        """Runs a command, and if it has a name, prints its median time and its peak memory."""
        command = [str(self.build / "tutti"), *(word.format(source=self.source) for word in arguments.split())]
        runs = [measure(command, self.folder, settings(self.folder) | self.variables) for _ in range(rounds)]
        if name:
            seconds, megabytes = statistics.median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)
            row = {"what": name, "cluster": bool(self.variables), "seconds": round(seconds, 3), "MB": round(megabytes)}
            print(json.dumps(row), flush=True)
        return runs[-1].output

    @contextmanager
    def running(self, arguments: str) -> Iterator[None]:
        command, variables = [str(self.build / "tutti"), *arguments.split()], os.environ | settings(self.folder)
        with subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.terminate()

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Commands inside reach the store only through the coordinator."""
        join = self.folder / "join"
        with self.running("coordinator --listen 127.0.0.1:0 --join-file join"):
            while not join.exists():
                time.sleep(0.01)
            self.variables = {"TUTTI_JOIN_FILE": str(join)}
            yield
        self.variables = {}

    def repeat(self) -> None:
        """The commands that find their work done."""
        for name, arguments in {
            "status": "status",
            "estimate again": "estimate e input",
            "estimate again, by path": "estimate e input={source}",
            "queue again": "queue e input --include-labelled --out queue.csv",
            "queue again, by path": "queue e input={source} --include-labelled --out queue.csv",
            "predict again": "predict e input --out predictions.csv",
            "run again": "run --ensemble e --estimate input --out results",
            "report again": "report e input --out report.html",
            "audit again": "audit e input --out audit.csv",
            "dataset add again": "dataset add input {source}",
            "dataset show": "dataset show input",
            "dataset list": "dataset list",
            "dataset export-labels": "dataset export-labels input --out labels.csv",
            "ensemble show": "ensemble show e",
            "ensemble export": "ensemble export e members",
            "gc": "gc",
        }.items():
            self.tutti(arguments, name, self.rounds)

    def answer_queue(self) -> None:
        with open(self.folder / "queue.csv", newline="") as queue:
            clips = [row["clip"] for row in csv.DictReader(queue)]
        (self.folder / "answers.csv").write_text("clip,label\n" + "".join(f"{clip},class0\n" for clip in clips))
        self.tutti("dataset import-labels input answers.csv", "dataset import-labels")
        self.tutti("estimate e input", "estimate after new labels")

    def run(self) -> None:
        for name in ("few", "held"):
            for label in range(CLASSES):
                write_noise(self.folder / name / f"class{label}" / f"{name}{label}.wav", CLIP_SAMPLES)
        self.tutti("train e --train few --validation held --epochs 1")
        self.tutti("dataset add input {source}", "dataset add")
        with self.cluster():
            self.tutti("estimate e input --detach")
            measure([str(self.build / "stand-in"), "join", str(CLASSES)], self.folder, {})
            with self.running("worker --join-file join"):
                self.tutti("estimate e input", "estimate, once predicted")
                self.tutti("audit e input --out audit.csv", "audit")
                self.tutti("run --ensemble e --estimate input --out results", "run, once predicted")
                self.tutti("queue e input --include-labelled --out queue.csv", "queue, once predicted")
                self.repeat()
        self.repeat()
        self.answer_queue()


def main() -> None:
    arguments = noise_arguments(__doc__)
    source = noise_set(arguments.folder, arguments.files, arguments.seconds)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        Bench(arguments.build.resolve(), Path(folder), source, arguments.rounds).run()


if __name__ == "__main__":
    main()
