"""Each built-in evaluator drives a real keep and a real revert. Docker is a stand-in command."""

import json
import os
import re

import pytest
from messages_server import MessagesServer, say, texts
from projects import attempt, write

import ar

SUITE = """
import unittest, app
class Test(unittest.TestCase):
    def test_a(self): self.assertGreater(app.N(), 0)
    def test_b(self): self.assertGreater(app.N(), 1)
    def test_c(self): self.assertGreater(app.N(), 2)
"""
QUICK = {"eval": "sh app.sh", "options": ["runs=1", "warmup=0"], "max_pairs": 30}


def builtin(project, evaluator, target, **given):
    return ar.setup("engineering", "x", path=project.root, evaluator=evaluator, target=target, **given)


@pytest.mark.parametrize(
    ("evaluator", "target", "given", "start", "better", "worse"),
    [
        ("benchmark_speed", "app.sh", QUICK, "sleep 0.2", "true", "sleep 0.3"),
        (
            "build_speed",
            "app.sh",
            {**QUICK, "options": ["runs=1", "clean=rm -f out"]},
            "sleep 0.2",
            "true",
            "sleep 0.3",
        ),
        ("benchmark_size", "app.js", {}, "var a = 1;", "a=1", "var a = 1; // one"),
        ("memory_usage", "app.py", {}, "b'x' * 40_000_000", "pass", "b'x' * 60_000_000"),
        (
            "test_pass_rate",
            "app.py",
            {"eval": "python -m unittest"},
            "N = lambda: 1",
            "N = lambda: 2",
            "import unittest\ndef N(n=[]):\n    n.append(1)\n    if len(n) > 1: raise unittest.SkipTest\n    return 1",
        ),
    ],
)
def test_a_keep_and_a_revert(project, evaluator, target, given, start, better, worse):
    project.commit({target: start, "test_app.py": SUITE})
    experiment = builtin(project, evaluator, target, **given)
    assert [attempt(experiment, {target: text}).outcome for text in (better, worse)] == [
        "accepted",
        "rejected",
    ]
    if evaluator != "benchmark_size":
        assert attempt(experiment, {target: ")("}).outcome == "crashed"


def fill(schema, level):
    """An answer to any judge's schema."""
    if "properties" in schema:
        return {name: fill(part, level) for name, part in schema["properties"].items()}
    return f"level{level}" if schema.get("type") == "string" else level


def judge(body):
    level = re.search(r"level(\d)", texts(body))
    if "prose" in texts(body).split():
        return say("A fine text, ten out of ten.")
    return say(json.dumps(fill(body["output_config"]["format"]["schema"], int(level[1]) if level else 1)))


@pytest.mark.parametrize("evaluator", ["llm_judge_content", "llm_judge_copy", "llm_judge_prompt"])
def test_a_judge_through_the_api_drives_a_keep_and_a_revert(project, monkeypatch, evaluator):
    project.commit({"text.md": "level2", "cases.jsonl": '{"input": "hello"}\n'})
    options = ["cases=cases.jsonl"] * (evaluator == "llm_judge_prompt")
    with MessagesServer(judge) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        experiment = builtin(
            project, evaluator, "text.md", options=options, judge="api", skip_canary=True, calibration_runs=2
        )
        spent = experiment.status().cost_usd
        assert [attempt(experiment, {"text.md": f"level{n}"}).outcome for n in (4, 3)] == [
            "accepted",
            "rejected",
        ]
    assert experiment.status().cost_usd > spent >= 2 * experiment.outlook().cost_usd * 0.99 > 0


def test_the_default_cases_are_copied_and_an_edit_of_the_copy_opens_an_epoch(project):
    project.commit({"text.md": "Say yes.", "tests/cases.json": '[{"input": "a", "expected": "no"}]'})
    says_yes = """cat > /dev/null; echo '{"output": "yes"}'"""
    experiment = builtin(project, "llm_judge_prompt", "text.md", judge_cmd=says_yes, skip_canary=True)
    assert "own copy of cases.json" in experiment.outlook().warnings[-1] and experiment.status().baseline == 0
    (project.folder / "cases.json").write_text('[{"input": "a", "expected": "yes"}]')
    experiment.next()
    assert experiment.status().baseline == 100


JUDGE = """
import re
if request["mode"] == "propose":
    put(f"level{call + 2}"); answer(cost_usd=0)
if request["mode"] != "judge":
    answer()
level = re.search(r"level(\\d)", request["brief"])
level = int(level[1]) if level else 1
if level == 3 and not os.path.exists(__file__ + ".outage"):
    open(__file__ + ".outage", "w")
    answer(error="transient")
if level == 4:
    sys.exit(print("Very good."))
parts = request["schema"]["properties"]
print(json.dumps({**{k: "why" if v["type"] == "string" else level for k, v in parts.items()}, "cost_usd": 0.2}))
"""


def test_a_judges_outage_is_waited_out_its_prose_is_a_crash_and_its_cost_counts(project):
    project.commit({"value.txt": "level2"})
    bridge = project.bridge(JUDGE)
    experiment = builtin(project, "llm_judge_content", "value.txt", judge_cmd=bridge)
    assert experiment.outlook().runs == 3
    result = experiment.loop(model_cmd=bridge, max_usd=1.4)
    assert [each.outcome for each in result.verdicts] == ["accepted", "crashed", "accepted"]
    assert "cost limit" in result.stop_reason
    write(
        project.folder, {"config.cfg": project.read(project.folder / "config.cfg") + "judge_model: other\n"}
    )
    experiment.next()
    assert experiment.status().epoch == 2


def test_an_openevolve_evaluator_runs_unchanged(project):
    evaluator = """
from openevolve.evaluation_result import EvaluationResult
def evaluate(path):
    print("combined_score: 999")
    try:
        return EvaluationResult(metrics={"combined_score": -float(open(path).read()), "other": 1})
    except ValueError as error:
        return {"combined_score": 0.0, "error": str(error)}
"""
    project.commit({"evaluator.py": evaluator})
    experiment = builtin(project, "evaluator.py", "value.txt")
    assert [attempt(experiment, value).outcome for value in (90, 95, "x")] == [
        "accepted",
        "rejected",
        "crashed",
    ]


def test_both_runs_of_a_pair_get_the_same_seed(project, tmp_path):
    experiment = project.setup(eval=f"echo $AR_SEED >> {tmp_path}/seeds; sh eval.sh")
    attempt(experiment, 90)
    alone, first, second = (tmp_path / "seeds").read_text().split()[-3:]
    assert alone != first == second


def test_list_new_and_check_keep_nothing(project):
    assert len(project.json("evaluator", "list")) == 8
    project.run("evaluator", "new", "bench.py")
    assert "time_ms: " in os.popen(f"python {project.root}/bench.py").read()
    found = project.json("evaluator", "check", "--target", "value.txt", "--evaluator", "benchmark_size")
    assert found["parsed"]["size_bytes"] == 4 and found["noise_percent"] == 0
    assert project.json("status") == [] and not (project.root / ".autoresearch").exists()
    project.setup()
    assert "emptied" in project.run("evaluator", "check").stdout
    for flags, message in [
        (["--evaluator", "nope"], "Use one of"),
        (["--evaluator", "build_speed"], "--eval"),
    ]:
        assert message in project.run("evaluator", "check", "--target", "value.txt", *flags, status=1).stderr
