"""The report, as text and in a real browser."""

import json
import os
import random
import shutil
import subprocess
from dataclasses import replace

import pytest
from projects import attempt, wait_for

from ar import files, records
from ar.experiment.finding import find_site
from ar.records import Answer, Candidate, Decision, Leased, Outcome, TaskKind, Version
from ar.report import chart, document
from ar.text import inert

MARKUP = [
    '</span></script><img src=x onerror="document.title=1"> & <b>bold</b>',
    "=SUM(A1:A9) | @someone fixes #12 [link](x) `code` $x^2$ \\| {{ 7 * 7 }}",
]
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    """One Chromium tab, driven over the pipe that Chromium expects on descriptors 3 and 4."""

    def __init__(self, program, profile):
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={profile}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.session, self.events, self.unread = {}, [], b""
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        self.call("Runtime.enable")
        self.call("Network.enable")

    def call(self, method, **params):
        os.write(
            self.process.stdin.fileno(),
            json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode() + b"\0",
        )
        while True:
            while b"\0" not in self.unread:
                assert (more := self.process.stdout.read1()), "Chromium has gone"
                self.unread += more
            message, _, self.unread = self.unread.partition(b"\0")
            if "id" in (reply := json.loads(message)):
                return reply.get("result", {})
            self.events.append(reply)

    def js(self, expression):
        found = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, includeCommandLineAPI=True
        )
        return found.get("result", {}).get("value")

    def open(self, path, width=1120, height=800, scheme="light"):
        self.events.clear()
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Page.navigate", url=path.as_uri())
        wait_for(lambda: self.js("document.readyState == 'complete' && location.href") == path.as_uri(), 20)

    def type(self, field, value):
        self.js(f"$('#{field}').value = {value!r}; $('#{field}').dispatchEvent(new Event('input'))")

    def rows(self):
        return self.js("$$('.attempt:not([hidden])').map(row => Number(row.id.slice(1)))")

    def saw(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def close(self):
        self.call("Browser.close")
        self.process.communicate(timeout=20)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH.")
    started = Browser(program, tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


def long_night(site, count):
    """Noisy attempts, written straight to the ledger."""
    draw, ledger, epoch = random.Random(1), site.ledger, site.history.epoch().record
    champion = epoch.start
    with ledger.transaction():
        ledger.append(records.Noise(1, tuple(draw.gauss(0, 0.015) for _ in range(80))))
        for number in range(1, count + 1):
            gain = draw.gauss(-4, 2.3) - 200 * (number % 97 == 0)
            value, kept, crashed = champion.value * (1 - gain / 100), gain > 2, number % 50 == 0
            diff = "diff --git a/f b/f\n@@ -1 +1 @@\n" + f"-old {number % 20}\n+a line that is new\n" * 40
            answer = Answer(f"Try idea {number} in the parser", predict=draw.gauss(3 + gain / 4, 1))
            lease, patch = Leased("w", TaskKind.PROPOSE, 1, champion), site.blobs.put(diff.encode())
            ledger.append(
                Candidate(number, "", "w", lease, champion.commit, "", answer, patch, ("f",), 1, 1, 1)
            )
            decision = Decision(number, 1, Outcome.CRASHED, "It exited with 1.", champion.commit, champion)
            if not crashed:
                outcome, values = Outcome.ACCEPTED if kept else Outcome.REJECTED, {"score": value}
                decision = replace(decision, outcome=outcome, reason="Measured.", value=value, values=values)
                decision = replace(decision, gain_percent=gain, adopted=kept, promoted=kept)
                champion = Version(number, champion.commit, value) if kept else champion
            ledger.append(decision)


def both(project):
    site = find_site(project.root, None)
    return document.render(site, "html"), document.render(site, "markdown")


def test_only_an_audit_gives_a_gain(project):
    experiment = project.setup()
    assert all("Nothing has been tried yet" in text for text in both(project))
    attempt(experiment, 80, predict=10)
    attempt(experiment, "1 +")
    for text in both(project):
        assert "No proven gain" in text and "Proven gain" not in text and "Trial gain" in text
        assert "Unknown" in text and "$0.00" not in text
        assert "1 of 1 prediction" in text and "1 crashed" in text
    experiment.audit()
    experiment.ablate()
    for text in both(project):
        order = ["Proven gain: +20.0%", "Holdout", "Cost", "autoresearch apply engineering/x", "By ablation"]
        assert sorted(order, key=text.index) == order and "+80" in text


def test_the_holdout_stays_sealed(project):
    project.commit({"holdout.sh": "echo sealed-answer; echo score: sealed-answer; exit 1\n"})
    experiment = project.setup(holdout_cmd="sh holdout.sh")
    attempt(experiment, 80)
    experiment.audit()
    for text in both(project):
        assert "The holdout gave no result" in text and "sealed-answer" not in text


def test_front_memos_and_pruned_diffs(project):
    project.commit(
        {"eval.sh": 'read value < value.txt\necho "score: $value"\necho "size: $((200 - value))"\n'}
    )
    attempt(project.setup(secondary=["size:lower"]), 80)
    site = find_site(project.root, None)
    site.ledger.append(records.Memo(theory="Less is more"))
    site.blobs.path(site.history.decided(1).candidate.patch).unlink()
    html, markdown = both(project)
    assert all("Pareto front" in text and "Less is more" in text for text in (html, markdown))
    assert "Its diff was pruned" in html


def test_curriculum_stages(project):
    stage = "{name: %s, metric: score, direction: lower, goal: %s}"
    project.commit({"plan.yaml": f"[{stage % ('<i>one', 90)}, {stage % ('two', 50)}]"})
    attempt(experiment := project.setup(curriculum="plan.yaml"), 80)
    attempt(experiment, 70)
    assert all("reached" in text and "current" in text and "<i>one" not in text for text in both(project))


@pytest.mark.parametrize("rows", [["9\tkeep\tbaseline", "8\tkeep\tx"], ["8\tkeep\tx", "7\tkeep\ty"], []])
def test_a_history_that_is_only_imported(project, rows):
    lines = [f"abc123{n}\t{row}\n" for n, row in enumerate([*rows, "0\tcrash\tbroke"])]
    project.write({"log.tsv": "commit\tval_bpb\tstatus\tdescription\n" + "".join(lines)})
    project.run("import", "log.tsv", "--into", "ml/old")
    for text in both(project):
        assert "No proven gain" in text and "imported" in text and "autoresearch apply" not in text


def test_markdown_obeys_nothing_in_a_description(project):
    experiment = project.setup()
    for value, description in zip((90, 80), MARKUP, strict=True):
        attempt(experiment, value, description)
    markdown = both(project)[1]
    assert not any(
        each in markdown for each in ("@someone", "#12", " <b>", "[link]", "`code`", " $x", " | @")
    )
    assert inert("a \\| b\n# c") == r"a \\\| b \# c"


@pytest.mark.parametrize("values", [[0.0], [5.0, 5.0], [-1e308, 1e308], [1e-320, 2e-320], [1.0] * 9 + [1e9]])
def test_any_values_can_be_drawn(values):
    drawn = chart.front({n: (value, value) for n, value in enumerate(values)}, [0])
    assert drawn.y.ticks and all(0 <= dot.y <= 100 for dot in drawn.dots)


def test_the_command_and_watching(project):
    experiment = project.setup()
    assert "ends in .html or .md" in project.run("report", "--out", "r.pdf", status=1).stderr
    assert project.json("report", "--out", "r.md", "--watch")["path"] == str(project.root / "r.md")
    page = project.folder / "report.html"
    with files.locked(find_site(project.root, None).lock("loop")):
        watcher = project.start("report", "--open", env={**os.environ, "BROWSER": "true"})
        wait_for(page.exists)
        attempt(experiment, 80, "while watching")
        wait_for(lambda: "while watching" in page.read_text())
        assert "data-refresh" in page.read_text()
    watcher.communicate(timeout=20)
    assert watcher.returncode == 0 and "data-refresh" not in page.read_text()


def test_markup_is_shown_as_text(project, browser):
    experiment = project.setup()
    for value, text in zip((90, 80), MARKUP, strict=True):
        attempt(experiment, f"{value}\n{text}", text, hypothesis=text)
    project.write({"eval.sh": project.read("eval.sh") + "# a new epoch\n"})
    attempt(experiment, 70)
    browser.open(page := experiment.report(), width=360, scheme="dark")
    assert (
        browser.js("$$('.attempt > summary').slice(1).map(row => row.lastChild.firstChild.data.trim())")
        == MARKUP[::-1]
    )
    assert browser.js("[$$('img').length, $$('script').length, $$('#progress figure').length]") == [0, 1, 2]
    assert browser.js("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 24)"
    browser.js("$$('details').forEach(each => each.open = true)")
    assert browser.js("document.documentElement.scrollWidth") <= 360
    assert {each["request"]["url"] for each in browser.saw("Network.requestWillBeSent")} == {page.as_uri()}
    assert not browser.saw("Runtime.exceptionThrown")


def test_five_thousand_attempts_and_a_reload(project, browser):
    project.setup()
    long_night(site := find_site(project.root, None), 5000)
    assert len(document.render(site, "markdown")) < 65_536
    page = document.write(site, None, refresh=True)
    assert page.stat().st_size < 8e6 and "older attempts are left out" in page.read_text()
    hold = "<script>getSelection().selectAllChildren(document.querySelector('h1'))</script>"  # stops reloads
    page.write_text(page.read_text().replace('data-refresh="5"', 'data-refresh="0.3"') + hold)
    browser.open(page)
    browser.js("window.before = true")
    assert browser.js("$$('#progress [data-n]').length") == 5000 and len(browser.rows()) == 100
    browser.js("$('#progress [data-n=\"7\"]').dispatchEvent(new MouseEvent('click', {bubbles: true}))")
    assert browser.js("$('#a7').open && !$('#a7').hidden")
    browser.type("outcome", "crashed")
    browser.type("filter", "IDEA 50")
    browser.js("$('#a4950').open = true; $('#a4950').scrollIntoView()")
    place = "[Math.round($('#a4950').getBoundingClientRect().top), $('#a4950').open, $('#filter').value]"
    rows, seen = browser.rows(), browser.js(place)
    assert 4950 in rows and 4900 not in rows
    browser.js("getSelection().empty()")
    wait_for(lambda: browser.js("!window.before && document.readyState == 'complete'"), 20)
    assert (browser.rows(), browser.js(place)) == (rows, seen)
    assert not browser.saw("Runtime.exceptionThrown")
