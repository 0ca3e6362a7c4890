"""How long a command takes, in wall or CPU time."""

import argparse
import math
import resource
import statistics
import subprocess
import sys
import tempfile
import time

METRIC = "p50_ms"
DIRECTION = "lower"


def run(command: str) -> None:
    """Runs a shell line. Its output is shown only on failure, quoted so that no line reads as a metric."""
    # A file, not a pipe: a background child that keeps a pipe open would block us.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(command, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status:
            log.seek(max(0, log.seek(0, 2) - 4000))
            tail = "".join(f"| {line}\n" for line in log.read().decode(errors="replace").splitlines())
            sys.exit(f"{tail}`{command}` failed with status {status}, so nothing was measured.")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--command", required=True, help="the shell line to time")
    parser.add_argument("--runs", type=int, default=3, help="timed runs")
    parser.add_argument("--warmup", type=int, default=1, help="untimed runs before them")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    options = parser.parse_args()
    if options.runs < 1 or options.warmup < 0 or not options.command.strip():
        parser.error("give a --command, --runs of 1 or more and --warmup of 0 or more")

    clock = cpu_seconds if options.clock == "cpu" else time.perf_counter
    times = []
    for _ in range(options.warmup + options.runs):
        start = clock()
        run(options.command)
        times.append((clock() - start) * 1000)
    times = sorted(times[options.warmup :])
    print(f"p50_ms: {statistics.median(times)}")
    print(f"p95_ms: {times[math.ceil(0.95 * len(times)) - 1]}")
    print(f"runs: {len(times)}")


if __name__ == "__main__":
    main()
