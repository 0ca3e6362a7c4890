"""Reading `name: value` and `METRIC name=value` lines from a stream of any size."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ar.text import one_line, plain, some

MAX_LINE_BYTES = 1 << 16

# A unit may follow, and after a space a remark. "1,234", "1 234", "3/4" and "1 min 30 s" are not read as 1 or 3.
_VALUE = re.compile(
    r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"(?!\s*(?i:d|days?|h|hrs?|hours?|m|mins?|minutes?),?\s+(?:and\s+)?[0-9])"
    r"(?:\s*(%|[^\W\d_]+(?:/[^\W\d_]+)?))?(?:[,;]?(?:\s+[^\d\s/].*)?)"
)
_FAILED_VALUE = re.compile(r"[-+]?(nan|inf|infinity|n/a|none|null)\b|[-+.]?[0-9]", re.IGNORECASE)
_ANY_LINE = re.compile(r"METRIC\s+(.+?)\s*=\s*([^=]*)|([^\W\d][^:]{0,80}?)\s*:\s*(.*)")


class MetricError(Exception):
    """Why output holds no usable value, worded to follow "The evaluator"."""


@dataclass(frozen=True)
class Reading:
    line: str
    value: float | None
    unit: str = ""


def read_value(text: str, line: str = "") -> Reading:
    match = _VALUE.fullmatch(text.strip().replace("\u2212", "-"))
    if match and math.isfinite(float(match[1])):
        return Reading(line, float(match[1]), match[2] or "")
    return Reading(line, None)


def all_values(output: str) -> dict[str, float]:
    """Every metric in some output, to tell a user what there is."""
    found = {}
    for line in plain(output).splitlines():
        if match := _ANY_LINE.fullmatch(line.strip()):
            value = read_value(match[2] if match[1] else match[4]).value
            if value is not None:
                found[match[1] or match[3]] = value
    return found


class Reader:
    """Collects the named metrics from one stream. `grep` is a literal prefix for the first name's lines."""

    def __init__(self, metrics: Sequence[str], grep: str = "") -> None:
        self._patterns = {
            name: re.compile(rf"(?:METRIC\s+{re.escape(name)}\s*=|{re.escape(name)}\s*:)(.*)")
            for name in metrics
        }
        needles = list(metrics)
        self._last_wins = metrics[0] if grep else None
        if grep:
            prefix = needles[0] = grep.removeprefix("^").strip()
            whole = r"(?!\w)" if re.search(r"\w$", prefix) else ""
            self._patterns[metrics[0]] = re.compile(rf"{re.escape(prefix)}{whole}\s*[:=]?(.*)")
        self._needles = [needle.encode(errors="replace") for needle in needles]
        self._partial = b""
        self.readings: dict[str, list[Reading]] = {name: [] for name in metrics}

    def feed(self, chunk: bytes) -> None:
        whole, _, partial = (self._partial + chunk.replace(b"\r", b"\n")).rpartition(b"\n")
        self._partial = partial[:MAX_LINE_BYTES]
        if any(needle in whole for needle in self._needles):
            for line in whole.split(b"\n"):
                if any(needle in line for needle in self._needles):
                    self._read(plain(line.decode("utf-8-sig", errors="replace")).strip())

    def _read(self, line: str) -> None:
        for name, pattern in self._patterns.items():
            if not (match := pattern.fullmatch(line)):
                continue
            reading, seen = read_value(match[1], line), self.readings[name]
            if reading.value is None and not _FAILED_VALUE.match(match[1].strip()):
                continue  # prose that happens to start with the name
            if name == self._last_wins:
                seen[:] = [reading]
            elif not seen or (len(seen) == 1 and seen[0].value != reading.value):
                seen.append(reading)


def conclude(stdout: Reader, stderr: Reader, output: str) -> dict[str, Reading]:
    """One reading for each metric. Standard error counts only for a name that standard output lacks."""
    stdout.feed(b"\n")
    stderr.feed(b"\n")
    concluded = {}
    for name, readings in stdout.readings.items():
        readings = readings or stderr.readings[name]
        lines = [f"`{one_line(reading.line, 120)}`" for reading in readings]
        if not readings:
            others = list(all_values(output))
            hint = f" (it printed {some(others)})" if others else ""
            raise MetricError(f"printed no line `{name}: NUMBER` or `METRIC {name}=NUMBER`{hint}")
        if len(readings) > 1:
            raise MetricError(f"printed two different values for {name}: {lines[0]} and {lines[1]}")
        if readings[0].value is None:
            raise MetricError(f"printed {lines[0]}, which is not a plain, finite number")
        concluded[name] = readings[0]
    return concluded
