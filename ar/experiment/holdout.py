"""The holdout: a second evaluator that the proposer never sees, and that is run for one champion only."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ar import files, shell
from ar.errors import ArError
from ar.experiment import epochs, folder
from ar.experiment.site import Site
from ar.experiment.trial import RecordedTrial, RunFailed
from ar.git import checkout, trees
from ar.measure.intervals import gain_interval
from ar.records import Audited, Commitment, Epoch, HoldoutVerdict, Purpose, Revealed, Role
from ar.store.config import Config
from ar.text import percent

RULE = "Passed if the 95% interval of the champion's gain over the baseline lies above zero."

# At the start of a word, so not in threshold_output.py.
_NAMED_AS_SUCH = re.compile(r".*?((?<![A-Za-z])[hH]|(?<=[a-z])H)(?i:[oe]ld[-_]?out)[^/]*")


def with_hidden_files(site: Site, config: Config, paths: Sequence[str]) -> Config:
    """Also hide the files that only the holdout's command names, and those of `paths` that are named for it."""
    if not config.holdout_cmd:
        return config

    def named(*commands: str) -> set[str]:
        found = (path for command in commands for path in shell.named_paths(command, site.project))
        return set(filter(None, map(site.repo.relative, found)))

    public = [config.evaluate_cmd, config.checks_cmd, *shell.wrapped_commands(config.evaluate_cmd)]
    # A folder in which the user hid something is not meant to be hidden whole.
    needed = named(*public) | {*folder.targets(site, config), *folder.hidden(site, config)}
    own = [site.repo.relative(path) or "" for path in site.folder.glob("*")]
    called = {match[0] for path in (*paths, *own) if (match := _NAMED_AS_SUCH.match(path))}
    secret = sorted(
        path
        for path in named(config.holdout_cmd) | called
        if not any(checkout.is_within(n, [path]) for n in needed)
    )
    return replace(config, hidden=tuple(dict.fromkeys((*config.hidden, *map(site.from_project, secret)))))


def spend(site: Site, config: Config, epoch: Epoch, audited: Audited) -> None:
    # What it names may be newer than the experiment, and so in no commit.
    named = set(folder.hidden(site, with_hidden_files(site, config, ()))) - set(folder.hidden(site, config))
    newer = [path for path in sorted(named) if not trees.listing(site.repo, audited.commit, [path])]
    config = replace(config, hidden=(*config.hidden, *map(site.from_project, newer)))
    hidden = folder.hidden(site, config)
    claim = f"Attempt {audited.attempt} gains {percent(audited.gain_percent)} over the baseline."
    commitment = Commitment(_handle(site, config, hidden), claim, RULE, audited.commit, holdout=True)
    if committed := site.history.commit_to(commitment):
        site.ledger.append(
            _reveal(site, config, epoch, audited, committed.id, commitment.handle), commitment=committed.id
        )


def _handle(site: Site, config: Config, hidden: Sequence[str]) -> str:
    """Names this holdout. New data, or a new command, is a new one."""
    digest = hashlib.sha256(config.holdout_cmd.encode())
    for top in (site.repo.root / path for path in hidden):
        if not top.exists():
            raise ArError(f"The holdout needs {top}, which is gone. Restore it, then audit again.")
        for path in filter(Path.is_file, [top, *sorted(top.rglob("*"))]):
            if not checkout.is_litter(str(path)):
                with path.open("rb") as file:
                    for chunk in iter(lambda: file.read(1 << 20), b""):
                        digest.update(chunk)
    return digest.hexdigest()[:16]


def _reveal(
    site: Site, config: Config, epoch: Epoch, audited: Audited, commitment: str, handle: str
) -> Revealed:
    public = epoch.protocol
    protocol = replace(
        public,
        evaluate_cmd=config.holdout_cmd,
        objective=replace(public.objective, metric=config.holdout_metric or config.metric),
        metric_grep="",
        secondary=(),
        constraints=(),
        copy=(
            *public.copy,
            *(p for p in folder.hidden(site, config) if not checkout.is_within(p, public.copy + public.link)),
        ),
    )
    bench = replace(
        epochs.bench_for(site, config, epoch, "sealed"), protocol=protocol, units={}, baseline=None, hidden=()
    )
    commits = {Role.CANDIDATE: audited.commit, Role.INCUMBENT: epoch.baseline.commit}
    trial = RecordedTrial(
        bench,
        replace(epoch, protocol=protocol),
        audited.attempt,
        commits,
        Purpose.HOLDOUT,
        {"commitment": commitment},
    )
    files.remove(bench.originals)  # those of an earlier holdout with the same command
    try:
        with trial.turn(alone=True):
            found = gain_interval(epochs.scale(epoch), trial.pairs(config.audit_pairs))
    except RunFailed as failure:
        why = str(failure).replace("evaluator", "holdout", 1)
        return Revealed(
            handle, HoldoutVerdict.CRASHED, f"{why} Its output is in {site.blobs.path(failure.run.output)}"
        )
    finally:
        bench.remove()
        files.remove(bench.originals)
    if found.proven:
        verdict = HoldoutVerdict.PASSED
    elif found.gain_percent <= 0 or found.high < audited.low:
        verdict = HoldoutVerdict.OVERFITTED
    else:
        verdict = HoldoutVerdict.INCONCLUSIVE
    spread = "exact" if found.low == found.high else f"{percent(found.low)} to {percent(found.high)}"
    reason = f"{percent(found.gain_percent)} on the holdout ({spread})."
    return Revealed(handle, verdict, reason, found.gain_percent, found.low, found.high)
