"""The bootstrap: proving that the acceptance tests fail on the skeleton, then freezing them."""

import json
import posixpath
import shlex
from collections.abc import Mapping

import yaml

from ar import files, resources
from ar.build import plan as plans
from ar.build.plan import Plan
from ar.errors import ArError
from ar.experiment import folder, furnish
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.git import checkout, trees
from ar.measure import jobs, metrics
from ar.records import Role
from ar.store.config import Config
from ar.text import some, tail


def editable(plan: Plan, own_tests: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        path for path in (*plan.files, *plan.tests, *plan.support) if not checkout.is_within(path, own_tests)
    )


def evaluator(site: Site) -> str:
    return shlex.join(["python3", posixpath.join(checkout.FOLDER, site.name, "evaluate.py")])


def run_tests(site: Site, commit: str) -> tuple[dict[str, float], str]:
    """Each component's pass rate and number of tests, and what the first failing one printed."""
    asked = Config(
        target=("-",), evaluate_cmd=evaluator(site), time_budget_minutes=folder.read(site).time_budget_minutes
    )
    config, search_path = next(furnish.furnishings(site, asked, checkout.snapshot(site.repo, ())[1]))
    bench = Bench(site, folder.freeze(site, config, None), search_path, config.timeout, "phase")
    with jobs.turn(alone=False):
        run = bench.execute(Role.CANDIDATE, commit, config.evaluate_cmd, 0)
    output = site.blobs.text(run.output)
    return metrics.all_values(output), tail(output, 30, 3000)


def prove(site: Site, plan: Plan, tree: str, own_tests: tuple[str, ...], budget: int) -> str:
    """Freeze the tests and write the curriculum, or raise what is wrong. Returns the evidence."""
    baseline, allowed = site.created.baseline, site.from_root(editable(plan, own_tests), "file")
    changed, protected = (
        [each.path for each in trees.changes(site.repo, baseline, tree)],
        site.from_root(own_tests, "test"),
    )
    if outside := [
        p for p in changed if not checkout.is_within(p, allowed) or checkout.is_within(p, protected)
    ]:
        raise ArError(f"{some(outside)} is not among the files that the skeleton may hold.")
    wanted = (*plan.files, *plan.tests, *plan.support)
    if absent := [
        path for path in wanted if not trees.listing(site.repo, tree, site.from_root([path], "file"))
    ]:
        raise ArError(f"{some(absent)} is in the plan, but not in the skeleton.")
    _write_evaluator(site, plan, {})
    found, output = run_tests(site, trees.commit(site.repo, tree, [baseline], "Skeleton"))
    totals = {each.name: int(found.get(f"{each.name}.tests", 0)) for each in plan.components}
    if idle := [name for name, total in totals.items() if not total]:
        raise ArError(
            f"No tests ran for {some(idle)}. On the skeleton they must load, run and fail.\n{output}"
        )
    if toothless := [name for name in totals if found[name] == 1]:
        raise ArError(f"The tests of {some(toothless)} pass on the skeleton, so they prove nothing.")
    together = max(int(found.get(f"{plans.SUITE}.tests", 0)), *totals.values())
    _write_evaluator(site, plan, {**totals, plans.SUITE: together})
    stages = plans.curriculum(plan, evaluator(site), budget)
    files.write_atomic(site.folder / folder.CURRICULUM, yaml.safe_dump(stages, sort_keys=False).encode())
    return "On the skeleton: " + ", ".join(
        f"{name} passes {found[name] * total:.0f} of {total}" for name, total in totals.items()
    )


def _write_evaluator(site: Site, plan: Plan, totals: Mapping[str, int]) -> None:
    parts = [*((each.name, each.tests) for each in plan.components), (plans.SUITE, plan.tests)]
    rows = [
        {"name": name, "command": plan.command(tests), "total": totals.get(name, 0)} for name, tests in parts
    ]
    files.write_atomic(site.folder / "tests.json", json.dumps(rows, indent=1).encode())
    for source in (
        resources.folder("templates") / "build/evaluate.py",
        resources.folder("evaluators") / "test_pass_rate.py",
    ):
        files.write_atomic(site.folder / source.name, source.read_bytes())
