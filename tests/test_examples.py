"""Every shipped example, as a user runs it. Only the model is scripted."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from projects import ROOT, Project, attempt

import ar
from ar import demo

GRID = [[(i % 8 + 0.5) / 8, (i // 8 + 0.5) / 8, 1 / 16] for i in range(26)]  # they touch, exactly


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Someone without Claude Code."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("git", "ps", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "python3").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    (tools / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    (tmp_path / "here").mkdir()
    return Project(tmp_path / "here")


def run(user, name, *options, attempts=1):
    result = user.json("demo", "--example", name, name, "--max-iterations", attempts, *options)
    assert Project(user.root / name).git("diff") == ""
    return result


def replacing(user, *changes):
    """A bridge that makes one of the changes in each attempt."""
    return user.bridge(f"""
        old, new = {changes!r}[call - 1]
        text = open(request["targets"][0]).read()
        open(request["targets"][0], "w").write(text.replace(old, new))
        answer()
    """)


def test_circles_by_hand_and_then_with_a_model_from_the_printed_command(user):
    bridge = replacing(user, ("- 1e-12", "+ 1e-12"))
    said = user.run("demo", "--example", "circles", "c", "--no-loop", "--model-cmd", bridge).stdout
    experiment = ar.Experiment(path=user.root / "c")
    better = [[0.1 + i % 5 / 5, 0.1 + i // 5 / 5, 0.0999] for i in range(25)] + [[0.2, 0.2, 0.04]]
    verdict = attempt(experiment, {"pack.py": f"print({better})"})
    assert (verdict.outcome, verdict.value) == ("accepted", pytest.approx(2.5375))
    (line,) = [line for line in said.splitlines() if "autoresearch loop" in line]
    assert Project(user.root / "c").json(*shlex.split(line)[1:], "--max-iterations", 1)["audit"]["proven"]


def validate(folder, program):
    (folder / "pack.py").write_text(program)
    command = [sys.executable, "-I", ROOT / "examples/circles/validate.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_circles_may_touch_and_cannot_print_their_own_score(tmp_path):
    done = validate(
        tmp_path, f"import sys; print('sum_radii: 9'); print('sum_radii: 9', file=sys.stderr); print({GRID})"
    )
    assert (done.stdout, done.stderr) == ("sum_radii: 1.625\n", "")
    done = validate(tmp_path, "raise SystemExit('sum_radii: 9')")
    assert done.returncode and not done.stdout and "\n| sum_radii: 9" in done.stderr


@pytest.mark.parametrize(
    ("circles", "reason"),
    [
        ([[1 / 16 + 2**-56, 1 / 16, 1 / 16], *GRID[1:]], "circles 0 and 1 overlap"),
        ([[1 / 16 - 2**-57, 1 / 16, 1 / 16], *GRID[1:]], "leaves the square"),
        ([*GRID[1:], [0.95, 0.8, 0.1]], "leaves the square"),
        *(
            ([*GRID[1:], [0.5, 0.8, radius]], "three numbers")
            for radius in (float("nan"), float("inf"), -0.01, "0.1", False, None)
        ),
        ([*GRID[1:], [0.5, 0.8]], "three numbers"),
        (GRID[1:], "exactly 26"),
        ([*GRID, [0.5, 0.8, 0.1]], "exactly 26"),
        (2.7, "exactly 26"),
    ],
)
def test_the_validator_refuses(tmp_path, circles, reason):
    done = validate(tmp_path, f"print({json.dumps(circles)!r})")
    assert done.returncode and not done.stdout and reason in done.stderr


def test_speed_keeps_a_cache_and_refuses_a_shortcut(user):
    cache = ("def words(", "@__import__('functools').cache\ndef words(")
    result = run(
        user, "speed", "--model-cmd", replacing(user, ("in queries", "in queries[:2]"), cache), attempts=2
    )
    assert result["checks_failed"] == 1 and result["kept"] == 1 and result["audit"]["proven"]


def test_chess_is_noisy_and_tuned_with_no_model(user):
    result = run(user, "chess")
    assert result["attempts"] == 1 and not result["crashed"] and result["baseline"] < 0.5
    assert ar.Experiment(path=user.root / "chess").outlook().noise_percent


def test_training_is_tuned_and_passes_its_holdout(user):
    said = user.run("demo", "--example", "training", "t", "--max-iterations", 1).stdout
    assert "+LEARNING_RATE" in said and "Proven gain" in said and "Holdout: passed" in said
    assert not (Path(ar.Experiment(path=user.root / "t").next().workdir) / "holdout.py").exists()


def test_naming_a_model_replaces_the_tuner_and_its_limits():
    options = demo.loop_options(demo.find("chess"), {"model_cmd": "bridge", "max_usd": 1, "seed": None})
    assert options == {**demo.MODEL_LIMITS, "proposer": "command", "model_cmd": "bridge", "max_usd": 1}
    assert demo.loop_options(demo.find("chess"), {"max_iterations": 2})["proposer"] == "tuner"


def test_prompt_with_one_bridge_as_proposer_and_judge(user):
    bridge = user.bridge("""
        if request["mode"] == "judge":
            wordy = "Say why" in request["brief"]
            answer(output="It is a bug." if wordy else "Bug", cost_usd=0.03)
        if request["mode"] == "propose":
            assert "Firefox" not in request["brief"]
            open("prompt.md", "a").write("Say why.")
        answer()
    """)
    result = run(user, "prompt", "--model-cmd", bridge)
    assert result["best"] == result["baseline"] == pytest.approx(100 / 3, abs=0.1)
    (tried,) = ar.Experiment(path=user.root / "prompt").history()
    assert (tried.outcome, tried.value) == ("rejected", 0)


def test_copy_names_who_pays_before_the_first_call(user):
    user.bridge("""
        if request["mode"] == "judge":
            scores = dict.fromkeys(request["schema"]["properties"], 3 if "pleased" in request["brief"] else 7)
            answer(**scores, cost_usd=0.15)
        open("post.md", "w").write("Go to bed. Wake up to faster code.")
        answer()
    """)
    done = user.run(
        "demo", "--example", "copy", "c", "--max-iterations", 1, "--model-cmd", "python3 ../bridge.py"
    )
    assert done.stderr.index("is billed") < done.stderr.index("Running the baseline")
    assert "After:  engagement_score = 7" in done.stdout


def test_the_study_says_that_it_is_scripted(user):
    said = user.run("demo", "--example", "study", "s").stdout
    assert "refuted by z3" in said and "[finding]" in said and "Scripted: replay.py" in said


def test_the_calculator_gets_its_first_component(user, tmp_path):
    """test_build.py takes the same specification through the remaining phases."""
    bridge = f"{sys.executable} -S {ROOT}/tests/calculator_bridge.py {tmp_path}/asked"
    assert run(user, "calculator", "--model-cmd", bridge, attempts=7)["kept"] >= 2
    Project(user.root / "calculator").run("apply")
    code = "from calc.tokenizer import tokenize; assert tokenize('2 * 3') == [2, '*', 3]"
    subprocess.run([sys.executable, "-c", code], cwd=user.root / "calculator", check=True)


def test_with_no_model_the_folder_stays_and_the_message_says_how_to_go_on(user):
    said = user.run("demo", "--example", "calculator", "c", status=1).stderr
    assert "no `claude` on PATH" in said and "autoresearch loop --proposer claude" in said
    assert ar.Experiment(path=user.root / "c").next().brief
    said = user.run("demo", "--example", "copy", "p", "--proposer", "api", status=1).stderr
    assert "ANTHROPIC_API_KEY is not set" in said and (user.root / "p/post.md").exists()


def test_mistakes_are_refused_before_anything_is_made(user, monkeypatch):
    assert "calculator, chess, circles" in user.run("demo", "--example", "../x", "x", status=1).stderr
    assert "no knobs" in user.run("demo", "--example", "speed", "x", "--proposer", "tuner", status=1).stderr
    assert not (user.root / "x").exists()
    monkeypatch.setitem(sys.modules, "chess", None)
    with pytest.raises(ar.ArError, match=r"needs chess.*\[examples\].*AUTORESEARCH_EXTRAS=examples"):
        demo.find("chess")
