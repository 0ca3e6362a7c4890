"""Finding out what a worktree needs before the baseline runs in it, and is really what is measured."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from ar.errors import ArError
from ar.experiment import calibration, canary, folder
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.git import checkout
from ar.measure import provisions
from ar.measure.environment import joined_path
from ar.records import Run
from ar.store.config import Config


def first_that_works(
    site: Site, asked: Config, lacking: list[str], progress: Callable[[str], None]
) -> tuple[Config, Bench, list[Run], list[canary.Wreck]]:
    """Try each way of furnishing the worktree until the baseline runs and the canary moves it."""
    failures: list[ArError] = []
    for config, search_path in furnishings(site, asked, lacking):
        bench = Bench(
            site,
            folder.freeze(site, config, None),
            search_path,
            config.timeout,
            "setup",
            hidden=folder.hidden(site, config),
        )
        bench.remove()
        try:
            progress("Running the baseline" + (", with other untracked files" if failures else ""))
            first = calibration.first_run(bench, site.created.baseline)
            progress("Repeating it to measure the noise")
            runs = calibration.calibrate(bench, first, config.calibration_runs)
            if asked.skip_canary:
                return config, bench, runs, []
            progress("Breaking the targets on purpose, to prove that they are what is measured")
            wrecks = canary.wreck(calibration.knowing(bench, first), folder.targets(site, config), runs)
            canary.require_movement(bench, wrecks)
            guessed = {*config.copy, *config.link} - {*asked.copy, *asked.link}
            canary.require_fresh_checks(wrecks, sorted(filter(provisions.is_output, guessed)))
            return config, bench, runs, wrecks
        except (calibration.Unmeasurable, canary.Unmoved) as failure:
            failures.append(failure)
            if isinstance(failure, calibration.Unmeasurable) and failure.run.timed_out:
                break
    raise next((failure for failure in failures if isinstance(failure, canary.Unmoved)), failures[0])


def furnishings(site: Site, asked: Config, lacking: list[str]) -> Iterator[tuple[Config, str]]:
    root, users_path = site.repo.root, os.environ.get("PATH", os.defpath)
    named = site.from_root((*asked.copy, *asked.link), "path")
    free = [p for p in lacking if not checkout.overlaps(p, named)]
    # An environment that the user has not activated is still the likeliest home of their packages.
    environments = [root / path / "bin" for path in lacking if provisions.is_python_environment(root / path)]
    paths = dict.fromkeys(
        [joined_path(users_path), *(joined_path(str(each), users_path) for each in environments[:2])]
    )
    # A prepare command installs things itself, and must not do so through a link into the checkout.
    found = provisions.choices(root, free)
    if asked.prepare_cmd:
        found = [provisions.Provisions(), *(provisions.Provisions(each.copy) for each in found if each.copy)]
    for choice in found:
        copy, link = (tuple(map(site.from_project, paths_)) for paths_ in (choice.copy, choice.link))
        for search_path in paths:
            yield replace(asked, copy=asked.copy + copy, link=asked.link + link), search_path
