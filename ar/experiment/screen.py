"""Why a candidate is invalid, and so must not be measured."""

from ar.experiment import folder
from ar.experiment.site import Site
from ar.git import checkout
from ar.records import Candidate, Decision, Epoch, Settings
from ar.store.config import Config
from ar.text import count, number, some

WIDEST = "architectural"


def fault(site: Site, config: Config, epoch: Epoch, candidate: Candidate) -> str | None:
    if candidate.lease.conflicts and "\n+<<<<<<< ours" in site.blobs.text(candidate.patch):
        return f"Conflict markers are left in {some(candidate.lease.conflicts)}."
    return _out_of_bounds(site, config, epoch, candidate) or _too_large(site, candidate)


def _too_large(site: Site, candidate: Candidate) -> str | None:
    limits, answer = folder.strategy_tables(site).mutations, candidate.answer
    kind = next(name for name in (answer.mutation, answer.category, WIDEST) if name in limits)
    limit, files, lines = limits[kind], len(candidate.paths), candidate.added + candidate.removed
    if files <= limit.files and lines <= limit.lines:
        return None
    return (
        f"It changes {count(lines, 'line')} in {count(files, 'file')}; a change of type {kind} may touch "
        f"{limit.lines} in {limit.files}. Make it smaller, or name its real type."
    )


def _out_of_bounds(site: Site, config: Config, epoch: Epoch, candidate: Candidate) -> str | None:
    if not candidate.paths:
        return "Nothing was changed. Only edits in the task's workdir count, and none to ignored files or submodules."
    targets, frozen = folder.targets(site, config), {file.path for file in epoch.protocol.files}
    provided = (*epoch.protocol.copy, *epoch.protocol.link, *folder.hidden(site, config))
    outside = [
        site.from_project(path)
        for path in candidate.paths
        if not checkout.is_within(path, targets)
        or path in frozen
        or (checkout.is_test(path) and not checkout.is_within(path, filter(checkout.is_test, targets)))
        or checkout.FOLDER in path.split("/")
        or (path not in targets and checkout.is_within(path, provided))
    ]
    if outside:
        return f"Changed {some(outside)}. Only {some(config.target)} may change, and never the evaluator or tests."
    return None


def repeat(site: Site, epoch: Epoch, tree: str) -> str | None:
    if earlier := site.ledger.last(Decision, tree=tree, epoch=epoch.number):
        was = earlier.record
        if was.value is None and site.ledger.last(Settings, after=earlier.seq):
            return None  # the user may have mended what made it fail, such as the time budget
        return f"The same code as attempt {was.attempt}, which was {was.outcome}: {was.reason}"
    if tree == epoch.start_tree:
        return f"The same code as the baseline, which measured {number(epoch.start.value)}."
    return None
