"""Knobs: named constants in a target, declared with a range and rewritten in place."""

import math
import re
from dataclasses import dataclass, field

from ar.errors import ArError
from ar.records import KnobValue

_FORMS = "Write NAME=LOW..HIGH, NAME=LOW..HIGH:log or NAME=a,b,c."
_NUMBER = r"[-+]?(?:0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.[\d_]*)?|\.\d+)(?:[eE][-+]?\d+)?)"
_STRING = r""""(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'"""
_WORD = r"[A-Za-z_](?:[\w.-]|::)*"
_BOOLEAN_WORDS = (("false", "true"), ("no", "yes"), ("off", "on"))
_DATA_FILES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
_NULL_WORDS = ("None", "null", "nil", "NULL", "nullptr")

# Comments and strings, consumed whole so that an assignment quoted in one is never found.
# `/*` opens a comment only after a separator, because YAML has bare globs such as `src/*`.
_SKIPPED = (
    r'''"""[\s\S]*?"""|'{3}[\s\S]*?'{3}|(?<![^\s;,(){}\ufeff])/\*[\s\S]*?\*/|(?:\#|//)[^\r\n]*|''' + _STRING
)
# A literal must be the whole right-hand side: rewriting the 4 of `4 * 1024` would not set the knob.
_LITERAL = (
    rf"(?:(?P<number>{_NUMBER})(?P<suffix>_?[iuf](?:8|16|32|64|128|size)|[fFdDuUlLmn]{{0,3}})"
    rf"|(?P<string>{_STRING})|(?P<word>{_WORD}))"
    r"(?=[ \t]*(?:[\r\n,;)}\]#]|//|/\*|\Z))"
)


@dataclass(frozen=True)
class Knob:
    """A constant to tune: one of `choices` if there are any, else a number from `low` to `high`."""

    name: str
    low: float = 0.0
    high: float = 0.0
    integer: bool = False
    log: bool = False
    """Search by ratios instead of differences."""
    choices: tuple[KnobValue, ...] = ()
    words: tuple[str, ...] = field(default=(), compare=False)
    """The choices as they were typed: within quotes, 3.10 is not 3.1."""

    @property
    def spec(self) -> str:
        """The text that `parse_knob` turns back into this knob."""
        if self.choices:
            words = (str(c).lower() if isinstance(c, bool) else str(c) for c in self.choices)
            return f"{self.name}={','.join(words)}"
        kind = int if self.integer else float
        return f"{self.name}={kind(self.low)}..{kind(self.high)}{':log' if self.log else ''}"


def parse_knob(spec: str) -> Knob:
    """Parse `NAME=LOW..HIGH[:log]` or `NAME=a,b,c`."""
    name, _, domain = (part.strip() for part in spec.partition("="))
    if not re.fullmatch(r"[A-Za-z_][\w.-]*", name) or not domain:
        raise ArError(f"The knob {spec!r} needs a name and its values. {_FORMS}")
    if "," in domain:
        return _parse_choices(spec, name, domain)
    bounds = re.fullmatch(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})(:log)?", domain)
    low, high = (_number(bounds[1]), _number(bounds[2])) if bounds else (None, None)
    if bounds is None or low is None or high is None:
        raise ArError(f"The knob {spec!r} has neither two finite bounds nor a list of choices. {_FORMS}")
    if low >= high:
        raise ArError(f"The knob {spec!r} has nothing to tune. Make LOW smaller than HIGH.")
    if bounds[3] and low <= 0:
        raise ArError(f"The knob {spec!r} has a log scale that reaches zero. Raise LOW, or drop ':log'.")
    if isinstance(low, int) and isinstance(high, int):
        return Knob(name, low, high, integer=True, log=bool(bounds[3]))
    return Knob(name, float(low), float(high), log=bool(bounds[3]))


def read_knob(text: str, knob: Knob, path: str = "") -> KnobValue | None:
    """The value that `text` gives the knob, in range or not; None if it doesn't set it to a literal."""
    found = _find(text, knob, path)
    return None if found is None else _value(found, knob)


def write_knob(text: str, knob: Knob, value: KnobValue, path: str = "") -> str:
    """`text` with the knob set to `value`, and every character outside the value unchanged."""
    found = _find(text, knob, path)
    if found is None:
        raise ArError(f"No line sets the knob {knob.name}. Add `{knob.name} = value` to a target.")
    if _value(found, knob) == value:
        return text
    start, end = found.span(next(kind for kind in ("number", "string", "word") if found[kind]))
    word = _spell(value, found, knob)
    # In compiled code a float stays one, or `1 / SCALE` would become integer division.
    was_float = isinstance(_number(found["number"] or ""), float)
    if was_float and type(value) is int and not (_is_python(path) or path.endswith(_DATA_FILES)):
        word = f"{value}.0"
    return (
        text[:start] + (word.title() if _is_python(path) and word in _BOOLEAN_WORDS[0] else word) + text[end:]
    )


def _is_python(path: str) -> bool:
    return path.endswith((".py", ".pyx", ".pyw"))


