"""Times `tutti dataset add` beside librosa with soxr, on every core, for MP3, FLAC and WAV.

    python bench/decoding.py target/release/tutti FOLDER

Needs librosa, and ffmpeg to make the files, which stay in FOLDER for the next run. They are stereo at
44.1 kHz. librosa's processes are started and warmed beforehand, and drop the clips that they cut. Tutti is
timed over the whole command, which also hashes each file and syncs its samples to disk.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import librosa
from measure import CLIP_SAMPLES, measure, settings

FILES = 24
SECONDS = 180
ROUNDS = 3
ENCODINGS = {"mp3": ["-b:a", "192k"], "flac": ["-sample_fmt", "s16"], "wav": []}


def make(path: Path, seed: int) -> None:
    """A tone in each channel, over pink noise that they share."""
    sound = (
        f"anoisesrc=color=pink:amplitude=0.3:seed={seed}:r=44100,asplit[a][b];"
        f"sine=f={200 + seed}:r=44100[c];sine=f={700 + seed}:r=44100[d];"
        "[a][c]amix[left];[b][d]amix[right];[left][right]amerge"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ["-v", "error", "-filter_complex", sound, "-t", str(SECONDS), *ENCODINGS[path.suffix[1:]]]
    subprocess.run(["ffmpeg", *options, str(path)], check=True)


def cut(path: Path) -> int:
    samples, _ = librosa.load(path, sr=16_000, res_type="soxr_hq")
    return len(librosa.util.frame(samples, frame_length=CLIP_SAMPLES, hop_length=CLIP_SAMPLES, axis=0))


def compare(tutti: Path, folder: Path, encoding: str) -> dict[str, object]:
    paths = [folder / encoding / f"{seed}.{encoding}" for seed in range(FILES)]
    for seed, path in enumerate(paths):
        if not path.exists():
            make(path, seed)
    cut(paths[0])
    ours, theirs = [], []
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for _ in range(ROUNDS):
            began = time.perf_counter()
            clips = sum(pool.imap_unordered(cut, paths))
            theirs.append(time.perf_counter() - began)
            with tempfile.TemporaryDirectory(dir=folder) as store:
                command = [str(tutti), "dataset", "add", "timed", encoding, "--json", "--store", store]
                run = measure(command, folder, settings(folder))
            assert json.loads(run.output)["clips"] == clips
            ours.append(run.seconds)
    tutti_rate, librosa_rate = (round(clips / statistics.median(seconds)) for seconds in (ours, theirs))
    return {"what": encoding, "tutti": tutti_rate, "librosa": librosa_rate, "ratio": tutti_rate / librosa_rate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutti", type=Path, help="a release build")
    parser.add_argument("folder", type=Path, help="where the audio is kept")
    arguments = parser.parse_args()
    for encoding in ENCODINGS:
        print(json.dumps(compare(arguments.tutti.resolve(), arguments.folder.resolve(), encoding)), flush=True)


if __name__ == "__main__":
    main()
