"""Which kind of change to suggest: Thompson sampling, with some exploration forced."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

EXPLORATION = 0.1
PRIOR_WEIGHT = 3.0
"""What other experiments showed counts for at most this many attempts."""


def choose(
    categories: Sequence[str],
    results: Sequence[tuple[str, bool]],
    priors: Mapping[str, tuple[int, int]],
    rng: Random,
    *,
    stuck: bool = False,
) -> str:
    """`results` are (category, won) here; `priors` are (wins, losses) elsewhere."""
    tally = Counter(results)
    arms = sorted({*categories, *(category for category, _ in results if category)})
    if rng.random() < EXPLORATION * (3 if stuck else 1):
        return min(arms, key=lambda arm: (tally[arm, True] + tally[arm, False], rng.random()))

    def draw(arm: str) -> float:
        wins, losses = priors.get(arm, (0, 0))
        weight = min(1.0, PRIOR_WEIGHT / max(1, wins + losses))
        # Most ideas fail, so an untried arm starts at one in three rather than one in two.
        return rng.betavariate(1 + tally[arm, True] + weight * wins, 2 + tally[arm, False] + weight * losses)

    return max(arms, key=draw)
