"""Where the next attempt starts. Hill-climbing, until a plateau brings in annealing and a population."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from random import Random

from ar.measure.noise import Scale
from ar.records import Decision, Strategy, Version
from ar.store.history import version

PLATEAU = 32
"""Measured attempts without a new champion. Shorter stalls are ordinary in a climb."""
HEAT = 3
COOLING = 0.9
REHEAT = 16
CROSS_EVERY = 6


@dataclass(frozen=True)
class Move:
    parent: Version
    line: int = 0
    """0 is the champion's own."""
    tolerance: float = 0.0
    """How large a loss the line will adopt, in the units of a gain."""
    mate: Version | None = None


def stall(recent: Sequence[Decision]) -> list[Decision]:
    """The measured attempts since the last champion. `recent` is newest first, here and below."""
    return [each for each in takewhile(lambda each: not each.promoted, recent) if each.gain is not None]


def choose(
    strategy: Strategy, size: int, champion: Version, recent: Sequence[Decision], scale: Scale, rng: Random
) -> Move:
    stalled = stall(recent)
    if strategy == Strategy.HILL or (
        strategy == Strategy.AUTO and (len(stalled) < PLATEAU or rng.random() < 1 / 3)
    ):
        return Move(champion)
    # A forced strategy keeps its lines across champions. The default starts them afresh on each plateau.
    known = stalled if strategy == Strategy.AUTO else recent
    heads = dict.fromkeys(range(1, 2 if strategy == Strategy.ANNEAL else size + 1), champion)
    heads |= {each.line: version(each) for each in reversed(known) if each.adopted and each.line in heads}

    def fitness(line: int) -> float:
        return scale.sign * heads[line].value

    distinct = list({heads[line].commit: line for line in sorted(heads, key=fitness, reverse=True)}.values())
    # Not a length: `recent` is a window, and stops growing.
    clock = recent[0].attempt if recent else 0
    if len(distinct) > 1 and clock % CROSS_EVERY == CROSS_EVERY - 1:
        return Move(heads[distinct[0]], distinct[0], mate=heads[rng.choice(distinct[1:])])
    line = max((rng.choice(list(heads)) for _ in range(2)), key=fitness)
    if strategy == Strategy.POPULATION:
        return Move(heads[line], line)
    # The smallest loss sets the scale, so the temperature needs no units from the user. It stays low
    # while there are near misses, which mean that the climb is not over.
    losses = [-each.gain for each in recent[: 2 * REHEAT] if each.gain and each.gain < 0]
    temperature = HEAT * min(losses, default=0.0) * COOLING ** (clock % REHEAT)
    return Move(heads[line], line, -temperature * math.log(1 - rng.random()))
