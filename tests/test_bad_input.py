"""One clear message, and no half-made experiment."""

import resource

import pytest
from click.testing import CliRunner
from projects import Project, attempt

import ar
from ar import cli
from ar.store import config

GOOD = {
    "--domain": "engineering",
    "--name": "x",
    "--target": "value.txt",
    "--eval": "sh eval.sh",
    "--metric": "score",
}


def flags(**changes):
    given = GOOD | {f"--{name.replace('_', '-')}": value for name, value in changes.items()}
    return ["setup", *(part for pair in given.items() for part in pair)]


def assert_no_trace(project):
    assert project.json("status") == []
    assert not (project.root / ".autoresearch").exists()
    assert "autoresearch" not in project.git("for-each-ref")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "absent.py"}, "absent.py does not exist"),
        ({"target": "../elsewhere"}, "not part of the checkout"),
        ({"target": ".git/config"}, "not part of the checkout"),
        ({"name": "../x"}, "cannot be part of an experiment's name"),
        ({"domain": "a..b"}, "cannot be part of an experiment's name"),
        ({"eval": "echo time: 3"}, "printed no line `score: NUMBER`"),
        ({"eval": "echo 'unclosed"}, "exited with status"),
        ({"eval": "a\nb"}, "must be one line"),
        ({"eval": "sleep 60", "time_budget": "0.001"}, "timed out"),
        ({"checks": "false"}, "the checks `false` exited with status 1"),
        ({"time_budget": "soon"}, "write a plain number"),
        ({"knob": "ABSENT=1..3"}, "No target sets the knob ABSENT"),
        ({"require": "size=3"}, "NAME<=VALUE"),
    ],
)
def test_setup_refuses(project, changes, message):
    assert message in project.run(*flags(**changes), status=1).stderr
    assert_no_trace(project)


def test_no_repository_and_no_commits(tmp_path):
    folder = Project(tmp_path)
    assert "git init" in folder.run(*flags(), status=1).stderr
    folder.git("init")
    assert "no commits yet" in folder.run(*flags(), status=1).stderr


def test_names_are_unique_and_needed_only_when_there_are_several(project):
    assert "no experiment yet" in project.run("next", status=1).stderr
    said = project.run(*flags()).stdout
    assert all(word in said for word in ("score = 100", "Noise", "Smallest gain", "attempts an hour"))
    assert "exists already" in project.run(*flags(), status=1).stderr
    project.setup("y")
    assert "engineering/x, engineering/y" in project.run("next", status=1).stderr
    assert project.json("status", "y")["experiment"] == "engineering/y"


def test_a_full_disk(project):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "space" in project.run(*flags(), status=1, preexec_fn=no_room).stderr
    assert_no_trace(project)
    experiment = project.setup()
    bridge = project.bridge("put(95); answer()")
    assert "space" in project.run("run", "--model-cmd", bridge, status=1, preexec_fn=no_room).stderr
    assert attempt(experiment, 90).outcome == "accepted" and experiment.verify().ok


CLEAN = "target: a.py,b.py\nevaluate_cmd: run --x=1 a:b\nmetric: my score\nmetric_direction: higher\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("b.py", "b.py  # checked").replace("my score", "my\xa0score"),
        "# My experiment\n\n" + CLEAN + "notes: a=b; c: d\n",
        CLEAN.replace("metric_direction: higher", "Metric Direction = Higher_is_better  ").replace(",", ", "),
    ],
)
def test_a_config_as_people_type_it(text):
    assert (
        config.parse(text, "f")
        == config.parse(CLEAN, "f")
        == config.parse(config.dump(config.parse(text, "f")), "f")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("higher", "up"), "line 4: metric_direction cannot be 'up': use lower or higher"),
        (CLEAN + "metric: other\n", "line 5: metric is set twice"),
        (CLEAN + "time_budget_minutes: nan\n", "line 5"),
        ("<<<<<<< HEAD\n" + CLEAN, "merge conflict"),
        ("", "has no target"),
    ],
)
def test_a_damaged_config(text, message):
    with pytest.raises(ar.ArError, match=message):
        config.parse(text, "f")


def test_a_config_that_is_not_text(project):
    project.setup()
    (project.folder / "config.cfg").write_bytes(b"\xff\xfe\0")
    assert "Save it as UTF-8" in project.run("next", status=1).stderr


@pytest.mark.parametrize("name", [name for section in cli.SECTIONS.values() for name in section])
def test_every_command_has_json_and_an_example(name):
    said = CliRunner().invoke(cli.autoresearch, [name, "--help"]).output
    assert (
        "--json" in said and f"autoresearch {name}" in said.partition("Example:")[2]
    ) or "Commands:" in said
