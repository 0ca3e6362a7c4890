"""The share of tests that pass: pytest, unittest, jest, go test, cargo test or JUnit XML."""

from __future__ import annotations

import argparse
import glob
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

METRIC = "pass_rate"
DIRECTION = "higher"


class Counts(NamedTuple):
    passed: int
    failed: int
    skipped: int


class NoScore(Exception):
    """Why a run says nothing about the pass rate."""


def refuse(pattern: str, output: str, why: str = "Part of the suite did not load or run.") -> None:
    if re.search(pattern, output, re.M):
        raise NoScore(why)


def only(summaries: list[str]) -> str:
    if len(summaries) > 1:
        raise NoScore("The output holds several test summaries. Run one suite, or use --junit.")
    return summaries[0]


def tally(summary: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) ([a-z]+)", summary):
        counts[word] += int(number)
    return counts


def read_pytest(output: str) -> Counts | None:
    if not (
        found := re.findall(r"^(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+) in [\d.]+s\b[ \d:()=]*$", output, re.M)
    ):
        return None
    refuse(r"^_+ ERROR collecting |^!+ (Interrupted|KeyboardInterrupt|_pytest\.outcomes\.Exit)", output)
    refuse(r"^!+ .*stopping after \d+ failures", output, "pytest stopped early. Remove -x and --maxfail.")
    n = tally(only(found))
    passed, failed = n["passed"] + n["xpassed"], n["failed"] + n["error"] + n["errors"]
    if re.search(r"^SUBFAILED|^_+ (ERROR at teardown of |[^\s\[]+ [\[(].* _+$)", output, re.M):
        # The summary counts each failed subtest or teardown, and may count their test as passed besides.
        named = re.findall(r"^(FAILED|SUBFAILED|ERROR).*? (\S+::[^\[\s]+(?:\[.*?\])?)(?: - |$)", output, re.M)
        if len(named) != failed:
            raise NoScore("pytest did not name every failure. Run it with -rfE, or use --junit.")
        tests, how = {test for _, test in named}, [kind for kind, _ in named]
        counted_once = how.count("FAILED") + how.count("ERROR") - output.count("_ ERROR at teardown of ")
        passed, failed = max(0, passed - max(0, len(tests) - counted_once)), len(tests)
    return Counts(passed, failed, n["skipped"] + n["xfailed"])


def read_unittest(output: str) -> Counts | None:
    if not (found := re.findall(r"^Ran (\d+ tests? in \S+\s+(?:OK|FAILED).*)", output, re.M)):
        return None
    refuse(r"unittest\.loader\._FailedTest|^ERROR: setUp(Class|Module) ", output)
    summary = only(found)
    n = Counter({name: int(number) for name, number in re.findall(r"([a-z][a-z ]*)=(\d+)", summary)})
    # The summary counts each failed subtest, and "Ran" counts their test once.
    named = set(re.findall(r"^(?:FAIL|ERROR): (\S+ \(\S+\))", output, re.M))
    failed = (len(named) or n["failures"] + n["errors"]) + n["unexpected successes"]
    skipped = n["skipped"] + n["expected failures"]
    return Counts(max(0, int(summary.split()[0]) - failed - skipped), failed, skipped)


def read_jest(output: str) -> Counts | None:
    if not (found := re.findall(r"^Tests: +(.*\d+ total)$", output, re.M)):
        return None
    refuse(r"Test suite failed to run", output)
    n = tally(only(found))
    return Counts(n["passed"], n["failed"], n["skipped"] + n["todo"])


def read_go(output: str) -> Counts | None:
    if not re.search(r"^(ok|FAIL) *\t\S+|^--- (PASS|FAIL|SKIP): ", output, re.M):
        return None
    refuse(r"\[(build|setup) failed\]$|^panic: |^fatal error: ", output)
    if "=== RUN" not in output:
        raise NoScore("go test named no tests. Run it with -v.")
    n = Counter(re.findall(r"^--- (PASS|FAIL|SKIP): ", output, re.M))  # subtests are indented
    return Counts(n["PASS"], n["FAIL"], n["SKIP"])


def read_cargo(output: str) -> Counts | None:
    if not (found := re.findall(r"^test result: \w+\. (.*)", output, re.M)):
        return None
    refuse(r"^error: could not compile|process didn't exit successfully.*\(signal", output)
    n = tally(" ".join(found))
    return Counts(n["passed"], n["failed"], n["ignored"])


def read_output(output: str) -> Counts:
    readers = (read_pytest, read_unittest, read_jest, read_go, read_cargo)
    found = [counts for reader in readers if (counts := reader(output))]
    if len(found) != 1:
        raise NoScore(
            f"The output holds {len(found)} known test summaries, not one. For other runners use --junit."
        )
    return found[0]


def reports(pattern: str) -> set[tuple[str, int]]:
    """Each JUnit file with its time of writing, to tell a new report from one that was left behind."""
    if Path(pattern).is_dir():
        pattern = f"{glob.escape(pattern)}/**/*.xml"
    return {(name, os.stat(name).st_mtime_ns) for name in glob.glob(pattern, recursive=True)}


def read_junit(names: list[str]) -> Counts:
    if not names:
        raise NoScore("The command wrote no new report where --junit points.")
    passed = failed = skipped = 0
    for name in names:
        try:
            root = ElementTree.parse(name).getroot()
        except ElementTree.ParseError as error:
            raise NoScore(f"{name} is not XML ({error}).") from None
        for error_tag in root.iter("error"):
            refuse(r"^collection failure|Test suite failed to run", error_tag.get("message", ""))
        for case in root.iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                failed += 1
            elif "skipped" in tags or case.get("status") in ("notrun", "disabled", "skipped"):
                skipped += 1
            else:
                passed += 1
    return Counts(passed, failed, skipped)


def baseline_total() -> int:
    try:
        return int(json.loads(os.environ.get("AR_BASELINE") or "{}").get("total", 0))
    except (ValueError, TypeError, AttributeError, OverflowError):
        sys.exit("AR_BASELINE is not a JSON object of metrics.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--command", required=True, help="the shell line that runs the tests")
    parser.add_argument("--junit", help="the JUnit XML file, folder or glob that it writes")
    options = parser.parse_args()

    stale = reports(options.junit) if options.junit else set()
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(
            options.command, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        log.seek(0)
        output = re.sub(r"\x1b[\[(][0-9;]*[A-Za-z]|\r", "", log.read().decode(errors="replace"))
    tail = "".join(f"| {line}\n" for line in output[-4000:].splitlines())
    try:
        counts = (
            read_junit([name for name, _ in reports(options.junit) - stale])
            if options.junit
            else read_output(output)
        )
        if not sum(counts):
            raise NoScore("No tests ran.")
        if status < 0 or (status and not counts.failed):
            raise NoScore("No failed test explains the exit status.")
    except NoScore as why:
        sys.exit(f"{tail}`{options.command}` ended with status {status} and no score. {why}")

    if counts.failed:
        print(tail, end="", file=sys.stderr)  # so that the brief can show which
    # Skipped tests, and those that the baseline had and this run lacks, count as not passed.
    total = max(sum(counts), baseline_total())
    print(f"pass_rate: {counts.passed / total}")
    print(f"passed: {counts.passed}")
    print(f"failed: {counts.failed}")
    print(f"total: {total}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Nothing was measured: {error}")
