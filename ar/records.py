"""What the ledger holds."""

from enum import Enum


class Word(str, Enum):
    """An enum that prints and serialises as its value."""

    def __str__(self) -> str:
        return str(self.value)


class Direction(Word):
    LOWER = "lower"
    HIGHER = "higher"


class Outcome(Word):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    INCONCLUSIVE = "inconclusive"
    CHECKS_FAILED = "checks_failed"
    CRASHED = "crashed"
    INVALID = "invalid"


class Rule(Word):
    AUTO = "auto"
    EXACT = "exact"
    PAIRED = "paired"
    GREEDY = "greedy"
    MAD = "mad"


KnobValue = bool | int | float | str
