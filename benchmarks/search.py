"""Compare the shipped tuner with other ways to search, and print the tables in docs/tuner.md.

Every evaluation counts, the start too. A strategy sees the knobs and its own past scores, nothing
else. Its error is the noise-free loss of the point that it scored best. Needs optuna, cmaes and scipy.
"""

import argparse
import contextlib
import json
import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from random import Random

from problems import FAMILIES, Problem

from ar.strategy.knobs import Knob
from ar.strategy.tuner import Observation, Point, suggest
from ar.strategy.tuner.space import Space

BUDGETS = (50, 100, 200)
CONTINUOUS = ("shifted", "rotated", "noisy")
# Errors are shares of the starting loss. Below this a problem counts as solved, so that digits
# nobody would use can't decide a mean.
SOLVED = 1e-4

Evaluate = Callable[[Point], float]
Strategy = Callable[[Sequence[Knob], Point, Evaluate, Random, float], None]
Results = dict[str, list[float]]


class Spent(Exception):
    """The budget is used up."""


def tuner(sampler: str, knobs: Sequence[Knob], start: Point, f: Evaluate, rng: Random, noise: float) -> None:
    history = [Observation(start, f(start))]
    while True:
        best = min(history, key=lambda seen: seen.loss or 0.0)
        point = suggest(knobs, best, history, rng, noise=noise, sampler=sampler)
        if point is None:
            return
        history.append(Observation(point, f(point)))


def mutate(space: Space, point: Point, index: int, rng: Random) -> Point:
    """Change one knob: a step of a tenth of its range, or three times in ten a jump to anywhere."""
    axis = space.axes[index]
    place = axis.nearest(point[axis.knob.name])
    while True:
        jump = rng.random() < 0.3 or not axis.ordered
        value = axis.decode(axis.draw(rng) if jump else place + rng.gauss(0, 0.1))
        if value != point[axis.knob.name]:
            return {**point, axis.knob.name: value}


def greedy(knobs: Sequence[Knob], start: Point, f: Evaluate, rng: Random, noise: float) -> None:
    space, best, loss = Space(knobs, []), start, f(start)
    while True:
        point = mutate(space, best, rng.randrange(len(knobs)), rng)
        if (score := f(point)) < loss:
            best, loss = point, score


def always_on(knobs: Sequence[Knob], start: Point, f: Evaluate, rng: Random, noise: float) -> None:
    """A Thompson bandit over knobs, annealing, and four lines with tournaments and crossover."""
    space, first = Space(knobs, []), f(start)
    lines, temperature = [(first, start)] * 4, 0.1 * abs(first)
    wins, losses = [1] * len(knobs), [1] * len(knobs)
    while True:
        line = min(rng.sample(range(4), 2), key=lambda i: lines[i][0])
        loss, parent = lines[line]
        if rng.random() < 0.1:
            mate = rng.choice(lines)[1]
            parent = {name: rng.choice([value, mate[name]]) for name, value in parent.items()}
        arm = max(range(len(knobs)), key=lambda i: rng.betavariate(wins[i], losses[i]))
        score = f(point := mutate(space, parent, arm, rng))
        (wins if score < loss else losses)[arm] += 1
        if score - loss <= temperature * rng.expovariate(1):
            lines[line] = (score, point)
        temperature *= 0.95


def optuna_study(
    name: str, knobs: Sequence[Knob], start: Point, f: Evaluate, rng: Random, noise: float
) -> None:
    """Optuna with its defaults and one live study, so that our adapter can't be what holds it back."""
    import optuna

    def ask(trial: optuna.Trial, knob: Knob) -> bool | int | float | str:
        if knob.choices:
            return trial.suggest_categorical(knob.name, knob.choices)
        if knob.integer:
            return trial.suggest_int(knob.name, int(knob.low), int(knob.high), log=knob.log)
        return trial.suggest_float(knob.name, knob.low, knob.high, log=knob.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, name)(seed=rng.randrange(2**32)))
    study.enqueue_trial(start)
    while True:
        trial = study.ask()
        study.tell(trial, f({knob.name: ask(trial, knob) for knob in knobs}))


def cobyqa(knobs: Sequence[Knob], start: Point, f: Evaluate, rng: Random, noise: float) -> None:
    from scipy.optimize import minimize

    space = Space(knobs, [])
    options = {"initial_tr_radius": 0.2, "final_tr_radius": 1e-8}
    bounds = [(0, 1)] * len(knobs)
    minimize(
        lambda x: f(space.decode(x)), space.nearest(start), method="COBYQA", bounds=bounds, options=options
    )


