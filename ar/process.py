"""Starting processes so that they end on time, print a bounded amount and never outlive us."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ar import cancel
from ar.text import duration, redacted

# Only we hold the other end of the wrapper's stdin. However we die, `read` returns and the watchdog ends
# the process group, so no pid has to be stored and no orphan can disturb the next measurement. The double
# fork keeps the watchdog from being a child that the command might `wait` for.
_WRAPPER = """exec 4<"$1" 3<&0 <&4 4<&-; shift
( (trap '' HUP INT TERM; read _ <&3; pkill -9 -s 0; kill -9 0) >/dev/null 2>&1 & )
exec "$@" 3<&-"""

_KEPT_GIT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
_KEPT_GIT_PREFIXES = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS")

Listener = Callable[[bytes], None]


@dataclass(frozen=True)
class Finished:
    returncode: int
    timed_out: bool
    seconds: float
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return "\n".join(part.rstrip("\n") for part in (self.stdout, self.stderr) if part)

    @property
    def failure(self) -> str:
        """What went wrong, to follow the process's name in a sentence. Empty if nothing did."""
        if self.timed_out:
            return f"timed out after {duration(self.seconds)}"
        if self.returncode < 0:
            return f"was ended by signal {-self.returncode}"
        return f"exited with status {self.returncode}" if self.returncode else ""


class _Ends:
    """The start and the end of a stream."""

    def __init__(self, limit: int, listener: Listener | None) -> None:
        self._half, self._listener = limit // 2, listener
        self._kept, self._dropped = bytearray(), 0

    def add(self, chunk: bytes) -> None:
        if self._listener:
            self._listener(chunk)
        self._kept += chunk
        excess = len(self._kept) - 2 * self._half
        if excess > 0:
            del self._kept[self._half : self._half + excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return redacted((self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace"))


def foreign_git_variables() -> list[str]:
    """Variables that could point git at another repository, index or identity."""
    return [
        name
        for name in os.environ
        if name.startswith("GIT_") and name not in _KEPT_GIT_VARIABLES
        if not name.startswith(_KEPT_GIT_PREFIXES)
    ]


def environment() -> dict[str, str]:
    foreign = foreign_git_variables()
    return {name: value for name, value in os.environ.items() if name not in foreign}


def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    limit: int = 64 << 10,
    on_stdout: Listener | None = None,
    on_stderr: Listener | None = None,
) -> Finished:
    """Run a shell line or an argument list in a process group of its own, which ends when it does."""
    arguments = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    stdout, stderr = _Ends(limit, on_stdout), _Ends(limit, on_stderr)
    with ExitStack() as stack:
        passed = []
        if stdin:
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
            passed.append(source.fileno())
        started = time.monotonic()
        child = subprocess.Popen(
            ["/bin/sh", "-c", _WRAPPER, "sh", f"/dev/fd/{passed[0]}" if passed else os.devnull, *arguments],
            cwd=cwd,
            env={**(environment() if env is None else env), "PWD": str(cwd)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=passed,
            start_new_session=True,
        )
        stack.enter_context(child)
        ending = stack.enter_context(ExitStack())
        ending.callback(_end_group, child.pid)
        timed_out = _collect(child, ending.close, stdout, stderr, started + timeout)
        seconds = time.monotonic() - started
    return Finished(child.returncode, timed_out, seconds, stdout.text(), stderr.text())


def _collect(
    child: "subprocess.Popen[bytes]",
    end_group: Callable[[], None],
    stdout: _Ends,
    stderr: _Ends,
    deadline: float,
) -> bool:
    """Read until the command has ended. True if its time ran out first."""
    assert child.stdout and child.stderr
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ, stdout)
        selector.register(child.stderr, selectors.EVENT_READ, stderr)
        pause = 0.0002
        while True:
            cancel.check()
            # End of file is no signal: a background child may hold the pipes open.
            ended = child.poll() is not None
            if ended:
                end_group()
            elif not selector.get_map():
                time.sleep(pause)
                pause = min(2 * pause, 0.05)
            ready = selector.select(0 if ended or not selector.get_map() else 0.05)
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.add(chunk)
                else:
                    selector.unregister(key.fileobj)
            if (ended and not ready) or time.monotonic() > deadline:
                return not ended


def _end_group(pid: int) -> None:
    # macOS answers EPERM for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    # GNU `timeout` and job control start groups of their own, within the session.
    for other in map(int, filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ())):
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(other) == pid:
                os.kill(other, signal.SIGKILL)


@contextmanager
def alongside(command: Sequence[str]) -> Iterator[None]:
    """Keep a helper running for the length of the block. Whether it works makes no difference to us."""
    quiet = subprocess.DEVNULL
    arguments = ["/bin/sh", "-c", _WRAPPER, "sh", os.devnull, *command]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as child:
        try:
            yield
        finally:
            _end_group(child.pid)


def start_detached(command: Sequence[str], *, cwd: Path, log: Path) -> "subprocess.Popen[bytes]":
    """The one kind of process that is meant to outlive us."""
    with log.open("wb") as output:
        return subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
