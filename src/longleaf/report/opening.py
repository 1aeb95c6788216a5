"""What an evaluation says first, on its page and in the terminal: whether the model held up, and what qualifies it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from longleaf.collection.label_lists import NO_NAMES
from longleaf.errors import counted, listed
from longleaf.evaluation.held_up import YARDSTICKS, class_rows
from longleaf.evaluation.results import Untrained
from longleaf.report.page import whole_percent

_MOST_LABELS = 4
_HEADLINES = {
    "held": "The model held up against its own report.",
    "worse": "The model did worse than its own report says.",
    "undecided": "These photos are too few to tell whether the model held up.",
}


class Statement(NamedTuple):
    tone: Literal["held", "worse", "undecided"]
    headline: str
    detail: str


def opening(metrics: Mapping[str, Any]) -> Iterator[Statement]:
    unit, rows = metrics["unit"], class_rows(metrics)
    yield _whether_it_held_up(metrics)
    if metrics.get("unlike_training"):
        yield Statement(
            "worse",
            f"These {unit}s as a whole are unlike the training photos.",
            "The cause may be another camera, setting or season. Add some of them with `longleaf update`.",
        )
    if untrained := metrics.get("untrained"):
        yield _on_untrained(untrained, metrics["support"], unit)
    if names := metrics.get("untrained_names"):
        yield Statement(
            "worse", f"The model never learned {listed(names)}.", "It cannot find those, and the scores leave them out."
        )
    if fallen := [name for name, row in rows.items() if row.get("change") == "worse"]:
        noun = "grade" if "per_grade" in metrics else "class"
        yield Statement("worse", f"It did worse than before on {counted(len(fallen), noun)}:", f"{listed(fallen)}.")
    shown = [name for name, row in rows.items() if row.get("support")]
    if len(shown) == 1 and not untrained and rows[shown[0]]["support"] == metrics["support"]:
        yield Statement(
            "undecided",
            f"Every {unit} shows {listed(shown)}.",
            "They tell how often the model finds that, but not how often it gives that answer wrongly. "
            "For that, add photos without it.",
        )


def as_shown(key: str, value: float) -> str:
    """The value of a yardstick."""
    return whole_percent(value) if YARDSTICKS[key].is_share else f"{value:.2f}"


def _whether_it_held_up(metrics: Mapping[str, Any]) -> Statement:
    held_up = metrics["held_up"]
    scored = f"Model {metrics['model']} was scored on {counted(metrics['support'], metrics['unit'])}."
    if not held_up["scores"]:
        return Statement("undecided", "There are no earlier scores to compare with.", f"{scored} {held_up['why_not']}")
    sentences = [
        f"{YARDSTICKS[key].sentence.format(as_shown(key, score['now']))}, where {as_shown(key, score['earlier'])} was "
        f"to be expected{'' if place else ' of this mix of photos'}."
        for place, (key, score) in enumerate(held_up["scores"].items())
    ]
    headline = _HEADLINES[held_up["change"]]
    if held_up["change"] == "held" and (metrics.get("untrained") or metrics.get("untrained_names")):
        headline = "The model held up, but only on the classes that it knows."
    return Statement(held_up["change"], headline, " ".join([scored, *sentences]))


def _on_untrained(untrained: Mapping[str, Untrained], scored: int, unit: str) -> Statement:
    count = sum(row["support"] for row in untrained.values())
    passed = sum(row["statuses"].get("ok", 0) for row in untrained.values())
    sentences = []
    for label, row in list(untrained.items())[:_MOST_LABELS]:
        called = dict(Counter(row["called"]).most_common(max(1, _MOST_LABELS // len(untrained))))
        answers = [f"{_quoted(name)} {counted(times, 'time')}" for name, times in called.items()]
        if unknown := row["statuses"].get("unknown"):
            answers.append(f"`unknown` {counted(unknown, 'time')}")
        if rest := row["support"] - sum(called.values()) - (unknown or 0):
            answers.append(f"something else {counted(rest, 'time')}")
        sentences.append(f"'{label}' was called {', '.join(answers)}.")
    if len(untrained) > _MOST_LABELS:
        sentences.append(f"There are {len(untrained):,} such labels in all.")
    return Statement(
        "worse",
        f"{count:,} of the {counted(count + scored, unit)} {'has' if count == 1 else 'have'} a label that the model "
        f"never learned, and {passed:,} of those passed as `ok`.",
        f"{' '.join(sentences)} They count as wrong for `ok` and for each name, but not in the overall scores. "
        "Teach them with `longleaf update`, or use `--rename` if they are only spelled differently.",
    )


def _quoted(label: str) -> str:
    return "nothing" if label == NO_NAMES else f"'{label}'"
