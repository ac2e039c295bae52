"""The learning loop beside scikit-learn's, on an archive in OpenMIC's layout.

`quality` runs both on the same splits and first labels. `speed` times a refit and the next query on a pool of
20,000, which is made by mixing pairs of the archive's clips.
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import sklearn
from measure import measure, settings
from sklearn.ensemble import RandomForestClassifier

POOL = 20_000
TURNS = 15
MARKS = (25, 50, 100)


def load(archive: Path, sound: str) -> tuple[np.ndarray, np.ndarray]:
    arrays, columns = np.load(archive), json.loads(archive.with_name("class-map.json").read_text())
    features = np.concatenate([arrays["X"].mean(axis=1), arrays["X"].std(axis=1)], axis=1).astype(np.float32)
    return features, arrays["Y_true"][:, columns[sound]] >= 0.5


def fit(features: np.ndarray, truth: np.ndarray, rows: list[int], seed: int, jobs: int = 1) -> RandomForestClassifier:
    forest = RandomForestClassifier(n_estimators=100, max_depth=8, random_state=seed, n_jobs=jobs)
    return forest.fit(features[rows], truth[rows])


def least_confident(probabilities: np.ndarray) -> int:
    return int(probabilities.max(axis=1).argmin())


def peer_curve(features: np.ndarray, truth: np.ndarray, trial: dict[str, list[int]], seed: int) -> list[float]:
    # Its checks take much of the time of so small a fit.
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    labelled, pool, test, curve = list(trial["start"]), list(trial["pool"]), trial["test"], []
    for step in range(MARKS[-1] + 1):
        probabilities = fit(features, truth, labelled, 1000 * seed + step).predict_proba(features[test + pool])
        guesses = probabilities[: len(test), 1] >= 0.5
        curve.append(2 * (guesses & truth[test]).sum() / (guesses.sum() + truth[test].sum()))
        labelled.append(pool.pop(least_confident(probabilities[len(test) :])))
    return curve


def quality(arguments: argparse.Namespace, folder: Path) -> None:
    print("| Sound | Loop |", *(f"F at {mark} |" for mark in MARKS), "Mean over the curve |")
    for sound in arguments.sounds:
        features, truth = load(arguments.archive, sound)
        trials = []
        for seed in range(arguments.seeds):
            command = [arguments.binaries / "tutti", "learn", sound, arguments.archive, "--simulate", "--json"]
            run = measure([*map(str, command), "--trials", "1", "--seed", str(seed)], folder, settings(folder))
            trials.append(json.loads(run.output)[0]["trials"][0])
        with ProcessPoolExecutor() as processes:
            peers = list(processes.map(partial(peer_curve, features, truth), trials, range(arguments.seeds)))
        curves = {
            "Tutti": np.array([trial["active"]["f_measure"] for trial in trials]),
            "scikit-learn": np.array(peers),
            "random": np.array([trial["random"]["f_measure"] for trial in trials]),
        }
        curves |= {f"Tutti less {other}": curves["Tutti"] - curves[other] for other in ("scikit-learn", "random")}
        for name, curve in curves.items():
            columns = [curve[:, mark] for mark in MARKS] + [curve.mean(axis=1)]
            cells = (f"{it.mean():.3f} ± {it.std(ddof=1) / len(it) ** 0.5:.3f} |" for it in columns)
            print(f"| {sound} | {name} |", *cells, flush=True)
        shares = [np.mean([truth[trial[loop]["rows"]].mean() for trial in trials]) for loop in ("active", "random")]
        reference = np.mean([trial["reference"] for trial in trials])
        print(f"{sound}: reference {reference:.3f}; positives {shares[0]:.1%} of queries, {shares[1]:.1%} at random")


def our_turns(probe: Path, folder: Path, labels: int, threads: int) -> tuple[float, float]:
    """A turn's median milliseconds, and its mean processor time, which is what a run with no turns leaves."""
    spent = []
    for turns in (0, TURNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [str(probe), "pool.npz", "0", str(labels), str(turns)]
        times = json.loads(measure(command, folder, {"RAYON_NUM_THREADS": str(threads)}).output)
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return statistics.median(times), 1e3 * (spent[1] - spent[0]) / TURNS


def peer_turns(features: np.ndarray, truth: np.ndarray, labels: int, threads: int) -> tuple[float, float]:
    labelled, pool, times, spent = list(range(labels)), list(range(labels, len(features))), [], 0.0
    for turn in range(TURNS):
        # Gathering the pool's rows is left out of its time.
        rows, began, before = features[pool], time.perf_counter(), time.process_time()
        chosen = least_confident(fit(features, truth, labelled, turn, threads).predict_proba(rows))
        times.append(1e3 * (time.perf_counter() - began))
        spent += time.process_time() - before
        labelled.append(pool.pop(chosen))
    return statistics.median(times), 1e3 * spent / TURNS


def speed(arguments: argparse.Namespace, folder: Path) -> None:
    features, truth = load(arguments.archive, arguments.sounds[0])
    print("| Labels | Threads | Tutti, median ms | processor ms | scikit-learn, median ms | processor ms |")
    for labels in (100, 300):
        first, second = np.random.default_rng(0).integers(len(features), size=(2, labels + POOL + TURNS))
        mixed, answers = 0.75 * features[first] + 0.25 * features[second], truth[first]
        np.savez(folder / "pool.npz", X=mixed, Y_true=answers[:, None])
        for threads in (1, 2):
            ours = our_turns(arguments.binaries / "refit", folder, labels, threads)
            theirs = peer_turns(mixed, answers, labels, threads)
            print(f"| {labels} | {threads} |", *(f"{figure:.1f} |" for figure in ours + theirs), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("archive", type=lambda path: Path(path).resolve())
    parser.add_argument("sounds", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--binaries", type=lambda path: Path(path).resolve(), default="target/release")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (quality if arguments.what == "quality" else speed)(arguments, Path(folder))


if __name__ == "__main__":
    main()
