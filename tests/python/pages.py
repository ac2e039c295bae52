"""The web pages, in headless Chromium. tests/commands/labelling.rs runs this in a folder of audio.

With TUTTI_TEST_SCREENSHOTS set to a folder, pictures of the pages are left there.
"""

import csv
import http.server
import io
import json
import math
import os
import re
import signal
import struct
import subprocess
import sys
import threading
import time
import unittest
import wave
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Page, expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
# In the order of their keys.
CLASSES = [MARKUP, *(f"bird {letter}" for letter in "abcdefghi"), "owl", "owlet"]
RECORDING = f"{MARKUP}.wav"
CLIPS, RATE = 8, 16_000
PATIENCE = 60
ENVIRONMENT = {"HOME": os.getcwd(), "TUTTI_DEVICE": "cpu"}
# Notes each sound that is started, with its length and its pitch by zero crossings, and each that is stopped.
LISTENER = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
  const rate = this.buffer.sampleRate;
  const samples = this.buffer.getChannelData(0).subarray(offset * rate, (offset + seconds) * rate);
  const rises = samples.filter((sample, at) => samples[at - 1] < 0 && sample >= 0).length;
  played.push({ seconds: Math.round(seconds), hertz: Math.round(rises / seconds / 10) * 10 });
  start.call(this, when, offset, seconds);
  this.stop = () => {
    played.push({ seconds: 0 });
    AudioBufferSourceNode.prototype.stop.call(this);
  };
};
"""
BRIGHTEST_ROW = """canvas => {
  const column = canvas.getContext("2d").getImageData(canvas.width / 2, 0, 1, canvas.height).data;
  const greens = column.filter((_, at) => at % 4 === 1);
  const most = Math.max(...greens);
  return 1 - (greens.indexOf(most) + greens.lastIndexOf(most) + 1) / 2 / canvas.height;
}"""

browser: Browser


def pitch(start: float) -> int:
    """The recording is a tone for each clip."""
    return 500 + 200 * round(start)


def command(line: str) -> list[str]:
    return [os.environ["TUTTI_TEST_BINARY"], *line.split()]


def run(line: str) -> str:
    return subprocess.run(command(line), env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True).stdout


def labels(dataset: str) -> dict[str, str]:
    rows = csv.DictReader(io.StringIO(run(f"dataset export-labels {dataset}")))
    return {row["clip"]: f"{re.sub('^audit: .{8}$', 'audit', row['origin'])}: {row['label']}" for row in rows}


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def setUpModule() -> None:
    global browser
    Path("tones").mkdir()
    with wave.open(f"tones/{RECORDING}", "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        phases = (2 * math.pi * pitch(at // (2 * RATE) * 2) * at / RATE + 0.1 for at in range(CLIPS * 2 * RATE))
        file.writeframes(b"".join(struct.pack("<h", round(9000 * math.sin(phase))) for phase in phases))
    for name in ["train", "held"]:
        files = sorted(Path(name).glob("*/*.wav"))
        rows = (f"{file},{label}\n" for file, label in zip(files, CLASSES, strict=False))
        Path(f"{name}.csv").write_text("path,label\n" + "".join(rows))
    run("train birds --train train.csv --validation held.csv --members 2 --epochs 1")
    playwright = sync_playwright().start()
    unittest.addModuleCleanup(playwright.stop)
    browser = playwright.chromium.launch(executable_path=os.environ["TUTTI_TEST_CHROMIUM"])
    expect.set_options(timeout=PATIENCE * 1000)


class Listener:
    """A person at the labelling page."""

    def __init__(self, page: Page) -> None:
        self.page = page

    def start(self) -> float:
        return float(self.page.inner_text("#start").split(":")[1])

    def played(self) -> list[dict[str, int]]:
        played: list[dict[str, int]] = self.page.evaluate("played")
        return played

    def hear(self) -> str:
        """Waits until a clip is shown and has been played, and gives its id."""
        expect(self.page.locator("#card")).to_be_visible()
        tone = {"seconds": 2, "hertz": pitch(self.start())}
        if not self.played():
            self.page.keyboard.press("Space")
        eventually(lambda: self.played()[-1:] == [tone])
        return str(self.page.get_attribute("#card", "data-clip"))

    def answer(self, key: str) -> str:
        clip = self.hear()
        self.page.keyboard.press(key)
        return clip

    def await_saved(self) -> None:
        expect(self.page.locator("#answers .saving")).to_have_count(0)
        expect(self.page.locator("#answers .refused")).to_have_count(0)


class Pages(unittest.TestCase):
    def start(self, line: str, **variables: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(command(line), env=ENVIRONMENT | variables, stdout=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def serve(self, line: str, **variables: str) -> tuple[subprocess.Popen[str], str]:
        """Starts a command that prints a link."""
        process = self.start(line, **variables)
        assert process.stdout
        return process, process.stdout.readline().strip()

    def coordinator(self, address: str = "127.0.0.1:0") -> subprocess.Popen[str]:
        Path("join").unlink(missing_ok=True)
        process = self.start(f"coordinator --listen {address} --join-file join")
        eventually(Path("join").exists)
        return process

    def visit(self, link: str) -> Page:
        """Opens a link in a browser profile of its own. A script's error or an alert fails the test."""
        context = self.enterContext(browser.new_context(ignore_https_errors=True))
        context.add_init_script(LISTENER)
        context.clock.install()
        page, surprises = context.new_page(), list[object]()
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: surprises.append(dialog.message))
        self.addCleanup(self.assertEqual, surprises, [])
        page.goto(link)
        return page

    def photograph(self, page: Page, name: str) -> None:
        if folder := os.environ.get("TUTTI_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}.png", full_page=True)

    def test_single_keys_label_and_what_is_shown_as_saved_survives_a_kill(self) -> None:
        run("dataset add twin tones")
        process, link = self.serve("label birds keys=tones --no-open")
        page = self.visit(link)
        person = Listener(page)
        first, start = person.hear(), person.start()
        self.assertEqual([page.inner_text("#path"), page.inner_text("#classes bdi >> nth=0")], [RECORDING, MARKUP])
        self.assertIn("of 2 votes", page.inner_text("#guess"))
        share = page.locator("#clip canvas").evaluate(BRIGHTEST_ROW)
        self.assertAlmostEqual(700 * ((1 + RATE / 2 / 700) ** share - 1), pitch(start), delta=40)
        for key, seconds in [("a", min(start + 6, 2 * CLIPS) - max(start - 4, 0)), ("Space", 2)]:
            page.keyboard.press(key)
            self.assertEqual(person.played()[-1]["seconds"], seconds)

        person.answer("2")
        unsure = person.answer("3")
        for _ in range(2):
            page.keyboard.press("z")
        self.assertEqual(person.answer("1"), first)
        self.assertEqual(page.inner_text("#earlier"), "Earlier: bird b, (undone)")
        self.assertEqual(person.answer("u"), unsure)
        found = person.answer("/")
        page.keyboard.type("OWLET\n")
        # A key that is held down answers once.
        held = person.hear()
        page.keyboard.down("q")
        undone = person.hear()
        page.keyboard.down("q")
        page.keyboard.up("q")
        self.assertEqual(person.answer("2"), undone)
        page.keyboard.press("Backspace")
        self.assertEqual(person.hear(), undone)
        person.await_saved()
        expect(page.locator("#count")).to_have_text("4 of 8 answered")
        self.assertEqual(page.locator("img").count(), 0)
        self.photograph(page, "queue")

        process.kill()
        process.wait()
        person.answer("2")
        expect(page.locator("#trouble")).to_contain_text("does not answer")
        expect(page.locator("#answers .saving")).to_have_count(1)
        self.photograph(page, "unsaved")
        self.assertEqual(labels("keys"), {first: f"queue: {MARKUP}", found: "queue: owlet", held: "queue: owl"})
        self.assertEqual(labels("twin"), {})

        process, link = self.serve(f"label birds keys --no-open --port {urlsplit(link).port}")
        expect(page.locator("#trouble")).to_contain_text("needs its token")
        expect(page.locator("#answers .refused")).to_be_visible()
        person = Listener(self.visit(link))
        self.assertEqual(person.hear(), undone)
        expect(person.page.locator("#earlier")).to_have_text("Earlier: bird a, (undone)")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0)

    def test_a_forest_learns_from_yes_and_no_and_asks_on(self) -> None:
        process, link = self.serve("learn high lesson=tones --no-open")
        page = self.visit(link)
        person, truth = Listener(page), dict[str, str]()
        for done in range(6):
            expect(page.locator("#count")).to_contain_text(f"{done} answered")
            clip, high = person.hear(), person.start() >= CLIPS
            truth[clip] = "high" if high else "not high"
            page.keyboard.press("y" if high else "n")
        highs = list(truth.values()).count("high")
        expect(page.locator("#note")).to_have_text(f"Labels: high {highs}, not high {6 - highs}")
        self.assertEqual(page.inner_text("#question"), "Does it have high?")
        self.assertIn("of 100 votes", page.inner_text("#guess"))
        self.photograph(page, "learning")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0)
        run("ensemble export high lesson")
        rows = csv.DictReader(io.StringIO(Path("lesson/trained-on.csv").read_text()))
        self.assertEqual({row["clip"]: row["label"] for row in rows}, truth)

    def test_an_audit_sends_no_guess_and_its_page_outlasts_another_commands_coordinator(self) -> None:
        host, _ = self.serve("pages --no-open")
        run("dataset add other tones")
        _, link = self.serve("label birds audited=tones --audit -n 3 --no-open")
        page = self.visit(link)
        person = Listener(page)
        answered = {person.answer("2"): "audit: bird a"}
        person.await_saved()
        with page.expect_request(lambda sent: sent.url.endswith("/take") and not sent.post_data_json["holding"]):
            page.clock.fast_forward("05:01")
        expect(page.locator("#idle")).to_contain_text("while you were away")
        with page.expect_response(lambda sent: sent.url.endswith("/take") and sent.json()["cards"]) as dealt:
            page.keyboard.press("Space")
        self.assertEqual({card["guess"] for card in dealt.value.json()["cards"]}, {None})
        person.hear()
        self.assertEqual(page.inner_text("#guess"), "")
        self.photograph(page, "audit")
        # Its version was the same as that of the dataset that has been answered.
        run("predict birds other=tones")
        host.kill()
        answered |= {person.answer("u"): "audit: unsure", person.answer("3"): "audit: bird b"}
        expect(page.locator("#idle")).to_have_text("Every clip is answered.")
        self.assertEqual(labels("audited"), answered)
        self.assertEqual(json.loads(run("estimate birds audited --json"))["datasets"][0]["audit"]["unsure"], 1)

    def test_an_open_queue_drops_a_clip_that_its_source_has_labelled_since(self) -> None:
        for label, left in [("", 2), ("owl", 1)]:
            Path("two.csv").write_text(f"path,start,end,label\ntones/{RECORDING},0,2,{label}\ntones/{RECORDING},2,4,")
            process, link = self.serve("label birds two.csv --no-open")
            page = self.visit(link)
            expect(page.locator("#count")).to_have_text(f"0 of {left} answered")
            process.kill()
            process.wait()
        self.assertEqual(Listener(page).start(), 2)

    def test_a_sound_is_taught_with_yes_and_no(self) -> None:
        process, link = self.serve("learn hoot taught=tones --no-open")
        page = self.visit(link)
        person = Listener(page)
        yes = person.answer("y")
        expect(page.locator("#question")).to_have_text("Does it have hoot?")
        mended = person.answer("y")
        page.keyboard.press("z")
        self.assertEqual(person.answer("n"), mended)
        self.assertNotIn(person.hear(), [yes, mended])
        expect(page.locator("#count")).to_have_text("2 answered")
        self.photograph(page, "live")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(labels("taught"), {yes: "has: hoot: yes", mended: "has: hoot: no"})

    def test_people_share_a_queue_through_a_coordinator_that_is_killed(self) -> None:
        run("predict birds shared=tones")
        coordinator = self.coordinator()
        link = run("label birds shared --share").strip()
        one, other = (Listener(self.visit(link)) for _ in range(2))
        answers = [(one.answer("2"), "bird a"), (other.answer("3"), "bird b")]
        one.await_saved()
        one.hear()
        coordinator.kill()
        coordinator.wait()
        answers.append((one.answer("2"), "bird a"))
        self.coordinator(link.split("/")[2])
        one.await_saved()
        expect(one.page.locator("#count")).to_have_text("3 of 8 answered, with 1 other person")

        # An answer that has come another way is not overwritten unseen.
        answers.append((other.hear(), "owl"))
        Path("meanwhile.csv").write_text(f"clip,label\n{other.hear()},owl")
        run("dataset import-labels shared meanwhile.csv")
        other.answer("q")
        expect(other.page.locator("#answers .refused")).to_contain_text("someone else has answered")
        other.hear()
        other.page.goto("about:blank")
        answers += [(one.answer("2"), "bird a") for _ in range(4)]
        expect(one.page.locator("#idle")).to_have_text("Every clip is answered.")
        self.assertEqual(len(dict(answers)), CLIPS)
        self.assertEqual(labels("shared"), {clip: f"queue: {label}" for clip, label in answers})

    def test_the_overview_follows_a_training_and_leads_to_reports(self) -> None:
        run("estimate birds viewed=tones")
        self.coordinator()
        page = self.visit(run("pages --share").strip())
        expect(page.locator("main")).to_contain_text("No workers")
        job = run("train long --train train.csv --validation held.csv --members 1 --epochs 5000 --detach").strip()
        self.start("worker --join-file join")
        expect(page.locator("#workers")).to_contain_text("train")
        curve = page.locator("figure path")
        expect(curve).not_to_have_attribute("d", str(curve.get_attribute("d")))
        self.photograph(page, "overview")
        page.click(f"a[href='/jobs/{job}']")
        expect(page.locator(".learning path")).to_have_count(1)
        self.photograph(page, "job")
        run(f"job cancel {job}")
        expect(page.locator("main b")).to_have_text("cancelled")

        page.click("nav a")
        page.click("#ensembles a:has-text('viewed')")
        expect(page.locator("h1")).to_have_text("Estimated accuracy of birds")
        self.assertIn(MARKUP, page.inner_text("main"))
        self.assertEqual(page.locator("img").count(), 0)
        self.photograph(page, "report")

    @unittest.skipUnless(sys.platform == "linux", "it stands in for xdg-open")
    def test_neither_a_visitor_without_the_token_nor_another_site_gets_in(self) -> None:
        Path("bin").mkdir()
        Path("bin/xdg-open").write_text('#!/bin/sh\necho "$@" >opening && /bin/mv opening opened\n')
        Path("bin/xdg-open").chmod(0o755)
        _, link = self.serve("label birds guarded=tones", PATH=os.path.abspath("bin"))
        eventually(Path("opened").exists)
        opened = Path(Path("opened").read_text().strip())
        self.assertEqual(opened.stat().st_mode & 0o777, 0o600)
        page = self.visit(opened.as_uri())
        clip, address = Listener(page).hear(), link.partition("#")[0]
        self.assertEqual(page.url, address)
        self.assertEqual(page.context.cookies(), [])
        origin, desk = address.split("/label/")

        given = {
            "desk": desk,
            "seat": "s",
            "card": {"clip": clip},
            "after": 0,
            "repeated": False,
            "reply": {"class": "owl"},
        }
        for wrong in [address, f"{origin}/#token=not-the-token-at-all"]:
            stranger = self.visit(wrong)
            expect(stranger.locator("#trouble")).to_contain_text("needs its token")
            self.assertNotIn("birds", stranger.content())
        for path in ["view/", "view/jobs/0", "view/reports/0", f"desks/{desk}", f"desks/{desk}/clips/{clip}"]:
            self.assertEqual(stranger.request.get(f"{origin}/api/{path}").status, 401)
        for path in ["take", "give"]:
            self.assertEqual(stranger.request.post(f"{origin}/api/{path}", data=given).status, 401)

        # Another port is the nearest that a site can come, and it is visited by a browser that has been let in.
        site = self.enterContext(
            http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        )
        threading.Thread(target=site.serve_forever).start()
        self.addCleanup(site.shutdown)
        Path("index.html").write_text(f"<iframe src='{address}'></iframe>")
        page.goto(f"http://127.0.0.1:{site.server_port}")
        self.assertNotEqual(page.frames[1].url, address)
        post = "([url, options]) => fetch(url, { method: 'POST', ...options }).then(() => 'read', () => 'blocked')"
        headers = {"content-type": "application/json", "authorization": f"Bearer {link.partition('=')[2]}"}
        ways: list[dict[str, object]] = [{"mode": "no-cors", "credentials": "include"}, {"headers": headers}]
        for options in ways:
            sent = [f"{origin}/api/give", {"body": json.dumps(given), **options}]
            self.assertEqual(page.evaluate(post, sent), "blocked")
        self.assertEqual(labels("guarded"), {})
        tries = [("no such class", False, 400), ("owl", False, 200), ("owl", True, 200), ("owlet", True, 409)]
        for reply, repeated, status in tries:
            sent_here = page.request.post(
                f"{origin}/api/give", data=given | {"reply": {"class": reply}, "repeated": repeated}, headers=headers
            )
            self.assertEqual(sent_here.status, status)
        self.assertEqual(labels("guarded"), {clip: "queue: owl"})


if __name__ == "__main__":
    unittest.main()
