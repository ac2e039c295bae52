"""Times the commands that train or infer, and then each again, when it finds its work done.

    python bench/jobs.py target/release FOLDER --files 400 --seconds 2 [--cluster]

The source is of noise, in ten classes. An ensemble has two members, trained for one epoch at batch 32.
"""

import tempfile
from contextlib import nullcontext
from pathlib import Path

from lab import Lab
from measure import CLASSES, CLIP_SAMPLES, noise_parser, noise_set, write_noise

RECIPE = "--members 2 --epochs 1 --batch 32"
STUDY = """
rtq_trials = 1
ensembles = ["a"]
dataset = [{ name = "a", train = "input", test = "held" }, { name = "b", test = "more" }]
"""
COMMANDS = {
    "train": f"train e --train input --validation held {RECIPE}",
    "run --train": f"run --train input --validation held --estimate new {RECIPE} --seed 1 --name whole",
    "calibrate": "calibrate e more",
    "estimate": "estimate e new",
    "estimate --rtq": "estimate e new --rtq --rtq-trials 1",
    "retrain --warm": "retrain e --with extra --as warm --warm",
    "study": f"study study.toml {RECIPE}",
    "learn --fit": "learn class0 input --fit",
    "learn --simulate": "learn class0 input --simulate",
}


def run(lab: Lab, clips: int) -> None:
    for name in ("held", "more", "extra"):
        for label in range(CLASSES):
            write_noise(lab.folder / name / f"class{label}" / f"{name}{label}.wav", CLIP_SAMPLES)
    write_noise(lab.folder / "new" / "new.wav", clips * CLIP_SAMPLES)
    (lab.folder / "study.toml").write_text(STUDY)
    lab.tutti("dataset add input {source}")
    for name, arguments in COMMANDS.items():
        lab.tutti(arguments, name)
        lab.tutti(arguments, f"{name} again", lab.rounds)


def main() -> None:
    parser = noise_parser(__doc__)
    parser.add_argument("--cluster", action="store_true", help="with a coordinator and a worker on loopback")
    arguments = parser.parse_args()
    source = noise_set(arguments.folder, arguments.files, arguments.seconds)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        lab = Lab(arguments.build.resolve(), Path(folder), source, arguments.rounds)
        with lab.cluster_with_worker() if arguments.cluster else nullcontext():
            run(lab, arguments.files)


if __name__ == "__main__":
    main()
