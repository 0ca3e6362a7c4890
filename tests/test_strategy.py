"""Memos, briefs, the bandit, lines, ablation, lessons and curricula."""

import json
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from projects import Project, attempt, write

import ar
from ar.experiment import steps
from ar.records import Candidate, Decision
from ar.store import tables
from ar.strategy import bandit
from ar.strategy.frontier import Approach
from ar.tasks import Tasks

SUM = "echo score: $(($(cat a) + $(cat b) + $(cat c)))"


@pytest.fixture
def parts(tmp_path):
    return Project.create(tmp_path / "parts", {"a": "10", "b": "10", "c": "10", "note": ""})


def test_a_prediction_is_recorded_before_measuring_and_shown_scored(project):
    experiment = project.setup()
    for value in (90, 95, 96):
        attempt(experiment, value, hypothesis="less is less", predict=20)
    kinds = [event.kind for event in experiment.trace(1)]
    assert kinds.index("Candidate") < kinds.index("Evaluation")
    brief = experiment.next().brief
    assert "Predicted +20.0%" in brief and "1 had the right sign" in brief and "too high" in brief
    assert "what attempt 3 showed. Its hypothesis was: less is less" in brief


def test_a_memo_every_ten_attempts_builds_on_the_last(project):
    bridge = project.bridge(
        """
        if request["mode"] == "memo":
            assert ("theory 1" in request["brief"]) == (call == 2)
            answer(theory=f"theory {call}")
        put(100 - call); answer()
        """
    )
    experiment = project.setup()
    experiment.loop(model_cmd=bridge, max_iterations=21)
    brief = experiment.next().brief
    assert len(experiment.history()) == 21 and "Theory: theory 2" in brief
    assert brief.index("Measured evidence") < brief.index("a model's opinion")


def test_by_hand_a_memo_task_takes_a_memo_or_an_edit(project):
    experiment = project.setup(strategy="hill")
    assert [attempt(experiment, 101 + n).attempt for n in range(20)] == list(range(1, 21))
    assert project.json("next")["kind"] == "memo"
    verdict = project.json("submit", "--answer", "-", input=json.dumps({"theory": "bigger is worse"}))
    assert (verdict["attempt"], verdict["outcome"]) == (None, "recorded")
    assert "bigger is worse" in experiment.next().brief


def test_the_brief_does_not_grow_and_finds_old_attempts_by_their_words(project):
    experiment = project.setup(strategy="hill")
    attempt(experiment, 120, "try a bloom filter")
    ledger, sizes = experiment._site.ledger, []
    candidate, decision = ledger.last(Candidate).record, ledger.last(Decision).record
    for numbers in (range(2, 101), range(101, 10_001)):
        with ledger.transaction():
            for n in numbers:
                words = (
                    "a bloom filter again" if n == numbers[-1] else "reorder the inner loop once again " * 3
                )
                ledger.append(replace(candidate, attempt=n, answer=ar.Answer(words)))
                ledger.append(replace(decision, attempt=n))
        experiment.submit(experiment.next(), "no memo")
        brief = experiment.next().brief
        assert "#1 rejected, 120: try a bloom filter" in brief and "Left out: " in brief
        sizes.append(len(brief))
        experiment.abandon()
    assert sizes[1] <= sizes[0] + 250  # the evidence fills its budget to within one line


def test_the_bandit_follows_wins_and_priors_and_still_explores():
    rng, results = Random(1), [("a", True)] * 8 + [("b", False)] * 8 + [("c", False)] * 7
    picks = Counter(bandit.choose("abc", results, {}, rng) for _ in range(500))
    assert picks["a"] > 400 and picks["c"] > 25
    picks = Counter(bandit.choose("ab", [], {"a": (0, 9), "b": (9, 0)}, rng) for _ in range(500))
    assert picks["b"] > 400


