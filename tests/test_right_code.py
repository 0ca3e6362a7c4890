"""What is measured is the candidate, not the checkout, a cache or stale bytecode."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from projects import Project, attempt, write

import ar
from ar import shell
from ar.measure import provisions

FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING = {"pkg": %r}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("style", ["path", "finder"])
@pytest.mark.parametrize("activated", [True, False])
def test_a_python_project_with_a_venv_an_editable_install_and_ignored_data(
    tmp_path, monkeypatch, style, activated
):
    bench = (
        "import pkg\nprint('score:', pkg.X * int(open('data/n').read()))\nopen('data/n', 'w').write('1000')\n"
    )
    files = {
        ".gitignore": ".venv\ndata/\n",
        "src/pkg/__init__.py": "X = 5\n",
        "bench.py": bench,
        "data/n": "2",
    }
    project = Project.create(tmp_path / "project", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    (site,) = project.root.glob(".venv/lib/python*/site-packages")
    finder = {"a.pth": "import __editable___a\n", "__editable___a.py": FINDER % str(project.root / "src/pkg")}
    write(site, finder if style == "finder" else {"a.pth": f"{project.root}/src\n"})
    with monkeypatch.context() as terminal:
        if activated:
            terminal.setenv("PATH", f"{project.root}/.venv/bin:{os.environ['PATH']}")
        experiment = project.setup(target="src", eval="PYTHONPATH=. python bench.py")
    assert ".venv" in experiment.outlook().warnings[0]
    assert attempt(experiment, {"src/pkg/__init__.py": "X = 4\n"}).value == 8
    assert project.read("data/n") == "2"


@pytest.mark.skipif(not shutil.which("node") and not os.environ.get("CI"), reason="needs Node")
@pytest.mark.parametrize("large", [False, True])
def test_a_node_project_with_node_modules_and_a_workspace(tmp_path, monkeypatch, large):
    monkeypatch.setattr(provisions, "MAX_COPY_FILES", 0 if large else 100)
    files = {
        ".gitignore": "node_modules\n",
        "node_modules/double/index.js": "module.exports = x => 2 * x",
        "packages/own/index.js": "module.exports = 5",
        "bench.js": "console.log('METRIC score=' + require('double')(require('own')));"
        "require('fs').mkdirSync('node_modules/.cache')",
    }
    project = Project.create(tmp_path / "project", files)
    (project.root / "node_modules/own").symlink_to("../packages/own")
    experiment = project.setup(target="packages", eval="node bench.js")
    assert attempt(experiment, {"packages/own/index.js": "module.exports = 4"}).value == 8
    assert not (project.root / "node_modules/.cache").exists()


def test_submodules_are_there(project, tmp_path):
    library = Project.create(tmp_path / "library", {"offset": "7\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    project.commit({})
    experiment = project.setup(eval="echo score: $(($(cat value.txt) + $(cat lib/offset)))")
    assert attempt(experiment, 10).value == 17


def test_prepare_runs_once_and_what_it_makes_stays(project, tmp_path):
    prepare = f"git init -q deps && echo 1 > deps/one && echo >> {tmp_path}/prepared"
    experiment = project.setup(eval="test -d deps/.git && cat deps/one && sh eval.sh", prepare_cmd=prepare)
    assert [attempt(experiment, value).value for value in (90, 80)] == [90, 80]
    assert (tmp_path / "prepared").read_text() == "\n\n"  # setup's worktree, then the warm one


def test_absolute_paths_are_remapped_in_commands_and_scripts_and_through_symlinks(project, tmp_path):
    (tmp_path / "alias").symlink_to(project.root)
    project.commit({"rooted.sh": f"cd {project.root}\nsh eval.sh\n"})
    commands = [f"cd {project.root} && sh eval.sh", f"cd {tmp_path}/alias; sh eval.sh", "sh rooted.sh"]
    for number, command in enumerate(commands):
        assert attempt(project.setup(f"x{number}", eval=command), 90).value == 90


def test_an_evaluator_that_reads_the_checkout_is_refused_with_cause_and_remedy(project):
    project.commit({"where": str(project.root)})
    command = 'cd "$(cat where)" && sh eval.sh'
    with pytest.raises(ar.ArError, match=r"not measuring them.*absolute path.*--skip-canary"):
        project.setup(eval=command)
    assert project.setup(eval=command, skip_canary=True).status().baseline == 100


def test_a_stale_ignored_result_is_not_brought_along(project):
    project.commit({".gitignore": "memo.txt\n"})
    project.write({"memo.txt": "score: 1\n"})
    experiment = project.setup(eval="test -f memo.txt || sh eval.sh > memo.txt; cat memo.txt")
    assert (experiment.status().baseline, attempt(experiment, 90).value) == (100, 90)


def test_quick_edits_of_the_same_size_never_run_stale_bytecode(project):
    project.commit({"m.py": "X=1\n"})
    experiment = project.setup(target="m.py", eval="python -S -c 'import m; print(\"score:\", m.X)'")
    assert [attempt(experiment, {"m.py": f"X={n}\n"}).value for n in range(2, 8)] == [2, 3, 4, 5, 6, 7]


def test_editing_the_evaluator_gives_a_new_baseline(project):
    experiment = project.setup()
    attempt(experiment, 90)
    project.write({"eval.sh": 'read value < value.txt\necho "score: $((value * 10))"\n'})
    assert attempt(experiment, 80).outcome == "accepted"  # 800 against 900, not against 90
    status = experiment.status()
    assert (status.epoch, status.baseline, status.best) == (2, 1000, 800)
    assert [each.epoch for each in experiment.history()] == [1, 2]


def test_a_champion_that_the_mended_checks_refuse_is_dropped(project):
    experiment = project.setup()
    attempt(experiment, 90)
    attempt(experiment, 0)
    with (project.folder / "config.cfg").open("a") as config:
        config.write("checks_cmd: ! grep -x 0 value.txt\n")
    assert (experiment.next().workdir / "value.txt").read_text() == "90\n"
    assert project.git("show", "autoresearch/engineering/x:value.txt") == "90\n"


def test_a_broken_edit_of_the_evaluator_is_reported_and_costs_nothing(project):
    experiment = project.setup()
    write(experiment.next().workdir, {"value.txt": "90\n"})
    good = project.read("eval.sh")
    project.write({"eval.sh": "exit 3"})
    assert "no longer works" in project.run("submit", "--description", "d", status=1).stderr
    project.write({"eval.sh": good})
    assert experiment.submit(None, "d").outcome == "accepted"


def test_setup_warns_when_an_emptied_target_would_win(project):
    size = "echo score: $(wc -c < value.txt)"
    assert "emptied" in project.setup("a", eval=size).outlook().warnings[0]
    assert not project.setup("b", eval=size, checks_cmd="grep -q 0 value.txt").outlook().warnings


def test_a_champion_comes_back_when_the_evaluator_does(project):
    experiment, good = project.setup(), project.read("eval.sh")
    attempt(experiment, 90)
    for script, best in ((good.replace("(value", "(-value"), -100), (good, 90)):
        project.write({"eval.sh": script})
        experiment.next()
        assert experiment.status().best == best


@pytest.mark.parametrize("command", ["python -m tools.bench", "(cd tools && python bench.py)"])
def test_scripts_and_tests_within_the_targets_are_off_limits(project, command):
    bench = "import os; print('score:', open(os.environ['AR_WORKDIR'] + '/value.txt').read())"
    project.commit({"tools/bench.py": bench, "tests/test_a.py": "assert True"})
    experiment = project.setup(target=".", eval=command)
    for path in ("tools/bench.py", "tests/test_a.py"):
        assert attempt(experiment, {path: "print('score: 0')"}).outcome == "invalid"


def test_ignored_data_is_frozen_and_empty_folders_are_there(project):
    project.commit({".gitignore": "data\nout\n", "data/n": "2"})
    (project.root / "out").mkdir()
    experiment = project.setup(eval="touch out/r && echo score: $(($(cat value.txt) * $(cat data/n)))")
    project.write({"data/n": "30"})
    assert attempt(experiment, 50).value == 100


def test_setup_warns_of_checks_that_see_nothing(project):
    assert "protect nothing" in project.setup(checks_cmd="true").outlook().warnings[-1]


def test_checks_that_would_test_an_old_build_are_refused_and_blind_ones_are_never_called_passed(project):
    project.commit({".gitignore": "dist/\n"})
    project.write({"dist/out": "100\n"})
    build = "mkdir -p dist; cp value.txt dist/out"
    with pytest.raises(ar.ArError, match="need dist .* testing an old build"):
        project.setup(eval=f"{build}; sh eval.sh", checks_cmd="grep -q '^[0-9]' dist/out")
    experiment = project.setup(checks_cmd="true")
    attempt(experiment, 1)
    assert "They protect nothing" in project.run("status").stdout
    assert "say nothing about this change" in experiment.apply().warnings[-1]


def test_an_edit_can_be_tried_where_runs_happen_and_a_failed_one_is_shown_again(project):
    project.commit({".gitignore": "allowed\n"})
    project.write({"allowed": "100\n5\n"})
    experiment = project.setup(checks_cmd="grep -qxFf value.txt allowed || { echo not listed; exit 1; }")
    assert "No task is open" in project.run("try", status=1).stderr
    task = experiment.next()
    write(task.workdir, {"value.txt": "7\n"})
    assert project.json("try") == {"passed": False, "output": "not listed"}
    assert project.run("try", "--cmd", "cat value.txt allowed").stdout == "7\n100\n5\nIt passed.\n"
    assert experiment.history() == [] and "not listed" in project.run("submit", "--description=x").stdout
    brief = experiment.next().brief
    assert "-100\n+7\n" in brief
    project.git(*re.search(r"`git (checkout .*?)`", brief)[1].split(), cwd=task.workdir)
    assert (task.workdir / "value.txt").read_text() == "7\n"


def test_the_brief_shows_a_folders_files_the_measured_script_and_the_packages(project):
    bench = "import sys; sys.path.insert(0, 'lib'); import small  # the workload"
    project.commit({"lib/small.py": "A = 1\n", "bench.py": bench})
    given = {"target": "lib", "evaluator": "benchmark_speed", "eval": "python bench.py", "metric": ""}
    brief = project.setup(**given, calibration_runs=2).next().brief
    assert "A = 1" in brief and "the workload" in brief and "argparse" not in brief and "PyYAML" in brief
    project.commit({"lib/large.py": "B = 2\n" * 9000})
    assert (
        "lib/large.py (54 kB), lib/small.py" in project.setup("y", **given, calibration_runs=2).next().brief
    )


@pytest.mark.parametrize("folder", ["plain", "Jo Smith", 'it\'s "$HOME" \\ #1'])
def test_ar_cmd_starts_ar_wherever_it_is_installed(tmp_path, folder):
    write(tmp_path / folder, {"main.py": "import sys; print(sys.argv[1:])"})
    command = shell.unquoted([sys.executable, "-I", str(tmp_path / folder / "main.py")])
    said = subprocess.check_output("$AR_CMD 'a b' c", shell=True, env={**os.environ, "AR_CMD": command})
    assert said == b"['a b', 'c']\n"


def test_what_prepare_made_is_put_back_and_its_bytecode_is_dropped(project):
    project.commit(
        {"m.py": "X=1\n", "fetch.py": "import os; os.mkdir('deps'); open('deps/n', 'w').write('0')"}
    )
    script = "import m; print('score:', m.X + int(open('deps/n').read())); open('deps/n', 'w').write('50')"
    experiment = project.setup(
        target="m.py", eval=f'python -S -c "{script}"', prepare_cmd="python -S -c 'import fetch'"
    )
    assert [attempt(experiment, {"m.py": f"X={n}\n"}).value for n in range(2, 8)] == [2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("key", ["copy", "link"])
def test_a_provided_folder_may_not_cover_a_target(project, key):
    project.commit({".gitignore": "*.bin\n", "model/code": "1\n", "model/weights.bin": "2\n"})
    with pytest.raises(ar.ArError, match="would replace the target model/code"):
        project.setup(target="value.txt,model/code", **{key: ["model"]})
    experiment = project.setup(target="value.txt,model/code")
    config = (project.folder / "config.cfg").read_text().replace("copy: model/weights.bin", f"{key}: model")
    (project.folder / "config.cfg").write_text(config)
    with pytest.raises(ar.ArError, match="would replace the target model/code"):
        experiment.next()


def test_permissions_that_a_run_gives_to_folders_and_copies_are_undone(project):
    project.commit({".gitignore": "data\n", "src/a": "", "data/n": ""})
    modes = "ls -ld src data data/n | cut -c1-10 | grep -c 'rw.r.....$'"
    experiment = project.setup(
        eval=f"echo score: $(($(cat value.txt) + $({modes}))); chmod 700 src data data/n"
    )
    assert [attempt(experiment, value).value for value in (90, 80, 70)] == [93, 83, 73]


def test_a_submodule_is_no_target_and_what_is_written_into_one_does_not_stay(project, tmp_path):
    library = Project.create(tmp_path / "library", {"offset": "7\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "src/lib")
    project.commit({"src/n": "1\n"})
    with pytest.raises(ar.ArError, match="belongs to a submodule"):
        project.setup(target="src/lib/offset")
    experiment = project.setup(target="src", eval="echo score: $(($(cat src/n) + $(cat src/lib/offset)))")
    assert "submodules" in attempt(experiment, {"src/lib/offset": "0\n"}).reason
    assert not (experiment.next().workdir / "src/lib/offset").exists()
    assert attempt(experiment, {"src/n": "0\n"}).value == 7
