"""The status as text: for a terminal of 80 columns, as CSV, and as Markdown."""

import csv
import io
import re
import textwrap
import time
from collections.abc import Sequence

from ar.experiment.site import Site
from ar.records import Answered, Decision, Imported, LoopStarted, LoopStopped, Outcome, Staged, State
from ar.report.status import Status
from ar.text import cell, count, dollars, duration, number, one_line, percent

WIDTH, LABEL, SPARKS = 80, 10, 60
HEADER = ("Domain", "Experiment", "Metric", "Runs", "Kept", "Discarded", "Crashed", "Best", "Change")


def terminal(site: Site, status: Status) -> str:
    """What matters most comes first: the gain, what backs it, the night, the diff, the failures."""
    if site.history.epoch().record.protocol.objective.metric == "":  # a study, or a build before its tests
        last = site.ledger.last(Answered)
        plain = [
            ("Built", _built(site)),
            ("Loop", _night(site, status)),
            ("Cost", _cost(status)),
            ("Latest", one_line(last.record.reason, 300) if last else ""),
        ]
        plain.append(("Results", f"autoresearch report {site.name} --open"))
        return "\n".join([site.name, *(_row(label, text) for label, text in plain if text)])
    epoch, audit = site.history.epoch().record, status.audit
    recent = [entry.record for entry in site.ledger.find(Decision, epoch=epoch.number, newest=SPARKS)]
    improved = (
        status.best != status.baseline or epoch.start.commit != site.created.baseline or status.kept > 0
    )
    gain = "Nothing has been kept yet."
    if status.imported:
        gain = "Imported from another tool's log, so nothing is proven."
    elif improved:
        gain = f"Unproven: not audited yet (autoresearch audit {site.name})."
    checks = "None set."
    if epoch.protocol.checks_cmd:
        checks = f"The champion passed. They stopped {count(status.checks_failed, 'attempt')}."
    if epoch.blind_checks:
        checks = "They protect nothing: at setup they passed with the targets broken."
    # Stored values drift with the machine's load. The audit's were measured side by side.
    was, now = (audit.baseline, audit.champion) if audit and audit.pairs else (status.baseline, status.best)
    staged, skipped = site.ledger.last(Staged), site.ledger.last(Imported)
    rows = [
        ("Gain", audit.summary if audit else gain),
        (
            "Metric",
            f"{status.metric}: {number(was)} → {number(now)} ({status.direction} is better)",
        ),
        ("Stages", staged.record.reason if staged else ""),
        ("Checks", "" if status.imported else checks),
        ("Holdout", f"{audit.holdout}. {audit.holdout_reason}" if audit and audit.holdout else ""),
        ("Loop", _night(site, status)),
        ("Cost", _cost(status)),
        (
            "Attempts",
            f"{status.attempts:,}: {status.kept:,} kept, {_discarded(status):,} discarded, {status.crashed:,} crashed",
        ),
        ("Latest", sparkline([each.value for each in reversed(recent)])),
        (
            "Skipped",
            f"{count(len(skipped.record.skipped), 'row')} of {skipped.record.file}"
            if skipped and skipped.record.skipped
            else "",
        ),
        (
            "Take it",
            f"autoresearch apply {site.name} [--preview]" if improved and not status.imported else "",
        ),
    ]
    if staged and (built := _built(site)):
        unclaimed = () if epoch.protocol.checks_cmd else ("Gain", "Metric", "Checks")
        rows = [("Built", built), *(row for row in rows if row[0] not in unclaimed)]
    failed = [each for each in recent if each.outcome in (Outcome.CRASHED, Outcome.CHECKS_FAILED)]
    rows += [
        ("Failed" if n == 0 else "", one_line(f"#{each.attempt} {each.reason}", WIDTH - LABEL - 2))
        for n, each in enumerate(failed[:3])
    ]
    return "\n".join([site.name, *(_row(label, text) for label, text in rows if text)])


def sparkline(values: Sequence[float | None]) -> str:
    """An x is an attempt with no value. Heights go by rank, so that one wild value does not flatten the rest."""
    levels = sorted({value for value in values if value is not None})
    bars = {value: "▁▂▃▄▅▆▇█"[7 * rank // max(1, len(levels) - 1)] for rank, value in enumerate(levels)}
    return "".join("x" if value is None else bars[value] for value in values)


def as_csv(statuses: Sequence[Status]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([HEADER, *map(_cells, statuses)])
    return text.getvalue()


def as_markdown(statuses: Sequence[Status]) -> str:
    rows = [[re.sub(r"[\\|*`<\[&]", r"\\\g<0>", text) for text in _cells(status)] for status in statuses]
    return "".join(f"| {' | '.join(row)} |\n" for row in (HEADER, ["---"] * len(HEADER), *rows))


def _cells(status: Status) -> list[str]:
    change = (
        percent(status.audit.gain_percent).lstrip("+") if status.audit and status.audit.proven else "unproven"
    )
    counts = (status.attempts, status.kept, _discarded(status), status.crashed)
    best = "N/A" if status.best is None else repr(status.best)
    return [*status.experiment.split("/"), cell(status.metric), *map(str, counts), best, change]


def _discarded(status: Status) -> int:
    return status.attempts - status.kept - status.crashed


def _built(site: Site) -> str:
    """Empty unless the experiment is a build."""
    from ar.build import phases

    needs = phases.requirements(site)
    met = f"{sum(each.met for each in needs)} of {count(len(needs), 'requirement')} met"
    if phases.awaits_review(site):
        return "The plan and the tests await your review (autoresearch phase approve)."
    return f"{met}, by the frozen tests (autoresearch phase)." if needs else ""


def _night(site: Site, status: Status) -> str:
    started = site.ledger.last(LoopStarted)
    if not started:
        return "ready. No loop has run."
    stopped = site.ledger.last(LoopStopped, after=started.seq)
    ended = stopped.time if stopped else time.time()
    if status.state == State.DIED:
        ended = next(site.ledger.rows(after=site.ledger.head()[0] - 1)).time
    since = time.strftime("%a %H:%M", time.localtime(started.time))
    return f"{status.state}; {duration(ended - started.time)} from {since}. {one_line(status.stop_reason or '', 400)}"


def _cost(status: Status) -> str:
    if status.cost_usd is None:
        return f"unknown ({count(status.unpriced_calls, 'call')} without a price)"
    more = f", and {count(status.unpriced_calls, 'call')} of unknown price" if status.unpriced_calls else ""
    return dollars(status.cost_usd) + more if status.cost_usd else ""


def _row(label: str, text: str) -> str:
    indents = {"initial_indent": f"  {label:<{LABEL}}", "subsequent_indent": " " * (LABEL + 2)}
    return textwrap.fill(one_line(text), WIDTH, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