def _parse_choices(spec: str, name: str, domain: str) -> Knob:
    words = [word.strip() for word in domain.split(",")]
    if not all(words) or re.search(r"""["'\\\r\n]""", domain):
        raise ArError(
            f"The knob {spec!r} has an empty choice, a quote or a backslash. List plain words: "
            "a string keeps the quotes it has in the file."
        )
    choices = tuple(_scalar(word) for word in words)
    if len(set(choices)) < len(choices):
        raise ArError(f"The knob {spec!r} lists a value twice. List each one once.")
    return Knob(name, choices=choices, words=tuple(words))


def _number(word: str) -> int | float | None:
    if not re.fullmatch(_NUMBER, word):
        return None
    try:
        if not math.isfinite(float.fromhex(word) if "x" in word.lower() else float(word)):
            return None
        if "x" in word.lower():
            return int(word, 16)
        return float(word) if re.search("[.eE]", word) else int(word)
    except (ValueError, OverflowError):
        return None


def _scalar(word: str) -> KnobValue:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    number = _number(word)
    return word if number is None else number


def _takes(knob: Knob, kind: type) -> bool:
    return any(isinstance(choice, kind) for choice in knob.choices)


def _find(text: str, knob: Knob, path: str) -> re.Match[str] | None:
    name = re.escape(knob.name)
    heads = (
        rf"\#[ \t]*define[ \t]+{name}[ \t]+\(?",
        rf"""(?:"{name}"|'{name}')[ \t]*(?::\s*|=[ \t]*)""",
        # An optional type follows the name: `N: int =`, Go's `N int =`, C's `N[] =`.
        rf"(?<![\w-]){name}(?:[ \t]*:[ \t]*[A-Za-z_&][\w.&|<> ]*(?:\[[^=\r\n]*\][\w| ]*)?"
        r"|[ \t]+(?:u?int\d*|float\d+|bool|string)|\[\d*\])?[ \t]*:?=[ \t]*",
        # A bare key starts a line or a flow entry, which rules out `big ? N : 1`.
        rf"(?:^\ufeff?|[{{,])[ \t]*(?:-[ \t]+)?{name}[ \t]*:[ \t]*(?![^\r\n#=,]*=)",
    )
    rest = f"{_LITERAL}|{_SKIPPED}"
    rest = rest.replace("|//", "") if _is_python(path) else rest  # where it divides, and opens no comment
    pattern = re.compile(rf"(?P<head>{'|'.join(heads)}){rest}", re.MULTILINE)
    found = [m for m in pattern.finditer(text) if m["head"] and _value(m, knob) is not None]
    # An unlisted bare word is usually a variable (`mode=mode`), so it counts only as a last resort.
    listed = [m for m in found if not m["word"] or _value(m, knob) in knob.choices]
    found = listed or [m for m in found if m["word"].split(".")[-1] != knob.name]
    if len(found) > 1:
        lines = ", ".join(str(text.count("\n", 0, m.end()) + 1) for m in found)
        raise ArError(f"The knob {knob.name} is set more than once, on lines {lines}. Rename all but one.")
    return found[0] if found else None


def _value(found: re.Match[str], knob: Knob) -> KnobValue | None:
    word = found["number"] or found["word"] or found["string"][1:-1]
    if word in knob.choices:
        return word
    number = _number(word)
    if number is not None:
        if knob.choices:
            return next((choice for choice in knob.choices if choice == number), number)
        return int(number) if knob.integer and number == int(number) else float(number)
    for pair in _BOOLEAN_WORDS:
        if word.lower() in pair and _takes(knob, bool):
            return word.lower() == pair[1]
    return word if found["string"] or _takes(knob, str) else None


def _spell(value: KnobValue, old: re.Match[str], knob: Knob) -> str:
    """`value` as a literal in the manner of the one it replaces."""
    quote = old["string"][0] if old["string"] else ""
    if isinstance(value, str):
        was_bare = old["word"] and old["word"] not in _NULL_WORDS and isinstance(_value(old, knob), str)
        if value in _NULL_WORDS or (was_bare and re.fullmatch(_WORD, value)):
            return value
        quote = quote or '"'
        return f"{quote}{value}{quote}"
    if _takes(knob, str):
        quote = ""  # In `auto,1,2` the quotes belonged to "auto".
    if quote and not isinstance(value, bool) and knob.words and value in knob.choices:
        return f"{quote}{knob.words[knob.choices.index(value)]}{quote}"
    word = _spell_boolean(value, old) if isinstance(value, bool) else _spell_number(value, old)
    return f"{quote}{word}{quote}"


def _spell_boolean(value: bool, old: re.Match[str]) -> str:
    if old["number"]:
        return str(int(value))
    was = old["word"] or old["string"][1:-1]
    word = next((pair for pair in _BOOLEAN_WORDS if was.lower() in pair), _BOOLEAN_WORDS[0])[value]
    return word.upper() if was.isupper() else word.title() if was.istitle() else word


def _spell_number(value: float, old: re.Match[str]) -> str:
    if isinstance(value, int):
        if old["number"] and "x" in old["number"].lower():
            return hex(value)
        # `4f` is not C; `4.0f` is.
        return f"{value}.0" if old["suffix"] in ("f", "F") else str(value)
    # YAML 1.1 reads `1e-05` as a string and `1.0e-05` as a number.
    return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
