"""Shell lines: finding the files that one names, and pointing it at others."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

_TOKEN = re.compile(r"""(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|()<>])+)|[<>]+&?|[;&|()\n]""")
_RUNS_A_FILE = re.compile(
    r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|julia|Rscript|java|go|uv"
    r"|pytest|jest|vitest|prove|source|\."
)


@dataclass(frozen=True)
class NamedFile:
    path: Path
    span: tuple[int, int] | None
    """None if the line names it indirectly, as a module or through package.json."""
    is_program: bool
    """Whether the line runs it, rather than passing it to something."""


def named_files(line: str, cwd: Path, depth: int = 0) -> Iterator[NamedFile]:
    """The words of `line` that are files, seen from `cwd`. Where output is redirected to is left out."""
    first, interpreted, previous, outer = True, False, "", []
    for token in _TOKEN.finditer(line):
        before, previous = previous, token[0]
        if not token["word"]:
            if token[0] == "(":
                outer.append(cwd)
            elif token[0] == ")" and outer:
                cwd = outer.pop()
            if token[0][0] not in "<>":
                first, interpreted = True, False
            continue
        word = "".join(shlex.split(token[0]))
        if before == "cd":
            cwd = cwd / word
        if before == "cd" or before.startswith(">") or (first and re.match(r"\w+=", word)):
            continue
        if word in ("npm", "pnpm", "yarn") and depth < 3:
            for file in named_files(_package_script(line[token.end() :], cwd), cwd, depth + 1):
                yield NamedFile(file.path, None, file.is_program)
        if before == "-m" and interpreted:
            module = cwd / word.replace(".", "/")
            for path in filter(_is_file, (Path(f"{module}.py"), module / "__main__.py")):
                yield NamedFile(path, None, is_program=True)
        if _RUNS_A_FILE.fullmatch(word.rpartition("/")[2]) and (first or word != "."):
            interpreted = True
        elif _is_file(cwd / word) and not (first and "/" not in word):
            yield NamedFile(cwd / word, token.span(), first or interpreted)
            interpreted = word.endswith("/openevolve_adapter.py")  # whose first argument is the evaluator
        first = False


def named_paths(line: str, cwd: Path) -> Iterator[Path]:
    """The named files, the file in `--flag=path`, and folders with a slash: `test` alone may be any word."""
    yield from (file.path for file in named_files(line, cwd))
    for before, word in pairwise(["", *_words(line)]):
        if before == "cd":
            cwd = cwd / word
        elif word.startswith("-"):
            word = word.partition("=")[2]
            yield from filter(_is_file, [cwd / word])
        if before != "cd" and "/" in word and os.path.isdir(cwd / word):
            yield cwd / word


def runs(line: str, path: str) -> bool:
    """Whether `line` runs this relative path as a program, going by the words alone."""
    words = ["", *(word for word in _words(line) if not word.startswith("-"))]
    spellings = (path, f"./{path}", path.removesuffix(".py").replace("/", "."))
    return any(
        word in spellings and (not before or _RUNS_A_FILE.fullmatch(before.rpartition("/")[2]))
        for before, word in pairwise(words)
    )


def wrapped_commands(line: str) -> list[str]:
    """What a built-in evaluator in `line` is told to measure."""
    return [word.removeprefix("--command=") for word in _words(line) if word.startswith("--command=")]


def _words(line: str) -> list[str]:
    return ["".join(shlex.split(token[0])) for token in _TOKEN.finditer(line) if token["word"]]


def _package_script(arguments: str, cwd: Path) -> str:
    """The line behind `npm run NAME`."""
    words = [
        word for word in arguments.split() if not word.startswith("-") and word not in ("run", "run-script")
    ]
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((cwd / "package.json").read_bytes())["scripts"][words[0].rstrip(";)")])
    return ""


def anchor_programs(line: str, cwd: Path, wanted: Callable[[Path], bool]) -> str:
    """Spell the programs in `line` as absolute paths, so that it can run in another folder."""
    for token in reversed(list(_TOKEN.finditer(line))):
        # An interpreter in a virtual environment, which worktrees for proposers don't have.
        if re.fullmatch(r"[\w.][\w./-]*/bin/python[\d.]*", token[0]) and _is_file(cwd / token[0]):
            line = line[: token.start()] + shlex.quote(str(cwd / token[0])) + line[token.end() :]
    for file in reversed(list(named_files(line, cwd))):
        if file.span and file.is_program and wanted(file.path):
            line = line[: file.span[0]] + shlex.quote(str(file.path)) + line[file.span[1] :]
    return line


def replace_folder(text: str, old: str, new: str) -> str:
    """Replace the path `old` where it stands whole: not within `/old-copy` or `/elsewhere/old`."""
    return re.sub(rf"(?<![\w.]){re.escape(old)}(?![\w.-])", lambda _: new, text)


def unquoted(words: Sequence[str]) -> str:
    """The value for a variable that starts `words` when a shell splits it. Quotes there would stay as they are."""
    if all(shlex.quote(word) == word for word in words):
        return " ".join(words)
    # env splits one word again, and has a spelling of the space that the shell leaves alone.
    quoted = ('"' + re.sub(r'[\\"$]', r"\\\g<0>", word) + '"' for word in words)
    return "env -S " + " ".join(quoted).replace(" ", r"\_")


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):  # a word such as an inline script can be too long for a name
        return path.is_file()
    return False
