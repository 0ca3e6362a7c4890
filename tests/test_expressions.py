import math
from random import Random

import pytest

from ar.errors import ArError
from ar.measure.expressions import evaluate, variables

VALUES = {"x": 3, "v": [1, 2, 6], "long": [1.0] * 10_000, "longer": [1.0] * 10_001, "bad": math.nan}
FUNCTIONS = {"twice": (["a"], "2 * a"), "loop": (["a"], "loop(a)"), "leak": ([], "x"), "f0": (["a"], "a")}
FUNCTIONS |= {f"f{i + 1}": (["a"], f"f{i}(a) + f{i}(a)") for i in range(25)}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x ** 2 + 7 // 2 + 7 % 4", -3),
        ("1 < x <= 3 and not x == 2", 1),
        ("1 / (x - 3) if x != 3 else log(e)", 1),
        ("sum(v > 1) + v[-1] + max(v, 7)", 15),
        ("mean((v - mean(v)) ** 2)", 14 / 3),
        ("sum(twice(v)) + norm([3, 4])", 23),
    ],
)
def test_known_values(expression, expected):
    assert evaluate(expression, VALUES, FUNCTIONS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        *((text, "not allowed") for text in ("x.real", "'a'", "[a for a in v]", "max(v, key=x)", "1e999")),
        *((text, "too large") for text in ("9**9**9", "1e308 * 10")),
        *((text, "no value") for text in ("1 / 0", "(-1) ** 0.5", "mean([])", "y", "leak()")),
        *((text, "arguments") for text in ("twice(1, 2)", "sin()")),
        *((text, "unusable") for text in ("bad", "sum(longer)")),
        *((text, "steps") for text in ("f25(1)", "+".join(["sum(long)"] * 20))),
        ("print(1)", "no function"),
        ("loop(1)", "calls itself"),
        ("v", "one number"),
        ("v[3]", "no item"),
        ("v + [1]", "lengths"),
        ("1 +", "not an expression"),
        ("-" * 200 + "1", "deep"),
        ("1" * 2001, "at most"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_their_cause(expression, cause):
    with pytest.raises(ArError, match=cause):
        evaluate(expression, VALUES, FUNCTIONS)


def test_variables_are_the_free_names_in_order():
    assert variables("b * sin(a) + twice(b, max) * pi") == ("b", "a", "max")


def test_any_expression_gives_a_finite_number_or_a_refusal():
    rng = Random(0)
    forms = ["({} + {})", "({} / {})", "({} ** {})", "({} % {})", "log({}, {})", "std({}, {})", "({} < {})"]
    forms += ["{}[{}]", "[{}, {}]", "({} or {})", "gamma({})", "floor({})", "geomean({})", "twice({})"]

    def grow(depth):
        if depth == 0:
            return rng.choice(["x", "v", "0", "(-1.5)", "1e300"])
        return rng.choice(forms).format(grow(rng.randrange(depth)), grow(depth - 1))

    for _ in range(3000):
        try:
            value = evaluate(grow(rng.randint(1, 4)), VALUES, FUNCTIONS)
        except ArError:
            continue
        assert type(value) is float and math.isfinite(value)
