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
import tempfile
from contextlib import nullcontext
from pathlib import Path

from lab import Lab
from measure import CLASSES, CLIP_SAMPLES, measure, noise_parser, noise_set, write_noise


class Bench(Lab):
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
            "ensemble list": "ensemble list",
            "ensemble show": "ensemble show e",
            "ensemble export": "ensemble export e members",
            "gc": "gc",
        }.items():
            self.tutti(arguments, name, self.rounds)
        where = "cluster" if self.variables else "alone"
        self.tutti(f"queue e input --include-labelled --export {where}", "queue --export")
        self.serve("label e input --include-labelled", "label")
        self.serve("pages", "pages")

    def steer(self, job: str) -> None:
        self.tutti(f"job cancel {job}", "job cancel")
        self.tutti(f"job resume {job} --detach", "job resume --detach")

    def answer_queue(self) -> None:
        with open(self.folder / "queue.csv", newline="") as queue:
            clips = [row["clip"] for row in csv.DictReader(queue)]
        (self.folder / "answers.csv").write_text("clip,label\n" + "".join(f"{clip},class0\n" for clip in clips))
        self.tutti("dataset import-labels input answers.csv", "dataset import-labels")
        self.tutti("estimate e input", "estimate after new labels")

    def run(self, in_cluster: bool) -> None:
        """A dataset can be added, labelled and removed only once: alone, or `in_cluster`."""
        once = self.cluster_with_worker if in_cluster else nullcontext
        for name in ("few", "held"):
            for label in range(CLASSES):
                write_noise(self.folder / name / f"class{label}" / f"{name}{label}.wav", CLIP_SAMPLES)
        self.tutti("train e --train few --validation held --epochs 1")
        with once():
            self.tutti("dataset add input {source}", "dataset add")
        with self.cluster():
            job = json.loads(self.tutti("estimate e input --detach --json"))["job"]
            self.steer(job)
            measure([str(self.build / "stand-in"), "join", str(CLASSES)], self.folder, {})
            with self.running("worker --join-file join"):
                self.tutti("estimate e input", "estimate, once predicted")
                self.tutti(f"job watch {job}", "job watch, once finished")
                self.tutti("audit e input -n 50 --out audit.csv", "audit")
                self.tutti("run --ensemble e --estimate input --out results", "run, once predicted")
                self.tutti("queue e input --include-labelled --out queue.csv", "queue, once predicted")
                self.repeat()
        self.repeat()
        with once():
            self.answer_queue()
            self.tutti("dataset remove input", "dataset remove")
            self.tutti("ensemble remove e", "ensemble remove")


def main() -> None:
    parser = noise_parser(__doc__)
    parser.add_argument("--cluster", action="store_true", help="add, label and remove against the cluster")
    arguments = parser.parse_args()
    source = noise_set(arguments.folder, arguments.files, arguments.seconds)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        Bench(arguments.build.resolve(), Path(folder), source, arguments.rounds).run(arguments.cluster)


if __name__ == "__main__":
    main()
