"""The names in a tree of folders, so that finding new ones takes a `stat` for each folder, not a listing."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

SETTLED_NS = 3 * 10**9
"""A folder changed more lately than this could change again without its time moving."""


class Layout:
    """What `top` holds now, apart from its .git and the paths in `keep`.

    Git does not track a folder's permissions, so each look puts them back to those of the folder above `top`.
    """

    def __init__(self, top: Path, keep: Sequence[str]) -> None:
        self.keep, self._top, self._skipped = tuple(keep), f"{top}/", {".git", *keep}
        self._mode = top.parent.stat().st_mode
        self._names: dict[str, set[str]] = {}
        self._times: dict[str, int] = {}
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            stamp, self._names[folder] = self._stamp(folder), self._list(folder)
            self._times[folder] = stamp
            waiting += [name for name in self._names[folder] if name.endswith("/")]

    def differences(self) -> Iterator[tuple[str, bool]]:
        """Each path that has come or gone, and whether it is new. A folder's ends in a slash."""
        gone: tuple[str, ...] = ()
        for folder, names in self._names.items():
            if folder.startswith(gone) or ((stamp := self._stamp(folder)) and stamp == self._times[folder]):
                continue
            changed = self._list(folder) ^ names
            self._times[folder] = 0 if changed else stamp
            gone += tuple(name for name in changed & names if name.endswith("/"))
            yield from ((name, name not in names) for name in changed)

    def _stamp(self, folder: str) -> int:
        found = os.lstat(self._top + folder)
        if folder and found.st_mode != self._mode:
            os.chmod(self._top + folder, stat.S_IMODE(self._mode))
        return found.st_ctime_ns if found.st_ctime_ns < time.time_ns() - SETTLED_NS else 0

    def _list(self, folder: str) -> set[str]:
        with os.scandir(self._top + folder) as entries:
            return {
                path + "/" * entry.is_dir(follow_symlinks=False)
                for entry in entries
                if (path := folder + entry.name) not in self._skipped
            }
