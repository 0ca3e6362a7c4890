import math
from random import Random

import pytest

from ar.errors import ArError
from ar.measure.intervals import Interval, gain_interval, t_quantile
from ar.measure.noise import Scale
from ar.records import Direction

TIME = Scale(Direction.LOWER, relative=True)
SCORE = Scale(Direction.HIGHER, relative=False)


def timings(rng: Random, new: float, count: int = 10) -> list[tuple[float, float]]:
    return [(100 * math.exp(rng.gauss(0, 0.05)), new * math.exp(rng.gauss(0, 0.05))) for _ in range(count)]


@pytest.mark.parametrize(
    "alpha, df, expected",
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 9, 2.262), (0.05, 30, 2.042), (0.001, 5, 6.869)],
)
def test_t_quantiles_match_the_tables(alpha, df, expected):
    assert t_quantile(alpha, df) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "scale, pair, percent",
    [
        (TIME, (100, 50), 50),
        (TIME, (100, 150), -50),
        (TIME, (7, 7), 0),
        (TIME, (7, 0), 100),
        (Scale(Direction.HIGHER, relative=True), (50, 100), 100),
        (SCORE, (-4, -3), 25),
        (SCORE, (0, 5), 100),
        (SCORE, (0, 0), 0),
    ],
)
def test_exact_values_have_no_width(scale, pair, percent):
    interval = gain_interval(scale, [pair] * 2, look=4)
    assert interval.low == interval.gain_percent == interval.high == pytest.approx(percent)
    assert interval.proven == (percent > 0)


@pytest.mark.parametrize("count", [2, 10])
def test_the_interval_covers_the_truth_95_times_in_100(count):
    rng = Random(0)
    intervals = [gain_interval(TIME, timings(rng, 80, count)) for _ in range(1500)]
    assert 0.93 < sum(each.low <= 20 <= each.high for each in intervals) / len(intervals) < 0.97


def test_coarse_scores_keep_their_coverage():
    rng = Random(1)
    audits = [
        [(round(rng.gauss(20, 0.3)), round(rng.gauss(20.5, 0.3))) for _ in range(5)] for _ in range(800)
    ]
    intervals = [gain_interval(SCORE, pairs) for pairs in audits]
    assert sum(each.low <= 2.5 <= each.high for each in intervals) / len(intervals) > 0.94


@pytest.mark.parametrize("step", [1, 0.25, 4096])
def test_one_step_in_two_noisy_pairs_proves_nothing(step):
    assert not gain_interval(SCORE, [(9 * step, 10 * step), (10 * step, 11 * step)]).proven


def test_repeating_an_audit_cannot_fish_for_a_proof():
    rng = Random(2)
    fished = sum(
        any(gain_interval(TIME, timings(rng, 100, 4), look=look).proven for look in range(1, 16))
        for _ in range(400)
    )
    assert fished / 400 < 0.06
    assert gain_interval(TIME, timings(rng, 50), look=15).proven


def test_any_pairs_give_an_ordered_finite_interval_that_widens_with_each_look():
    rng = Random(3)
    for _ in range(800):
        scale = Scale(rng.choice(list(Direction)), rng.random() < 0.5)
        pool = rng.choice([[0, 1], [-1, 0, 1], [1e-9, 3, 1e9], [rng.gauss(5, 3) for _ in range(9)]])
        pairs = [(rng.choice(pool), rng.choice(pool)) for _ in range(rng.randint(1, 6))]
        first, second = gain_interval(scale, pairs), gain_interval(scale, pairs, look=2)
        assert (
            -math.inf < second.low <= first.low <= first.gain_percent <= first.high <= second.high < math.inf
        )
        assert first.proven == (first.low > 0)


def test_one_pair_proves_nothing_and_none_is_an_error():
    assert gain_interval(SCORE, [(10, 15)]) == Interval(50, 0, 100, proven=False)
    with pytest.raises(ArError):
        gain_interval(SCORE, [])
