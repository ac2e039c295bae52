"""Times `tutti dataset add` on an input and on ten times that input, each in the page cache and out of it.

    python bench/adding.py target/release FOLDER --files 10000 --seconds 0.1
    python bench/adding.py target/release FOLDER --files 1 --seconds 3600

With one file, the larger input is ten times as long; otherwise it has ten times the files.
"""

import json
import os
import statistics
import tempfile
from pathlib import Path

from measure import measure, noise_parser, noise_set, settings


def settle(source: Path, cached: bool) -> None:
    """Leaves nothing waiting to be written, and all of the audio in the page cache or none of it."""
    os.sync()
    for path in source.rglob("*.wav"):
        with open(path, "rb", buffering=0) as file:
            if cached:
                while file.read(1 << 20):
                    pass
            else:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def add(build: Path, source: Path, cached: bool) -> float:
    settle(source, cached)
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        command = [str(build / "tutti"), "dataset", "add", "input", str(source)]
        return measure(command, Path(name), settings(Path(name))).seconds


def main() -> None:
    arguments = noise_parser(__doc__).parse_args()
    files, seconds = arguments.files, arguments.seconds
    sizes = [(files, seconds), (1, 10 * seconds) if files == 1 else (10 * files, seconds)]
    sources = [noise_set(arguments.folder, *size) for size in sizes]
    for cached in (True, False):
        rounds = [[add(arguments.build.resolve(), it, cached) for it in sources] for _ in range(arguments.rounds)]
        small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
        row = {"cached": cached, "seconds": [round(small, 3), round(large, 3)], "ratio": round(large / small, 1)}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
