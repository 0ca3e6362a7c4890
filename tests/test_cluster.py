"""A real scheduler and real workers on loopback, each worker with a home of its own."""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import cycle
from random import Random

import pytest
from projects import ROOT, Project, attempt, is_running, wait_for

import ar
from ar.measure.noise import Scale
from ar.measure.rules import Machine, Standing, decide
from ar.records import Direction, Evaluation, Outcome, Policy, Purpose

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# It hangs once for each file `hang` that a test puts beside the project, and says who it is in `hanging`.
EVALUATOR = """
read value < value.txt
if [ -n "$FACTOR" ] && [ "$AR_SEED" != 0 ] && {when} && rm {folder}/hang 2>/dev/null; then
    echo "$$ $NAME" > {folder}/pid && mv {folder}/pid {folder}/hanging
    sleep 600
fi
echo "score: $((value * ${{FACTOR:-1}}))"
"""


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        self._start("scheduler", "dask_scheduler", ["--port", "0", "--scheduler-file", folder / "address"])
        self.address = wait_for(self._address)

    def _address(self):
        with suppress(FileNotFoundError, ValueError):
            return json.loads((self.folder / "address").read_text())["address"]

    def _start(self, name, module, arguments, **variables):
        home = self.folder / name
        home.mkdir()
        env = {"PATH": os.defpath, "HOME": home, "TMPDIR": home, "NAME": name, **variables}
        command = [sys.executable, "-m", f"distributed.cli.{module}", *arguments, *LOOPBACK]
        with (home / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log)

    def add(self, name, **variables):
        arguments = [self.address, "--name", name, "--no-nanny", "--nthreads", "2"]
        self._start(name, "dask_worker", arguments, **variables)

    def await_workers(self, *names):
        for name in names:
            wait_for(lambda name=name: "Registered to" in (self.folder / name / "log").read_text())

    def kill(self, name, signum=signal.SIGKILL):
        self.processes[name].send_signal(signum)
        self.processes[name].wait(30)

    def close(self):
        for name in self.processes:
            self.kill(name)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Two workers whose values are 3 and 7 times the coordinator's."""
    dask = Dask(tmp_path_factory.mktemp("dask"))
    try:
        dask.add("three", FACTOR="3")
        dask.add("seven", FACTOR="7")
        dask.await_workers("three", "seven")
        yield dask
    finally:
        dask.close()


