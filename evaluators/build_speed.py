"""How long a build takes, after an untimed clean step."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time

METRIC = "build_seconds"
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--command", required=True, help="the shell line that builds")
    parser.add_argument("--clean", help="a shell line to run, untimed, before every build")
    parser.add_argument("--runs", type=int, default=1, help="timed builds")
    parser.add_argument("--warmup", type=int, default=0, help="untimed builds before them")
    options = parser.parse_args()
    if options.runs < 1 or options.warmup < 0 or not options.command.strip():
        parser.error("give a --command, --runs of 1 or more and --warmup of 0 or more")

    times = []
    for _ in range(options.warmup + options.runs):
        if options.clean:
            run(options.clean)
        start = time.perf_counter()
        run(options.command)
        times.append(time.perf_counter() - start)
    times = times[options.warmup :]
    print(f"build_seconds: {statistics.median(times)}")
    print(f"build_avg: {statistics.fmean(times)}")
    print(f"runs: {len(times)}")


if __name__ == "__main__":
    main()
