import json
import math
from contextlib import suppress
from random import Random

import pytest
from pytest import approx

from ar.errors import ArError
from ar.measure.expressions import evaluate
from ar.research.concepts import discover
from ar.research.workbench import TOOLS, call

pytest.importorskip("scipy")
pytest.importorskip("sympy")


def use(name, table=(), **arguments):
    return json.loads(json.dumps(call(name, arguments, table), allow_nan=False))


def sample(law, seed=0):
    rng = Random(seed)
    rows = [{name: rng.uniform(1, 5) for name in "abc"} for _ in range(30)]
    return [row | {"y": law(**row)} for row in rows]


def runs(seed, slowing):
    """Six versions, each faster than the last and run five times."""
    rng = Random(seed)
    return [
        {"time": t, "repeat_of": t // 5, "seconds": (10 - t // 5) * (1 + slowing * t + rng.gauss(0, 0.01))}
        for t in range(30)
    ]


@pytest.mark.parametrize(
    ("operation", "expression", "more", "result"),
    [
        ("factor", "x**2 - 1", {}, "(x - 1)*(x + 1)"),
        ("simplify", "sqrt(x**2)", {"positive": ["x"]}, "x"),
        ("differentiate", "x**3 * y", {"variable": "x", "order": 2}, "6*x*y"),
        ("integrate", "cos(x)", {}, "sin(x)"),
        ("solve", "x**2 - 4", {}, "{-2, 2}"),
        ("limit", "(1 + 1/n)**n", {"at": "oo"}, "E"),
        ("series", "exp(x)", {"order": 2}, "1 + x + O(x**2)"),
        ("equal", "sin(x)**2 + cos(x)**2", {"other": "0.9 + 0.1"}, True),
        ("equal", "x + 1", {"other": "x"}, False),
    ],
)
def test_algebra(operation, expression, more, result):
    assert use("algebra", operation=operation, expression=expression, **more)["result"] == result


@pytest.mark.parametrize("expression", ["9**9**9", "((9**99)**99)**99", "x.real", "print(1)", "1/0", "sin()"])
def test_algebra_refuses(expression):
    with pytest.raises(ArError):
        use("algebra", operation="expand", expression=expression)


def test_falsify_finds_counterexamples_but_not_rounding():
    assert 0 < use("falsify", claim="x**2 >= x", ranges={"x": [0, 1e4]})["counterexample"]["x"] < 1
    assert not use("falsify", claim="n**2 >= n", ranges={"n": [0, 99]}, integers=["n"])["refuted"]
    assert not use("falsify", claim="sin(x)**2 + cos(x)**2 == 1", ranges={"x": [-9, 9]})["refuted"]
    with pytest.raises(ArError, match="no value"):
        use("falsify", claim="y > 0", ranges={"x": [0, 1]})


def test_spectra():
    assert [z["real"] for z in use("spectrum", matrix=[[2, 1], [1, 2]])["eigenvalues"]] == approx([3, 1])
    peak = use("spectrum", values=[3 * math.sin(t * math.pi / 4) for t in range(64)])["peaks"][0]
    assert (peak["period"], peak["amplitude"], peak["share"]) == approx((8, 3, 1))


def test_derivatives():
    assert use("sensitivity", expression="a**2/b", at={"a": 3, "b": 2})["elasticities"] == approx(
        {"a": 2, "b": -1}
    )
    saddle = use("hessian", expression="x**2 - y**2", at={"x": 0, "y": 0})
    assert (saddle["curvature"], saddle["stationary"], saddle["eigenvalues"]) == ("saddle", True, [-2, 2])
    with pytest.raises(ArError, match="smooth"):
        use("sensitivity", expression="sqrt(x)", at={"x": 0})


def test_dynamics():
    decay = use("dynamics", equations={"x": "-k * x"}, start={"x": 1}, parameters={"k": 2}, duration=1)
    assert (decay["final"]["x"], decay["eigenvalues"][0]["real"]) == approx((math.exp(-2), -2))
    with pytest.raises(ArError):
        use("dynamics", equations={"x": "x**2"}, start={"x": 1}, duration=2)


def test_scaling_reads_columns_and_skips_gaps():
    table = [{"n": n, "seconds": 3 * n**1.5} for n in (2, 8, 30, 90, 400)] + [{"n": 7}]
    fit = use("scaling", table, x="n", y="seconds")
    assert (fit["count"], fit["exponent"]) == approx((5, 1.5))
    assert evaluate(fit["laws"][0]["expression"], {"x": 100}) == approx(3000)


def test_series_finds_a_shift():
    shift = use("series", values=[1, 2] * 6 + [7, 8] * 4)["shift"]
    assert shift["index"] == 12 and shift["p"] < 0.01


def test_influence_sees_an_inner_optimum_and_ignores_repeats():
    table = [
        row | {"repeat_of": i, "fixed": 1} for i, row in enumerate(sample(lambda a, b, c: (a - 3) ** 2 + b))
    ]
    found = use("influence", table, target="y", inputs=["a", "b", "c", "fixed"])
    by_name = {item["name"]: item for item in found["inputs"]}
    assert [by_name[name]["matters"] for name in ("a", "b", "c", "fixed")] == [True, True, False, None]
    assert [by_name[name]["direction"] for name in "ab"] == ["valley", "rising"]
    assert use("influence", table * 2, target="y", inputs=["a", "b", "c", "fixed"]) == found


def test_drift_is_not_confused_with_progress():
    assert sum(use("drift", runs(seed, 0))["drifted"] for seed in range(200)) <= 20
    assert all(use("drift", runs(seed, 0.02))["drifted"] for seed in range(20))


@pytest.mark.parametrize("name", TOOLS)
def test_any_arguments_give_json_or_a_refusal(name):
    assert all(argument in TOOLS[name].usage for argument in TOOLS[name].arguments)
    rng = Random(0)
    junk = [None, "x", "seconds", "limit", 2, math.nan, [], [1] * 5, ["time"], [[0]], {"x": 1}, {"x": "x"}]
    for _ in range(200):
        with suppress(ArError):
            use(name, runs(0, 0), **{key: rng.choice(junk) for key in TOOLS[name].arguments})


def test_a_concept_predicts_new_rows():
    concept = discover(sample(lambda a, b, c: 2 * a * b / c - 1), "y", {}, Random(0))
    assert concept.adopted and set(concept.parameters) == set("abc")
    assert evaluate(concept.expression, {"a": 10, "b": 6, "c": 4}) == approx(29)


def test_a_concept_builds_on_earlier_ones():
    functions = {"bump": (["x"], "1 / (1 + 3 * (x - 2.5) ** 2)")}
    concept = discover(sample(lambda a, b, c: b / (1 + 3 * (a - 2.5) ** 2)), "y", functions, Random(0))
    assert concept.adopted and "bump(a)" in concept.expression and concept.holdout_error < 1e-6


def test_noise_and_straight_lines_are_no_concepts():
    rng = Random(1)
    for seed in range(4):
        assert not discover(sample(lambda a, b, c: rng.random(), seed), "y", {}, Random(seed)).adopted
    assert "straight line" in discover(sample(lambda a, b, c: 2 * a), "y", {}, rng).why
    with pytest.raises(ArError, match="distinct"):
        discover(sample(lambda a, b, c: a)[:5] * 9, "y", {}, rng)


def test_held_out_rows_judge_a_concept_without_shaping_it():
    rows = sample(lambda a, b, c: a * b)
    held = Random(0).sample(range(30), 30)[:10]
    spoiled = [row | {"y": -row["y"]} if i in held else row for i, row in enumerate(rows)]
    good, bad = (discover(table, "y", {}, Random(0)) for table in (rows, spoiled))
    assert good.expression == bad.expression and good.adopted and not bad.adopted
