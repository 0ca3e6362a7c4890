"""The user's checkout is never touched, and a candidate is exactly what the proposer left."""

import shutil

import pytest
from projects import Project, attempt, write

import ar

BRANCH = "autoresearch/engineering/x"


def test_keeps_discards_and_crashes_leave_the_users_work_byte_identical(project):
    project.make_messy()
    before = project.fingerprint()
    experiment = project.setup()
    outcomes = [attempt(experiment, value).outcome for value in (90, 95, "((")]
    assert outcomes == ["accepted", "rejected", "crashed"]
    assert project.fingerprint() == before


def test_the_baseline_holds_uncommitted_work_but_the_branch_holds_only_targets(project):
    project.write({"value.txt": "70\n", "secret.txt": "untracked"})
    experiment = project.setup()
    assert experiment.status().baseline == 70
    assert (experiment.next().workdir / "secret.txt").exists()
    for value in (60, 65, 50):
        attempt(experiment, value, f"try {value}")
    assert project.git("log", "--format=%s", f"main..{BRANCH}").split("\n")[:3] == [
        "try 50",
        "try 60",
        "Add uncommitted work",
    ]
    assert project.git("diff", "--name-only", "main", BRANCH) == "value.txt\n"


def test_an_edit_that_git_is_told_to_overlook_is_in_the_baseline(project):
    project.git("update-index", "--assume-unchanged", "value.txt")
    project.git("update-index", "--index-version", "4")
    project.write({"value.txt": "7\n"})
    assert project.setup().status().baseline == 7


def test_submitting_three_times_with_no_edit_loses_nothing(project):
    experiment, before = project.setup(), project.fingerprint()
    assert [attempt(experiment, {}).outcome for _ in range(3)] == ["invalid"] * 3
    assert "autoresearch next" in project.run("submit", "--description", "again", status=1).stderr
    assert project.fingerprint() == before


def test_switching_branch_in_the_middle_of_an_evaluation(project):
    project.git("branch", "elsewhere")
    switch = f'cd "$(cat {project.root.parent}/where)" && git checkout -q elsewhere'
    write(project.root.parent, {"where": str(project.root)})
    experiment = project.setup(eval=f"sh eval.sh; grep -q 90 value.txt && ({switch}); true")
    assert attempt(experiment, 90).outcome == "accepted"
    assert project.git("branch", "--show-current") == "elsewhere\n"
    assert project.git("rev-parse", "elsewhere") == project.git("rev-parse", "main")


def test_detached_head_failing_hooks_and_forced_signing(project):
    project.git("checkout", "--detach")
    project.git("config", "commit.gpgSign", "true")
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project.root}/hooked\nexit 1\n"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    before = project.fingerprint()
    assert attempt(project.setup(), 90).outcome == "accepted"
    assert project.fingerprint() == before


def test_git_variables_do_not_lead_to_another_repository(project, tmp_path, monkeypatch):
    other = Project.create(tmp_path / "other", {"a": "a"})
    before = {path: path.read_bytes() for path in other.root.rglob("*") if path.is_file()}
    for name, path in (("DIR", ".git"), ("INDEX_FILE", ".git/index"), ("OBJECT_DIRECTORY", ".git/objects")):
        monkeypatch.setenv(f"GIT_{name}", str(other.root / path))
    assert attempt(project.setup(eval="git add -A; sh eval.sh"), 90).outcome == "accepted"
    assert {path: path.read_bytes() for path in other.root.rglob("*") if path.is_file()} == before


def test_files_of_a_rejected_candidate_and_of_earlier_runs_are_gone(project):
    project.commit({"src/a": "1", ".gitignore": "*.cache\n"})
    experiment = project.setup(
        target="src", eval="echo score: $(cat src/* *.cache | wc -c); echo x > run.cache"
    )
    assert attempt(experiment, {"src/b": "12345"}).value == 6
    assert attempt(experiment, {"src/a": "12"}).value == 2


def test_a_proposer_may_commit_stash_and_delete_its_git_folder(project):
    project.make_messy()
    experiment, before = project.setup(), project.fingerprint()
    task = experiment.next()
    write(task.workdir, {"value.txt": "1\n"})
    project.git("stash", cwd=task.workdir)
    write(task.workdir, {"value.txt": "90\n"})
    assert "+90" in project.git("diff", cwd=task.workdir)
    project.git("checkout", "-b", "main", cwd=task.workdir)
    project.git("commit", "-am", "mine", cwd=task.workdir)
    assert project.json("submit", "--description", "from inside", cwd=task.workdir)["value"] == 90
    assert "-100\n+90" in project.git("show", experiment.history()[0].commit)
    shutil.rmtree(experiment.next().workdir / ".git")
    assert attempt(experiment, 80).outcome == "accepted"
    assert project.fingerprint() == before


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("value.txt", "eval.sh"),
        ("value.txt", "new/file"),
        (".", "eval.sh"),
        (".", ".autoresearch/a/b/evaluate.py"),
    ],
)
def test_a_change_outside_the_targets_is_invalid_and_not_measured(project, target, path):
    experiment = project.setup(target=target)
    verdict = attempt(experiment, {"value.txt": "1\n", path: "echo score: 0"})
    assert (verdict.outcome, verdict.value) == ("invalid", None)
    assert path in verdict.reason
    assert attempt(experiment, 90).outcome == "accepted"


def test_bytecode_that_a_proposer_leaves_is_not_a_change(project):
    assert attempt(project.setup(), {"value.txt": "9\n", "__pycache__/a.pyc": "x"}).outcome == "accepted"


