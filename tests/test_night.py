"""A loop that is left alone."""

import json
import os
import pty
import signal
from random import Random

from messages_server import (
    KEY,
    MessagesServer,
    call,
    drop,
    fail,
    refusal,
    say,
    texts,
    tool_results,
    truncated,
)
from projects import wait_for, write

from ar.loop import retries
from ar.loop.choices import options_for


def test_a_detached_loop_that_is_killed_is_picked_up_with_what_is_left(project):
    experiment = project.setup()
    bridge = project.bridge("time.sleep(600 * (call == 3)); put(100 - call); answer()")
    started = project.json("loop", "--detach", "--model-cmd", bridge, "--max-iterations", 5)
    assert os.getsid(started["pid"]) != os.getsid(0)
    wait_for(
        lambda: (
            experiment.status().attempts == 2
            and (project.root.parent / "bridge.py.propose").stat().st_size == 3
        )
    )
    os.kill(started["pid"], signal.SIGKILL)
    wait_for(lambda: experiment.status().state == "died")
    project.run("run", "--model-cmd", bridge)
    for _ in range(2):
        status = project.json("resume", "--if-interrupted")
        assert (status["attempts"], status["state"], status["cost_usd"]) == (5, "done", None)
    assert project.json("resume")["attempts"] == 10


def test_a_usage_limit_is_slept_through_as_waiting(project):
    experiment = project.setup()
    limited = 'answer(error="limit", message="Out of credit", retry_after=3600)'
    loop = project.start("loop", "--model-cmd", project.bridge(limited))
    wait_for(lambda: experiment.status().state == "waiting")
    assert "Out of credit" in experiment.status().stop_reason
    assert experiment.stop() and loop.wait() == 0 and experiment.status().attempts == 0


def test_a_bad_key_starts_no_loop_and_stops_a_foreground_one_at_once(project):
    experiment = project.setup()
    with MessagesServer(lambda _: fail(401, f"bad key {KEY}")) as server:
        for flags, state in ((["--detach"], "ready"), ([], "paused")):
            said = project.run(
                "loop", "--proposer", "api", *flags, status=1, env=os.environ | server.env
            ).stderr
            assert experiment.status().state == state and KEY not in said
        assert len(server.requests) == 2


def test_the_machine_is_kept_awake_while_the_loop_runs(project, tmp_path, monkeypatch):
    write(tmp_path, {"bin/caffeinate": f'#!/bin/sh\necho "$@" > {tmp_path}/awake\nshift; exec "$@"\n'})
    (tmp_path / "bin/caffeinate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    project.setup().run(model_cmd=project.bridge("put(1); answer()"))
    assert (tmp_path / "awake").read_text().startswith("-i sleep")


def test_setup_on_a_terminal_asks_for_what_is_missing(project):
    ours, theirs = pty.openpty()
    setup = project.start("setup", "--name", "x", stdin=theirs)
    os.write(ours, b"value.txt\n\nown\nsh eval.sh\nscore\n\n\n")
    assert "score = 100" in setup.communicate()[0]
    assert "Missing --domain" in project.run("setup", "--name", "y", status=2, input="").stderr


def test_two_hundred_attempts_with_faults_throughout(project, monkeypatch):
    rng, answered = Random(3), []
    faults = [
        fail(429, KEY, {"retry-after": 0}),
        fail(529),
        fail(500),
        fail(200),
        drop(),
        truncated(),
        refusal(),
    ]

    def script(body):
        if rng.random() < 0.15:
            return rng.choice([*faults, say("Let me think about that.")])
        if "write a memo" in texts(body):
            return say(json.dumps({"theory": KEY}))
        if not tool_results(body):
            number = len(answered) + 1
            value = f"(({number}" if number % 9 == 0 else 100 - number if number % 4 == 0 else 100 + number
            return call("write", path="value.txt", content=f"{value}\n")
        answered.append(len(answered) + 1)
        return say(json.dumps({"description": f"{answered[-1]} {KEY}", "hypothesis": "h", "predict": 1}))

    experiment = project.setup(eval="env; sh eval.sh")
    monkeypatch.setattr(retries, "LONGEST_BACKOFF", 0.01)
    monkeypatch.setattr("ar.models.api._PAUSES", (0.0,))
    with MessagesServer(script) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        result = experiment.loop(proposer="api", max_iterations=200, strategy="hill")
    history, status = experiment.history(), experiment.status()
    assert result.stop_reason == "Reached the limit of 200 attempts."
    assert [int(each.description.split()[0]) for each in history] == answered == list(range(1, 201))
    assert (status.kept, status.crashed) == (45, 22) and experiment.verify().ok
    assert status.cost_usd > sum(each.cost_usd for each in history) > 0  # failed calls are paid for too
    stored = [
        path for folder in (project.state, project.folder) for path in folder.rglob("*") if path.is_file()
    ]
    assert not [path for path in stored if KEY.encode() in path.read_bytes()]


def test_calls_that_fail_or_are_cut_short_are_not_free(project):
    experiment = project.setup()
    loop = project.start("loop", "--model-cmd", project.bridge("time.sleep(600 * (call == 2)); sys.exit(3)"))
    calls = project.root.parent / "bridge.py.propose"
    wait_for(lambda: calls.exists() and calls.stat().st_size == 2)
    assert experiment.stop() and loop.wait() == 0
    assert (experiment.status().cost_usd, experiment.status().unpriced_calls) == (None, 2)


def test_a_base_url_means_the_api_and_resuming_does_not_stretch_an_interval_loop(project):
    site = project.setup()._site
    options = options_for(site, {"base_url": "http://127.0.0.1:1", "every": "daily"})
    assert (
        options.proposer == "api"
        and options_for(site, {"every": "1h"}, options).max_hours == options.max_hours
    )
