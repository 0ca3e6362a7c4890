import math
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

import pytest

from ar.errors import ArError
from ar.measure.noise import WINDOW, Scale, detectable, differences, run_noise, scale_for, spread
from ar.measure.rules import GREEDY_PATIENCE, Standing, choose_rule, constraint_holds, decide
from ar.records import Constraint, Direction, Outcome, Policy, Rule

TIME = Scale(Direction.LOWER, relative=True)
SCALES = [Scale(direction, relative) for direction in Direction for relative in (True, False)]
QUIET = Standing(TIME, 100.0)


def window(sigma: float, runs: int = WINDOW + 1) -> tuple[float, ...]:
    rng = Random(0)
    return tuple(differences(TIME, [math.exp(rng.gauss(0, sigma)) for _ in range(runs)]))


NOISY = Standing(TIME, 100.0, window(0.02))


@dataclass
class Runs:
    """A trial that draws each side's values from a function, and logs them."""

    old: Callable[[], float]
    new: Callable[[], float]
    olds: list[float] = field(default_factory=list)
    news: list[float] = field(default_factory=list)

    def incumbent(self) -> float:
        self.olds.append(self.old())
        return self.olds[-1]

    def candidate(self) -> float:
        self.news.append(self.new())
        return self.news[-1]

    def pair(self) -> tuple[float, float]:
        return self.incumbent(), self.candidate()


def scripted(olds: list[float], news: list[float]) -> Runs:
    return Runs(iter(olds).__next__, iter(news).__next__)


def steady(old: float, new: float) -> Runs:
    return Runs(lambda: old, lambda: new)


def jittery(rng: Random, old: float, new: float) -> Runs:
    return Runs(lambda: old * math.exp(rng.gauss(0, 0.02)), lambda: new * math.exp(rng.gauss(0, 0.02)))


def share_kept(new: float, policy: Policy, *, old: float = 100, simpler: bool = False) -> float:
    rng = Random(1)
    rulings = [decide(jittery(rng, old, new), NOISY, policy, simpler=simpler) for _ in range(600)]
    return sum(ruling.outcome == Outcome.ACCEPTED for ruling in rulings) / len(rulings)


@pytest.mark.parametrize("scale", SCALES)
def test_a_gain_is_finite_antisymmetric_and_points_the_right_way(scale):
    values = [-1e300, -7.0, -0.5, 0.0, 1e-300, 0.5, 7.0, 1e300]
    for old in values:
        for new in values:
            gain = scale.gain(old, new)
            assert math.isfinite(gain)
            assert gain == -scale.gain(new, old)
            assert (gain > 0) == (new < old if scale.direction == Direction.LOWER else new > old)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("old, new", [(100, 80), (100, 250), (-4, -5), (-4, -1), (3, 0)])
def test_percent_is_of_the_starting_value(scale, old, new):
    expected = 100 * scale.sign * (new - old) / abs(old)
    assert scale.percent(scale.gain(old, new), old) == pytest.approx(expected)
    assert scale.percent(scale.margin(12, old), old) == pytest.approx(12)


def test_only_positive_calibrations_are_relative():
    assert scale_for(Direction.LOWER, [1, 2]).relative
    assert not any(scale_for(Direction.LOWER, values).relative for values in ([1, 0], [-1, -2], []))


def test_noise_is_estimated_from_recent_runs_despite_spikes_and_ties():
    assert spread([]) == spread([0, 0]) == 0
    assert run_noise(NOISY.differences) == pytest.approx(0.02, rel=0.2)
    assert detectable(NOISY.differences) == pytest.approx(0.04, rel=0.2)
    assert spread([*NOISY.differences, 9, -9]) < 1.15 * spread(NOISY.differences)
    assert spread([5.0] * 50 + list(NOISY.differences)) == spread(NOISY.differences)
    assert spread([0] * 20 + [1, -1]) > 0


@pytest.mark.parametrize("new", [101, 100, 100 - 1e-13])
def test_exact_rejects_a_loss_or_a_tie_in_one_run(new):
    ruling = decide(scripted([], [new]), QUIET, Policy())
    assert (ruling.outcome, ruling.rule, ruling.differences) == (Outcome.REJECTED, Rule.EXACT, ())


def test_exact_checks_a_win_once():
    ruling = decide(scripted([100], [80, 80]), QUIET, Policy())
    assert (ruling.outcome, ruling.value, ruling.differences) == (Outcome.ACCEPTED, 80, ())
    assert ruling.reason == "20% better (80 against 100): a second run of both agreed."


