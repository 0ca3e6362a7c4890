"""The tools that the `api` back end gives a model: read anything in the worktree, change only the targets."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from ar import cancel, resources

MAX_FILE_BYTES = 8 << 20
MAX_SHOWN = 40_000
MAX_MATCHES = 100


class ToolError(Exception):
    """A call that was not carried out. The model is told why, and goes on."""


def definitions() -> list[dict[str, Any]]:
    return list(yaml.safe_load((resources.folder("templates") / "tools.yaml").read_bytes()))


@dataclass(frozen=True)
class Tools:
    root: Path
    """The worktree, with links resolved."""
    editable: tuple[str, ...]

    def use(self, name: str, arguments: Mapping[str, Any]) -> str:
        known: dict[str, Callable[..., str]] = {
            tool.__name__: tool for tool in (self.read, self.search, self.edit, self.write)
        }
        if name not in known or not self.editable:
            raise ToolError(f"There is no tool {name!r}.")
        signature = inspect.signature(known[name])
        try:
            for key, value in signature.bind(**arguments).arguments.items():
                if not isinstance(value, kind := signature.parameters[key].annotation):
                    raise TypeError(f"{key} must be of type {kind.__name__}")
            return known[name](**arguments)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise ToolError(f"{name} failed: {error}") from None

    def read(self, path: str, line: int = 1) -> str:
        place = self._readable(path)
        if place.is_dir():
            text = "".join(sorted(f"{entry.name}{'/' * entry.is_dir()}\n" for entry in place.iterdir()))
        else:
            text = _text(place, errors="replace")
        line = max(line, 1)
        rest = "\n".join(text.split("\n")[line - 1 :])
        if len(rest) <= MAX_SHOWN:
            return rest or "(empty)"
        shown = rest[:MAX_SHOWN].rpartition("\n")[0] or rest[:MAX_SHOWN]
        following = line + shown.count("\n") + 1
        return f"{shown}\n[continues at line {following}]"

    def search(self, text: str, path: str = ".") -> str:
        found = list(islice(self._matches(text.lower(), self._readable(path)), MAX_MATCHES + 1))
        found[MAX_MATCHES:] = ["[more matches left out]"] * (len(found) > MAX_MATCHES)
        return "\n".join(found) or "(no match)"

    def edit(self, path: str, old: str, new: str) -> str:
        text = _text(self._writable(path), errors="surrogateescape")
        if old not in text and "\r\n" in text:
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        if (times := text.count(old)) != 1:
            raise ToolError(f"`old` occurs {times} times in {path}, not once.")
        return self.write(path, text.replace(old, new))

    def write(self, path: str, content: str) -> str:
        place, data = self._writable(path), content.encode(errors="surrogateescape")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(data)
        return f"Wrote {path}."

    def _readable(self, path: str) -> Path:
        place = (self.root / path).resolve()
        if not place.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the worktree.")
        # In any case of letters, because macOS ignores it.
        if ".git" in (part.lower() for part in place.relative_to(self.root).parts):
            raise ToolError(f"{path} belongs to git.")
        return place

    def _writable(self, path: str) -> Path:
        place = self._readable(path)
        if not any(place.is_relative_to(self.root / name) for name in self.editable):
            raise ToolError(f"{path} is not a target. The targets are: {', '.join(self.editable)}.")
        return place

    def _matches(self, wanted: str, start: Path) -> Iterator[str]:
        for file in _files(start):
            cancel.check()
            try:
                lines = _text(file, errors="replace").split("\n")
            except (ToolError, OSError):
                continue
            for number, line in enumerate(lines, 1):
                if wanted in line.lower():
                    yield f"{file.relative_to(self.root)}:{number}: {line[:300]}"


def _files(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(set(folders) - {".git"})
        paths = (Path(folder, name) for name in sorted(set(names) - {".git"}))
        yield from (path for path in paths if not path.is_symlink())


def _text(file: Path, errors: str) -> str:
    if not file.is_file():
        raise ToolError(f"There is no file {file.name}.")
    if file.stat().st_size > MAX_FILE_BYTES or b"\0" in (data := file.read_bytes()):
        raise ToolError(f"{file.name} is binary or too large.")
    return data.decode(errors=errors)
