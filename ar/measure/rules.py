"""Keep or revert. Every rule is a function of the values its trial returns, so stored runs replay it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median, stdev

from ar.errors import ArError
from ar.measure.noise import Scale, differences, run_noise, spread
from ar.measure.paired import Machine, paired
from ar.measure.trials import Ruling, Standing, Trial
from ar.records import Constraint, Outcome, Policy, Rule

__all__ = ["Machine", "Ruling", "Standing", "Trial", "choose_rule", "constraint_holds", "decide"]

GREEDY_PATIENCE = 10  # losses in a row that cast doubt on the stored value
GREEDY_DRIFT = 1.5  # spreads by which a fresh run must be worse to show that the machine has changed

MAD_SAMPLES = (3, 9)
MAD_CONFIDENCE = 2.0
MAD_PER_SIGMA = 0.6745

# From the tables of benchmarks/decisions.py.
PAIRED_RUNS = 4.7  # per attempt
GREEDY_RUNS = 1.05
CROSSOVER = 1.5  # with this many times the attempts, greedy gains more even under drift
NOISE_PENALTY = 25  # noisier runs mislead greedy more: it needs 1 + this × the noise times the attempts

ENOUGH_ATTEMPTS = 100  # a judgement: in a loop this long, good ideas are scarcer than runs

CONSTRAINT_SIGMAS = 2.5


def decide(
    trial: Trial,
    standing: Standing,
    policy: Policy,
    *,
    simpler: bool = False,
    where: Callable[[], Machine] | None = None,
) -> Ruling:
    """Measure a candidate as often as the policy's rule needs, and rule on it.

    `where` is given if other machines have a part in the runs or in the stored value. Only pairs count then.
    """
    ties_win = simpler and policy.simplicity
    if where:
        return paired(trial, standing, policy, ties_win=ties_win, where=where)
    if policy.rule == Rule.GREEDY and not ties_win:
        return _greedy(trial, standing, policy)
    if policy.rule == Rule.MAD and not ties_win:
        return _mad(trial, standing, policy)
    # Neither of those can show that a simpler candidate is no worse, so it always comes this way.
    if policy.rule != Rule.PAIRED and not standing.differences:
        return _exact(trial, standing, policy, ties_win)
    return paired(trial, standing, policy, ties_win=ties_win)


def _exact(trial: Trial, standing: Standing, policy: Policy, ties_win: bool) -> Ruling:
    scale, stored = standing.scale, standing.value
    value = trial.candidate()
    gain = scale.gain(stored, value)
    # Whole units give the true percentage even where a value has crossed zero.
    plain = replace(standing, scale=Scale(scale.direction, relative=False))
    change = f"{plain.change(plain.scale.gain(stored, value))} ({value:.10g} against {stored:.10g})"
    if not (gain >= 0 if ties_win else _clears(gain, standing, policy)):
        return Ruling(Outcome.REJECTED, f"{change}: {_shortfall(gain, policy)}.", Rule.EXACT, value, gain)
    old, new = trial.pair()
    if scale.gain(stored, old) or scale.gain(value, new):
        return paired(trial, standing, policy, ties_win=ties_win, earlier=[(stored, value), (old, new)])
    why = "a second run of both agreed" if gain else "simpler, and no worse"
    return Ruling(Outcome.ACCEPTED, f"{change}: {why}.", Rule.EXACT, value, gain, incumbent=old)


def _greedy(trial: Trial, standing: Standing, policy: Policy) -> Ruling:
    """One run against the stored value.

    That value won its place partly by luck, which is hurdle enough: asking for a further lead, or for a
    second run, costs more in missed wins than it saves in bad keeps.
    """
    scale, stored = standing.scale, standing.value
    value = trial.candidate()
    refreshed, fresh = None, 0.0
    if standing.losses >= GREEDY_PATIENCE and scale.gain(stored, value) <= 0:
        again = trial.incumbent()
        fresh = scale.gain(stored, again)
        # A slightly worse run is more likely noise than drift, so it only lowers the hurdle halfway.
        mild = -GREEDY_DRIFT * spread(standing.differences) <= fresh < 0
        stored = refreshed = (stored + again) / 2 if mild else again
    gain = scale.gain(stored, value)
    kept = _clears(gain, standing, policy)
    why = "kept provisionally, until the audit" if kept else _shortfall(gain, policy)
    return Ruling(
        Outcome.ACCEPTED if kept else Outcome.REJECTED,
        f"{standing.change(gain)} in one run ({value:.6g} against {stored:.6g}): {why}.",
        Rule.GREEDY,
        value,
        gain,
        # Runs this far apart overstate the noise of a pair, but they do show that the metric isn't exact.
        differences=(fresh,) if fresh and not standing.differences else (),
        provisional=kept,
        incumbent=refreshed,
    )


def _mad(trial: Trial, standing: Standing, policy: Policy) -> Ruling:
    """The median of 3 to 9 runs against the stored value. Nothing here corrects for drift."""
    scale = standing.scale
    margin = scale.margin(policy.min_effect, standing.value)
    fewest, most = MAD_SAMPLES
    values = [trial.candidate() for _ in range(fewest)]
    while True:
        value = median(values)
        gain = scale.gain(standing.value, value)
        own = median(abs(scale.gain(value, each)) for each in values)
        mad = max(own, MAD_PER_SIGMA * run_noise(standing.differences))
        if gain > 0 and gain - margin >= MAD_CONFIDENCE * mad:
            outcome, why = Outcome.ACCEPTED, "a gain of at least twice the MAD"
        elif gain - margin <= -MAD_CONFIDENCE * mad:
            outcome, why = Outcome.REJECTED, _shortfall(gain, policy)
        elif len(values) == most:
            outcome, why = Outcome.INCONCLUSIVE, "too little to tell from noise"
        else:
            values.append(trial.candidate())
            continue
        figures = f"at the median of {len(values)} runs (MAD {standing.percent(mad)})"
        fresh = tuple(differences(scale, values))
        return Ruling(
            outcome,
            f"{standing.change(gain)} {figures}: {why}.",
            Rule.MAD,
            value,
            gain,
            differences=fresh if standing.differences or any(fresh) else (),
        )


def _clears(gain: float, standing: Standing, policy: Policy) -> bool:
    margin = standing.scale.margin(policy.min_effect, standing.value)
    return gain > 0 and (gain >= margin or math.isclose(gain, margin))


def _shortfall(gain: float, policy: Policy) -> str:
    return f"under the minimum effect of {policy.min_effect:g}%" if gain > 0 else "no gain"


def choose_rule(
    differences: Sequence[float],
    evaluator_seconds: float,
    proposer_seconds: float,
    budget_seconds: float,
    *,
    relative: bool = True,
) -> tuple[Rule, str]:
    """What `auto` resolves to, and why.

    `budget_seconds` is the length of the whole loop, and `relative` is that of the differences' scale.
    """
    if not any(differences):
        return Rule.EXACT, "Every run gave the same value, so one run decides a loss and a win is checked."
    careful = proposer_seconds + PAIRED_RUNS * evaluator_seconds
    quick = proposer_seconds + GREEDY_RUNS * evaluator_seconds
    costs = f"a run takes {evaluator_seconds:.3g} s"
    costs += f" and a proposal {proposer_seconds:.3g} s" if proposer_seconds else ""
    if careful <= CROSSOVER * quick or careful * ENOUGH_ATTEMPTS <= budget_seconds:
        return Rule.PAIRED, f"The metric is noisy and {costs}, so there is time to test in pairs."
    if not relative:
        return Rule.PAIRED, "The metric is noisy and not always positive, so one run may not be a safe guide."
    noise = run_noise(differences)
    if careful <= (1 + NOISE_PENALTY * noise) * quick:
        return Rule.PAIRED, f"Runs vary by {noise:.1%}, too much for one run to decide, though {costs}."
    return Rule.GREEDY, (
        f"The metric is noisy and {costs}: greedy tries {careful / quick:.1f} times as many ideas as "
        "paired runs would, and its keeps are provisional until the audit."
    )


def constraint_holds(constraint: Constraint, values: Sequence[float], sigma: float) -> bool | None:
    """Whether the metric's mean is clearly within the bound, clearly outside it, or (None) too near to say.

    A caller that runs out of samples must count None as a failure.
    """
    if constraint.operator not in ("<=", ">=", "<", ">"):
        raise ArError(f"Unknown comparison {constraint.operator!r} in a constraint. Use <=, >=, < or >.")
    if not values:
        return None
    if not all(map(math.isfinite, values)):
        return False
    side = -1 if constraint.operator.startswith("<") else 1
    rooms = [side * (value - constraint.bound) for value in values]
    # The candidate may be noisier than the code that `sigma` was measured on.
    sigma = max(sigma, stdev(values) if len(values) > 1 else 0.0)
    if sigma == 0:
        return rooms[0] > 0 or (rooms[0] == 0 and constraint.operator.endswith("="))
    room = fmean(rooms)
    return room > 0 if abs(room) >= CONSTRAINT_SIGMAS * sigma / math.sqrt(len(values)) else None
