"""Times the labelling page in headless Chromium: from a key to the next clip's sound, and to "saved".

    python bench/labelling.py target/release/tutti /usr/bin/chromium

It needs the `playwright` package. The store is a temporary folder, so "saved" includes this disk's fsync.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import CLIP_SAMPLES, measure, settings, write_noise
from playwright.sync_api import sync_playwright

STOPWATCH = """
window.times = { sound: [], saved: [] };
let pressed;
const note = (what) => times[what].length < pressed?.count && times[what].push(performance.now() - pressed.at);
addEventListener("keydown", ({ key, timeStamp }) => {
  if (key === "1") pressed = { at: timeStamp, count: (pressed?.count ?? 0) + 1 };
}, true);
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...given) {
  start.apply(this, given);
  note("sound");
};
new MutationObserver(() => document.querySelector("#answers .saving") || note("saved"))
  .observe(document, { childList: true, subtree: true });
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutti", type=Path)
    parser.add_argument("chromium")
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--pause", type=float, default=300, help="milliseconds of listening before each key")
    given = parser.parse_args()
    tutti = str(given.tutti.resolve())
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        for index in range(10):
            write_noise(folder / "train" / "ab"[index % 2] / f"{index}.wav", CLIP_SAMPLES)
        write_noise(folder / "new.wav", (given.answers + 1) * CLIP_SAMPLES)
        measure([tutti, "train", "e", "--train=train", "--members=1", "--epochs=1"], folder, settings(folder))
        command = [tutti, *f"label e new.wav -n {given.answers + 1} --no-open".split()]
        variables = os.environ | settings(folder)
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as label:
            try:
                assert label.stdout
                page = playwright.chromium.launch(executable_path=given.chromium).new_page()
                page.add_init_script(STOPWATCH)
                page.goto(label.stdout.readline())
                page.click("#clip")
                page.wait_for_selector("#prompt", state="hidden")
                for answered in range(1, given.answers + 1):
                    page.wait_for_timeout(given.pause)
                    page.keyboard.press("1")
                    page.wait_for_function("n => times.sound.length == n && times.saved.length == n", arg=answered)
                for what, times in page.evaluate("times").items():
                    middle, most = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                    print(f"{what}: median {middle:.0f} ms, 95th percentile {most:.0f} ms, longest {max(times):.0f} ms")
            finally:
                label.terminate()


if __name__ == "__main__":
    main()
