"""Times `tutti estimate --predictions` on Parquet files whose rows are in each of three orders.

    python bench/predictions.py target/release/tutti FOLDER

Needs NumPy and PyArrow to make the files, which stay in FOLDER for the next run.
"""

import argparse
import json
import multiprocessing
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure, settings

CLIPS = 1_000_000
MEMBERS = 21
ROUNDS = 3


def make(path: Path, clips: int, order: str) -> None:
    draws, rows = np.random.default_rng(0), np.arange(clips * MEMBERS)
    if order == "random":
        draws.shuffle(rows)
    clip, member = np.divmod(rows, clips)[::-1] if order == "member" else np.divmod(rows, MEMBERS)
    logits = draws.normal(0, 3, clips)
    sing = (1 / (1 + np.exp(-logits[clip] - draws.normal(0, 1, len(rows))))).astype(np.float32)
    names = pa.array(f"song-{number // 100}@{number % 100 * 2}.000" for number in range(clips))
    labels = pa.array(["nosing", "sing"]).take((logits > 0).astype(np.int8)[clip])
    pq.write_table(
        pa.table({"clip": names.take(clip), "member": member, "nosing": 1 - sing, "sing": sing, "label": labels}), path
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutti", type=Path, help="a release build")
    parser.add_argument("folder", type=Path, help="where the files are kept")
    arguments = parser.parse_args()
    folder, orders = arguments.folder.resolve(), ("clip", "member", "random")
    folder.mkdir(parents=True, exist_ok=True)
    files = [(folder / "held.parquet", 1000, "clip"), *((folder / f"{it}.parquet", CLIPS, it) for it in orders)]
    # A child's peak memory starts from its parent's, which must stay small.
    with multiprocessing.Pool(1) as pool:
        pool.starmap(make, [file for file in files if not file[0].exists()])
    for order in orders:
        line = f"estimate --predictions {order}.parquet --calibration held.parquet"
        runs = [
            measure([str(arguments.tutti.resolve()), *line.split()], folder, settings(folder)) for _ in range(ROUNDS)
        ]
        seconds, megabytes = statistics.median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)
        print(json.dumps({"order": order, "seconds": round(seconds, 2), "MB": round(megabytes)}), flush=True)


if __name__ == "__main__":
    main()
