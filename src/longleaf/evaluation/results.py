"""The shape of `metrics.json`, and of what `evaluate` returns. docs/reference/answers.md explains the keys."""

from typing import Any, Literal, NotRequired, TypedDict

from longleaf.balance.schedule import Details

Interval = tuple[float, float]
ClassVerdict = Literal["reliable", "unreliable", "undecided"]
Change = Literal["held", "worse", "undecided"]


class Summary(TypedDict):
    support: int
    classes_measured: int
    accuracy: float | None
    accuracy_interval: Interval | None
    macro_f1: float | None
    macro_f1_interval: Interval | None


class Band(Summary):
    classes: int


class ClassScores(TypedDict):
    train_photos: int
    support: int
    unrelated: int  # `support`, with each set of relatives counted once
    given: int  # how many photos got its name
    others: int  # how many do not show it
    precision: float | None
    recall: float | None
    false_alarms: float | None  # the share of the `others` that got its name
    f1: float | None
    recall_interval: Interval | None
    precision_interval: Interval | None
    false_alarms_interval: Interval | None
    taken_for: dict[str, int]  # the commonest names that it got instead
    given_to: dict[str, int]  # the commonest names of the photos that wrongly got its own
    verdict: ClassVerdict
    earlier: NotRequired[dict[str, Any]]  # from `evaluate`: its `verdict` and scores in the model's own report
    change: NotRequired[Change]  # since then


class Confusion(TypedDict):
    label: str
    predicted: str
    count: int


class Scores(Summary):
    macro_precision: float | None
    macro_recall: float | None
    harmonic_f1: float | None
    bands: dict[str, Band]
    per_class: dict[str, ClassScores]
    confusions: list[Confusion]


class TaxonScores(TypedDict):
    support: int
    accuracy: float
    macro_f1: float


class RankScores(TypedDict):
    top1: float
    top3: float
    top5: float
    mrr: float


class Trust(TypedDict):
    """The parts of the photos, such as `statuses`, each have a `support`, a `share` and some means."""

    classes_even: bool
    wanted_coverage: float
    note: str
    support: int
    coverage: float
    list_length: float
    not_unknown: float
    calibration_error: float
    reliability: list[dict[str, float]]
    answered: list[dict[str, float]]
    statuses: dict[str, dict[str, float]]
    bands: dict[str, dict[str, float]]
    sure_ranks: dict[str, dict[str, float]]


class Metrics(Scores):
    """What a run and an evaluation both have."""

    kind: str
    ranks: dict[str, TaxonScores]
    trust: Trust | None
    doubts_strangers: bool  # whether `ok` also asks for the evidence that an untrained species seldom gives
    strangers_ok: float | None
    skipped: list[dict[str, str]]


class Difference(TypedDict):
    difference: float
    interval: Interval
    verdict: Literal["better", "worse", "noise"]


class ChangedPhoto(TypedDict):
    path: str
    label: str
    this: str
    other: str
    is_better: bool


class Against(TypedDict):
    scores: Scores  # of the other model
    differences: dict[str, Difference]  # this model's scores less those
    only_this_right: int
    only_other_right: int
    changed: list[ChangedPhoto]


class Compared(TypedDict):
    """A score on new photos, beside what the model's own report gives for that mix of classes."""

    earlier: float
    now: float
    interval: Interval  # of `now` less `earlier`
    change: Change


class HeldUp(TypedDict):
    change: Change
    scores: dict[str, Compared]
    why_not: str  # a sentence, where there are no `scores`


class Untrained(TypedDict):
    """The photos with a label that the model never learned."""

    support: int
    statuses: dict[str, int]
    called: dict[str, int]  # the commonest answers that are not `unknown`


class Found(TypedDict):
    support: int
    missed: int
    found: float | None  # the share that was flagged
    found_interval: Interval | None


class MustFindScores(Found):
    wanted_recall: float
    per_class: dict[str, Found]
    flagged: float | None  # the share of all that a person must look at
    cleared: float | None  # the share of the other classes that is not flagged
    note: str


class EvaluationMetrics(Metrics, RankScores):
    unit: Literal["photo", "observation"]
    photos: int
    photo_accuracy: float
    unanswered_observations: int
    left_out_as_seen: int
    unknown_labels: dict[str, int]
    model: str
    other_model: NotRequired[str]
    held_up: HeldUp
    unlike_training: NotRequired[bool]
    untrained: NotRequired[dict[str, Untrained]]  # by label
    against: NotRequired[Against]
    must_find: NotRequired[MustFindScores]
    kept_as: NotRequired[dict[str, str]]


class CurvePoint(TypedDict):
    photos_seen: int
    loss: float
    macro_f1: float | None
    accuracy: float | None


class Course(TypedDict):
    photos_seen: int
    steps: int
    schedule: Details
    curve: list[CurvePoint]
    fold_changes: list[int]


class Seconds(TypedDict):
    training: float
    validation: float
    scoring: float
    total: NotRequired[float]


class RunMetrics(Metrics, Course):
    scored_on: str
    learned_held_out: bool
    seconds: Seconds
    split_sizes: dict[str, int]
    copies: int
    merged_names: dict[str, str]
    remarks: list[str]
    why_unmeasured: str
    recipe: dict[str, Any]
