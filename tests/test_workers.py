import json

import pytest
from projects import wait_for

import ar
from ar.experiment import steps
from ar.strategy.frontier import Approach
from ar.tasks import Tasks

# Nobody answers until four are at work, so a loop that took turns would never end.
TOGETHER = """
while len(open(__file__ + ".propose").read()) < 4:
    time.sleep(0.02)
"""


def overlapping(log):
    """Whether any run began while another was under way."""
    return "((" in log.read_text()


def test_winners_from_one_parent_are_merged_one_by_one_and_measured_again(project):
    project.commit({f"parts/{n}": "10\n" for n in range(1, 5)})
    experiment = project.setup(target="parts", eval="cat parts/* | awk '{s += $1} END {print \"score:\", s}'")
    script = (
        "open(f'parts/{call}', 'w').write('9\\n'); open(f'{__file__}.{call}', 'w').write(request['brief'])"
    )
    experiment.loop(model_cmd=project.bridge(TOGETHER + script + "; answer()"), workers=4, max_iterations=4)
    assert sorted(each.value for each in experiment.history()) == [36, 37, 38, 39]
    assert experiment.status().audit.gain_percent == pytest.approx(10) and experiment.verify().ok
    briefs = [path.read_text() for path in project.root.parent.glob("bridge.py.[0-9]")]
    assert sum("Other workers are trying" in brief for brief in briefs) >= 3
    assert len(project.git("log", "--oneline", "main..autoresearch/engineering/x").splitlines()) == 4


def test_rival_edits_of_one_line_leave_the_best_as_champion(project):
    experiment = project.setup()
    bridge = project.bridge(TOGETHER + "put(100 - call); answer()")
    experiment.loop(model_cmd=bridge, workers=4, max_iterations=4)
    assert experiment.status().best == 96


def test_a_winner_that_conflicts_in_one_file_keeps_the_gains_in_the_others(project):
    project.commit({"parts/a": "10\n", "parts/b": "10\n"})
    experiment = project.setup(target="parts", eval="cat parts/* | awk '{s += $1} END {print \"score:\", s}'")
    task = experiment.next()
    bridge = project.bridge("open('parts/' + ' ab'[call], 'w').write('9\\n'); answer()")
    experiment.loop(model_cmd=bridge, max_iterations=2)
    (task.workdir / "parts/a").write_text("1\n")
    verdict = experiment.submit(task, "late")
    assert verdict.value == 10 and verdict.reason.endswith("In parts/a it replaces attempt 1.")
    project.run("apply", "--branch", "taken")
    assert len(project.git("log", "--oneline", "main..taken").splitlines()) == experiment.status().kept == 3


def test_a_winner_whose_file_does_not_fit_the_champions_others_competes_as_written(project):
    project.commit({"parts/a": "f=100\n", "parts/b": "echo score: $f\n"})
    experiment = project.setup(target="parts", eval="cat parts/* | sh")
    task = experiment.next()
    renames = "open('parts/a', 'w').write('g=90;'); open('parts/b', 'w').write('echo score: $g'); answer()"
    experiment.loop(model_cmd=project.bridge(renames), max_iterations=1)
    (task.workdir / "parts/a").write_text("f=10\n")
    verdict = experiment.submit(task, "late")
    assert verdict.value == 10 and verdict.reason.endswith("In parts/a, parts/b it replaces attempt 1.")


def test_overtaken_settings_stay_whole_and_keep_a_models_gain(project):
    project.commit({"parts/a": "10\n", "parts/b": "10\n", "parts/c": "10\n"})
    experiment = project.setup(target="parts", eval="cat parts/* | awk '{s += $1} END {print \"score:\", s}'")
    site, desk = experiment._site, Tasks(experiment._site, Approach())
    tasks = [steps.next_task(site, desk, worker) for worker in "123"]
    for worker, task, part, settings in zip("123", tasks, "abc", [{"A": 9}, {}, {"C": 7}], strict=True):
        (task.workdir / "parts" / part).write_text(f"{10 - int(worker)}\n")
        verdict = steps.submit(site, desk, ar.Answer("x", settings=settings), worker=worker)
    assert verdict.value == 10 + 8 + 7 and "replaces" not in verdict.reason


