"""What the scripts in this folder share: timing a command, and making audio for it."""

import argparse
import os
import random
import subprocess
import sys
import time
import wave
from dataclasses import dataclass
from pathlib import Path

CLIP_SAMPLES = 32_000
CLASSES = 10


@dataclass
class Run:
    output: str
    seconds: float
    peak_megabytes: float


def measure(command: list[str], folder: Path, variables: dict[str, str]) -> Run:
    """Runs a command in `folder`, and ends the script if it fails."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(output, time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6)


def settings(folder: Path) -> dict[str, str]:
    """Variables that keep Tutti quiet, on the CPU, and inside `folder`."""
    places = {"TUTTI_SECRETS": str(folder / "secrets.json"), "TUTTI_CACHE": str(folder / "cache")}
    return {"TUTTI_DEVICE": "cpu", "TUTTI_LOG": "warn"} | places


def write_noise(path: Path, samples: int) -> None:
    """Writes a WAV at 16 kHz, whose noise its name decides."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = random.Random(path.name)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, samples, "NONE", ""))
        for first in range(0, samples, 1 << 20):
            file.writeframesraw(noise.randbytes(2 * min(1 << 20, samples - first)))


def noise_set(folder: Path, files: int, seconds: float) -> Path:
    """A source of noise in class subfolders, which is written under `folder` unless it is there."""
    source = folder.resolve() / f"{files}x{seconds:g}"
    if not source.exists():
        draft = source.with_name(f"{source.name}-draft")
        for number in range(files):
            write_noise(draft / f"class{number % CLASSES}" / f"{number}.wav", round(seconds * 16_000))
        draft.rename(source)
    return source


def noise_parser(description: str | None) -> argparse.ArgumentParser:
    """The command line of a script that times a build on a `noise_set`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("build", type=Path, help="the folder of a release build")
    parser.add_argument("folder", type=Path, help="where the audio is kept")
    parser.add_argument("--files", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="in each file")
    parser.add_argument("--rounds", type=int, default=3, help="for each command that can be repeated")
    return parser