@pytest.mark.parametrize("olds, news", [([100] * 20, [99] + [100] * 20), ([99] * 20, [99] * 20)])
def test_a_mismatch_ends_the_exact_rule(olds, news):
    ruling = decide(scripted(olds, news), QUIET, Policy(Rule.EXACT))
    assert (ruling.outcome, ruling.rule) == (Outcome.REJECTED, Rule.PAIRED)
    assert any(ruling.differences)
    later = replace(QUIET, differences=ruling.differences)
    assert decide(steady(100, 50), later, Policy(Rule.EXACT)).rule == Rule.PAIRED


@pytest.mark.parametrize("rule", list(Rule))
@pytest.mark.parametrize("standing", [QUIET, NOISY], ids=["quiet", "noisy"])
def test_every_rule_keeps_a_plain_win_and_nothing_less(rule, standing):
    def kept(new: float, **settings: float) -> bool:
        return decide(steady(100, new), standing, Policy(rule, **settings)).outcome == Outcome.ACCEPTED

    assert kept(50) and kept(0) and kept(-5) and kept(50, min_effect=20)
    assert not (kept(100) or kept(150) or kept(85, min_effect=20))


def test_paired_keeps_real_wins_and_few_no_ops():
    assert share_kept(100, Policy()) < 0.015
    assert share_kept(102, Policy()) == 0
    assert share_kept(96, Policy()) > 0.87
    assert share_kept(94, Policy()) > 0.97


def test_paired_ignores_a_stored_value_that_the_machine_has_drifted_from():
    assert share_kept(70, Policy(), old=70) < 0.015
    assert share_kept(130, Policy(), old=140) > 0.97


def test_settings_trade_runs_for_certainty():
    assert share_kept(98, Policy(max_pairs=50)) > 1.5 * share_kept(98, Policy())
    assert share_kept(100, Policy(strictness=1.5)) > 3 * share_kept(100, Policy())
    for pairs in (1, 2, 7):
        trial = steady(100, 50)
        assert decide(trial, NOISY, Policy(min_pairs=pairs, max_pairs=pairs)).outcome == Outcome.ACCEPTED
        assert len(trial.olds) == pairs


def test_one_spike_neither_sinks_a_winner_nor_lifts_a_no_op():
    assert decide(scripted([100] * 20, [300] + [90] * 20), NOISY, Policy()).outcome == Outcome.ACCEPTED
    assert decide(scripted([300] + [100] * 20, [100] * 20), NOISY, Policy()).outcome == Outcome.REJECTED


def test_a_gain_that_stays_just_under_the_line_is_inconclusive():
    trial = steady(100, 100 * math.exp(-0.7 * spread([0.03] * WINDOW)))
    ruling = decide(trial, replace(NOISY, differences=(0.03,) * WINDOW), Policy(strictness=3))
    assert (ruling.outcome, len(trial.olds)) == (Outcome.INCONCLUSIVE, 12)


@pytest.mark.parametrize("rule", list(Rule))
@pytest.mark.parametrize("standing", [QUIET, NOISY], ids=["quiet", "noisy"])
def test_simpler_code_wins_a_tie_only_by_request_and_never_a_loss(rule, standing):
    def kept(new: float, simplicity: bool, simpler: bool) -> bool:
        policy = Policy(rule, min_effect=5, simplicity=simplicity)
        return decide(steady(100, new), standing, policy, simpler=simpler).outcome == Outcome.ACCEPTED

    assert kept(100, True, True) and kept(99, True, True)
    assert not (kept(100.001, True, True) or kept(100, True, False) or kept(100, False, True))


def test_under_noise_simpler_code_seldom_hides_a_loss():
    assert 0.35 < share_kept(100, Policy(simplicity=True), simpler=True) < 0.55
    assert share_kept(102, Policy(simplicity=True), simpler=True) < 0.02


def test_greedy_keeps_provisionally_on_one_run():
    ruling = decide(scripted([], [97]), NOISY, Policy(Rule.GREEDY))
    assert (ruling.outcome, ruling.provisional, ruling.incumbent) == (Outcome.ACCEPTED, True, None)


def test_greedy_doubts_the_stored_value_after_a_run_of_losses():
    stale, policy = replace(NOISY, losses=GREEDY_PATIENCE), Policy(Rule.GREEDY)
    drifted = decide(scripted([120], [110]), stale, policy)
    assert (drifted.outcome, drifted.incumbent) == (Outcome.ACCEPTED, 120)
    jittered = decide(scripted([102], [101.5]), stale, policy)
    assert (jittered.outcome, jittered.incumbent, jittered.provisional) == (Outcome.REJECTED, 101, False)