def test_the_limits_of_a_mutation_type_are_enforced_and_can_be_changed(project):
    experiment, long = project.setup(), "90\n" + "line\n" * 50
    assert "type parametric" in attempt(experiment, long, mutation="parametric").reason
    project.write({".autoresearch/strategy.yaml": "mutations:\n  parametric: {files: 1, lines: 99}\n"})
    assert attempt(experiment, long, mutation="parametric").outcome == "accepted"
    project.write({".autoresearch/strategy.yaml": "categories: [a]"})
    assert "not laid out" in project.run("next", status=1).stderr


@pytest.mark.parametrize(("strategy", "best"), [("hill", 5), ("auto", 0)])
def test_a_plateau_brings_in_annealing_which_crosses_a_valley(project, strategy, best):
    """The score is 5 at the start, 6 one step on, and 0 two steps on."""
    project.commit({"value.txt": "0\n"})
    experiment = project.setup(
        eval="read x < value.txt; echo score: $((x == 0 ? 5 : x == 1 ? 6 : x == 2 ? 0 : 9))"
    )
    bridge = project.bridge("put(f\"{int(open('value.txt').readline()) + 1}\\n{call}\"); answer()")
    experiment.loop(model_cmd=bridge, strategy=strategy, max_iterations=50, patience=50)
    champions = [each.value for each in experiment.history() if each.promoted]
    assert experiment.status().best == best and champions == sorted(champions, reverse=True)
    assert [each.parent for each in experiment.history()[:32]] == [0] * 32


@pytest.mark.parametrize("clash", [False, True])
def test_a_population_crosses_its_lines_and_hands_conflicts_over(parts, clash):
    experiment = parts.setup(target="a,b,c,note", eval=SUM, strategy="population", population=2)
    site = experiment._site
    tasks = {
        f"w{n}": steps.next_task(site, Tasks(site, Approach()), f"w{n}") for n in range(8)
    }  # so that both lines start at the baseline
    workers = {lease.line: lease.worker for lease in site.history.open_leases()}
    for line, name in ((1, "a"), (2, "b")):
        write(tasks[workers[line]].workdir, {name: str(line), "note": f"line {line}" if clash else ""})
        steps.submit(site, Tasks(site, Approach()), ar.Answer("step"), worker=workers[line])
    for worse in ("11", "12", "13"):
        attempt(experiment, {"c": worse})
    task, before = experiment.next(), experiment.status().best
    assert task.kind == "crossover" and bool(task.answer) != clash
    if clash:
        assert (
            "Resolve the conflicts in note" in task.brief and "<<<<<<<" in (task.workdir / "note").read_text()
        )
        write(task.workdir, {"note": "both"})
    assert experiment.submit(task, "cross").promoted and experiment.status().best < before


def test_ablation_finds_a_dependency_and_the_smallest_diff(parts):
    parts.commit(
        {"lib": "", "eval.sh": "set -e; . ./lib; a=$(cat a); c=$(($(. ./c))); echo score: $((c < a ? c : a))"}
    )
    parts.commit({"c": "echo 10"})
    experiment = parts.setup(
        target="a,c,lib", eval="sh eval.sh", skip_canary=True, checks_cmd=". ./lib; . ./c"
    )
    for files in ({"a": "9"}, {"c": "echo 8", "lib": "helper() { echo 2; }"}):
        attempt(experiment, files)
    attempt(experiment, {"c": "helper"})
    found = parts.json("ablate")
    assert [(part["needed"], part["needed_by"]) for part in found["parts"]] == [
        (False, None),
        (True, 3),
        (True, None),
    ]
    assert parts.json("apply", "--minimal")["files"] == ["c", "lib"]
    assert [each["attempts"] for each in parts.json("lessons") if each["kind"] == "dependency"] == [[2, 3]]