@pytest.mark.parametrize(
    ("limit", "fewest", "most"),
    [({"max_iterations": 6}, 6, 6), ({"max_usd": 1}, 4, 7), ({"patience": 3}, 3, 6)],
)
def test_limits_hold_across_workers(project, limit, fewest, most):
    experiment = project.setup()
    experiment.loop(model_cmd=project.bridge("put(100 + call); answer(cost_usd=0.25)"), workers=4, **limit)
    calls = len((project.root.parent / "bridge.py.propose").read_text())
    assert fewest <= experiment.status().attempts == calls <= most


def test_noisy_runs_take_turns_across_workers_and_experiments(project, tmp_path):
    log = tmp_path / "log"
    timed = (
        f"printf '(' >> {log}; sleep 0.02; printf ')' >> {log}; echo score: $(cat value.txt).$((AR_SEED % 9))"
    )
    bridge = project.bridge("put(200 + call); answer()")
    for name in "xy":
        project.setup(name, eval=timed)
    loops = [
        project.start("loop", name, "--model-cmd", bridge, "--workers=3", "--max-iterations=6")
        for name in "xy"
    ]
    assert [loop.wait() for loop in loops] == [0, 0] and not overlapping(log)


@pytest.mark.parametrize("noisy", [False, True])
def test_exact_runs_and_runs_on_their_own_devices_go_side_by_side(project, tmp_path, noisy):
    seen = tmp_path / "seen"
    seen.mkdir()
    meet = f"touch {seen}/$(cat value.txt)-$GPU; until [ $(ls {seen} | wc -l) -ge 2 ]; do sleep 0.02; done"
    noise = ".$((AR_SEED % 9))" if noisy else ""
    experiment = project.setup(
        eval=f"if grep -q ^20 value.txt; then {meet}; fi; echo score: $(cat value.txt){noise}"
    )
    options = {"worker_env": ["GPU=a,b"]} if noisy else {"workers": 2}
    experiment.loop(model_cmd=project.bridge("put(200 + call); answer()"), max_iterations=2, **options)
    assert [each.outcome for each in experiment.history()] == ["rejected"] * 2
    assert sorted(path.name[4:] for path in seen.iterdir()) == (["a", "b"] if noisy else ["", ""])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 3, "worker_env": ["GPU=0,1"]}, "a different value for each of 3 workers"),
        ({"workers": 2, "worker_env": ["GPU=0,0,1"]}, "a different value for each of 2 workers"),
        ({"workers": 2, "every": "1h"}, "cannot go with several workers"),
        ({"worker": 2}, "no option worker"),
    ],
)
def test_options_that_cannot_hold_are_refused(project, options, message):
    with pytest.raises(ar.ArError, match=message):
        project.setup().loop(model_cmd="true", **options)


def test_tuner_workers_never_try_the_same_setting(project):
    project.commit({"knobs.sh": "A=1\nB=1\n"})
    evaluator = ". ./knobs.sh; echo score: $(((A - 3) * (A - 3) + B))"
    experiment = project.setup(target="knobs.sh", eval=evaluator, knobs=["A=1..6", "B=0,1"])
    experiment.loop(workers=3, max_iterations=50)
    outcomes = [each.outcome for each in experiment.history()]
    assert len(outcomes) == 11 and "invalid" not in outcomes and experiment.status().best == 0


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_candidates_of_interrupted_workers_are_all_decided_by_fewer(project, tmp_path, ending):
    go = tmp_path / "go"
    experiment = project.setup(
        eval=f"if grep -q ^20 value.txt; then test -f {go} || sleep 600; fi; sh eval.sh"
    )
    loop = project.start("loop", "--model-cmd", project.bridge("put(200 + call); answer()"), "--workers=3")
    wait_for(lambda: sum(event.kind == "Candidate" for event in experiment.events()) == 3)
    project.run("stop") if ending == "stop" else loop.kill()
    loop.wait()
    go.touch()
    status = json.loads(project.run("resume", "--workers=1", "--max-iterations=3", "--json").stdout)
    assert status["attempts"] == 3 and sorted(each.value for each in experiment.history()) == [201, 202, 203]


def test_fewer_workers_start_as_the_dollars_run_low(project):
    experiment = project.setup()
    bridge = project.bridge("put(100 + call); answer(cost_usd=1)")
    experiment.run(model_cmd=bridge)
    assert len(experiment.loop(model_cmd=bridge, workers=4, max_usd=1).verdicts) == 1
