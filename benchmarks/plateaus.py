"""Compare the shipped plateau rules with hill-climbing, and print the table in docs/strategy.md.

A blind mutator stands in for the model: it sees its parent, the knobs and what was tried, but no score.
Every candidate costs one evaluation, the start and crossovers too. Adoption follows `judge._judge`.
"""

import argparse
from dataclasses import replace
from itertools import count
from random import Random
from statistics import geometric_mean

from problems import FAMILIES, Problem
from search import BUDGETS, SOLVED, mutate

from ar.measure.noise import Scale
from ar.records import Decision, Direction, Outcome, Strategy, Version
from ar.store.config import Config
from ar.store.history import version
from ar.strategy import lines
from ar.strategy.frontier import MEMORY
from ar.strategy.tuner import Point
from ar.strategy.tuner.space import Space

GROUPS = {
    "smooth": FAMILIES["shifted"] | FAMILIES["rotated"],
    "discrete": FAMILIES["discrete"],
    "deceptive": FAMILIES["deceptive"],
}


class Proposer:
    def __init__(self, problem: Problem, rng: Random) -> None:
        self.space, self.rng = Space(problem.knobs, []), rng
        self.points = [problem.start]
        self.ancestors = [{0}]
        self.tried = {tuple(problem.start.values())}

    def propose(self, move: lines.Move) -> Point:
        ours = move.parent.attempt
        ancestors = self.ancestors[ours]
        if move.mate and (point := self._cross(ours, move.mate.attempt)):
            ancestors = ancestors | self.ancestors[move.mate.attempt]
        else:
            point = self._mutate(self.points[ours])
        self.ancestors.append(ancestors | {len(self.points)})
        self.points.append(point)
        self.tried.add(tuple(point.values()))
        return point

    def _mutate(self, parent: Point) -> Point:
        """Change one knob, and one more after each 30 repeats, so that no strategy pays for a repeat."""
        for repeats in count():
            point = parent
            for _ in range(1 + repeats // 30):
                point = mutate(self.space, point, self.rng.randrange(len(point)), self.rng)
            if tuple(point.values()) not in self.tried:
                break
        return point

    def _cross(self, ours: int, theirs: int) -> Point | None:
        """A three-way merge, knob by knob, with a coin for conflicts. None if it gives nothing new."""
        common = max(self.ancestors[ours] & self.ancestors[theirs])
        base, a, b = (self.points[each] for each in (common, ours, theirs))
        point = {
            name: self.rng.choice([side[name] for side in (a, b) if side[name] != old] or [old])
            for name, old in base.items()
        }
        return None if tuple(point.values()) in self.tried else point


def run(strategy: Strategy, problem: Problem, seed: int, absolute: bool) -> list[float]:
    """The champion's loss at each budget, as a share of the first."""
    proposer, rng = Proposer(problem, Random(f"proposer {seed}")), Random(f"strategy {seed}")
    scale, first = Scale(Direction.LOWER, relative=not absolute), problem.loss(problem.start)
    champion = Version(0, "0", first)
    best = [first]
    recent: list[Decision] = []
    for attempt in range(1, BUDGETS[-1]):
        move = lines.choose(strategy, Config.population, champion, recent, scale, rng)
        loss = problem.loss(proposer.propose(move))
        gain = scale.gain(move.parent.value, loss)
        outcome = Outcome.ACCEPTED if gain > 0 else Outcome.REJECTED
        decision = replace(
            Decision(attempt, 1, outcome, "", str(attempt), move.parent, value=loss, gain=gain),
            line=move.line,
            adopted=gain > 0 or (move.line > 0 and move.tolerance > -gain),
            promoted=gain > 0 and scale.gain(champion.value, loss) > 0,
        )
        recent = [decision, *recent[: MEMORY - 1]]
        if decision.promoted:
            champion = version(decision)
        best.append(champion.value)
    return [max(best[budget - 1] / (first or 1.0), SOLVED) for budget in BUDGETS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=1000, help="seeds under 1000 are for development")
    parser.add_argument("--absolute", action="store_true", help="gains are differences, not log ratios")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    rivals = [each for each in Strategy if each != Strategy.HILL]

    def row(title: str, cases: list[dict[Strategy, list[float]]]) -> None:
        def ratios(strategy: Strategy, at: int) -> list[float]:
            return [case[strategy][at] / case[Strategy.HILL][at] for case in cases]

        cells = [
            " / ".join(f"{geometric_mean(ratios(each, at)):.2f}" for at in range(len(BUDGETS)))
            for each in rivals
        ]
        last = ratios(Strategy.AUTO, -1)
        tally = f"{sum(r < 1 for r in last)}, {last.count(1)}, {sum(r > 1 for r in last)}"
        print(f"| {title} | {' | '.join(cells)} | {tally} |", flush=True)

    print(f"| problems | {' | '.join(rivals)} | auto at {BUDGETS[-1]}: won, tied, lost |")
    print("|---" * (len(rivals) + 2) + "|")
    for group, problems in GROUPS.items():
        results = {
            name: [
                {each: run(each, make(Random(f"{name} {seed}")), seed, args.absolute) for each in Strategy}
                for seed in seeds
            ]
            for name, make in problems.items()
        }
        row(group, [case for cases in results.values() for case in cases])
        if group == "deceptive":
            for name, cases in results.items():
                row(f"*{name}*", cases)


if __name__ == "__main__":
    main()
