"""What the ledger holds: the values that records are made of, then one class for each kind of record.

A class's name and fields are the stored format. Add fields with defaults; never rename or remove one.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Word(str, Enum):
    """An enum that prints and serialises as its value."""

    def __str__(self) -> str:
        return str(self.value)


class Direction(Word):
    LOWER = "lower"
    HIGHER = "higher"


class Outcome(Word):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    INCONCLUSIVE = "inconclusive"
    CHECKS_FAILED = "checks_failed"
    CRASHED = "crashed"
    INVALID = "invalid"
    RECORDED = "recorded"
    """Of a task that is not an attempt, such as a memo."""


class Rule(Word):
    AUTO = "auto"
    EXACT = "exact"
    PAIRED = "paired"
    GREEDY = "greedy"
    MAD = "mad"


class State(Word):
    READY = "ready"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    DONE = "done"
    DIED = "died"


class Role(Word):
    CHECKS = "checks"
    INCUMBENT = "incumbent"
    CANDIDATE = "candidate"


class Purpose(Word):
    CALIBRATION = "calibration"
    TRIAL = "trial"
    AUDIT = "audit"
    HOLDOUT = "holdout"
    REPLAY = "replay"
    ABLATION = "ablation"


class HoldoutVerdict(Word):
    PASSED = "passed"
    FAILED = "failed"
    """Of a study's prediction."""
    OVERFITTED = "overfitted"
    INCONCLUSIVE = "inconclusive"
    CRASHED = "crashed"


class TaskKind(Word):
    PROPOSE = "propose"
    CROSSOVER = "crossover"
    MEMO = "memo"
    SESSION = "research_session"
    RESEARCH = "research"
    ARCHITECT = "architect"
    BOOTSTRAP = "bootstrap"
    NONE = "none"


class Strategy(Word):
    AUTO = "auto"
    HILL = "hill"
    ANNEAL = "anneal"
    POPULATION = "population"


KnobValue = bool | int | float | str


@dataclass(frozen=True)
class Objective:
    metric: str
    direction: Direction


@dataclass(frozen=True)
class Constraint:
    metric: str
    operator: str
    bound: float

    def allows(self, value: float) -> bool:
        if value == self.bound:
            return self.operator.endswith("=")
        return (value < self.bound) == self.operator.startswith("<")

    def __str__(self) -> str:
        return f"{self.metric}{self.operator}{self.bound!r}".removesuffix(".0")


@dataclass(frozen=True)
class Policy:
    """How measurements become a verdict."""

    rule: Rule = Rule.AUTO
    min_effect: float = 0.0
    """The gain that a change must exceed, in percent of the incumbent."""
    min_pairs: int = 3
    max_pairs: int = 12
    strictness: float = 2.8
    simplicity: bool = False
    """Keep a change that removes code and is shown to be no worse."""


@dataclass(frozen=True)
class FrozenFile:
    path: str
    """From the top of the repository."""
    blob: str
    executable: bool = False


@dataclass(frozen=True)
class Judge:
    """The model that an evaluator reaches through AR_JUDGE_CMD."""

    back_end: str = "claude"
    model: str = ""
    command: str = ""


@dataclass(frozen=True)
class Record:
    """A ledger entry's content. The subclass's name is the entry's kind."""

    def words(self) -> str:
        """What a search of the ledger finds it by."""
        return ""


@dataclass(frozen=True)
class Instrument(Record):
    """A numerical expression that passed its declared cases, or a concept that passed held-out validation."""

    name: str
    parameters: tuple[str, ...]
    expression: str
    about: str = ""

    def words(self) -> str:
        return f"{self.name} {self.about}"


