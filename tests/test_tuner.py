import math
import sys
from random import Random

import pytest

from ar.errors import ArError
from ar.strategy.knobs import parse_knob
from ar.strategy.tuner import Observation, suggest

SPECS = [
    "a=-5.0..5.0",
    "b=1e-6..1.0:log",
    "c=0..1000000",
    "d=1..64:log",
    "e=true,false",
    "f=p,q,r",
    "g=16,1,4",
    "h=auto,1,2.5",
    "i=0.123456..0.123457",
]


def search(specs, start, loss, budget, seed=0, **options):
    """Each call gets a new `Random`, as it does in a loop that resumes in a fresh process."""
    knobs, history = [parse_knob(spec) for spec in specs], [Observation(start, loss(start))]
    while len(history) < budget:
        point = suggest(knobs, best(history), history, Random(f"{seed} {len(history)}"), **options)
        if point is None:
            break
        history.append(Observation(point, loss(point)))
    return history


def best(history):
    return min(history, key=lambda seen: math.inf if seen.loss is None else seen.loss)


def assert_legal_and_new(specs, history):
    assert len({tuple(sorted(seen.point.items())) for seen in history}) == len(history)
    for knob in map(parse_knob, specs):
        for value in (seen.point[knob.name] for seen in history[1:]):
            if knob.choices:
                assert (type(value), value) in [(type(choice), choice) for choice in knob.choices]
            else:
                assert type(value) is (int if knob.integer else float)
                assert knob.low <= value <= knob.high


@pytest.mark.parametrize("seed", range(30))
def test_points_are_legal_and_new_whatever_the_losses(seed):
    rng = Random(seed)
    specs = ["z=0.0..1.0", *rng.sample(SPECS, rng.randint(0, 4))]
    start = {spec[0]: rng.choice([0.5, 1, -7, "other"]) for spec in specs}
    losses = rng.choice([[1.0], [None], [None, 0.0, 1.0, -3.0], [1e300, -1e300, 1e-300, math.nan, math.inf]])
    options = {"noise": rng.choice([0.0, 0.5]), "sampler": rng.choice(["default", "hill"])}
    history = search(specs, start, lambda point: rng.choice(losses), 50, **options)
    assert len(history) == 50
    assert_legal_and_new(specs, history)


@pytest.mark.parametrize("sampler", ["default", "hill"])
def test_a_finite_space_is_used_up_before_the_tuner_stops(sampler):
    specs = ["n=1..12:log", "e=true,false", "f=p,q,r"]
    history = search(specs, {"n": 99, "e": True, "f": "p"}, lambda p: p["n"], 999, sampler=sampler)
    assert len(history) == 1 + 12 * 2 * 3
    assert history[1].point == {"n": 12, "e": True, "f": "p"}
    assert_legal_and_new(specs, history)


def valley(p):
    return 100 * (p["x"] + p["y"] - 1) ** 2 + (p["x"] - p["y"] - 2) ** 2


def test_the_same_arguments_give_the_same_points():
    runs = [search(["x=-5.0..5.0", "y=-5.0..5.0"], {"x": -3.0, "y": 3.0}, valley, 40) for _ in range(2)]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_a_slanted_valley_with_short_numbers(seed):
    history = search(["x=-5.0..5.0", "y=-5.0..5.0"], {"x": -3.0, "y": 3.0}, valley, 25, seed)
    assert best(history).loss < 1e-3
    assert all(len(repr(value)) <= 6 for seen in history[:8] for value in seen.point.values())


def test_a_knob_that_is_not_moved_keeps_every_digit():
    start = {"x": 1 / 3, "y": 2 / 3}
    history = search(["x=-500.0..500.0", "y=1e-6..1.0:log"], start, valley, 2)
    assert history[1].point["y"] == start["y"]


def test_it_closes_in_on_a_limit_beyond_which_runs_crash():
    history = search(["n=1..1000"], {"n": 10}, lambda p: -p["n"] if p["n"] <= 700 else None, 40)
    assert best(history).point["n"] >= 695


def test_it_tunes_through_noise():
    rng = Random(0)
    specs, start = ["x=-5.0..5.0", "y=-5.0..5.0"], {"x": -4.0, "y": 4.0}
    history = search(specs, start, lambda p: p["x"] ** 2 + p["y"] ** 2 + rng.gauss(0, 0.5), 40, noise=0.5)
    assert math.hypot(*best(history).point.values()) < 1


def test_the_escape_finds_a_basin_that_no_single_knob_reaches():
    def loss(p):
        x = list(p.values())
        return min(1 + math.dist(x, [-2] * 3) ** 2, math.dist(x, [2] * 3) ** 2)

    specs, start = [f"{name}=-5.0..5.0" for name in "xyz"], dict.fromkeys("xyz", -3.0)
    assert best(search(specs, start, loss, 120)).loss < 0.1
    assert best(search(specs, start, loss, 120, sampler="hill")).loss >= 1


def test_a_long_history_with_other_knobs_in_it_is_usable():
    rng, knobs = Random(0), [parse_knob("x=-5.0..5.0"), parse_knob("y=-5.0..5.0")]
    points = [{"x": rng.uniform(-6, 6), "y": rng.uniform(-6, 6)} for _ in range(3000)]
    history = [Observation({"gone": 1}, 1e9), *(Observation(p, valley(p)) for p in points)]
    assert suggest(knobs, best(history), history, rng) not in [None, *points]


@pytest.mark.parametrize("sampler", ["tpe", "cmaes"])
def test_optuna_samplers_keep_the_same_promises(sampler):
    pytest.importorskip("optuna")
    pytest.importorskip("cmaes")
    specs, start = ["x=-5.0..5.0", "n=1..64:log", "f=p,q,r"], {"x": 4.0, "n": 2, "f": "p"}
    history = search(specs, start, lambda p: None if p["f"] == "q" else p["x"] ** 2, 30, sampler=sampler)
    assert_legal_and_new(specs, history)
    assert best(history).loss < history[0].loss


@pytest.mark.parametrize(("sampler", "remedy"), [("tpe", r"\[optuna\]"), ("grid", "default, hill")])
def test_a_sampler_that_is_not_there_is_explained(monkeypatch, sampler, remedy):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ArError, match=remedy):
        search(["x=0.0..1.0"], {"x": 0.5}, lambda p: 1.0, 2, sampler=sampler)
