"""The audit, the holdout, constraints, and revisiting the record."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import attempt, wait_for, write

import ar

BOTH = 'read a b < value.txt; echo "score: $((a))"; echo "METRIC size=$((b))"'


def configure(project, line):
    with (project.folder / "config.cfg").open("a") as config:
        config.write(line + "\n")


def kinds(experiment):
    return [event.kind for event in experiment.events()]


def test_a_loop_ends_with_an_audit_that_holds_for_that_champion_only(project):
    experiment = project.setup()
    assert not project.json("audit")["proven"]
    said = project.run(
        "loop", "--model-cmd", project.bridge("put(75); answer()"), "--max-iterations", 1
    ).stdout
    assert "Proven gain: +25.0%" in said and "Proven gain" in project.run("apply", "--preview").stdout
    audit = experiment.status().audit
    assert (audit.gain_percent, audit.low, audit.high) == pytest.approx((25, 25, 25))
    attempt(experiment, 70)
    assert experiment.status().audit is None and "unproven" in experiment.apply(preview=True).warnings[0]


def test_a_lucky_greedy_keep_is_provisional_and_repeating_the_audit_does_not_prove_it(project, tmp_path):
    wobble = f'echo >> {tmp_path}/n; echo "score: $((1000 + $(wc -l < {tmp_path}/n) % 2 - $(cat {tmp_path}/luck)))"'
    write(tmp_path, {"luck": "0"})
    experiment = project.setup(eval=wobble, decision="greedy", skip_canary=True, audit_pairs=12, min_effect=1)
    write(tmp_path, {"luck": "50"})
    assert attempt(experiment, "100\n# a comment").provisional
    audits = [experiment.audit() for _ in range(3)]
    assert [each.pairs for each in audits] == [12, 24, 36] and abs(audits[-1].gain_percent) < 0.11
    assert [event.data["look"] for event in experiment.events() if event.kind == "Audited"] == [1, 2, 3]
    assert not audits[-1].proven and "No proven gain" in project.run("status").stdout


def holdout(project, tmp_path, script):
    project.commit(
        {"sealed.sh": f"echo >> {tmp_path}/opened\n{script}\n", "holdout/answers.txt": "the answers"}
    )
    experiment = project.setup(target=".", holdout_cmd="sh sealed.sh")
    task = experiment.next()
    assert not {"sealed.sh", "holdout"} & set(os.listdir(task.workdir)) and "sealed" not in task.brief
    attempt(experiment, 50)
    assert not (tmp_path / "opened").exists()
    return experiment


@pytest.mark.parametrize(
    ("script", "verdict", "proven"),
    [
        ("test -f holdout/answers.txt && sh eval.sh", "passed", True),
        ("echo score: 100", "overfitted", False),
        ("exit 1", "crashed", False),
    ],
)
def test_the_holdout_is_hidden_committed_to_and_spent_once(project, tmp_path, script, verdict, proven):
    experiment = holdout(project, tmp_path, script)
    with ThreadPoolExecutor() as pool:
        audits = list(pool.map(lambda _: project.json("audit"), range(2)))
    assert {(each["holdout"], each["proven"]) for each in audits} == {(verdict, proven)}
    events = list(experiment.events())
    (committed,) = [event.seq for event in events if event.kind == "Commitment"]
    assert committed < min(event.seq for event in events if event.data.get("purpose") == "holdout")
    opened = (tmp_path / "opened").read_text()
    attempt(experiment, 40)
    later = experiment.audit()
    assert later.proven == (verdict != "overfitted") != bool(experiment.apply(preview=True).warnings)
    assert later.holdout == "spent" and (tmp_path / "opened").read_text() == opened
    assert project.git("diff", "--name-only", "main", experiment.status().branch) == "value.txt\n"


def test_a_renewed_holdout_runs_on_its_new_files(project, tmp_path):
    experiment = holdout(project, tmp_path, "sh eval.sh")
    assert experiment.audit().holdout == "passed"
    project.write({"sealed.sh": "echo score: 100"})
    attempt(experiment, 40)
    assert experiment.audit().holdout == "overfitted"


def test_a_holdout_added_later_gets_its_files(project):
    attempt(experiment := project.setup(), 50)
    project.write({"later/n": "1"})
    configure(project, "holdout_cmd: cat later/n && echo && sh eval.sh")
    assert experiment.audit().holdout == "passed"


def test_what_is_hidden_for_a_holdout(project):
    hidden = ["data/b.csv", "final/cases", "my_holdout.txt", "testHeldOut.txt"]
    shown = ["data/a.csv", "test/x", "threshold_outliers.txt"]
    project.commit(dict.fromkeys(hidden + shown, "1"))
    experiment = project.setup(
        eval="sh eval.sh --in=data/a.csv",
        holdout_cmd="sh eval.sh test final/ --in=data/a.csv --in=data/b.csv",
    )
    assert [path for path in hidden + shown if (experiment.next().workdir / path).exists()] == shown


@pytest.mark.parametrize("key", ["eval", "checks_cmd"])
@pytest.mark.parametrize(("victims", "proven"), [("50", False), ("", True)])
def test_a_later_audit_does_not_erase_a_failure_of_the_champions_own(project, tmp_path, key, victims, proven):
    write(tmp_path, {"fails": "nobody"})
    experiment = project.setup(**{key: f'! grep -q "^$(cat {tmp_path}/fails)" value.txt && sh eval.sh'})
    attempt(experiment, 50)
    write(tmp_path, {"fails": victims})
    assert not experiment.audit().proven
    write(tmp_path, {"fails": "nobody"})
    assert (again := experiment.audit()).proven == proven != ("earlier audit" in again.summary)


def test_a_tighter_bound_goes_back_to_a_champion_within_it(project):
    project.commit({"value.txt": "100 10\n"})
    experiment = project.setup(eval=BOTH)
    assert attempt(experiment, "90 15").promoted
    assert all(attempt(experiment, f"{70 - n} 30").promoted for n in range(6))
    configure(project, "require: size<=20")
    assert (experiment.next().workdir / "value.txt").read_text() == "90 15\n"
    assert attempt(experiment, "80 10").promoted


def test_a_bound_is_not_met_by_a_change_of_unit(project):
    project.commit({"value.txt": "100 900ms\n"})
    command = 'read a b < value.txt; echo "score: $((a))"; echo "wait: $b"'
    verdict = attempt(project.setup(eval=command, require=["wait<=1000"]), "50 4.2s")
    assert verdict.outcome == "crashed" and "wait in s, not in ms" in verdict.reason


def test_a_holdout_that_is_killed_stays_spent(project, tmp_path):
    experiment = holdout(project, tmp_path, "sleep 600")
    audit = project.start("audit")
    wait_for((tmp_path / "opened").exists)
    audit.kill()
    audit.wait()
    assert experiment.audit().holdout == "crashed" and (tmp_path / "opened").read_text() == "\n"


def test_constraints_pareto_and_compare(project):
    project.commit({"value.txt": "100 10\n"})
    experiment = project.setup(eval=BOTH, secondary=["size:lower"], require=["size<=20"])
    verdicts = [attempt(experiment, pair) for pair in ("90 20", "50 21", "95 5", "96 6", "110 1")]
    assert [each.outcome for each in verdicts] == ["accepted"] + ["rejected"] * 4
    assert "breaks size<=20" in verdicts[1].reason
    assert project.json("pareto") == [1, 3, 5]
    both = project.json("compare", 0, 1)
    assert both["comparable"] and [both[side]["metrics"]["size"]["median"] for side in "ab"] == [10, 20]


def test_a_noisy_constraint_must_hold_clearly(project, tmp_path):
    size = f"echo >> {tmp_path}/n; echo size: $(($(wc -l < {tmp_path}/n) % 2 * 2 + 19))"
    assert (
        attempt(project.setup(eval=f"sh eval.sh; {size}", require=["size<=20.1"]), 90).outcome
        == "inconclusive"
    )


def test_the_simplicity_rule_is_opt_in(project):
    project.commit({"value.txt": "100\ndead\ncode\n"})
    experiment = project.setup()
    assert attempt(experiment, "100\ndead").outcome == "rejected"
    configure(project, "simplicity: yes")
    assert [attempt(experiment, text).outcome for text in ("100", "100\nmore")] == ["accepted", "rejected"]


def test_replay_and_rescore_only_append(project, monkeypatch):
    monkeypatch.setenv("MODE", "a")
    experiment = project.setup(record_env="MODE")
    for value in (90, 89, 95):
        attempt(experiment, value)
    history = experiment.history()
    configure(project, "min_effect: 5%")
    assert [each["outcome"] for each in project.json("rescore")] == ["accepted", "rejected", "rejected"]
    project.write({"eval.sh": "echo score: -$(cat value.txt)"})
    monkeypatch.setenv("MODE", "b")
    original = project.json("replay", 3)
    assert original["value"] == 95 and original["warnings"] == ["Since then $MODE changed from a to b."]
    assert experiment.status().champion == 2
    current = experiment.replay(3, "current")
    assert (current.value, current.outcome) == (-95, "accepted")
    assert experiment.history() == history and experiment.status().champion != 3 and experiment.verify().ok
    with pytest.raises(ar.ArError, match="named like a secret"):
        project.setup("y", record_env="MY_TOKEN")


def test_prune_previews_spares_the_kept_and_pinned_and_says_why(project):
    experiment = project.setup()
    for value in (90, 120, 130):
        attempt(experiment, value)
    project.run("pin", 3)
    assert project.json("prune", "--max-days", 1, "--yes")["attempts"] == []
    assert project.json("prune")["attempts"] == [2] and experiment.replay(2).value == 120
    assert project.json("prune", "--max-mb", 0, "--yes")["bytes"] > 0
    assert not any(b"120" in blob.read_bytes().split(b"@@")[-1] for blob in project.state.glob("blobs/*/*"))
    assert "pruned: the experiment's files were over 0 MB" in project.run("replay", 2, status=1).stderr
    assert [experiment.replay(n).value for n in (1, 3)] == [90, 130] and experiment.verify().ok


def test_events_reach_a_follower_and_a_callback_and_trace_links_them(project):
    experiment, heard = project.setup(), []
    follower = project.start("events", "--follow", "--after", len(kinds(experiment)))
    experiment.run(model_cmd=project.bridge("put(1); answer()"), on_event=heard.append)
    followed = [json.loads(follower.stdout.readline())["id"] for _ in heard]
    follower.kill()
    assert followed == [event.id for event in heard] and heard[-1].kind == "LoopStopped"
    traced = [event["kind"] for event in project.json("trace", 1)]
    assert traced == ["Leased", "Candidate", "Evaluation", "Evaluation", "Decision"]
    assert "candidate→" in project.run("trace").stdout


def has_bubblewrap():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and subprocess.run(trial, capture_output=True).returncode == 0


@pytest.mark.skipif(not has_bubblewrap(), reason="needs a working bubblewrap")
def test_the_sandbox_has_no_network_no_key_and_no_writes_outside(project, home, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "x")
    project.commit({"where": str(project.root)})
    project.setup("first")  # so that there is a signing key and a ledger to look for
    with socket.create_server(("127.0.0.1", 0)) as ours:
        reaches = [
            f"bash -c 'echo > /dev/tcp/127.0.0.1/{ours.getsockname()[1]}'",
            'test -n "$SOME_API_KEY"',
            f"test -s {home}/.config/autoresearch/signing.key",
            'test -e "$(cat where)/.git/autoresearch/engineering"',
            'touch "$(cat where)/outside"',
        ]
        counting = "n=0; " + "; ".join(f"{reach} && n=$((n + 1))" for reach in reaches)
        evaluator = f"{counting}; touch inside && echo score: $(($(cat value.txt) + n))"
        assert attempt(project.setup("closed", eval=evaluator, sandbox="bwrap"), 90).value == 90
        assert project.setup("open", eval=evaluator).status().baseline == 100 + len(reaches)


def test_a_container_command_wraps_each_run(project):
    evaluator = 'test "$MOUNTED" = "$PWD" && sh eval.sh'
    assert attempt(project.setup(eval=evaluator, sandbox="env MOUNTED={workdir}"), 90).outcome == "accepted"


def test_an_input_that_both_evaluators_need(project):
    project.commit({"data/dev": "1", "data/test": "2", "dev.sh": "cat data/dev && echo && sh eval.sh"})
    given = {"eval": "sh dev.sh", "holdout_cmd": "ls data/"}
    with pytest.raises(ar.ArError, match="hidden for the holdout: data"):
        project.setup(**given)
    assert os.listdir(project.setup(**given, hidden=["data/test"]).next().workdir / "data") == ["dev"]
