"""Taking the champion's changes into the user's files: the one step that writes to the checkout."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.errors import ArError
from ar.experiment import folder, views
from ar.experiment.claim import claim
from ar.experiment.site import Site
from ar.git import checkout, trees
from ar.records import Ablation
from ar.store.proof import Proof
from ar.text import some


@dataclass(frozen=True)
class Applied:
    files: tuple[str, ...]
    """From the top of the repository. Empty if there was nothing to take, or it had been taken."""
    diff: str
    written: bool
    warnings: tuple[str, ...]
    audit: Proof | None
    branch: str | None = None


def apply(site: Site, *, preview: bool = False, minimal: bool = False) -> Applied:
    """Merge baseline→champion into the working tree. The index is left alone; a conflict writes nothing."""
    repo, champion = site.repo, _chosen(site, minimal)
    paths = sorted({change.path for base in _bases(site) for change in trees.changes(repo, base, champion)})
    ours = checkout.current_files(repo, site.created.baseline, paths)
    merged = trees.merge(repo, _nearest(site, ours), ours, champion)
    if merged.conflicts:
        raise ArError(
            f"Your edits to {some(merged.conflicts)} overlap the champion's, so nothing was written. Undo them "
            f"and apply again, or commit them and resolve the conflict with `git merge {site.branch}`."
        )
    changes = trees.changes(repo, ours, merged.tree)
    if obstacles := _in_the_way(repo.root, changes):
        raise ArError(
            f"Nothing was written, because {some(obstacles)} of yours is where the champion puts a file or a "
            "folder. Move it and apply again, or use --branch."
        )
    diff = trees.patch(repo, ours, merged.tree).decode(errors="replace")
    found = claim(site)
    warnings = _warnings(site, champion, found) if changes else ()
    if not preview:
        _write(site, changes)
        repo.set_ref(f"{site.refs}/applied", champion)
    return Applied(
        tuple(change.path for change in changes),
        diff,
        bool(changes) and not preview,
        warnings,
        found,
    )


def to_branch(site: Site, name: str, *, preview: bool = False, minimal: bool = False) -> Applied:
    """A new branch on the user's HEAD, with a commit for each kept change and the evidence in its message."""
    repo, champion, ref = site.repo, _chosen(site, minimal), f"refs/heads/{name}"
    branches = repo.line("for-each-ref", "--format=%(refname)", "refs/heads").split()
    taken = checkout.overlaps(ref, branches)
    if taken or repo.run("check-ref-format", ref)[0] or name in ("HEAD", "@") or name.startswith("-"):
        raise ArError(f"{name!r} is taken, or is not a name for a branch. Pick another.")
    head, found = repo.line("rev-parse", "HEAD"), claim(site)
    evidence = f"Audit of all the changes: {found.summary}" if found else "Not audited, so no gain is proven."
    evidence += f"\nHoldout: {found.holdout}. {found.holdout_reason}" if found and found.holdout else ""
    whole = [(champion, f"Improve {site.history.epoch().record.protocol.objective.metric}")]
    base = _nearest(site, head)
    # Steps that conflict one by one may still apply as a whole.
    for steps in ((not minimal and _kept_steps(site, base, champion)) or whole, whole):
        tip, before = head, base
        for commit, message in steps:
            merged = trees.merge(repo, before, tip, commit)
            if merged.conflicts:
                break
            if merged.tree != trees.tree_of(repo, tip):
                tip = trees.commit(repo, merged.tree, [tip], f"{message}\n\n{evidence}\n", as_user=True)
            before = commit
        else:
            break
    else:
        raise ArError(
            f"HEAD and the champion both changed {some(merged.conflicts)}, so no branch was made. If setup saw "
            "uncommitted work there, commit it first; or use `autoresearch apply` on the working tree."
        )
    paths = tuple(change.path for change in trees.changes(repo, head, tip))
    if written := bool(paths) and not preview:
        repo.read("update-ref", ref, tip, "")
    diff = trees.patch(repo, head, tip).decode(errors="replace")
    return Applied(paths, diff, written, _warnings(site, champion, found), found, name)


def _bases(site: Site) -> list[str]:
    """After an earlier apply, the user's files may descend from that champion rather than from the baseline."""
    return [site.created.baseline, *filter(None, [site.repo.resolve(f"{site.refs}/applied")])]


def _nearest(site: Site, ours: str) -> str:
    return min(_bases(site), key=lambda base: sum(trees.lines_changed(trees.patch(site.repo, base, ours))))


def _chosen(site: Site, minimal: bool) -> str:
    epoch = site.history.epoch().record
    if epoch.imported:
        if not site.created.inherited:
            raise ArError(
                f"{site.name} has only another tool's log, and no kept code that your files lack. "
                f"`autoresearch history {site.name} --json` lists the commits that the log names."
            )
        return site.created.inherited
    champion = site.history.champion(epoch).commit
    if not minimal:
        return champion
    if not (ablation := site.ledger.last(Ablation, champion=champion)):
        raise ArError(f"This champion has not been ablated. Run `autoresearch ablate {site.name}` first.")
    return ablation.record.minimal


