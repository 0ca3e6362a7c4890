"""What a decision rule is given, and what it hands back."""

from dataclasses import dataclass
from typing import Protocol

from ar.measure.noise import Scale
from ar.records import Outcome, Rule


class Trial(Protocol):
    """Runs the evaluator on request. A run that fails raises, and the rules let it through."""

    def candidate(self) -> float: ...

    def incumbent(self) -> float: ...

    def pair(self) -> tuple[float, float]:
        """The incumbent's value and the candidate's, run back to back in random order with one seed."""
        ...


@dataclass(frozen=True)
class Standing:
    """What is known about the incumbent before a trial."""

    scale: Scale
    value: float
    """The incumbent's stored value."""
    differences: tuple[float, ...] = ()
    """The recent noise window, oldest first. Empty while every run of the same code has agreed."""
    losses: int = 0
    """Attempts since the incumbent was last measured."""

    def percent(self, gain: float) -> str:
        """The size of a gain, for a reason."""
        size = abs(self.scale.percent(gain, self.value))
        return f"{size:.3g}%" if size < 100 else f"{size:.0f}%"

    def change(self, gain: float) -> str:
        """The size and direction of a gain, for a reason."""
        if gain == 0:
            return "No different"
        return f"{self.percent(gain)} {'better' if gain > 0 else 'worse'}"


@dataclass(frozen=True)
class Ruling:
    """A decision on one candidate."""

    outcome: Outcome
    reason: str
    """One sentence for the user."""
    rule: Rule
    """The rule that was applied; never `auto`."""
    value: float
    """The candidate's value."""
    gain: float
    """Over the incumbent, in the scale's units. Winners are picked for it, so it flatters them."""
    differences: tuple[float, ...] = ()
    """New differences between runs of the same code, for the noise window."""
    provisional: bool = False
    """Kept on too few runs to rule out luck."""
    incumbent: float | None = None
    """A fresh stored value for the incumbent, if it was measured again."""
