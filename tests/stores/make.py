"""Keeps a store of today's formats, and what some commands say of it, in a new folder beside this script.

    unshare --map-root-user --uts --net sh -c 'hostname lab && ip link set lo up && python make.py TUTTI FOLDER'

The store has each kind of job, ensemble and label. Only one network stays in it, since each takes 4 MB.
"""

import csv
import io
import json
import math
import shutil
import struct
import subprocess
import sys
import time
import urllib.request
import wave
from pathlib import Path

# The store records where its sources were.
LAB = Path("/tmp/lab")
BINARY, KEPT = Path(sys.argv[1]).resolve(), Path(__file__).parent.resolve() / sys.argv[2]
VARIABLES = {"HOME": str(LAB), "TUTTI_DEVICE": "cpu", "TUTTI_PRECISION": "f32", "TUTTI_LOG": "warn"}
STUDY = """
members = 2
epochs = 1
rtq_trials = 1
ensembles = ["a"]
dataset = [{ name = "a", train = "train", test = "held" }, { name = "b", train = "more", test = "later" }]
retraining = [{ ensemble = "a", dataset = "b", labels = [1], trials = 1 }]
"""
QUESTIONS = [
    *(f"dataset show {name} --json" for name in ("train", "held", "new", "calls")),
    *(f"dataset export-labels {name}" for name in ("train", "new", "calls")),
    *(f"ensemble show {name} --json" for name in ("tones", "hum")),
    *(f"predict {name} new" for name in ("tones", "hum")),
]


def tutti(line: str) -> str:
    return subprocess.check_output([BINARY, *line.split()], cwd=LAB, env=VARIABLES, text=True)


def write_tones(name: str, *periods: int) -> None:
    """A clip for each period, in samples. Tones take little room in git."""
    (LAB / name).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(LAB / name), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for period in periods:
            cycle = [round(9000 * math.sin(math.tau * at / period)) for at in range(period)]
            file.writeframes(struct.pack("<32000h", *(cycle[at % period] for at in range(32_000))))


def answer(line: str, label: str) -> None:
    rows = list(csv.DictReader(io.StringIO(tutti(line))))
    (LAB / "answers.csv").write_text("clip,label\n" + "".join(f"{row['clip']},{label}\n" for row in rows))
    tutti("dataset import-labels new answers.csv")


def answer_at(link: str) -> None:
    address, rest = link.strip().split("/label/")
    desk, token = rest.split("#token=")

    def post(call: str, **fields: object) -> bytes:
        body = json.dumps({"desk": desk, "seat": "one"} | fields).encode()
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(f"{address}/api/{call}", body, headers), timeout=9) as reply:
            return bytes(reply.read())

    card = json.loads(post("take", holding=[], want=1))["cards"][0]
    post("give", card=card["id"], after=0, repeated=False, reply={"class": "high"})


def answer_on_the_page() -> None:
    command = [str(BINARY), "label", "tones", "new", "--no-open"]
    with subprocess.Popen(command, cwd=LAB, env=VARIABLES, stdout=subprocess.PIPE, text=True) as page:
        assert page.stdout is not None
        try:
            answer_at(page.stdout.readline())
        finally:
            page.kill()


def fill() -> None:
    for number, name in enumerate(("train", "held", "more", "later")):
        write_tones(f"{name}/high/0.wav", 10 + number)
        write_tones(f"{name}/low/0.wav", 100 + number)
    write_tones("new/long.wav", 15, 16, 110, 120, 130)
    write_tones("calls/0.wav", 20, 21)
    (LAB / "calls/0.lab").write_text("0.5 0.7 owl\n")
    (LAB / "study.toml").write_text(STUDY)

    tutti("study study.toml")
    tutti("train tones --train train --validation held --members 1 --epochs 3 --seed 1")
    answer("queue tones new -n 1", "low")
    tutti("train old --train train --validation held --members 1 --epochs 1 --seed 2")
    tutti("retrain old --with new --as next --warm")
    for ensemble in json.loads(tutti("ensemble list --json")):
        if ensemble["name"] != "tones":
            tutti(f"ensemble remove {ensemble['name']}")
    # It spares what was stored within the last second.
    time.sleep(1.1)
    tutti("gc")
    answer("audit tones new -n 2", "high")
    tutti("learn hum new --examples train --classes high,low --fit")
    tutti("estimate tones new")
    answer_on_the_page()
    # Last, so that the store is not left to a coordinator that was killed.
    tutti("dataset add calls calls --events --background quiet --rate 32000")


def main() -> None:
    KEPT.mkdir()
    LAB.mkdir()
    try:
        fill()
        for part in ("journal", "objects"):
            shutil.copytree(LAB / ".tutti" / part, KEPT / "store" / part)
        (KEPT / "said.json").write_text(json.dumps({line: tutti(line) for line in QUESTIONS}, indent=1) + "\n")
    finally:
        shutil.rmtree(LAB)


if __name__ == "__main__":
    main()
