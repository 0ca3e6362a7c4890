"""From a candidate to its outcome, with real evaluators."""

import csv
import subprocess

import pytest
from projects import attempt, is_running, wait_for, write

NOISY = 'read v < value.txt; echo "score: $((v * 1000 + $(od -An -N2 -tu2 /dev/urandom) % (v * 20)))e-3"'


def test_a_tie_a_nan_and_a_first_loss_are_not_kept(project):
    experiment = project.setup(eval="echo score: $(head -1 value.txt)")
    outcomes = [attempt(experiment, value).outcome for value in ("nan", 101, "100\n# tie")]
    assert outcomes == ["crashed", "rejected", "rejected"]
    assert experiment.status().best == 100


def test_zero_negative_and_tiny_values_keep_their_precision(project):
    experiment = project.setup(eval="echo score: $(cat value.txt)")
    assert [attempt(experiment, value).outcome for value in ("4e-7", 0, -1.5)] == ["accepted"] * 3
    assert "\t4e-07\tkeep" in (project.folder / "results.tsv").read_text()


def test_a_failing_evaluator_is_a_crash_whatever_it_printed(project):
    experiment = project.setup(eval="sh eval.sh; echo the last words; test $(cat value.txt) -gt 50")
    verdict = attempt(experiment, 1)
    assert (verdict.outcome, verdict.value) == ("crashed", None)
    assert "status 1" in experiment.next().brief and "\nthe last words" in experiment.next().brief


def test_a_change_of_unit_is_not_a_gain(project):
    project.commit({"value.txt": "900ms\n"})
    assert "not in ms" in attempt(project.setup(eval="echo score: $(cat value.txt)"), "1.2s").reason


def test_failed_checks_stop_a_candidate_before_it_is_measured(project):
    verdict = attempt(project.setup(checks_cmd="test $(cat value.txt) -gt 50"), 1)
    assert (verdict.outcome, verdict.value) == ("checks_failed", None)


def test_the_same_code_is_not_measured_again(project, tmp_path):
    experiment = project.setup(eval=f"echo >> {tmp_path}/runs; sh eval.sh")
    attempt(experiment, 120)
    runs = (tmp_path / "runs").read_text()
    again = attempt(experiment, 120)
    assert again.outcome == "invalid" and "attempt 1, which was rejected" in again.reason
    assert (tmp_path / "runs").read_text() == runs
    assert again.reason[:40] in experiment.next().brief


@pytest.mark.parametrize(("ending", "outcome"), [("wait", "crashed"), ("sh eval.sh", "accepted")])
def test_a_hang_or_a_child_that_holds_the_pipe_ends_with_its_group(project, tmp_path, ending, outcome):
    child = f"bash -c 'set -m; sleep 600 & echo $! > {tmp_path}/pid; {ending}'"  # in a group of its own
    hang = f"if grep -qx 1 value.txt; then {child}; else sh eval.sh; fi"
    experiment = project.setup(eval=hang, time_budget_minutes=0.01)
    assert attempt(experiment, 1).outcome == outcome
    wait_for(lambda: not is_running(int((tmp_path / "pid").read_text())))
    assert attempt(experiment, 0).outcome == "accepted"


def test_output_is_bounded_and_the_metric_is_found_in_the_middle_of_it(project):
    flood = "if grep -qx 1 value.txt; then yes noise | head -c 9000000; fi"
    assert attempt(project.setup(eval=f"{flood}; sh eval.sh; {flood}"), 1).value == 1
    assert (project.folder / "run.log").stat().st_size < 100_000


def test_a_noisy_metric_is_decided_in_pairs(project):
    experiment = project.setup(eval=NOISY, skip_canary=True)
    outlook = experiment.outlook()
    assert outlook.decision == "paired" and 0 < outlook.noise_percent < outlook.detectable_percent
    assert [attempt(experiment, value).outcome for value in (50, 90)] == ["accepted", "rejected"]


def test_an_exact_metric_that_wavers_is_paired_from_then_on(project, tmp_path):
    experiment = project.setup(eval=f"if test -f {tmp_path}/busy; then {NOISY}; else sh eval.sh; fi")
    assert experiment.outlook().decision == "exact"
    write(tmp_path, {"busy": ""})
    attempt(experiment, 50)
    assert experiment.outlook().decision == "paired"


def test_two_timing_experiments_never_measure_at_once(project, tmp_path):
    guarded = f"mkdir {tmp_path}/busy || touch {tmp_path}/overlap; sleep 0.03; rmdir {tmp_path}/busy; {NOISY}"
    for name in "ab":
        project.setup(name, eval=guarded, skip_canary=True)
    bridge = project.bridge("put(100 - 10 * call); answer()")
    loops = [project.start("loop", name, "--model-cmd", bridge, "--max-iterations", 2) for name in "ab"]
    assert [loop.wait() for loop in loops] == [0, 0]
    assert not (tmp_path / "overlap").exists()


def test_results_tsv_is_only_a_view(project):
    experiment, results = project.setup(), project.folder / "results.tsv"
    for value in (90, "(("):
        attempt(experiment, value)
    whole = results.read_text()
    results.unlink()
    assert attempt(experiment, 95).outcome == "rejected"
    assert results.read_text().startswith(whole)
    assert [row.split("\t")[1:3] for row in results.read_text().splitlines()] == [
        ["metric", "status"],
        ["100.0", "keep"],
        ["90.0", "keep"],
        ["N/A", "crash"],
        ["95.0", "discard"],
    ]


@pytest.mark.parametrize("text", ['=1+1\t"a"\n$(touch pwned) `touch pwned` <script>\x1b[2J', '"open quote'])
def test_a_description_stays_text(project, text):
    experiment = project.setup(goal=text)
    attempt(experiment, 90, text)
    attempt(experiment, 80)
    assert project.json("history")[0]["description"] == text
    with (project.folder / "results.tsv").open() as file:
        rows = list(csv.reader(file, delimiter="\t"))
    assert [len(row) for row in rows] == [4] * 4 and rows[2][3][0] != "="
    assert "\x1b" not in project.run("history").stdout + project.run("next").stdout
    assert not subprocess.run(["find", project.root.parent, "-name", "pwned"], capture_output=True).stdout


def test_next_returns_the_open_task_and_abandon_keeps_its_patch(project):
    experiment = project.setup()
    task = experiment.next()
    write(task.workdir, {"value.txt": "42\n"})
    assert project.json("next")["task_id"] == task.task_id
    assert (task.workdir / "value.txt").read_text() == "42\n"
    patch = project.json("abandon")["patch"]
    assert (experiment.next().workdir / "value.txt").read_text() == "100\n"
    project.git("apply", patch, cwd=task.workdir)
    assert (task.workdir / "value.txt").read_text() == "42\n"
    assert "not open" in project.run("submit", "--task", task.task_id, "--description", "d", status=1).stderr


def test_submitting_a_task_twice_repeats_its_verdict(project):
    experiment = project.setup()
    task = experiment.next()
    write(task.workdir, {"value.txt": "42\n"})
    assert experiment.submit(task, "d") == experiment.submit(task, "d")
    assert len(experiment.history()) == 1


def test_a_task_that_a_loop_overtook_is_merged_onto_the_new_champion(project):
    project.commit({"second.txt": "10\n"})
    experiment = project.setup(
        target="value.txt,second.txt", eval="echo score: $(($(cat value.txt) + $(cat second.txt)))"
    )
    task = experiment.next()
    write(task.workdir, {"second.txt": "5\n"})
    experiment.run(model_cmd=project.bridge("put(50); answer()"))
    assert experiment.submit(task, "d").value == 55