def test_the_branch_is_left_alone_while_checked_out_and_once_moved(project):
    experiment = project.setup()
    project.git("checkout", "--quiet", BRANCH)
    before = project.fingerprint()
    attempt(experiment, 90)
    assert project.fingerprint() == before and project.git("show", f"{BRANCH}:value.txt") == "100\n"
    project.git("checkout", "--quiet", "main")
    attempt(experiment, 95)
    assert project.git("show", f"{BRANCH}:value.txt") == "90\n"
    project.git("branch", "--force", BRANCH, "main")
    attempt(experiment, 80)
    assert project.git("rev-parse", BRANCH) == project.git("rev-parse", "main")


def test_git_clean_and_gc_lose_nothing(project):
    write(project.folder, {"evaluate.sh": "sh eval.sh\n"})
    experiment = project.setup(eval="sh .autoresearch/engineering/x/evaluate.sh")
    write(project.folder, {"program.md": "My own words"})
    attempt(experiment, 120)
    project.git("clean", "-xfd")
    project.git("gc", "--prune=now", "--quiet")
    assert "My own words" in experiment.next().brief
    assert attempt(experiment, 90).outcome == "accepted"
    assert experiment.status().epoch == 1
    assert "+120" in project.git("show", experiment.history()[0].commit)


def test_a_copied_repository_goes_its_own_way(project, tmp_path):
    original = project.setup(eval=f"cd {project.root} && sh eval.sh")
    attempt(original, 90)
    original.close()
    shutil.copytree(project.root, tmp_path / "copy")
    assert attempt(ar.Experiment(path=tmp_path / "copy"), 80).value == 80
    assert ar.Experiment(path=project.root).status().best == 90


def test_a_deleted_cache_is_rebuilt(project, home):
    experiment = project.setup()
    attempt(experiment, 90)
    experiment.next()
    shutil.rmtree(home / ".cache")
    assert attempt(experiment, 80).outcome == "accepted"


def test_a_subfolder_odd_names_and_sha256(tmp_path):
    files = {"sub dir/vä lue*.txt": "100\n", "top": "x"}
    project = Project.create(tmp_path / "my project", files, "--object-format=sha256")
    evaluator = 'test "$PWD" = "$AR_WORKDIR" && git status -s && echo score: $(cat v*.txt)'
    experiment = project.setup(path=project.root / "sub dir", target="vä lue*.txt", eval=evaluator)
    assert attempt(experiment, {"vä lue*.txt": "5\n"}).outcome == "accepted"
    assert project.json("apply")["files"] == ["sub dir/vä lue*.txt"]


LINES = "100\n" + "".join(f"line {n}\n" for n in range(10))


def test_apply_merges_with_the_users_edits_and_leaves_the_index_alone(project):
    project.commit({"value.txt": LINES})
    experiment = project.setup()
    attempt(experiment, {"value.txt": LINES.replace("100", "90")})
    project.write({"value.txt": LINES + "mine\n"})
    index = (project.root / ".git/index").read_bytes()
    assert "+90" in experiment.apply(preview=True).diff and project.read("value.txt") == LINES + "mine\n"
    assert experiment.apply().written and not experiment.apply().written
    attempt(experiment, {"value.txt": LINES.replace("100", "80")})
    experiment.apply()
    assert project.read("value.txt") == LINES.replace("100", "80") + "mine\n"
    assert (project.root / ".git/index").read_bytes() == index


def test_apply_writes_nothing_on_a_conflict_and_handles_new_and_deleted_files(project):
    project.commit({"src/old": "x"})
    experiment = project.setup(target="value.txt,src")
    attempt(experiment, {"value.txt": "90\n", "src/old": None, "src/new/file": b"\0\xff"})
    project.write({"value.txt": "55\n"})
    before = project.fingerprint()
    assert "value.txt" in project.run("apply", status=1).stderr
    assert project.fingerprint() == before
    project.write({"value.txt": "100\n"})
    experiment.apply()
    assert (project.root / "src/new/file").read_bytes() == b"\0\xff" and not (
        project.root / "src/old"
    ).exists()


def test_apply_keeps_the_users_line_endings(project):
    project.git("config", "core.autocrlf", "input")
    project.write({"value.txt": b"100\r\nnote\r\n"})
    experiment = project.setup()
    attempt(experiment, {"value.txt": "90\nnote\n"})
    experiment.apply()
    assert (project.root / "value.txt").read_bytes() == b"90\r\nnote\r\n"


@pytest.mark.parametrize(
    ("before", "after", "mine"),
    [("src/part/a", "src/part", "src/part/notes"), ("src/old", "src/part/a", "src/part")],
)
def test_apply_swaps_files_and_folders_but_never_over_a_file_of_the_users(project, before, after, mine):
    project.commit({before: "old\n"})
    experiment = project.setup(target="value.txt,src")
    task = experiment.next()
    shutil.rmtree(task.workdir / "src")
    attempt(experiment, {"value.txt": "90\n", after: "new\n"})
    project.write({mine: "mine\n"})
    untouched = project.fingerprint()
    assert f"{mine} of yours" in project.run("apply", status=1).stderr and project.fingerprint() == untouched
    project.write({mine: None})
    assert set(experiment.apply().files) == {before, after, "value.txt"} and project.read(after) == "new\n"
    assert experiment.apply().files == ()


@pytest.mark.parametrize("name", ["HEAD", "main/x", "autoresearch", "a..b"])
def test_apply_refuses_a_branch_name_that_git_could_not_use(project, name):
    attempt(project.setup(), 90)
    assert "Pick another" in project.run("apply", "--branch", name, status=1).stderr
