"""The peak resident memory of a command and all its children."""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

METRIC = "peak_mb"
DIRECTION = "lower"

PR_SET_CHILD_SUBREAPER = 36


def processes() -> Iterator[tuple[int, int, int]]:
    """The id, parent and resident KiB of every process."""
    if sys.platform == "linux":
        for name in filter(str.isdecimal, os.listdir("/proc")):
            try:
                fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
                yield int(name), int(fields[1]), int(fields[21]) * resource.getpagesize() // 1024
            except (OSError, IndexError):
                continue  # it has just ended
    else:
        for line in subprocess.check_output(
            ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="]
        ).splitlines():
            pid, parent, size = map(int, line.split())
            yield pid, parent, size


def tree_kb(shell: int) -> int:
    children, sizes = defaultdict(list), {}
    for pid, parent, size in processes():
        children[parent].append(pid)
        sizes[pid] = size
    # On Linux orphans become our children. Elsewhere our other child is `ps`.
    pending = children.pop(os.getpid(), []) if sys.platform == "linux" else [shell]
    total = 0
    while pending:
        pid = pending.pop()
        total += sizes.get(pid, 0)
        pending += children.pop(pid, [])
    return total


def peak_kb(command: str, interval: float) -> float:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    peak = previous = 0
    with tempfile.TemporaryFile() as log:
        shell = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        while shell.poll() is None:
            # A sum must last for two samples: between fork and exec a child shows its parent's memory.
            current = tree_kb(shell.pid)
            peak, previous = max(peak, min(previous, current)), current
            time.sleep(interval)
        if shell.returncode:
            log.seek(max(0, log.seek(0, 2) - 4000))
            tail = "".join(f"| {line}\n" for line in log.read().decode(errors="replace").splitlines())
            sys.exit(f"{tail}`{command}` failed with status {shell.returncode}, so nothing was measured.")
    # The kernel knows the peak of the largest single process, however brief: in bytes on macOS, else KiB.
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return max(peak, largest / 1024 if sys.platform == "darwin" else largest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--command", required=True, help="the shell line to measure")
    parser.add_argument("--interval", type=float, default=0.01, help="seconds between samples")
    options = parser.parse_args()
    if not 0 < options.interval <= 60 or not options.command.strip():
        parser.error("give a --command, and an --interval above 0 and at most 60")

    peak = peak_kb(options.command, options.interval)
    print(f"peak_mb: {peak / 1024}")
    print(f"peak_kb: {peak}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Nothing was measured: {error}")
