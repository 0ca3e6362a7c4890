"""Building the calculator's specification, with a scripted model that makes mistakes."""

import shutil
import subprocess
import sys

import pytest
from projects import ROOT, Project, attempt

import ar
from ar.build import plan


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "calc").mkdir()
    shutil.copy(ROOT / "examples/calculator/SPEC.md", tmp_path / "calc")
    return Project(tmp_path / "calc")


@pytest.fixture
def bridge(tmp_path):
    return ["--model-cmd", f"exec {sys.executable} -S {ROOT}/tests/calculator_bridge.py {tmp_path}/asked"]


def standings(project):
    return [each["standing"] for each in project.json("phase")["phases"]]


def test_built_end_to_end_through_mistakes_and_a_kill_in_every_phase(empty, bridge, tmp_path):
    empty.run("build", "SPEC.md", "--no-loop", "--budget", 4)
    kills = 0
    while True:
        loop = empty.start("resume", *bridge)
        (tmp_path / "asked.kill").write_text(str(loop.pid))
        said = loop.communicate()[0]
        if loop.returncode != -9:
            break
        kills += 1
    assert kills >= 7 and "The build is finished. Take it with" in " ".join(said.split()), said
    assert standings(empty) == ["done"] * 7
    history = {each["description"]: each for each in empty.json("history")}
    expected = {
        "tokenizer 1": "rejected",
        "parser 1": "invalid",
        "parser 2": "rejected",
        "optimize 1": "checks_failed",
    }
    assert {name: history[name]["outcome"] for name in expected} == expected
    assert (
        "tests/test_parser.py" in history["parser 1"]["reason"]
        and "breaks tokenizer>=1" in history["parser 2"]["reason"]
    )
    assert history["optimize 2"]["promoted"] and "pass on the skeleton" in empty.run("trace").stdout
    assert set(empty.json("phase", "validate").values()) == {1} and not (empty.root / "calc").exists()
    empty.run("report", "--out", "../report.html")
    empty.run("apply")
    code = "from calc.evaluator import evaluate; print(evaluate('(1 + 2) * 3 - 4 / 8'))"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=empty.root, capture_output=True).stdout == b"8.5\n"
    )
    assert "tests/test_parser.py" in empty.git("ls-tree", "-r", "autoresearch/build/spec")


def test_review_one_phase_a_stuck_component_skip_and_reset(empty, bridge):
    empty.run("build", "SPEC.md", "--no-loop", "--budget", 1, "--review")
    empty.run("phase", "run", *bridge)
    assert standings(empty)[:2] == ["done", "pending"]
    assert "No review is waiting" in empty.run("phase", "approve", status=1).stderr
    assert "cannot be skipped" in empty.run("phase", "skip", status=1).stderr
    assert "ready for your review" in empty.json("resume")["stop_reason"]
    assert "await your review" in empty.run("status").stdout
    empty.run("phase", "approve")
    status = empty.json("resume")
    assert status["state"] == "paused" and "tokenizer is stuck" in status["stop_reason"]
    assert "**Not met** (tokenizer)" in empty.read(".autoresearch/build/spec/report.md")
    assert "parser is stuck" in empty.json("resume")["stop_reason"]
    assert [each["met"] for each in empty.json("phase", "skip")["requirements"]] == [True, False, False]
    attempts = len(empty.json("history"))
    assert not any(each["met"] for each in empty.json("phase", "reset", "--to", "build")["requirements"])
    task = empty.json("next")
    assert "NotImplementedError" in task["brief"] and task["targets"] == ["calc/tokenizer.py"]
    empty.run("phase", "reset", "--to", "architect")
    assert empty.json("next")["kind"] == "architect" and len(empty.json("history")) == attempts


