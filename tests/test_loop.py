import os
import pty
import signal
import subprocess
import sys

import pytest
from projects import is_running, wait_for


def test_exactly_the_asked_number_of_attempts_with_the_limits_stated_first(project):
    project.setup()
    bridge = project.bridge("put(100 - call); answer(f'try {call}')")
    lines = project.run("loop", "--model-cmd", bridge, "--max-iterations=3").stdout
    assert lines.startswith("Stops after 3 attempts, 8.0 h or $25") and "\x1b" not in lines
    assert [each["description"] for each in project.json("history")] == ["try 1", "try 2", "try 3"]
    status = project.json("resume")
    assert (status["attempts"], status["best"], status["state"]) == (6, 94, "done")


def test_the_bridge_gets_the_brief_in_the_worktree_and_may_be_a_relative_path(project):
    project.setup(goal="Be small")
    project.bridge(
        """
        assert os.getcwd() == request["workdir"] and request["task_id"] and "Be small" in request["brief"]
        print("a log line")
        put(1); answer(predict="lots")
        """,
        name="project/late.py",
    )
    assert project.json("run", "--model-cmd", "python late.py")["outcome"] == "accepted"


@pytest.mark.parametrize(
    ("script", "options", "attempts", "state", "reason"),
    [
        ("put('(' * call); answer()", {}, 5, "paused", "5 attempts in a row crashed"),
        ("put(100 + call); answer()", {"patience": 2}, 2, "paused", "plateau"),
        ("print('{}')", {"patience": 0, "max_iterations": 3}, 3, "done", "3 attempts"),
        ("put(100 + call); answer(cost_usd=0.4)", {"max_usd": 1}, 3, "done", "cost limit"),
        ("time.sleep(0.8); put(1); answer()", {"max_hours": 0.0002}, 1, "done", "time limit"),
        ("put(1); print('prose')", {}, 0, "paused", "one JSON object"),
    ],
)
def test_every_stop_has_a_recorded_reason(project, script, options, attempts, state, reason):
    experiment = project.setup()
    experiment.loop(model_cmd=project.bridge(script), **options)
    status = experiment.status()
    assert (status.attempts, status.state) == (attempts, state) and reason in status.stop_reason


def test_a_proposer_that_fails_or_hangs_costs_no_attempt_and_leaves_no_edit(project):
    experiment = project.setup()
    bridge = project.bridge(
        """
        assert open("value.txt").read() == "100\\n"
        put(call)
        time.sleep(600 * (call == 1))
        sys.exit(1) if call == 2 else answer()
        """
    )
    assert experiment.run(model_cmd=bridge, proposer_minutes=0.03).value == 3
    assert experiment.status().attempts == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "stop"])
def test_an_interrupted_measurement_is_finished_once_and_its_evaluator_does_not_linger(
    project, tmp_path, ending
):
    pid, runs = tmp_path / "pid", tmp_path / "runs"
    hang = f"if grep -qx 1 value.txt && ! test -f {pid}; then echo $$ > {pid}; sleep 600; fi"
    experiment = project.setup(eval=f"cat value.txt >> {runs}; {hang}; sh eval.sh")
    runs.unlink()
    loop = project.start("loop", "--model-cmd", project.bridge("put(call); answer()"), "--max-iterations", 1)
    evaluator = int(wait_for(lambda: pid.exists() and pid.read_text()))
    assert experiment.status().state == "running"
    assert "already running" in project.run("resume", status=1).stderr
    project.run("stop") if ending == "stop" else loop.send_signal(ending)
    assert loop.wait() == (-9 if ending == signal.SIGKILL else 0)
    wait_for(lambda: not is_running(evaluator))
    assert experiment.status().state == ("died" if ending == signal.SIGKILL else "paused")
    experiment.resume()
    assert [(each.attempt, each.value) for each in experiment.history()] == [(1, 1)]
    assert experiment.status().epoch == 1


def test_a_terminal_gets_live_progress(project):
    project.setup()
    ours, theirs = pty.openpty()
    bridge = project.bridge("time.sleep(0.5); put(1); answer('[bold]as typed')")
    loop = project.start("run", "--model-cmd", bridge, stdout=theirs, env={**os.environ, "TERM": "xterm"})
    shown = b""
    while b"accepted" not in shown or b"[bold]as typed" not in shown:
        shown += os.read(ours, 4096)
    assert loop.wait() == 0 and b"0/1 attempts" in shown


def test_the_tuner_changes_only_values_never_repeats_and_ends_when_nothing_is_left(project):
    project.commit({"knobs.sh": "A=1  # keep me\nB=1\n"})
    evaluator = ". ./knobs.sh; echo score: $(((A - 3) * (A - 3) + B))"
    experiment = project.setup(target="knobs.sh", eval=evaluator, knobs=["A=1..4", "B=0,1"])
    experiment.loop(max_iterations=3)
    assert "Every setting" in experiment.resume(max_iterations=50).stop_reason
    assert len(experiment.history()) == 7 and "invalid" not in [each.outcome for each in experiment.history()]
    experiment.apply()
    assert project.read("knobs.sh") == "A=3  # keep me\nB=0\n"


def test_the_request_reaches_a_bridge_whichever_descriptors_are_free(tmp_path):
    code = "import ar.process as p; print(p.run('cat', cwd='.', timeout=9, stdin=b'hi').stdout)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"hi\n"