@pytest.fixture
def empty(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    dask = Dask(tmp_path_factory.mktemp("dask"))
    yield dask
    dask.close()


@pytest.fixture
def started():
    loops = []
    yield lambda project, *arguments: loops.append(project.start(*arguments)) or loops[-1]
    for loop in loops:
        loop.kill()
        loop.communicate()


def evaluator(project, when="true"):
    project.commit({"eval.sh": EVALUATOR.format(folder=project.root.parent, when=when)})


def proposing(project, *values):
    return project.bridge(f"put({list(values)}[call - 1]); answer()")


def evaluations(experiment, purpose=Purpose.TRIAL):
    return [entry.record for entry in experiment._site.ledger.find(Evaluation, purpose=purpose)]


def machines(evaluation):
    return {run.machine.split()[0] for run in evaluation.runs}


def hanging(project):
    """The process and the worker of the evaluator that hangs."""
    note = project.root.parent / "hanging"
    wait_for(note.exists)
    pid, name = note.read_text().split()
    note.unlink()
    return int(pid), name


def test_unequal_workers_share_the_work_and_make_no_false_keep(project, shared):
    evaluator(project)
    experiment, before = project.setup(), project.fingerprint()
    bridge = proposing(project, 101, "100 ", 90, 110)
    experiment.loop(model_cmd=bridge, cluster=shared.address, workers=2, max_iterations=4)
    assert [each.value for each in experiment.history() if each.outcome == Outcome.ACCEPTED] == [90]
    found = [machines(each) for each in evaluations(experiment)]
    assert {len(each) for each in found} == {1} and set().union(*found) == {"three", "seven"}
    site, status = experiment._site, experiment.status()
    assert (status.baseline, status.best) == (100, 90), "values stay on the coordinator's scale"
    assert status.audit.proven and status.audit.low == pytest.approx(10)
    assert all(run.machine for each in evaluations(experiment, Purpose.AUDIT) for run in each.runs)
    assert not site.history.noise(site.history.epoch().record, 1), "unequal machines are not noise"
    run = evaluations(experiment)[0].runs[0]
    assert site.blobs.text(run.output) == f"score: {run.values['score']:.0f}"
    assert not list(shared.folder.rglob("ledger.db")) and project.fingerprint() == before
    # Back on this machine, a value that a worker had a part in is no yardstick.
    verdict = attempt(experiment, 95)
    assert verdict.outcome == Outcome.REJECTED and "pair" in verdict.reason


def test_what_travels_and_what_stays(tmp_path, shared):
    origin = Project.create(tmp_path / "origin", {"old.bin": "oldest"})
    origin.commit({"old.bin": os.urandom(1 << 20)})
    script = "test -x data/tool && test -L data/link && test -d data/empty && test -f linked/file || exit 1\n"
    script += 'test -z "$FACTOR" || test ! -e data/holdout.txt || exit 1\n'
    script += 'echo "score: $(($(cat value.txt) + $(cat data/extra)))"\n'
    tracked = {"value.txt": "100\n", ".gitignore": "data\nlinked\n", "large.bin": os.urandom(5 << 20)}
    origin.commit({"old.bin": None, **tracked})
    origin.git("clone", "--quiet", "--depth=2", f"file://{origin.root}", tmp_path / "project")
    project = Project(tmp_path / "project")
    project.write({"data/extra": "20", "data/tool": "", "data/holdout.txt": "sealed", "linked/file": ""})
    project.write({"eval.sh": script})
    (project.root / "data/tool").chmod(0o755)
    (project.root / "data/link").symlink_to("extra")
    (project.root / "data/empty").mkdir()
    experiment = project.setup(copy=["data"], link=["linked"], holdout_cmd="cat data/holdout.txt")
    project.write({"data/extra": "edited since, which no run sees"})
    known = set(shared.folder.glob("*/.cache/autoresearch/cluster/*"))
    bridge = proposing(project, 40, 50)
    assert experiment.run(model_cmd=bridge, cluster=shared.address).value == 60
    assert experiment.run(model_cmd=bridge, cluster=shared.address).outcome == Outcome.REJECTED
    (cache,) = set(shared.folder.glob("*/.cache/autoresearch/cluster/*")) - known
    *later, first = sorted(pack.stat().st_size for pack in cache.glob("git/objects/pack/*.pack"))
    assert 5 << 20 < first < 6 << 20, "the baseline's files, and no history"
    assert later and max(later) < 2000
    assert b"sealed" not in [path.read_bytes() for path in cache.glob("git/autoresearch/*/*/blobs/*/*")]


def test_noisy_runs_on_one_machine_take_turns(project, shared):
    # Three of the loop's workers on two Dask workers, each of which has two threads.
    script = 'mkdir "$HOME/busy" || touch "$HOME/overlap"; sleep 0.03; rmdir "$HOME/busy"\n'
    project.commit(
        {"eval.sh": script + 'echo "score: $(($(cat value.txt) * ${FACTOR:-1})).$((AR_SEED % 10))"\n'}
    )
    experiment = project.setup()
    experiment.loop(
        model_cmd=proposing(project, *range(200, 206)), cluster=shared.address, workers=3, max_iterations=6
    )
    assert {each.outcome for each in experiment.history()} == {Outcome.REJECTED}
    assert not list(shared.folder.glob("*/overlap"))


def test_a_judges_cost_comes_back(project, shared):
    judge = project.bridge('request["mode"]; print(json.dumps({"cost_usd": 0.25}))', "judge.py")
    ask = """echo '{"brief": "", "schema": {}}' | sh -c "$AR_JUDGE_CMD" >/dev/null"""
    project.commit({"eval.sh": f'test -z "$FACTOR" || {ask}\necho "score: $(cat value.txt)"\n'})
    experiment = project.setup(judge_cmd=judge)
    experiment.run(model_cmd=proposing(project, 200), cluster=shared.address)
    assert [run.cost_usd for each in evaluations(experiment) for run in each.runs] == [0.25, 0.25]
    assert experiment.status().cost_usd == 0.5


def test_a_worker_that_cannot_run_the_project_gives_no_verdict(project, shared, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "1")
    script = 'test -n "$ONLY_HERE" -o -e env/prepared || exit 3\necho "score: $(($(cat value.txt) / 1))"\n'
    project.commit({"eval.sh": script, ".gitignore": "env\n"})
    project.write({"env/file": ""})
    experiment = project.setup(link=["env"])
    options = {"model_cmd": proposing(project, 90, "1/0"), "cluster": shared.address}
    with pytest.raises(ar.ArError, match=r"On worker .* exited with status 3 on code that passed here"):
        experiment.run(**options)
    shutil.rmtree(project.root / "env")
    with pytest.raises(ar.ArError, match=r"On worker .*/env, and linked paths do not travel"):
        experiment.run(**options)
    assert not experiment.history()
    # The coordinator calibrates with the folder; then it is gone again, as on another machine.
    project.write({"env/file": ""})
    config = project.folder / "config.cfg"
    kept = [line for line in config.read_text().splitlines() if not line.startswith("prepare_cmd")]
    config.write_text("\n".join([*kept, "prepare_cmd: test -e env || { mkdir env; touch env/prepared; }\n"]))
    experiment.audit()  # which also decides the candidate that was left
    shutil.rmtree(project.root / "env")
    assert experiment.run(**options).outcome == Outcome.CRASHED
    assert evaluations(experiment)[-1].runs[-1].machine


def test_a_worker_killed_in_mid_trial_costs_a_retry(project, empty, started, home):
    # The fifth run on a worker hangs: two pairs are on record by then.
    evaluator(project, when='[ "$(echo >> "$HOME/runs"; wc -l < "$HOME/runs")" -eq 5 ]')
    experiment = project.setup(require=["score<=1000"])
    (project.root.parent / "hang").touch()
    empty.add("three", FACTOR="3")
    loop = started(
        project,
        "loop",
        "--cluster",
        empty.address,
        "--model-cmd",
        proposing(project, 90),
        "--max-iterations",
        1,
    )
    pid, name = hanging(project)
    empty.kill(name)
    wait_for(lambda: not is_running(pid), 10)
    wait_for(lambda: experiment.status().state == "waiting")
    assert "no worker" in experiment.status().stop_reason and not experiment.history()
    # This one shares the coordinator's cache, and so its turns on the machine.
    empty.add("seven", FACTOR="7", AUTORESEARCH_CACHE=home / ".cache/autoresearch")
    output = loop.communicate(timeout=60)[0]
    assert loop.returncode == 0 and "no worker" in output and "has joined" in output, output
    assert [(each.outcome, each.value) for each in experiment.history()] == [(Outcome.ACCEPTED, 90)]
    assert [machines(each) for each in evaluations(experiment)] == [{"three"}] * 2 + [{"seven"}] * 2
    assert experiment.status().audit.proven
    site = experiment._site
    assert not site.history.noise(site.history.epoch().record, 1)


def test_a_batch_job_that_is_ended_is_no_crash(project, empty, started):
    evaluator(project)
    experiment = project.setup()
    (project.root.parent / "hang").touch()
    empty.add("three", FACTOR="3")
    started(project, "run", "--cluster", empty.address, "--model-cmd", proposing(project, 90))
    pid, name = hanging(project)
    os.killpg(os.getpgid(pid), signal.SIGTERM)  # every process gets the signal, and the evaluator goes first
    wait_for(lambda: not is_running(pid))
    empty.kill(name, signal.SIGTERM)
    wait_for(lambda: experiment.status().state != "running")
    assert experiment.status().state == "waiting" and not experiment.history()


def test_stopping_and_losing_the_scheduler_leave_the_candidate_undecided(project, empty, started, shared):
    evaluator(project)
    experiment, hang = project.setup(), project.root.parent / "hang"
    loop = started(project, "loop", "--cluster", empty.address, "--model-cmd", proposing(project, 90))
    wait_for(lambda: experiment.status().state == "waiting")
    loop.send_signal(signal.SIGINT)
    assert "Ctrl-C" in loop.communicate(timeout=10)[0] and loop.returncode == 0

    hang.touch()
    loop = started(project, "resume", "--cluster", shared.address)
    pid, _ = hanging(project)
    assert experiment.stop()
    wait_for(lambda: not is_running(pid), 10)

    loop = started(project, "resume", "--cluster", empty.address)
    wait_for(lambda: experiment.status().state == "waiting")
    empty.kill("scheduler")
    output = loop.communicate(timeout=30)[0]
    assert loop.returncode == 1 and "Lost the Dask scheduler" in output and "Traceback" not in output, output
    assert not experiment.history()
    assert experiment.run(model_cmd="false", cluster=shared.address).outcome == Outcome.ACCEPTED


def test_a_worker_with_another_ar_or_none_is_named(project, empty, tmp_path):
    other = tmp_path / "other"
    (other / "ar").mkdir(parents=True)
    (other / "ar/__init__.py").touch()
    empty.add("odd", PYTHONPATH=other)
    experiment, options = project.setup(), {"model_cmd": proposing(project, 90), "cluster": empty.address}
    with pytest.raises(ar.ArError, match="cannot import ar .* Install the same ar"):
        experiment.run(**options)
    shutil.copytree(ROOT / "ar", other / "ar", dirs_exist_ok=True)
    (other / "ar/measure/newer.py").write_text("# newer\n")
    with pytest.raises(ar.ArError, match="another version of ar"):
        experiment.run(**options)
    assert not experiment.history()


def test_no_scheduler_and_no_extra(project, monkeypatch):
    import dask

    experiment = project.setup()
    with socket.socket() as unanswered, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        unanswered.bind(("127.0.0.1", 0))
        options = {"model_cmd": "true", "cluster": f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"}
        with pytest.raises(ar.ArError, match="Cannot reach a Dask scheduler .* `dask scheduler`"):
            experiment.run(**options)
    mistyped = project.run(
        "run", "--model-cmd", "true", "--cluster", "tpc://127.0.0.1:x", status=1, timeout=20
    )
    assert "unknown address scheme" in mistyped.stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ar.ArError, match=r"\[cluster\]"):
        experiment.run(**options)


class Hopping:
    """A trial that is moved to another machine for every pair."""

    def __init__(self, rng, places, ratio, sigma):
        self.rng, self.places, self.ratio, self.sigma = rng, cycle(places), ratio, sigma

    def _run(self, value):
        return value * self.factor * math.exp(self.rng.gauss(0, self.sigma))

    def candidate(self):
        self.machine, self.factor = next(self.places)
        return self._run(100 * self.ratio)

    def pair(self):
        new = self.candidate()
        return self._run(100), new


@pytest.mark.parametrize("seen", [0, 20])
@pytest.mark.parametrize(("ratio", "fewest", "most"), [(1.0, 0, 0.02), (0.85, 0.95, 1)])
def test_a_worker_is_held_to_its_own_noise(seen, ratio, fewest, most):
    """By the coordinator's, which is 50 times lower, more than a tenth of useless changes would be kept."""
    rng, kept = Random(1), 0
    standing = Standing(Scale(Direction.LOWER, relative=True), 100.0, (0.0014, -0.0014) * 40)
    for _ in range(300):
        known = [(Machine(str(n), tuple(rng.gauss(0, 0.07) for _ in range(seen))), n) for n in (1, 3, 7)]
        trial = Hopping(rng, known, ratio, 0.05)
        ruling = decide(trial, standing, Policy(), where=lambda trial=trial: trial.machine)
        kept += ruling.outcome == Outcome.ACCEPTED
        assert not ruling.differences and ruling.incumbent is None
    assert fewest <= kept / 300 <= most