@dataclass(frozen=True)
class Protocol:
    """Everything that gives a value its meaning. A change to any of it opens a new epoch."""

    evaluate_cmd: str
    objective: Objective
    metric_grep: str = ""
    checks_cmd: str = ""
    prepare_cmd: str = ""
    secondary: tuple[Objective, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    files: tuple[FrozenFile, ...] = ()
    copy: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    judge: Judge = Judge()
    sandbox: str = ""
    instruments: tuple[Instrument, ...] = ()
    """Present when a metric is derived by one."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names that every run must print, the primary one first."""
        named = [objective.metric for objective in (self.objective, *self.secondary)]
        return tuple(dict.fromkeys(named + [constraint.metric for constraint in self.constraints]))


@dataclass(frozen=True)
class Version:
    """A measured state of the code."""

    attempt: int
    commit: str
    value: float


@dataclass(frozen=True)
class Answer:
    """What a proposer says about its change."""

    description: str
    hypothesis: str = ""
    predict: float | None = None
    """The expected gain in percent; an improvement is positive."""
    category: str = ""
    reflection: str = ""
    """About the attempt before this one."""
    cost_usd: float | None = None
    """None when the price is unknown."""
    bottleneck: str = ""
    mutation: str = ""
    technique: str = ""
    """The name of one from the library."""
    knobs: tuple[str, ...] = ()
    """Constants that the change offers to the tuner, as for --knob."""
    settings: dict[str, KnobValue] = field(default_factory=dict)
    """The tuner's values for all knobs."""
    more: dict[str, Any] = field(default_factory=dict)
    """The fields that another kind of task asks for."""


@dataclass(frozen=True)
class Run:
    """One execution of the evaluator or the checks."""

    role: Role
    commit: str
    seconds: float
    output: str
    """The blob that holds the start and the end of what it printed."""
    values: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    error: str = ""
    timed_out: bool = False
    cost_usd: float | None = 0.0
    """Of its judge calls. None if the price of any is unknown."""
    judge_calls: int = 0
    machine: str = ""
    """Empty for the coordinator's own."""


@dataclass(frozen=True)
class LoopOptions:
    """Who proposes, and when a loop stops."""

    proposer: str = ""
    """claude, api, command or tuner; or a model paired with the tuner, as in claude+tuner."""
    model_cmd: str = ""
    model: str = ""
    base_url: str = ""
    every: float = 0.0
    """Seconds from one attempt to the next."""
    max_iterations: int = 100
    max_hours: float = 8.0
    max_usd: float = 25.0
    patience: int = 70
    """Pause after this many attempts without a keep; 0 never does."""
    proposer_minutes: float = 20.0
    seed: int = 0
    strategy: Strategy | None = None
    sampler: str = "default"
    workers: int = 1
    worker_env: tuple[str, ...] = ()
    """Each is NAME=a,b,...: one value for each worker."""
    cluster: str = ""
    only: str = ""
    """Stop after this one research session, or this phase of a build."""
    whole: tuple[float, ...] = ()
    """The iterations, hours and dollars first given, if the limits above are what an interruption left."""


@dataclass(frozen=True)
class Event:
    """A record as programs see it. `kind` names one of the classes below, and `data` holds its fields."""

    seq: int
    id: str
    time: float
    kind: str
    author: str
    data: dict[str, Any]
    refs: dict[str, str]


@dataclass(frozen=True)
class Created(Record):
    uid: str
    root: str
    """The checkout's path at the time, which commands and editable installs may still name after a move."""
    subdir: str
    """Where setup ran, from the top of the repository."""
    head: str
    baseline: str
    """HEAD plus the uncommitted work of that moment."""
    user_scope: bool = False
    inherited: str = ""
    """The baseline with the changes that another tool had kept on its branch."""


@dataclass(frozen=True)
class Settings(Record):
    """The user's files, so that they can be restored after `git clean`."""

    config: str
    program: str
    curriculum: str = ""


@dataclass(frozen=True)
class Epoch(Record):
    number: int
    protocol: Protocol
    baseline: Version
    start: Version
    """The champion when the epoch opened."""
    start_tree: str = ""
    samples: tuple[dict[str, float], ...] = ()
    """The calibration runs. With none, nothing has been measured and the two values above mean nothing."""
    seconds: float = 0.0
    cost_usd: float | None = 0.0
    """Of one run."""
    printed: dict[str, float] = field(default_factory=dict)
    """Every metric that the baseline printed, for AR_BASELINE."""
    relative: bool = False
    """Whether gains are ratios rather than differences."""
    units: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    search_path: str = ""
    """The user's PATH, so that a loop started from elsewhere finds the same interpreter."""
    judged: bool = False
    blind_checks: bool = False
    """The checks passed with the targets broken."""
    imported: bool = False
    """From another tool's log. Its attempts have no commit, patch or runs, and `start` is the best it kept."""


@dataclass(frozen=True)
class Imported(Record):
    file: str
    digest: str
    skipped: tuple[str, ...]
    """The rows that did not fit."""
    bytes: int = 0
    rows: int = 0
    """With `bytes`, how much was taken, so that a log which has grown adds only its new rows."""


@dataclass(frozen=True)
class Noise(Record):
    """Differences between runs of the same code. An epoch without such a record is exact."""

    epoch: int
    differences: tuple[float, ...]


@dataclass(frozen=True)
class Leased(Record):
    """A task was handed to a worker. It stays open until a record names it in `task`."""

    worker: str
    kind: TaskKind
    epoch: int
    parent: Version
    line: int = 0
    """Of the population. 0 is the champion's own."""
    tolerance: float = 0.0
    """The loss that the line will adopt."""
    category: str = ""
    """A suggestion."""
    mate: Version | None = None
    start: str = ""
    """What the worktree holds at first, if not the parent."""
    conflicts: tuple[str, ...] = ()
    subject: str = ""
    """What a research session is to settle."""


@dataclass(frozen=True)
class Answered(Record):
    """The end of a task that is not an attempt."""

    task: str
    kind_of_task: TaskKind
    subject: str
    reason: str
    done: bool
    """False if the same subject goes on in another task."""


@dataclass(frozen=True)
class Abandoned(Record):
    task: str
    reason: str
    patch: str = ""


@dataclass(frozen=True)
class Candidate(Record):
    attempt: int
    task: str
    worker: str
    lease: Leased
    commit: str
    tree: str
    answer: Answer
    patch: str
    paths: tuple[str, ...]
    added: int
    removed: int
    seconds: float
    """How long the proposer took."""

    def words(self) -> str:
        answer = self.answer
        return f"{answer.description} {answer.hypothesis} {answer.bottleneck} {answer.category} {answer.technique}"


@dataclass(frozen=True)
class Evaluation(Record):
    """One run, or two that share a seed."""

    attempt: int
    epoch: int
    purpose: Purpose
    seed: int
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class Decision(Record):
    attempt: int
    epoch: int
    outcome: Outcome
    reason: str
    commit: str
    """What was judged: the candidate, merged onto the champion if that had moved on."""
    against: Version
    tree: str = ""
    """Set when the verdict is about the code itself, so that the same code is not measured again."""
    value: float | None = None
    values: dict[str, float] = field(default_factory=dict)
    gain: float | None = None
    """Over `against`: a log ratio in a relative epoch, else a difference."""
    gain_percent: float | None = None
    rule: Rule | None = None
    adopted: bool = False
    promoted: bool = False
    provisional: bool = False
    incumbent: float | None = None
    """A fresh value for `against`, if it was measured again."""
    output: str = ""
    line: int = 0
    category: str = ""


@dataclass(frozen=True)
class Memo(Record):
    """A proposer's own account of what it has learned. With no text, one that it declined to write."""

    theory: str = ""
    findings: str = ""
    dead_ends: str = ""
    next_direction: str = ""

    def words(self) -> str:
        return f"{self.theory} {self.findings} {self.dead_ends} {self.next_direction}".strip()


@dataclass(frozen=True)
class Technique(Record):
    name: str
    about: str
    source: str = ""

    def words(self) -> str:
        return f"{self.name} {self.about}"


@dataclass(frozen=True)
class Staged(Record):
    """The curriculum moved to the stage with this index, which is past the last when all are done."""

    index: int
    reason: str
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contribution:
    """What the champion loses without one kept change."""

    attempt: int
    needed: bool
    note: str
    gain_percent: float | None = None
    low: float | None = None
    high: float | None = None
    needed_by: int | None = None


@dataclass(frozen=True)
class Ablation(Record):
    epoch: int
    champion: str
    parts: tuple[Contribution, ...]
    minimal: str
    """The champion without the changes that are not needed."""
    dropped: tuple[int, ...]


@dataclass(frozen=True)
class AuditStarted(Record):
    """Written before any run, so that an audit that is going badly cannot be killed and forgotten."""

    epoch: int
    attempt: int
    look: int


@dataclass(frozen=True)
class Audited(Record):
    epoch: int
    attempt: int
    commit: str
    gain_percent: float
    low: float
    high: float
    proven: bool
    pairs: int = 0
    look: int = 1
    baseline: float | None = None
    champion: float | None = None
    problem: str = ""
    """Why the champion could not be measured, or which check or constraint it failed."""


@dataclass(frozen=True)
class Commitment(Record):
    """A claim and the rule that will judge it, written before sealed data is opened. It spends the handle."""

    handle: str
    claim: str
    rule: str
    commit: str = ""
    holdout: bool = False


@dataclass(frozen=True)
class Revealed(Record):
    handle: str
    verdict: HoldoutVerdict
    reason: str
    gain_percent: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Reconsidered(Record):
    """A later opinion of an attempt. It changes nothing: the original decision and the champion stand."""

    attempt: int
    how: str
    """original or current, for a replay under that evaluator; rescore, for stored runs under today's policy."""
    epoch: int
    outcome: Outcome
    reason: str
    value: float | None
    original_outcome: Outcome
    original_value: float | None
    samples: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pinned(Record):
    attempt: int
    pinned: bool


@dataclass(frozen=True)
class Pruned(Record):
    attempt: int
    reason: str
    bytes: int


@dataclass(frozen=True)
class Spent(Record):
    """One payment, with running totals so that nobody has to add them up."""

    purpose: str
    usd: float | None
    total_usd: float
    total_unpriced: int


@dataclass(frozen=True)
class LoopStarted(Record):
    options: LoopOptions
    pid: int
    billing: str
    single: bool = False
    """Started by `run`."""


@dataclass(frozen=True)
class LoopWaiting(Record):
    reason: str
    until: float


@dataclass(frozen=True)
class LoopStopped(Record):
    state: State
    reason: str
    signalled: bool = False
    """Ended from outside, as by a shutdown, rather than by the user or a limit."""
