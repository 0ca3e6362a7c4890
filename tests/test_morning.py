"""Status, show, apply as a branch, upkeep, and other tools' histories."""

import csv
import io
import json

import pytest
from projects import attempt, write

import ar

LOG = "commit\tmetric\tstatus\tdescription\na1\t100\tkeep\tbaseline\nb2\t80\tkeep\told win\nc3\t0\tcrash\told crash\n"
CONFIG = (
    "target: value.txt\nevaluate_cmd: cd /Users/nobody/p && sh eval.sh\nmetric: score\nmetric_grep: ^score:\n"
)


def test_status_puts_the_gain_first_in_eighty_columns(project):
    experiment = project.setup(checks_cmd="test $(wc -c < value.txt) -lt 9")
    bridge = project.bridge("put([80, '((', 'x' * 20, 90][call - 1]); answer('long ' * 50, cost_usd=0.25)")
    experiment.loop(model_cmd=bridge, max_iterations=4)
    lines = project.run("status").stdout.splitlines()
    labels = [line.split()[0] for line in lines[1:] if line[2] != " "]
    assert labels == ["Gain", "Metric", "Checks", "Loop", "Cost", "Attempts", "Latest", "Take", "Failed"]
    assert "Proven gain: +20.0%" in lines[1] and "  Latest    ▁xx█" in lines and max(map(len, lines)) <= 80
    rows = list(csv.reader(io.StringIO(project.run("status", "--format", "csv").stdout)))
    assert rows[1] == ["engineering", "x", "score", "4", "1", "2", "1", "80.0", "20.0%"]
    project.run("status", "--output", "board.md")
    assert project.read("board.md").startswith("| Domain | Experiment | Metric | Runs | Kept | Discarded |")
    assert project.json("status", "--domain", "marketing") == []


def test_show(project):
    experiment = project.setup()
    attempt(experiment, 90, "less", hypothesis="it is smaller", predict=5)
    attempt(experiment, 95, reflection="twice as good as hoped")
    shown = project.run("show", 1).stdout
    assert all(
        part in shown for part in ("it is smaller", "twice as good", "+90", "Samples: 90, 90", "score: 90")
    )
    assert "no decided attempt 9" in project.run("show", 9, status=1).stderr


def test_apply_as_a_branch_on_a_head_that_has_moved(project):
    project.git("config", "user.name", "Someone")
    experiment = project.setup()
    for value in (90, 95, 80):
        attempt(experiment, value, f"try {value}")
    experiment.audit()
    project.commit({"other.txt": "moved on"})
    before = project.fingerprint()
    assert "moved on since it was measured (other.txt)" in project.run("apply", "--branch", "faster").stderr
    assert project.git("log", "--format=%an: %s", "main..faster") == "Someone: try 80\nSomeone: try 90\n"
    assert "Proven gain: +20.0%" in project.git("log", "-1", "faster") and project.fingerprint() == before
    assert "is taken" in project.run("apply", "--branch", "faster", status=1).stderr
    project.commit({"value.txt": "7\n"})
    assert "no branch was made" in project.run("apply", "--branch", "other", status=1).stderr


def test_remove_needs_confirmation_and_leaves_nothing_but_the_users_files(project, home):
    attempt(project.setup(), 90)
    assert "--yes" in project.run("remove", "x", status=1, input="").stderr
    kept = project.json("remove", "x", "--yes")["folder"]
    assert project.json("status") == [] and "autoresearch" not in project.git("for-each-ref")
    assert not list(home.glob(".cache/autoresearch/*/*")) and (project.root / kept / "program.md").exists()
    assert project.setup().status().attempts == 0


def test_doctor(project):
    project.setup()
    assert {each["subject"]: each["level"] for each in project.json("doctor")}["engineering/x"] == "ok"
    write(project.folder, {"config.cfg": "metric: score"})
    assert "has no target" in project.run("doctor", status=1).stdout


@pytest.mark.parametrize("on_its_branch", [False, True])
def test_an_autoresearch_agent_folder_works_as_it_is(project, on_its_branch):
    project.git("checkout", "-qb", "autoresearch/engineering/x")
    project.commit({"value.txt": "81\n"})
    if not on_its_branch:
        project.git("checkout", "-q", "main")
    write(project.folder, {"config.cfg": CONFIG, "results.tsv": LOG})
    before = project.fingerprint()
    (status,) = project.json("status")
    assert [status[key] for key in ("baseline", "best", "attempts", "crashed")] == [100, 80, 2, 1]
    bridge = project.bridge("assert 'old crash' in request['brief']; put([90, 70][call - 1]); answer()")
    status = project.json("resume", "--model-cmd", bridge, "--max-iterations", 2)
    assert (status["baseline"], status["best"]) == (81 if on_its_branch else 100, 70)
    assert [each["outcome"] for each in project.json("history")][2:] == ["rejected", "accepted"]
    assert (project.folder / "results.tsv.bak").read_text() == LOG and project.fingerprint() == before
    assert project.git("show", "autoresearch/engineering/x:value.txt") == (
        "81\n" if on_its_branch else "70\n"
    )
    assert "imported" in project.run("replay", 1, status=1).stderr and project.json("verify")["ok"]


