"""Making other people's text, and our numbers, fit to show."""

import os
import re

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#!]|^[-+=]|(?<=\d)[.)](?= )")
# GitHub finds mentions, references, addresses and emoji after it has removed the backslashes.
_LINKED = re.compile(r"@|#(?=\d)|:(?=\S)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_WORD_JOINER = "\u2060"

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE|PRIVATE", re.IGNORECASE)


def redacted(text: str) -> str:
    """Without the values of this process's secret variables. Short values and paths are not taken for secrets."""
    for name in filter(SECRET_NAME.search, os.environ if text else ()):
        value = os.environ[name]
        if len(value) >= 12 and not value.startswith("/") and " " not in value:
            text = text.replace(value, f"[{name}]")
    return text


def plain(text: str) -> str:
    """Without anything that a terminal would obey. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", _ESCAPES.sub("", text))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(plain(text).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def cell(text: str) -> str:
    """One line that a spreadsheet will not run as a formula."""
    line = one_line(text)
    return "'" + line if line.startswith(("=", "+", "-", "@")) else line


def inert(text: object, limit: int = 200) -> str:
    """One line of Markdown that reads as `text`, in a table or out of one."""
    line = _LINKED.sub(lambda match: match[0] + _WORD_JOINER, one_line(str(text), limit))
    return _MARKUP.sub(r"\\\g<0>", line)


def tail(text: str, lines: int = 15, limit: int = 1500) -> str:
    return "\n".join(plain(text).rstrip().splitlines()[-lines:])[-limit:]


def some(names: "list[str] | tuple[str, ...]", limit: int = 8) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def number(value: float | None) -> str:
    if value is None:
        return "N/A"
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"


def percent(value: float | None) -> str:
    if value is None:
        return "N/A"
    return f"{value:+.2g}%" if 0 < abs(value) < 1 else f"{value:+.1f}%"


def roughly(value: float) -> str:
    """Two digits, with no exponent for a large value."""
    return f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.3g} s"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.2g}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
