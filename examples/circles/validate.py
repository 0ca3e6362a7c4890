"""Run pack.py in a process of its own, check its circles exactly, and print the sum of their radii.

Each number is read as a double and then treated as the fraction that it is. There is no tolerance.
"""

import json
import subprocess
import sys
import textwrap
from fractions import Fraction
from itertools import combinations

COUNT = 26

Circle = tuple[Fraction, ...]


def read(line: str) -> list[Circle]:
    try:
        rows = json.loads(line)
    except ValueError:
        sys.exit("Invalid: the last line that pack.py prints must be JSON: [[x, y, radius], ...].")
    if not isinstance(rows, list) or len(rows) != COUNT:
        sys.exit(f"Invalid: there must be a list of exactly {COUNT} circles.")
    for i, row in enumerate(rows):
        # NaN fails every comparison, so it fails this one.
        if not (isinstance(row, list) and len(row) == 3) or not all(
            type(number) in (int, float) and 0 <= number <= 1 for number in row
        ):
            sys.exit(f"Invalid: circle {i} must be three numbers from 0 to 1, not {row!r:.100}.")
    return [tuple(map(Fraction, row)) for row in rows]


def check(circles: list[Circle]) -> None:
    for i, (x, y, r) in enumerate(circles):
        if (excess := r - min(x, y, 1 - x, 1 - y)) > 0:
            sys.exit(f"Invalid: circle {i} leaves the square by {float(excess):.3g}.")
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        squared = (x - u) ** 2 + (y - v) ** 2
        if (excess := (r + s) ** 2 - squared) > 0:
            sys.exit(f"Invalid: circles {i} and {j} overlap by {excess / (r + s + squared**0.5):.3g}.")


def main() -> None:
    done = subprocess.run([sys.executable, "pack.py"], capture_output=True, text=True, errors="replace")
    if done.returncode:  # quoted, so that nothing it printed can pass for the metric
        sys.exit("pack.py failed:\n" + textwrap.indent(done.stderr[-3000:], "| "))
    circles = read(done.stdout.strip().rpartition("\n")[2])
    check(circles)
    print(f"sum_radii: {float(sum(r for _, _, r in circles))!r}")


if __name__ == "__main__":
    main()
