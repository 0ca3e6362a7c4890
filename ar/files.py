"""File operations that survive being killed, and the folders ar keeps in the user's home."""

import fcntl
import itertools
import os
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ar import cancel
from ar.errors import ArError

MAX_TEXT_BYTES = 4 << 20


def cache_home() -> Path:
    # Not XDG_CACHE_HOME: the slash commands' permissions have to name this folder literally.
    return Path(os.environ.get("AUTORESEARCH_CACHE") or Path.home() / ".cache" / "autoresearch").resolve()


def config_home() -> Path:
    return Path.home() / ".config" / "autoresearch"


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file that a user wrote."""
    if path.stat().st_size > limit:
        raise ArError(f"{path} is larger than the limit of {limit >> 20} MB. Use a smaller file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ArError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None


def write_atomic(path: Path, data: bytes, mode: int | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}.partial")
    try:
        partial.write_bytes(data)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def back_up(path: Path) -> None:
    """Copy it to the first free name of PATH.bak, PATH.bak1, ..., unless one of them has its content."""
    content = path.read_bytes()
    names = (path.with_name(f"{path.name}.bak{n or ''}") for n in itertools.count())
    write_atomic(next(each for each in names if not each.exists() or each.read_bytes() == content), content)


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, read-only subfolders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def mirror(source: Path, copy: Path, without: tuple[str, ...] = (".git", "__pycache__")) -> None:
    """Make `copy` equal to `source`, touching only what differs in type, permissions, size or time.

    By default .git is left out: a submodule's names a folder of the user's.
    """
    wanted = source.lstat()
    found = copy.lstat() if os.path.lexists(copy) else None
    # Folders are left writable, so that they can be filled.
    mode = wanted.st_mode | stat.S_IRWXU if stat.S_ISDIR(wanted.st_mode) else wanted.st_mode
    if found and found.st_mode != mode:
        remove(copy)
        found = None
    if stat.S_ISDIR(wanted.st_mode):
        if not found:
            copy.mkdir()
            copy.chmod(stat.S_IMODE(mode))
        names = set(os.listdir(source)).difference(without)
        for extra in set(os.listdir(copy)) - names:
            remove(copy / extra)
        for name in names:
            mirror(source / name, copy / name, without)
    elif stat.S_IFMT(wanted.st_mode) in (stat.S_IFREG, stat.S_IFLNK) and (
        not found or (found.st_size, found.st_mtime_ns) != (wanted.st_size, wanted.st_mtime_ns)
    ):
        remove(copy)
        shutil.copy2(source, copy, follow_symlinks=False)


@contextmanager
def locked(path: Path, *, shared: bool = False, busy: str = "") -> Iterator[None]:
    """Hold a lock that the kernel frees when we die. With `busy`, fail with that message rather than wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        # `is_locked` holds the lock for a moment, which must not turn a rightful owner away.
        deadline, pause = time.monotonic() + 0.5, 0.001
        while not _try_lock(file.fileno(), kind):
            if busy and time.monotonic() > deadline:
                raise ArError(busy)
            cancel.sleep(pause)
            pause = min(1.5 * pause, 0.05)
        yield


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
