"""Measure the keep-or-revert rules on simulated nights. docs/decisions.md explains the tables.

python benchmarks/decisions.py [--table NAME]... [--nights N] [--trace FILE]
python benchmarks/decisions.py --record FILE
"""

import argparse
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from nights import Machine, Medians, OneRun, Scenario, Shipped, Tally, simulate

from ar.measure.rules import choose_rule
from ar.records import Policy, Rule

FIRST_SEED = 20_000  # the rules' constants were tuned on lower seeds

GAUSSIAN = Scenario("Gaussian 2%", 0.02)
SPIKES = Scenario("spikes", 0.02, spikes=0.05)
DRIFT = Scenario("drift", 0.02, drift=0.01)
HEAVY_DRIFT = Scenario("heavy drift", 0.02, drift=0.02)
INTEGER = Scenario("integer", 0.02, integer=True)
SHAKY = Scenario("noisier candidates", 0.02, shaky=2)

NIGHT_SECONDS = 8 * 3600
PROPOSER_SECONDS = 120
FEW = 5  # calibration runs, and audit pairs, where runs are costly

Table = Iterator[Sequence[str]]


def verdicts(trace: Scenario, seeds: range) -> Table:
    """100 attempts a night. Runs include calibration and the audit."""
    yield (
        *("noise", "rule", "no-ops kept, %", "regressions kept, %", "wins of 1σ / 2σ / 3σ kept, %"),
        *("runs per attempt", "true gain / on offer", "reported minus true"),
    )
    judges = {"A": OneRun, "B": Medians, "**ar**": partial(Shipped, policy=Policy())}
    for scenario in (Scenario("none"), GAUSSIAN, SPIKES, DRIFT, INTEGER, SHAKY, trace):
        others = (Rule.GREEDY, Rule.MAD) if scenario in (GAUSSIAN, trace) else ()
        extra = {f"ar, `{rule}`": partial(Shipped, policy=Policy(rule)) for rule in others}
        for name, judge in (judges | extra).items():
            tally = simulate(scenario, judge, seeds, probe=True)
            yield (
                scenario.name,
                name,
                f"{tally.share('no-op'):.2f}",
                f"{tally.share('regression'):.2f}",
                " / ".join(f"{tally.share(f'{size}σ'):.1f}" for size in (1, 2, 3)),
                f"{tally.runs / tally.attempts:.2f}",
                f"{fmean(tally.gains):.1f} / {tally.offered / len(seeds):.1f}",
                f"{tally.excess / len(seeds):.2f}",
            )


def idle(trace: Scenario, seeds: range) -> Table:
    """Nights of 100 no-ops: the share that end with a gain put forward as real (the mean gain reported)."""
    judges = {
        "A": OneRun,
        "B": Medians,
        "ar": partial(Shipped, policy=Policy()),
        "ar, `greedy`": partial(Shipped, policy=Policy(Rule.GREEDY)),
    }
    yield "noise", *judges
    for scenario in (GAUSSIAN, SPIKES, DRIFT, INTEGER, trace):
        tallies = [simulate(scenario, judge, seeds, idea=lambda ideas: 0.0) for judge in judges.values()]
        cells = [f"{t.claims / len(seeds):.1%} ({t.excess / len(seeds):.1f})" for t in tallies]
        yield scenario.name, *cells


def costly(trace: Scenario, seeds: range) -> Table:
    """True gain from 100 runs after calibration. In brackets, calibration and audit come out of the 100."""
    yield "noise", "A", "B", "`paired`", "`greedy`"
    for scenario in (GAUSSIAN, SPIKES, DRIFT, HEAVY_DRIFT, INTEGER, trace):
        cells = [_gain(simulate(scenario, OneRun, seeds, over=_after(1 + 100)))]
        cells.append(_gain(simulate(scenario, Medians, seeds, over=_after(3 + 100))))
        for rule in (Rule.PAIRED, Rule.GREEDY):
            judge = partial(Shipped, policy=Policy(rule), runs=FEW, audit=FEW)
            alone, whole = (
                simulate(scenario, judge, seeds, over=_after(n)) for n in (FEW + 100, 100 - 2 * FEW)
            )
            cells.append(f"{_gain(alone)} ({_gain(whole)})")
        yield scenario.name, *cells


class Auto(Shipped):
    """Whichever rule `auto` picks from the night's own calibration."""

    def __init__(self, machine: Machine, seconds: float) -> None:
        super().__init__(machine, Policy(), runs=FEW, audit=FEW)
        self.policy = Policy(
            choose_rule(self.standing.differences, seconds, PROPOSER_SECONDS, NIGHT_SECONDS)[0]
        )


def crossover(trace: Scenario, seeds: range) -> Table:
    """True gain in 8 hours, at 120 s a proposal, by the length of a run: paired / greedy / auto."""
    lengths = (2, 10, 20, 40, 120, 300)
    yield "noise", *(f"{seconds} s" for seconds in lengths)
    for scenario in (
        GAUSSIAN,
        HEAVY_DRIFT,
        Scenario("Gaussian 5%", 0.05),
        Scenario("Gaussian 10%", 0.1),
        trace,
    ):
        cells = []
        for seconds in lengths:

            def over(attempts: int, runs: int, seconds: int = seconds) -> bool:
                return attempts * PROPOSER_SECONDS + (runs + 2 * FEW) * seconds >= NIGHT_SECONDS

            judges = [
                partial(Shipped, policy=Policy(r), runs=FEW, audit=FEW) for r in (Rule.PAIRED, Rule.GREEDY)
            ]
            tallies = [
                simulate(scenario, j, seeds, over=over) for j in (*judges, partial(Auto, seconds=seconds))
            ]
            cells.append(" / ".join(f"{fmean(tally.gains):.0f}" for tally in tallies))
        yield scenario.name, *cells


def _after(limit: int) -> Callable[[int, int], bool]:
    return lambda attempts, runs: runs >= limit


def _gain(tally: Tally) -> str:
    return f"{fmean(tally.gains):.1f}"


def record(path: Path, runs: int = 1500) -> None:
    """Time one fixed program over and over, in milliseconds."""
    command = [sys.executable, "-I", "-S", "-c", "sum(i * i for i in range(500_000))"]
    timings = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, check=True)
        timings.append(1000 * (time.perf_counter() - start))
    path.write_text("".join(f"{timing:.2f}\n" for timing in timings))


def read_trace(path: str) -> Scenario:
    try:
        logs = tuple(math.log(float(word)) for word in Path(path).read_text().split())
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{path} must hold one positive timing a line ({error})") from error
    if len(logs) < 100:
        raise argparse.ArgumentTypeError(f"{path} must hold at least 100 timings")
    return Scenario("real trace", trace=logs)


def main() -> None:
    tables = {table.__name__: table for table in (verdicts, idle, costly, crossover)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--table", action="append", choices=tables, help="default: all")
    parser.add_argument("--nights", type=int, default=200)
    parser.add_argument("--trace", type=read_trace, default=str(Path(__file__).with_name("trace.txt")))
    parser.add_argument(
        "--record", type=Path, metavar="FILE", help="record a trace of this machine, and stop"
    )
    options = parser.parse_args()
    if options.record:
        record(options.record)
        return
    if options.nights < 1:
        parser.error("--nights must be at least 1")
    print(f"One run of the trace varies by {options.trace.sigma:.1%}.")
    for name in options.table or tables:
        print(f"\n{tables[name].__doc__}\n")
        rows = tables[name](options.trace, range(FIRST_SEED, FIRST_SEED + options.nights))
        for number, row in enumerate(rows):
            print("|", " | ".join(row), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
