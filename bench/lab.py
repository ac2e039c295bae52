"""Running and timing Tutti's commands, alone or against a cluster on loopback."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from measure import measure, settings


@dataclass
class Lab:
    """A folder with a store, in which the commands of one build are timed."""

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
            megabytes = max(run.peak_megabytes for run in runs)
            self.show(name, statistics.median(run.seconds for run in runs), MB=round(megabytes))
        return runs[-1].output

    def show(self, name: str, seconds: float, **more: int) -> None:
        print(
            json.dumps({"what": name, "cluster": bool(self.variables), "seconds": round(seconds, 3)} | more), flush=True
        )

    def serve(self, arguments: str, name: str) -> None:
        """Times a command that serves a page, until it prints the link."""
        began = time.perf_counter()
        with self.running(f"{arguments} --no-open") as output:
            if not output.readline().startswith("http"):
                sys.exit(f"failed: {arguments}")
            self.show(name, time.perf_counter() - began)

    @contextmanager
    def running(self, arguments: str) -> Iterator[IO[str]]:
        command = [str(self.build / "tutti"), *arguments.split()]
        variables = os.environ | settings(self.folder) | self.variables
        with subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout is not None
            try:
                yield process.stdout
            finally:
                process.terminate()

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Commands inside reach the store only through the coordinator."""
        join = self.folder / "join"
        join.unlink(missing_ok=True)
        with self.running("coordinator --listen 127.0.0.1:0 --join-file join"):
            while not join.exists():
                time.sleep(0.01)
            self.variables = {"TUTTI_JOIN_FILE": str(join)}
            yield
        self.variables = {}

    @contextmanager
    def cluster_with_worker(self) -> Iterator[None]:
        with self.cluster(), self.running("worker"):
            yield