def test_mad_takes_three_to_nine_samples():
    assert decide(scripted([], [90, 91, 89]), NOISY, Policy(Rule.MAD)).value == 90
    assert decide(scripted([], [110, 111, 109]), NOISY, Policy(Rule.MAD)).outcome == Outcome.REJECTED
    assert decide(scripted([], [99, 101, 100] * 3), NOISY, Policy(Rule.MAD)).outcome == Outcome.INCONCLUSIVE


def test_any_trial_ends_in_bounded_runs_and_replays_to_the_same_ruling():
    rng = Random(2)
    for _ in range(1500):
        scale, base, size = rng.choice(SCALES), rng.choice([-50, 0, 1, 100]), rng.choice([0, 0.01, 1, 30])
        digits = rng.choice([0, 6])

        def source(centre: float, size: float = size, digits: int = digits) -> Callable[[], float]:
            return lambda: round(rng.gauss(centre, size), digits)

        known = differences(scale, [source(base)() for _ in range(rng.choice([1, 3, 10]))])
        standing = Standing(scale, base, tuple(known), rng.randrange(15))
        policy = Policy(
            rng.choice(list(Rule)), rng.choice([0, 5, 150]), 1, rng.randint(1, 15), rng.uniform(0.5, 5), True
        )
        trial, simpler = Runs(source(base), source(base + rng.choice([-3, 0, 3]))), rng.random() < 0.3
        ruling = decide(trial, standing, policy, simpler=simpler)
        assert decide(scripted(trial.olds, trial.news), standing, policy, simpler=simpler) == ruling
        assert len(trial.olds) + len(trial.news) <= max(9, 2 * policy.max_pairs + 4)
        assert all(map(math.isfinite, (ruling.value, ruling.gain, *ruling.differences)))
        assert ruling.rule != Rule.AUTO and ruling.reason.endswith(".")
        assert standing.differences or any(ruling.differences) or not ruling.differences
        if ruling.outcome == Outcome.ACCEPTED:
            assert ruling.gain > 0 or (simpler and ruling.gain == 0)


def test_a_failed_run_is_not_swallowed():
    with pytest.raises(StopIteration):
        decide(scripted([100], [90]), NOISY, Policy())


@pytest.mark.parametrize(
    "noise, evaluator, proposer, budget, expected",
    [
        (0, 300, 60, 28_800, Rule.EXACT),
        (0.02, 1, 60, 600, Rule.PAIRED),
        (0.02, 1, 0, 28_800, Rule.PAIRED),
        (0.02, 0, 0, 0, Rule.PAIRED),
        (0.02, 300, 60, math.inf, Rule.PAIRED),
        (0.02, 300, 60, 28_800, Rule.GREEDY),
        (0.2, 300, 60, 28_800, Rule.PAIRED),
    ],
)
def test_auto_is_greedy_only_when_runs_are_costly_and_fairly_steady(
    noise, evaluator, proposer, budget, expected
):
    rule, reason = choose_rule(window(noise), evaluator, proposer, budget)
    assert rule == expected and reason.endswith(".")


@pytest.mark.parametrize(
    "operator, values, sigma, expected",
    [
        ("<=", [0.1, 0.1, 0.1], 0, True),
        ("<", [0.1], 0, False),
        (">=", [0.1], 0, True),
        (">", [0.1], 0, False),
        (">", [0.2], 0, True),
        ("<=", [0.0], 0.01, True),
        ("<=", [0.2], 0.01, False),
        ("<=", [0.085], 0.01, None),
        ("<=", [0.085] * 4, 0.01, True),
        ("<=", [0.0, 0.15], 0, None),
        ("<=", [], 0, None),
        ("<=", [math.nan], 0, False),
    ],
)
def test_a_constraint_must_hold_clear_of_the_noise(operator, values, sigma, expected):
    assert constraint_holds(Constraint("m", operator, 0.1), values, sigma) is expected


def test_an_unknown_comparison_is_refused():
    with pytest.raises(ArError, match="'=='"):
        constraint_holds(Constraint("m", "==", 1), [1], 0)


def test_the_benchmark_runs():
    script = Path(__file__).parents[1] / "benchmarks" / "decisions.py"
    done = subprocess.run(
        [sys.executable, script, "--nights", "1"], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("\n|---") == 4
