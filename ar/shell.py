"""Finding the files that a shell line names, and pointing it at others."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_TOKEN = re.compile(r"""(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|()<>])+)|[<>]+&?|[;&|()\n]""")
_RUNS_A_FILE = re.compile(
    r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|julia|Rscript|java|go|uv"
    r"|pytest|jest|vitest|source|\."
)


@dataclass(frozen=True)
class NamedFile:
    path: Path
    span: tuple[int, int]
    is_program: bool
    """Whether the line runs it, rather than passing it to something."""


def named_files(line: str, cwd: Path) -> Iterator[NamedFile]:
    """The words of `line` that are files, seen from `cwd`. Where output is redirected to is left out."""
    first, interpreted, previous = True, False, ""
    for token in _TOKEN.finditer(line):
        redirected, previous = previous.startswith(">"), token[0]
        if not token["word"]:
            if token[0][0] not in "<>":
                first, interpreted = True, False
            continue
        word = "".join(shlex.split(token[0]))
        if previous_was_cd := line[: token.start()].split()[-1:] == ["cd"]:
            cwd = cwd / word
        if redirected or previous_was_cd or (first and re.match(r"\w+=", word)):
            continue
        if _RUNS_A_FILE.fullmatch(word.rpartition("/")[2]) and (first or word != "."):
            interpreted = True
        elif _is_file(cwd / word) and not (first and "/" not in word):
            yield NamedFile(cwd / word, token.span(), first or interpreted)
            interpreted = False
        first = False


def anchor_programs(line: str, cwd: Path, wanted: Callable[[Path], bool]) -> str:
    """Spell the programs in `line` as absolute paths, so that it can run in another folder."""
    for token in reversed(list(_TOKEN.finditer(line))):
        # An interpreter in a virtual environment, which worktrees for proposers don't have.
        if re.fullmatch(r"[\w.][\w./-]*/bin/python[\d.]*", token[0]) and _is_file(cwd / token[0]):
            line = line[: token.start()] + shlex.quote(str(cwd / token[0])) + line[token.end() :]
    for file in reversed(list(named_files(line, cwd))):
        if file.is_program and wanted(file.path):
            line = line[: file.span[0]] + shlex.quote(str(file.path)) + line[file.span[1] :]
    return line


def replace_folder(text: str, old: str, new: str) -> str:
    """Replace the path `old` where it stands whole: not within `/old-copy` or `/elsewhere/old`."""
    return re.sub(rf"(?<![\w.]){re.escape(old)}(?![\w.-])", lambda _: new, text)


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):  # a word such as an inline script can be too long for a name
        return path.is_file()
    return False
