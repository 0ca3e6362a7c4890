"""Print each component's share of passing tests, and `suite` for all of them in one run.

With --check, only fail unless the whole suite passes. Tests are counted by test_pass_rate.py.
"""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def run(command, total):
    """The pass rate, the number of tests and the complaints. `total` ran on the skeleton, and must still run."""
    counting = [sys.executable, HERE / "test_pass_rate.py", f"--command={command}"]
    done = subprocess.run(counting, capture_output=True, text=True, errors="replace")
    found = dict(line.split(": ") for line in done.stdout.splitlines())
    passed, ran = int(found.get("passed", 0)), int(found.get("passed", 0)) + int(found.get("failed", 0))
    missing = f"Only {ran} of the {total} frozen tests ran.\n" if found and ran < total else ""
    return passed / max(ran, total, 1), max(ran, total), done.stderr + missing


def main():
    *components, suite = json.loads((HERE / "tests.json").read_text(encoding="utf-8"))
    if "--check" in sys.argv:
        rate, _, complaints = run(suite["command"], suite["total"])
        sys.exit(complaints if rate < 1 else 0)
    failing = []
    for part in (*components, suite):
        needless = part is suite and failing and suite["total"]  # once its tests have been counted
        rate, total, complaints = (0.0, 0, "") if needless else run(part["command"], part["total"])
        print(f"METRIC {part['name']}={rate}\nMETRIC {part['name']}.tests={total}")
        failing += [complaints] * (rate < 1)
    # The first that fails is the one being built, or one that was just broken.
    print("".join(failing[:1]), file=sys.stderr)


if __name__ == "__main__":
    main()