def _kept_steps(site: Site, base: str, champion: str) -> list[tuple[str, str]]:
    """The champions on the way to this one, each with its message."""
    line = set(site.repo.line("rev-list", f"{base}..{champion}").split())
    steps = (
        [(site.created.inherited, f"Take what {site.branch} had kept")]
        if site.created.inherited in line
        else []
    )
    for attempt in site.history.attempts(promoted=True):
        if attempt.decision.commit in line:
            metric = site.history.epoch(attempt.decision.epoch).record.protocol.objective.metric
            steps.append((attempt.decision.commit, views.commit_message(attempt, metric)))
    return steps


def _warnings(site: Site, champion: str, found: Proof | None) -> tuple[str, ...]:
    warnings = []
    config, epoch, stage = folder.read(site), site.history.epoch().record, folder.stage(site)
    if config.spec and not config.checks_cmd:  # a build with nothing to optimise claims no gain
        warnings += [f"The build is not finished: it is at {stage.name}."] if stage else []
    elif not found:
        warnings.append(
            f"The gain is unproven: this champion has no audit. Run `autoresearch audit {site.name}`."
        )
    elif not found.proven:
        warnings.append(found.summary)
    if config.spec:
        warnings += _gaps_of_a_build(site, champion)
    if epoch.blind_checks:
        warnings.append("The checks passed with the targets broken, so they say nothing about this change.")
    tree, _ = checkout.snapshot(site.repo, folder.targets(site, config))
    measured = [site.created.baseline, champion, site.repo.resolve(f"{site.refs}/applied") or champion]
    differing = set.intersection(
        *({change.path for change in trees.changes(site.repo, each, tree)} for each in measured)
    )
    differing = {path for path in differing if not re.fullmatch(r"report.*\.(html|md)", Path(path).name)}
    frozen = [file.path for file in epoch.protocol.files]
    if moved := sorted(
        path for path in differing if not checkout.is_within(path, (*frozen, *folder.hidden(site, config)))
    ):
        warnings.append(
            f"Your code has moved on since it was measured ({some(moved, 4)}), so the gain may differ."
        )
    return tuple(warnings)


def _gaps_of_a_build(site: Site, champion: str) -> Iterator[str]:
    if skipped := site.history.staged().skipped:
        yield f"The build skipped {some(skipped)}. `autoresearch phase {site.name}` lists what is not met."
    run = site.from_root([path for stage in folder.curriculum(site) for path in stage.tests], "test")
    tests = filter(checkout.is_test, trees.listing(site.repo, site.created.baseline, [site.created.subdir]))
    others = [path for path in tests if "test" in Path(path).name and not checkout.is_within(path, run)]
    if others and any(change.before for change in trees.changes(site.repo, site.created.baseline, champion)):
        yield f"The build changed existing files, and never ran {some(others, 4)}. Run your own tests."


def _in_the_way(root: Path, changes: list[trees.Change]) -> list[str]:
    """What the changes do not delete: in a folder that becomes a file, or in the place of a folder they need."""
    found: set[Path] = set()
    for path in (Path(change.path) for change in changes if change.after):
        if (root / path).is_dir() and not (root / path).is_symlink():
            found.update((root / path).rglob("*"))
        found.update(root / above for above in path.parents)
    files_ = (str(each.relative_to(root)) for each in found if each.is_symlink() or each.is_file())
    deleted = {change.path for change in changes if not change.after}
    return sorted(path for path in files_ if path not in deleted and not checkout.is_litter(path))


def _write(site: Site, changes: list[trees.Change]) -> None:
    # Everything is read before anything is written, so that a failure leaves the checkout as it was.
    contents = {
        change.path: _working_form(site, change.path, change.after) for change in changes if change.after
    }
    for change in sorted(changes, key=lambda change: change.after is not None):
        place = site.repo.root / change.path
        if place.is_dir() and not place.is_symlink():
            files.remove(place)
        if not change.after or change.after.mode == trees.SYMLINK:
            place.unlink(missing_ok=True)
        if change.after and change.after.mode == trees.SYMLINK:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(os.fsdecode(contents[change.path]))
        elif change.after:
            mode = place.stat().st_mode & 0o777 if place.is_file() else 0o644
            if not change.before or change.before.mode != change.after.mode:
                mode = mode | (mode & 0o444) >> 2 if change.after.mode == "100755" else mode & 0o666
            files.write_atomic(place, contents[change.path], mode)


def _working_form(site: Site, path: str, file: trees.File) -> bytes:
    if not file.is_regular:
        return trees.content(site.repo, file)
    content = site.repo.read("cat-file", "--filters", f"--path={path}", file.blob)
    # git may have stored a file that the user keeps with CRLF without it.
    old = (site.repo.root / path).read_bytes() if (site.repo.root / path).is_file() else b""
    if b"\r" not in content and b"\0" not in content and 0 < old.count(b"\r\n") == old.count(b"\n"):
        return content.replace(b"\n", b"\r\n")
    return content
