"""The work that is timed. It comes from AR_SEED, so no answer can be stored in advance."""

import os
import random

from search import search


def workload(documents: int, queries: int) -> tuple[list[str], list[str]]:
    rng = random.Random(os.environ.get("AR_SEED"))
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(500)]

    def text(length: int) -> str:
        return " ".join(rng.choices(vocabulary, k=length)).capitalize() + "."

    return [text(rng.randint(20, 60)) for _ in range(documents)], [text(3) for _ in range(queries)]


if __name__ == "__main__":
    search(*workload(200, 12))
