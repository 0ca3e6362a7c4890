"""Studies, with real solvers and runs. Only the model's choices are scripted."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import ROOT, Project, attempt, write

import ar


@pytest.fixture
def study(tmp_path):
    """In a folder that is no repository yet."""
    shutil.copytree(ROOT / "examples/study", tmp_path / "study")
    folder = Project(tmp_path / "study")
    folder.run("study", "sorting", "--question", "How many <b>comparisons</b> does quicksort make?")
    return folder


def turn(project, *actions, name=None):
    """One turn by hand. Returns what each action gave."""
    experiment = ar.Experiment(name, project.root)
    task = experiment.next(research=True)
    experiment.submit(task, ar.Answer("", more={"actions": list(actions), "done": True}))
    return [
        e.data["result"]
        for e in experiment.events()
        if e.kind == "Observed" and e.data["task"] == task.task_id
    ]


def test_from_question_to_report_and_on_to_a_promoted_study(study):
    status = study.json("loop", "--model-cmd", "python replay.py")
    assert status["state"] == "done" and "frontier is empty" in status["stop_reason"]
    assert study.json("next")["kind"] == "none" and study.json("verify")["ok"]
    study.run("report", "--out", "../report.md")
    report = study.read("../report.md").replace("\\", "").replace("\u2060", "")
    for said in ("C1 [claim, proved by sympy]", "C2 [claim, refuted by z3]", "C3 [claim, proved by cvc5]"):
        assert said in report
    assert "N2 [discrepancy]" in report and "N5 [agreement]" in report and "N6 [finding]" in report
    assert (
        "hi" in report.partition("refuted by z3")[2].splitlines()[0].partition("bits.")[2]
    )  # the counterexample
    assert "C4 [claim, not checked]" in report  # a measurement is no proof
    study.run("report", "--out", "../report.html")
    assert (
        "&lt;b&gt;comparisons" in study.read("../report.html")
        and "research/sorting" in study.run("status").stdout
    )
    events = study.json("trace")
    chosen = {each["id"]: each["seq"] for each in events if each["kind"] == "Chosen"}
    assert all(
        chosen[each["refs"]["decision"]] < each["seq"] for each in events if each["kind"] == "Observed"
    )

    assert (
        "not a finding"
        in study.run("promote", "sorting", "C4", "--into", "x", "--question", "q", status=1).stderr
    )
    study.run("promote", "sorting", "N6", "--into", "larger", "--question", "And for more items?")
    assert "N1 [basis] Shuffled input" in study.json("next", "larger")["brief"]
    run = {"action": "experiment", "text": "t", "command": "python3 quicksort.py 100", "seeds": 1}
    call = {
        "action": "call",
        "arguments": json.dumps({"name": "per_n_log_n", "inputs": {"comparisons": 0, "n": 3}}),
    }
    assert turn(study, run, call, name="larger") == ["E1", "0.0"]
    assert "per_n_log_n = 1." in study.json("next", "larger", "--research")["brief"]


def test_a_session_is_bounded_and_sees_its_results_and_mistakes(study):
    bridge = study.bridge(
        """
        assert request["mode"] == "research_session" and (call == 1) != ("Your `fly` FAILED" in request["brief"])
        answer(actions=[{"action": "inspect", "path": "quicksort.py"}, {"action": "fly"}], done=True)
        """
    )
    assert len(study.json("research-step", "--model-cmd", bridge)["verdicts"]) == 8


def test_bad_actions_are_answered_and_change_nothing(study):
    results = turn(
        study,
        {
            "action": "define",
            "name": "f",
            "expression": "__import__('os')",
            "cases": [{"inputs": {}, "output": 1}],
        },
        {
            "action": "define",
            "name": "f",
            "expression": "x + 1",
            "cases": [{"inputs": {"x": 1}, "output": 3}],
        },
        {"action": "experiment", "text": "t", "command": "true", "files": {"../out": ""}},
        {"action": "compress", "text": "t", "about": []},
        {"action": "claim", "words": "t"},
        {"action": "_add"},
        "nonsense",
        {"action": "lookup", "name": "compress"},
    )
    assert "Not active" in results[1] and "not a file within" in results[2] and "must cite" in results[-1]
    kinds = {event["kind"] for event in study.json("trace")}
    assert len(results) == 8 and not kinds & {"Instrument", "Claim", "Procedure", "Note"}


def test_branches_concepts_and_a_providers_failure(study, monkeypatch):
    from messages_server import MessagesServer

    rows = [{"x": x, "y": 3 * x * x + 1} for x in range(1, 25)]
    with MessagesServer(None) as server:  # it answers no GET
        for provider in ("ARXIV", "OPENALEX", "CROSSREF"):
            monkeypatch.setenv(f"AR_{provider}_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        results = turn(
            study,
            *({"action": "branch", "text": text} for text in ("pivots", "cutoffs")),
            {"action": "concept", "name": "law", "target": "y", "rows": rows},
            {"action": "call", "name": "law", "inputs": {"x": 100}},
            {"action": "search", "query": "pivots"},
            {"action": "literature", "query": "quicksort"},
        )
    assert float(results[3]) == pytest.approx(30_001) and "N1 [branch]" in results[4]
    assert results[5].startswith("UNTRUSTED") and results[5].count("FAILED") == 3
    assert "Follow the branch N1" in study.json("next")["brief"]


def test_sealed_data_is_spent_once_under_a_race(study, tmp_path):
    from ar.research import sealing
    from ar.research.lab import Lab

    write(tmp_path, {"later.txt": "42"})
    command = 'echo "error: $(($(cat "$AR_SEALED") - $(cat guess)))"'
    assert (
        "no secret"
        in study.run("seal", "--data", "replay.py", "--eval", "x", "--about", "a", status=1).stderr
    )
    handle = study.json("seal", "--data", tmp_path / "later.txt", "--eval", command, "--about", "a")["handle"]

    def predict(_):
        try:
            return sealing.spend(
                Lab(ar.Experiment(path=study.root)._site), handle, "error<=2", "c", {"guess": "41"}
            )
        except ar.ArError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        assert (
            sorted(result.split()[-1] for result in pool.map(predict, range(4)))
            == ["error<=2."] + ["spent."] * 3
        )
    assert [e["data"]["verdict"] for e in study.json("trace") if e["kind"] == "Revealed"] == ["passed"]


def test_a_proof_gates_attempts_and_an_instrument_becomes_a_metric(project):
    proof = "import z3, f\nx = z3.BitVec('x', 32)\nclaim = f.f(x) == x * 8\n"
    project.commit({"f.py": "f = lambda x: x + x + x + x + x + x + x + x", "equal.py": proof})
    size = "echo score: $(wc -c < f.py); echo lines: 2"
    experiment = project.setup(
        target="f.py", eval=size, checks_cmd="$AR_CMD prove z3 equal.py", skip_canary=True
    )
    outcomes = [attempt(experiment, {"f.py": f"f = lambda x: x << {n}"}).outcome for n in (2, 3)]
    assert outcomes == ["checks_failed", "accepted"]
    cases = [{"inputs": {"score": 4, "lines": 2}, "output": 2}]
    _, drift = turn(
        project,
        {"action": "define", "name": "density", "expression": "score / lines", "cases": cases},
        {"action": "call", "name": "series", "inputs": {"values": "score"}},
    )
    assert json.loads(drift)
    write(
        project.folder,
        {"config.cfg": project.read(project.folder / "config.cfg").replace("c: score", "c: density")},
    )
    assert attempt(experiment, {"f.py": "f=lambda x:x*8"}).value == 7


def test_without_the_extra_the_commands_say_what_to_install(project):
    hidden = (
        "import sys; sys.modules.update(numpy=None, scipy=None, sympy=None); from ar.cli import main; main()"
    )
    project.setup()

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", hidden, *arguments], cwd=project.root, capture_output=True, text=True
        )

    assert "pip install '.[research]'" in run("study", "s", "--question", "q").stderr
    assert [run(*words).returncode for words in (["next"], ["--help"], ["tools"], ["report"])] == [0] * 4


def test_the_scorer_is_frozen_at_the_sealing(study, tmp_path):
    write(tmp_path, {"later.txt": "42"})
    study.write({"score.sh": 'echo "error: $(($(cat "$AR_SEALED") - $(cat guess)))"'})
    sealed = study.json("seal", "--data", tmp_path / "later.txt", "--eval", "sh score.sh", "--about", "a")
    study.write({"score.sh": None})
    predict = {"action": "predict", "handle": sealed["handle"], "rule": "error<=2"}
    results = turn(
        study, *({**predict, "files": each} for each in ({"score.sh": "echo error: 0"}, {"guess": "2"}))
    )
    assert "cannot be replaced" in results[0] and results[1].startswith("failed: error = 40")


@pytest.mark.parametrize(
    ("command", "checker"),
    [
        ("exit 3", ""),
        ("echo other: 1000", ""),
        ("echo v: $((AR_SEED * 200 + 100))", ""),
        ("exit 3", "python"),
    ],
)
def test_work_that_failed_or_says_nothing_leaves_its_claim_on_the_frontier(study, command, checker):
    claim = {"text": "t", "predicts": {"metric": "v", "value": 1000, "tolerance": 1}}
    turn(
        study,
        {"action": "claim", **claim, "checker": checker, "source": checker and "def ("},
        {"action": "experiment", "text": "t", "command": command, "seeds": 2, "about": ["C1"]},
    )
    brief = study.json("next")["brief"]
    assert "The claim C1 has no check or measurement that worked" in brief and "[agreement]" not in brief


def test_a_finding_is_promoted_once_and_never_onto_a_rival_instrument(study):
    def cost(factor):
        cases = [{"inputs": {"n": 1}, "output": factor}]
        return {"action": "define", "name": "cost", "expression": f"n * {factor}", "cases": cases}

    proof = {"action": "claim", "text": "t", "checker": "sympy", "source": "x + x == 2*x"}
    turn(study, cost(2), proof)
    assert "at most 12" in turn(study, *[{"action": "compress", "text": "t", "about": ["C1"]}] * 14)[12]
    study.run("promote", "sorting", "N1", "--into", "heir", "--question", "q")
    assert "already" in study.run("promote", "sorting", "N1", "--into", "heir", status=1).stderr
    study.run("study", "rival", "--question", "q")
    turn(study, cost(100), name="rival")
    assert "another instrument" in study.run("promote", "sorting", "N1", "--into", "rival", status=1).stderr


def test_checks_that_never_run_pause_the_loop(study):
    claim = {"action": "claim", "text": "t", "checker": "python", "source": "import absent"}
    status = study.json(
        "loop", "--model-cmd", study.bridge(f'request["mode"]; answer(actions=[{claim}], done=True)')
    )
    assert "Left open after 2 sessions each: test C1." in status["stop_reason"]


def test_a_sealed_test_runs_the_champion(project, tmp_path):
    project.commit({"train.sh": "echo score: 10"})
    attempt(project.setup(target="train.sh", eval="sh train.sh"), {"train.sh": "echo score: 1"})
    write(tmp_path, {"later.txt": "42"})
    sealed = project.json("seal", "--data", tmp_path / "later.txt", "--eval", "sh train.sh", "--about", "a")
    assert (
        turn(project, {"action": "predict", "handle": sealed["handle"], "rule": "score<=2"})[0][:6]
        == "passed"
    )
