"""Count the comparisons that quicksort makes: python3 quicksort.py N [sorted]"""

import os
import random
import sys


def comparisons(items):
    count, pending = 0, [items]
    while pending:
        part = pending.pop()
        if len(part) > 1:
            pivot, *rest = part
            count += len(rest)
            pending += [[x for x in rest if x < pivot], [x for x in rest if x >= pivot]]
    return count


if __name__ == "__main__":
    n, rng = int(sys.argv[1]), random.Random(os.environ.get("AR_SEED"))
    inputs = [list(range(n))] if "sorted" in sys.argv else [rng.sample(range(n), n) for _ in range(20)]
    print(f"n: {n}\ncomparisons: {sum(map(comparisons, inputs)) / len(inputs)}")