@pytest.mark.parametrize(
    ("change", "own", "message"),
    [
        ({"depends": ["b"]}, (), "no component"),
        ({"files": ["../a.py"]}, (), "within the project"),
        ({"files": ["checks"], "tests": ["checks/a.py"]}, (), "would be frozen"),
        ({"files": ["a.py", "bench.py"]}, (), "could print any score"),
        ({}, ("mine/test_b.py",), "belong to no component"),
    ],
)
def test_a_bad_plan_is_sent_back(change, own, message):
    component = {"name": "a", "files": ["a.py"], "tests": ["test_a.py"], **change}
    with pytest.raises(ar.ArError, match=message):
        speed = {"metric": "ms", "benchmark_cmd": "python3 -O bench.py a.py"}
        plan.read({"components": [component], "test_cmd": "pytest {tests}", **speed}, own)


def test_the_slash_command_takes_a_specification(empty):
    assert "Set up build/spec" in empty.run("slash", "setup", input="SPEC.md").stdout
    assert "# Task: research" in empty.run("slash", "run", input="").stdout


def test_the_users_own_tests_judge_the_build_and_cannot_be_rewritten(empty):
    test = (
        "import unittest, two\nclass T(unittest.TestCase):\n def test(self): self.assertEqual(two.two(), 2)\n"
    )
    empty.write({"test_two.py": test})
    empty.run("build", "SPEC.md", "--no-loop", "--tests", "test_two.py")
    experiment = ar.Experiment(path=empty.root)
    component = {"name": "two", "files": ["two.py"], "tests": ["test_two.py"], "requirements": ["It is 2."]}
    for more in ({}, {"components": [component], "test_cmd": "python -m unittest {tests}"}):
        experiment.submit(experiment.next(), ar.Answer("", more=more))
    skeleton = {"two.py": "def two(): pass\n"}
    assert "Sent back: test_two.py" in attempt(experiment, {**skeleton, "test_two.py": ""}).reason
    assert attempt(experiment, skeleton).promoted and "assertEqual" in experiment.next().brief
    assert "not finished" in experiment.apply(preview=True).warnings[0]
    assert attempt(experiment, {"two.py": "def two(): return 2\n"}).promoted
    assert "The build is finished" in experiment.next().brief and not experiment.apply().warnings
    status = empty.run("status").stdout
    assert "1 of 1 requirement met" in status and "Unproven" not in status


GENERATED = """import unittest, ops
class T(unittest.TestCase):
    @unittest.skip("on another system")
    def test_elsewhere(self): pass
for name in ops.OPS:
    setattr(T, "test_" + name, lambda self, name=name: self.assertTrue(ops.OPS[name]))
"""


@pytest.fixture
def bootstrapped(empty):
    empty.write({"ops.py": "", "test_old.py": ""})
    empty.run("build", "SPEC.md", "--no-loop")
    experiment = ar.Experiment(path=empty.root)
    size = {"metric": "bytes", "benchmark_cmd": "echo bytes: $(wc -c < ops.py)"}
    component = {"name": "ops", "files": ["ops.py"], "tests": ["test_ops.py"]}
    for more in ({}, {"components": [component], "test_cmd": "python -m unittest {tests}", **size}):
        experiment.submit(experiment.next(), ar.Answer("", more=more))
    assert attempt(experiment, {"ops.py": "OPS = dict(add=0, mul=0)", "test_ops.py": GENERATED}).promoted
    return experiment


def test_a_test_that_skips_on_the_skeleton_is_no_obstacle_and_one_that_vanishes_is(empty, bootstrapped):
    assert attempt(bootstrapped, {"ops.py": "OPS = dict(add=1, mul=1)"}).value == 1
    assert empty.json("phase")["phase"] == "optimize"
    assert attempt(bootstrapped, {"ops.py": "OPS = dict(add=1)"}).outcome == "checks_failed"
    assert "never ran test_old.py" in bootstrapped.apply(preview=True).warnings[-1]


def test_skipping_the_suite_ends_the_build_and_apply_says_so(empty, bootstrapped):
    (bootstrapped.next().workdir / "ops.py").write_text("unfinished")
    assert "kept as a patch" in empty.run("phase", "skip").stderr
    assert empty.json("phase", "skip")["phase"] == "report"
    assert any("skipped ops, suite, optimize" in each for each in bootstrapped.apply(preview=True).warnings)
