"""The size of files, folders, build output or a Docker image."""

import argparse
import glob
import subprocess
import sys
import tempfile
from pathlib import Path

METRIC = "size_bytes"
DIRECTION = "lower"

NOT_COUNTED = {".git", ".autoresearch", "__pycache__"}


def run(command: str) -> None:
    """Runs a shell line. Its output is shown only on failure, quoted so that no line reads as a metric."""
    # A file, not a pipe: a background child that keeps a pipe open would block us.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(command, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status:
            log.seek(max(0, log.seek(0, 2) - 4000))
            tail = "".join(f"| {line}\n" for line in log.read().decode(errors="replace").splitlines())
            sys.exit(f"{tail}`{command}` failed with status {status}, so nothing was measured.")


def size_of(path: Path, seen: set[Path]) -> int:
    """Links are followed, so that moving content behind one saves nothing. Each file counts once."""
    size = path.stat().st_size
    if path.resolve() in seen:
        return 0
    seen.add(path.resolve())
    if path.is_dir():
        return sum(size_of(child, seen) for child in path.iterdir() if child.name not in NOT_COUNTED)
    return size


def paths_size(patterns: list[str]) -> int:
    seen: set[Path] = set()
    total = 0
    for pattern in patterns:
        names = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)
        if not names:
            sys.exit(f"There is no {pattern} to size.")
        total += sum(size_of(Path(name), seen) for name in names)
    return total


def image_size(image: str) -> int:
    command = ["docker", "image", "inspect", "--format", "{{.Size}}", image]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode or not done.stdout.strip().isdecimal():
        sys.exit(f"Docker gave no size for {image}: {(done.stderr or done.stdout).strip()!r}")
    return int(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--target", action="append", help="what to size without --path or --image")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--path", action="append", help="a file, folder or glob to size")
    what.add_argument("--image", help="a Docker image to size")
    parser.add_argument("--command", help="a shell line that builds what is sized")
    parser.add_argument("--clean", help="a shell line that removes the previous build")
    options = parser.parse_args()
    if not (options.image or options.path or options.target):
        parser.error("give --target, --path or --image")

    for step in (options.clean, options.command):
        if step:
            run(step)
    size = image_size(options.image) if options.image else paths_size(options.path or options.target)
    print(f"size_bytes: {size}")
    print(f"size_kb: {size / 1024}")
    print(f"size_mb: {size / 1024**2}")
    if options.image:
        print(f"image_size_mb: {size / 1024**2}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Nothing was measured: {error}")