STRATEGIES: dict[str, Strategy] = {
    "default": partial(tuner, "default"),
    "hill": partial(tuner, "hill"),
    "greedy": greedy,
    "always-on": always_on,
    "TPE": partial(optuna_study, "TPESampler"),
    "CMA-ES": partial(optuna_study, "CmaEsSampler"),
    "COBYQA": cobyqa,
}
# The rest run everywhere. `hill` is `default` until that stalls, and COBYQA assumes smoothness.
ONLY_ON = {"hill": ("deceptive",), "COBYQA": ("shifted", "rotated")}


def run(strategy: Strategy, problem: Problem, seed: int) -> list[float]:
    """The error left at each budget."""
    jitter, first = Random(f"noise {seed}"), problem.loss(problem.start)
    scores: list[tuple[float, float]] = []

    def evaluate(point: Point) -> float:
        # With no noise, a solved problem stays solved: stopping changes no figure.
        if len(scores) == BUDGETS[-1] or (scores and not problem.noise and min(scores)[1] <= SOLVED * first):
            raise Spent
        loss = problem.loss(point)
        scores.append((loss + jitter.gauss(0, problem.noise), loss))
        return scores[-1][0]

    with contextlib.suppress(Spent):
        strategy(problem.knobs, problem.start, evaluate, Random(f"strategy {seed}"), problem.noise)
    return [max(min(scores[:budget])[1] / (first or 1.0), SOLVED) for budget in BUDGETS]


def pairs(results: Results, a: str, b: str, problems: list[str], seeds: range, at: int) -> list[float]:
    """The error of `a` over that of `b`, on each problem and seed; empty unless both ran on all."""
    cases = [f"{problem}/{seed}" for problem in problems for seed in seeds]
    if not all(f"{name}/{case}" in results for name in (a, b) for case in cases):
        return []
    return [results[f"{a}/{case}"][at] / results[f"{b}/{case}"][at] for case in cases]


def print_tables(results: Results, names: list[str], seeds: range) -> None:
    groups = {family: list(problems) for family, problems in FAMILIES.items()}
    groups["continuous"] = [problem for family in CONTINUOUS for problem in FAMILIES[family]]
    groups["all"] = [problem for problems in FAMILIES.values() for problem in problems]
    groups |= {f"*{problem}*": [problem] for problem in groups["all"]}

    def table(title: str, columns: list[str], cell: Callable[[str, list[str], int], str]) -> None:
        print(f"\n{title}, at {' / '.join(map(str, BUDGETS))} evaluations\n")
        print(f"| problems | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
        for group, problems in groups.items():
            cells = ([cell(name, problems, at) for at in range(len(BUDGETS))] for name in columns)
            print(f"| {group} | {' | '.join(' / '.join(c) if all(c) else '' for c in cells)} |")

    def ratio(name: str, problems: list[str], at: int) -> str:
        found = pairs(results, name, "greedy", problems, seeds, at)
        if not found:
            return ""
        mean = statistics.geometric_mean(found)
        return f"{mean:.{3 if mean < 0.1 else 2}f}"

    def wins(name: str, problems: list[str], at: int) -> str:
        found = pairs(results, "default", name, problems, seeds, at)
        shares = [0.5 if math.isclose(r, 1, rel_tol=1e-3) else float(r < 1) for r in found]
        return f"{100 * statistics.fmean(shares):.0f}" if found else ""

    table("Error over greedy's (geometric mean)", [name for name in names if name != "greedy"], ratio)
    table("Paired wins of default, % (a tie is half)", [name for name in names if name != "default"], wins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000, help="seeds under 1000 are for development")
    parser.add_argument("--strategies", nargs="+", choices=list(STRATEGIES), default=list(STRATEGIES))
    parser.add_argument("--families", nargs="+", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--resume", type=Path, help="a JSON file that keeps finished runs")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    results: Results = json.loads(args.resume.read_text()) if args.resume and args.resume.exists() else {}
    for seed in seeds:
        for family in args.families:
            for problem, make in FAMILIES[family].items():
                for name in args.strategies:
                    key = f"{name}/{problem}/{seed}"
                    if key not in results and family in ONLY_ON.get(name, FAMILIES):
                        results[key] = run(STRATEGIES[name], make(Random(f"{problem} {seed}")), seed)
        if args.resume:
            args.resume.write_text(json.dumps(results))
    print_tables(results, args.strategies, seeds)


if __name__ == "__main__":
    main()