@pytest.mark.parametrize("rows", ["", "c3\tN/A\tcrash\toops\n"])
def test_status_on_a_log_with_only_a_header_or_only_crashes(project, rows):
    write(project.folder, {"config.cfg": CONFIG, "results.tsv": LOG.partition("\n")[0] + "\n" + rows})
    assert project.json("status", "x")["best"] is None and "N/A" in project.run("status").stdout


def test_import_into_a_new_experiment_with_two_metrics(project):
    lines = [
        {"type": "config", "metricName": "ms", "bestDirection": "lower"},
        {"metric": 5, "status": "keep"},
    ]
    lines += [{"type": "config", "metricName": "score", "bestDirection": "lower"}]
    lines += [
        {"metric": value, "status": status} for value, status in ((9, "keep"), (0, "crash"), (7, "keep"))
    ]
    write(project.root.parent, {"log.jsonl": "\n".join(map(json.dumps, lines)) + "\n{broken"})
    assert "skipped 1 row" in project.run("import", "../log.jsonl", "--into", "engineering/x").stderr
    status = project.json("status", "x")
    assert [status[key] for key in ("metric", "baseline", "best", "epoch")] == ["score", 9, 7, 2]
    assert "already" in project.run("import", "../log.jsonl", "--into", "x", status=1).stderr
    assert "has no target" in project.run("next", status=1).stderr
    assert "only another tool's log" in project.run("apply", status=1).stderr
    write(project.folder, {"config.cfg": CONFIG.replace("cd /Users/nobody/p && ", "")})
    assert attempt(ar.Experiment(path=project.root), 90).outcome == "accepted"


def test_import_into_an_existing_experiment_leaves_its_champion(project):
    experiment = project.setup()
    attempt(experiment, 90)
    write(project.root.parent, {"old.tsv": LOG})
    project.run("import", "../old.tsv", "--into", "x", "--direction", "lower")
    assert experiment.status().best == 90 and "old win" in experiment.next().brief
    assert attempt(experiment, 85).outcome == "accepted" and experiment.apply().written
    assert [each.replayable for each in experiment.history()] == [True, False, False, True]


def test_until_it_is_measured_a_taken_over_folder_follows_the_checkout_the_branch_and_the_log(project):
    project.git("checkout", "-qb", "autoresearch/engineering/x")
    project.commit({"value.txt": "80\n"})
    write(project.folder, {"config.cfg": CONFIG, "results.tsv": LOG})
    assert project.json("status", "x")["attempts"] == 2
    project.write({"value.txt": "70\n"})
    project.git("commit", "-qam", "later")
    write(project.folder, {"results.tsv": LOG + "d4\t70\tkeep\tlater win\n"})
    project.git("checkout", "-q", "main")
    assert "-100\n+70" in project.json("apply", "--preview")["diff"]
    assert [project.json("status", "x")[key] for key in ("attempts", "kept", "best")] == [3, 2, 70]
    assert project.json("next")["brief"] and project.json("verify")["ok"]
    assert [project.json("status", "x")[key] for key in ("attempts", "baseline", "best")] == [3, 100, 70]
    project.run("remove", "x", "--yes")
    assert project.git("show", "autoresearch/engineering/x:value.txt") == "70\n"


def test_an_imported_log_is_measured_on_the_code_as_it_is_at_the_first_task(project):
    for rows in ("", "d4\t90\tdiscard\tlater\n"):
        write(project.root.parent, {"old.tsv": LOG + rows})
        project.run("import", "../old.tsv", "--into", "engineering/x", "--direction", "lower")
    project.commit({"value.txt": "55\n"})
    write(project.folder, {"config.cfg": CONFIG.replace("cd /Users/nobody/p && ", "")})
    project.run("next")
    assert [project.json("status", "x")[key] for key in ("attempts", "baseline")] == [3, 55]


def test_rows_that_somebody_else_adds_to_the_results_are_backed_up(project):
    attempt(experiment := project.setup(), 90)
    assert not list(project.folder.glob("*.bak*"))
    with (project.folder / "results.tsv").open("a") as results:
        results.write("mine\n")
    attempt(experiment, 80)
    assert (project.folder / "results.tsv.bak").read_text().endswith("mine\n")


def test_a_gain_is_unproven_while_the_evaluator_differs_from_the_audits(project):
    attempt(experiment := project.setup(), 90)
    script = project.read("eval.sh")
    assert experiment.audit().proven
    project.write({"eval.sh": script.replace("(value", "(-value")})
    assert (
        not experiment.status().audit.proven and "have changed" in experiment.apply(preview=True).warnings[0]
    )
    project.write({"eval.sh": script})
    project.run("report", "--out", "report.html")
    assert experiment.status().audit.proven and not experiment.apply(preview=True).warnings


def test_apply_as_a_branch_on_the_second_morning(project):
    experiment = project.setup()
    attempt(experiment, 95), attempt(experiment, 90), experiment.apply()
    project.git("commit", "-qam", "the first night")
    attempt(experiment, 80, "the second night")
    project.run("apply", "--branch", "more")
    assert project.git("log", "--format=%s", "main..more") == "the second night\n"
