"""Train, and print the loss on points that training never saw."""

import math
import sys

from data import Row, spirals
from train import train


def report(rows: list[Row]) -> None:
    predict = train(spirals(400, seed=1))
    right = [predict(x, y) if label else 1 - predict(x, y) for x, y, label in rows]
    if not all(0 <= probability <= 1 for probability in right):
        sys.exit("A prediction is not a probability.")
    print(f"log_loss: {-sum(math.log(max(p, 1e-9)) for p in right) / len(right):.5f}")
    print(f"accuracy: {sum(p > 0.5 for p in right) / len(right)}")


if __name__ == "__main__":
    report(spirals(1000, seed=2))