def test_lessons_reach_other_experiments_and_other_repositories_only_by_consent(project, parts):
    first = project.setup("first", share_lessons=True)
    project.run(
        "techniques", "--add", "Pooling", "--about", "Reuse things", "--source", "https://example.com/p"
    )
    attempt(first, 50, "cache the table", category="caching", technique="pooling")
    for value in (60, 70, 80):
        attempt(first, value, "use threads", category="concurrency")
    found = {each["kind"]: each for each in project.json("lessons")}
    assert (found["pattern"]["attempts"], found["anti-pattern"]["attempts"]) == ([1], [2, 3, 4])
    assert "1 attempt: +50.0%" in found["technique"]["text"]
    assert "cache the table" in project.setup("second").next().brief
    assert "cache the table" not in parts.setup("closed", target="a", eval=SUM).next().brief
    sharing = parts.setup("open", target="a", eval=SUM, share_lessons=True)
    assert "cache the table" in sharing.next().brief
    project.run("lessons", "--forget", found["pattern"]["id"])
    assert "cache the table" not in sharing.next().brief + project.run("next", "second").stdout
    assert "reducing tail latency" in project.json("techniques", "first", "--queries", "web_api,latency")


def test_a_curriculum_advances_and_earlier_goals_become_constraints(parts):
    plan = "- {metric: a, direction: lower, goal: 5}\n- {metric: b, direction: higher, goal: 20}\n"
    parts.write({"plan.yaml": plan})
    experiment = parts.setup(target="a,b", eval="echo a: $(cat a); echo b: $(cat b)", curriculum="plan.yaml")
    assert "until a<=5" in experiment.next().brief
    attempt(experiment, {"a": "5", "b": "1"})
    assert "breaks a<=5" in attempt(experiment, {"a": "6", "b": "30"}).reason
    assert (experiment.status().metric, experiment.status().best) == ("b", 1)
    result = experiment.loop(model_cmd=parts.bridge("open('b', 'w').write(str(10 * call)); answer()"))
    assert len(result.verdicts) == 2 and "curriculum is finished" in result.stop_reason


@pytest.mark.parametrize("name", ["web_api", "ml_training", "game", "library", "optimization", "custom"])
def test_the_shipped_curricula_load(name, tmp_path):
    known = tables.tables(tmp_path / "none").mutations
    stages = tables.stages(tables.curriculum_text(name, tmp_path), name)
    assert len(stages) > 1 and all(kind in known for stage in stages for kind in stage.mutations)


def test_a_model_declares_knobs_and_the_tuner_spends_free_attempts_on_them(project):
    project.commit({"f.sh": "echo score: 100\n"})
    bridge = project.bridge(
        """
        if call == 1:
            open("f.sh", "w").write("N=1\\necho score: $(((N - 6) * (N - 6)))\\n")
        answer(knobs=["N=1..9", "ABSENT=1..2"], cost_usd=1)
        """
    )
    experiment = project.setup(target="f.sh", eval="sh f.sh")
    experiment.loop(proposer="command+tuner", model_cmd=bridge, max_iterations=10)
    assert experiment.status().best == 0
    costs = [each.cost_usd for each in experiment.history()]
    assert costs[0] == costs[-1] == 1 and costs[1:5] == [0] * 4


def test_a_knob_mistyped_after_a_win_is_reported(project):
    project.commit({"f.sh": "N=5\necho score: $N\n"})
    experiment = project.setup(target="f.sh", eval="sh f.sh")
    attempt(experiment, {"f.sh": "N=4\necho score: $N\n"})
    with (project.folder / "config.cfg").open("a") as config:
        config.write("knobs: N=1..9; M=1..9\n")
    assert "No target sets the knob M" in project.run("loop", status=1).stderr


def test_a_tightened_goal_reopens_its_stage_and_a_new_stage_keeps_the_champion(parts):
    plan = "- {metric: a, direction: lower, goal: 5}\n"
    plan += "- {metric: b, direction: higher, config: {checks_cmd: 'true'}}\n"
    parts.write({"plan.yaml": plan})
    experiment = parts.setup(target="a,b", eval="echo a: $(cat a); echo b: $(cat b)", curriculum="plan.yaml")
    attempt(experiment, {"a": "5", "b": "1"})
    assert (experiment.status().metric, experiment.status().champion) == ("b", 1)
    (parts.folder / "curriculum.yaml").write_text(plan.replace("{metric: a", "{name: renamed, metric: a"))
    assert experiment.next() and experiment.status().epoch == 2
    (parts.folder / "curriculum.yaml").write_text(plan.replace("5", "3"))
    assert "until a<=3" in experiment.next().brief and experiment.status().best == 5
