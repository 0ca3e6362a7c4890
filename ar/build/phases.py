"""Where a build stands, derived from its records; and skipping or resetting a phase, which only append."""

from dataclasses import dataclass, replace
from pathlib import Path

from ar import files, resources
from ar.build.plan import OPTIMIZE, SUITE, Plan
from ar.errors import ArError
from ar.experiment import birth, folder
from ar.experiment.site import Site, check_name
from ar.records import Decision, Direction, Objective, Record, Staged, Strategy, Word
from ar.store.config import Config
from ar.store.history import version
from ar.text import some

PHASES = ("research", "architect", "bootstrap", "build", "test", "optimize", "report")


class Standing(Word):
    PENDING = "pending"
    DONE = "done"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Specified(Record):
    own_tests: tuple[str, ...]
    review: bool
    budget: int
    """Attempts for each component."""


@dataclass(frozen=True)
class Phased(Record):
    """One of the phases that are not stages of the curriculum, or the user's `review`, changed its standing."""

    phase: str
    standing: Standing
    evidence: str


@dataclass(frozen=True)
class Phase:
    name: str
    standing: Standing
    evidence: str


@dataclass(frozen=True)
class Requirement:
    component: str
    text: str
    met: bool


def create(where: Path, spec: Path, name: str, asked: Specified) -> Site:
    text = files.read_text(spec, 200_000)
    if not text.strip():
        raise ArError(f"{spec} is empty. Write down what is to be built.")
    if absent := [path for path in asked.own_tests if not (where / path).exists()]:
        raise ArError(f"The tests {', '.join(absent)} do not exist in {where}.")
    # Tests prove what is measured by failing on the skeleton, so there is no canary.
    config = Config(
        spec=spec.name, skip_canary=True, strategy=Strategy.HILL, brief_chars=max(36_000, 8 * len(text))
    )
    domain, _, short = name.rpartition("/")
    program = resources.render("build/program.md.j2", spec=text)
    return birth.without_metric(where, check_name(domain or "build", short), config, program, asked)


def specified(site: Site) -> Specified:
    if not (entry := site.ledger.last(Specified)):
        raise ArError(f"{site.name} is not a build. Start one with `autoresearch build SPEC.md`.")
    return entry.record


def plan(site: Site) -> Plan | None:
    entry = site.ledger.last(Plan)
    return entry.record if entry and recorded(site, "architect").standing == Standing.DONE else None


def recorded(site: Site, name: str) -> Phase:
    entry = site.ledger.last(Phased, phase=name)
    return (
        Phase(name, entry.record.standing, entry.record.evidence)
        if entry
        else Phase(name, Standing.PENDING, "")
    )


def standings(site: Site) -> list[Phase]:
    specified(site)
    found = {name: recorded(site, name) for name in PHASES}
    if found["bootstrap"].standing == Standing.DONE:
        stages = _stages(site)
        for name in ("build", "test", "optimize"):
            own = {stage: standing for stage, standing in stages.items() if _phase_of(stage) == name}
            standing = Standing.SKIPPED if not own or Standing.SKIPPED in own.values() else Standing.DONE
            evidence = (
                ", ".join(f"{stage} {each}" for stage, each in own.items())
                or "The specification has no metric."
            )
            found[name] = Phase(
                name, Standing.PENDING if Standing.PENDING in own.values() else standing, evidence
            )
    return list(found.values())


def current(site: Site) -> str | None:
    return next((each.name for each in standings(site) if each.standing == Standing.PENDING), None)


def requirements(site: Site) -> list[Requirement]:
    """One is met when all of its component's tests have passed."""
    planned = plan(site)
    stages = _stages(site) if recorded(site, "bootstrap").standing == Standing.DONE else {}
    return [
        Requirement(each.name, text, Standing.DONE in (stages.get(each.name), stages.get(SUITE)))
        for each in (planned.components if planned else ())
        for text in each.requirements or (each.about or each.name,)
    ]


def awaits_review(site: Site) -> bool:
    ready = recorded(site, "bootstrap").standing == Standing.DONE
    return ready and specified(site).review and recorded(site, "review").standing != Standing.DONE


def approve(site: Site) -> None:
    if not awaits_review(site):
        raise ArError("No review is waiting. With --review, one begins once the tests are written.")
    site.ledger.append(Phased("review", Standing.DONE, "Approved."), author="user")


def skip(site: Site) -> None:
    """The present phase; or, while building, the present component."""
    name, stage, staged = current(site), folder.stage(site), site.history.staged()
    if name in ("research", "report"):
        site.ledger.append(Phased(name, Standing.SKIPPED, "By the user."), author="user")
    elif name in ("build", "test", "optimize") and stage:
        # Optimising has the whole suite as its checks, so it cannot go on without it.
        names = list(_stages(site))[staged.index :] if name == "test" else [stage.name]
        site.ledger.append(
            Staged(staged.index + len(names), f"Skipped {some(names)}.", (*staged.skipped, *names)),
            author="user",
        )
    else:
        raise ArError(
            f"The {name} phase cannot be skipped: the rest stands on it."
            if name
            else "The build is finished."
        )


def reset(site: Site, name: str) -> None:
    """Go back to the start of a phase. Every attempt made since stays on record."""
    later, ledger = PHASES[PHASES.index(name) :], site.ledger
    if name == "build" and recorded(site, "bootstrap").standing != Standing.DONE:
        raise ArError("Building has not started, so there is nothing to reset.")
    with ledger.transaction():
        for each in (*later, *(["review"] if "bootstrap" in later else [])):
            ledger.append(Phased(each, Standing.PENDING, "Reset by the user."), author="user")
        names, staged = list(_stages(site)), site.history.staged()
        index = min(
            staged.index, next((n for n, stage in enumerate(names) if _phase_of(stage) in later), len(names))
        )
        ledger.append(
            Staged(index, f"Reset to {name}.", tuple(s for s in staged.skipped if s in names[:index])),
            author="user",
        )
        if "build" in later:
            blank, skeleton = (
                birth.unmeasured(site, Objective("", Direction.HIGHER)),
                ledger.last(Decision, category="skeleton", promoted=True),
            )
            ledger.append(
                replace(blank, start=version(skeleton.record)) if name == "build" and skeleton else blank
            )


def _stages(site: Site) -> dict[str, Standing]:
    staged = site.history.staged()
    return {
        stage.name: Standing.SKIPPED
        if stage.name in staged.skipped
        else Standing.DONE
        if n < staged.index
        else Standing.PENDING
        for n, stage in enumerate(folder.curriculum(site))
    }


def _phase_of(stage: str) -> str:
    return {SUITE: "test", OPTIMIZE: "optimize"}.get(stage, "build")
