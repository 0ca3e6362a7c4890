"""The real solvers, on true claims, false claims and sources that only look like proofs."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from ar.errors import ArError
from ar.research.checkers import CHECKERS, check

XY = "(declare-const x Int) (declare-const y Int)\n"
Z3 = "from z3 import *\nx, y = Ints('x y')\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(checker, source, suffix="", timeout=60):
        file = Path("claim" + (suffix or CHECKERS[checker].suffix))
        file.write_text(source)
        return check(checker, file, timeout)

    return run


def expect(result, verdict, words):
    assert result.verdict == verdict, result
    assert bool(result.counterexample) == (verdict == "refuted")
    assert words in (result.counterexample or result.detail), result


@pytest.mark.parametrize(
    "source, verdict, words",
    [
        ("print('proved')", "passed", "not a proof"),
        ("for n in range(9):\n    assert n * n < 20", "refuted", "n = 5"),
        ("def test_it():\n    assert 1 > 2, 'one'", "refuted", "one"),
        ("class TestA:\n    def test_it(self):\n        assert 1 > 2, 'one'", "refuted", "one"),
        ("import functools\n@functools.cache\ndef test_it():\n    assert 1 > 2, 'one'", "refuted", "one"),
        ("def test_it():\n    assert 1 > 2, 'one'\nraise SystemExit", "refuted", "one"),
        (
            "from unittest import *\nclass A(TestCase):\n    def test(s): s.assertEqual(1, 2)",
            "refuted",
            "1 != 2",
        ),
        (
            "from unittest import *\nclass A(TestCase):\n    def test(s): s.assertEqual(1, 1)",
            "passed",
            "not a proof",
        ),
        (
            "from unittest import *\nclass A(TestCase):\n    def test(s): s.assertEqual([1], [2])\nmain()",
            "refuted",
            "[1] != [2]",
        ),
        ("1 / 0", "error", "ZeroDivisionError"),
        ("raise SystemExit(3)", "error", "3"),
        ("", "error", "empty"),
    ],
)
def test_python(run, monkeypatch, source, verdict, words):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    expect(run("python", source), verdict, words)


@pytest.mark.parametrize(
    "source, verdict, words",
    [
        ("sin(x)^2 + cos(x)^2 == 0.1 + 0.9", "proved", ""),
        ("assume x, y positive\nx/y + y/x >= 2", "proved", "defined"),
        ("assume n positive integer\nSum(k, (k, 1, n)) == n*(n + 1)/2", "proved", ""),
        ("assume x > 1\nx**3 > x", "proved", ""),
        ("assume E > 0\nE*E < 8", "error", "constants"),
        ("assume m, E positive\nE*E < 8", "error", "constants"),
        ("assume x > E\nx > 2", "proved", ""),
        ("sqrt(x**2) == x", "refuted", "x = -1"),
        ("x + exp(-200) == x", "refuted", "x = 0"),
        ("exp(x) >= 1 + x", "unknown", "no proof"),
        ("assume x > 1\nassume x < 0\nx == x", "unknown", "No point"),
        ("__import__('os').getpid() == 0", "error", "not allowed"),
    ],
)
def test_sympy(run, source, verdict, words):
    expect(run("sympy", source), verdict, words)


@pytest.mark.parametrize("solver", ["z3", "cvc5"])
@pytest.mark.parametrize(
    "source, verdict, words",
    [
        ("(assert (> x y)) (assert (not (>= x (+ y 1)))) ; (assert\n(check-sat) (get-model)", "proved", ""),
        ('(echo "unsat") (assert (= x 7)) (assert (not (< x 5)))', "refuted", "x = 7"),
        ("(assert (> x 1)) (assert (< x 0)) (assert (not (= y 3)))", "error", "contradict"),
        ("(assert (> z 1))", "error", "z"),
        ("(push 1) (assert false)", "error", "push"),
        ('(echo "unsat") (exit)', "error", "Nothing is asserted"),
    ],
)
def test_smt(run, solver, source, verdict, words):
    expect(run(solver, XY + source), verdict, words)


@pytest.mark.parametrize(
    "source, verdict, words",
    [
        ("from code_here import double\nclaim = double(x) == 2 * x", "proved", ""),
        ("print('proved')\nclaim = ForAll([x, y], Implies(x == 7, x != y + 1))", "refuted", "= 6"),
        ("claim = Implies(And(x > 1, x < 0), y == 3)", "error", "contradict"),
        ("claim = True", "error", "z3 formula"),
        ("raise SystemExit(0)", "error", "exited by itself"),
        ("import os\nos._exit(0)", "error", "without a verdict"),
    ],
)
def test_z3_script(run, source, verdict, words):
    Path("code_here.py").write_text("def double(x):\n    return x + x\n")
    Path("z3.py").write_text("raise SystemExit('not the solver')\n")
    expect(run("z3", Z3 + source, ".py"), verdict, words)


@pytest.mark.skipif(not shutil.which("lean"), reason="Lean is not installed")
@pytest.mark.parametrize(
    "source, verdict, words",
    [
        ("-- no sorry\nnamespace A\ntheorem t (a b : Nat) : a + b = b + a := by omega", "proved", "A.t"),
        ("theorem t : 1 = 2 := by sorry", "unknown", "sorry"),
        ("axiom a : False\ntheorem t : 1 = 2 := a.elim", "unknown", "axiom"),
        ("theorem t : 1 = 2 := sorryAx _ false", "unknown", "sorryAx"),
        ("theorem t : 1 = 2 := by rfl", "error", "claim.lean"),
        ("structure S where\n  n : Nat\n#exit\ntheorem t : 1 = 2 := rfl", "error", "no theorem"),
    ],
)
def test_lean(run, source, verdict, words):
    expect(run("lean", source), verdict, words)


def test_a_timeout_is_unknown(run):
    expect(run("python", "while True: pass", timeout=0.3), "unknown", "Timed out")


def test_what_is_missing_is_named(run, monkeypatch):
    monkeypatch.setitem(CHECKERS, "z3", dataclasses.replace(CHECKERS["z3"], installed=lambda: None))
    expect(run("z3", "(assert false)"), "error", "[research]")
    expect(check("python", Path("absent.py"), 5), "error", "not a file")
    with pytest.raises(ArError, match="Choose one of"):
        check("coq", Path("claim.smt2"), 5)


def test_prove_gates_by_its_exit_status(project):
    project.write({"true.smt2": XY + "(assert (not (= x x)))", "false.smt2": XY + "(assert (not (< x y)))"})
    assert project.run("prove", "z3", "true.smt2").stdout.startswith("proved")
    (line,) = project.run("prove", "z3", "false.smt2", "--json", status=1).stdout.splitlines()
    assert list(json.loads(line)) == ["verdict", "detail", "counterexample"]
