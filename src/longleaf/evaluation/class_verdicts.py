"""Which classes to rely on, which not, and which to photograph next."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from longleaf.errors import counted, listed
from longleaf.evaluation.results import ClassScores, ClassVerdict, Interval

RELIABLE = 0.8  # both as recall and as precision
FEWEST_OTHERS = 10  # with fewer photos of other classes, a name has had little chance to be wrong
_MOST_TO_PHOTOGRAPH = 5
_MOST_NAMES = 4


def class_verdict(recall: Interval | None, precision: Interval | None, others: int) -> ClassVerdict:
    """The intervals decide, so a few lucky photos never make a class reliable. `others` are the photos without it.

    >>> class_verdict((0.85, 0.99), (0.81, 0.95), 50), class_verdict((0.85, 0.99), (0.1, 0.4), 50)
    ('reliable', 'unreliable')
    >>> class_verdict((0.44, 1), (0.44, 1), 50), class_verdict((0.9, 1), (0.9, 1), 1)
    ('undecided', 'undecided')
    """
    known = [interval for interval in (recall, precision) if interval]
    if any(high < RELIABLE for _, high in known):
        return "unreliable"
    is_tested = len(known) == 2 and others >= FEWEST_OTHERS
    return "reliable" if is_tested and all(low >= RELIABLE for low, _ in known) else "undecided"


@dataclass(frozen=True, kw_only=True)
class Advice:
    """Each list of class names begins with those that matter most."""

    reliable: list[str]
    unreliable: list[str]
    undecided: list[str]
    # The undecided, by what the model's own report said of them, if this is an evaluation.
    still_reliable: list[str]
    in_doubt: list[str]  # reliable then, and weak now
    still_unreliable: list[str]
    open: list[str]
    promising: list[str]  # of the open, those whose scores so far would do
    to_photograph: list[str]


def advise(per_class: Mapping[str, ClassScores]) -> Advice:
    quality = {name: _likely_quality(row) for name, row in per_class.items()}
    worst_first = sorted(per_class, key=quality.__getitem__)

    def found(verdict: ClassVerdict) -> list[str]:
        return [name for name in worst_first if per_class[name]["verdict"] == verdict]

    def standing(verdict: ClassVerdict) -> list[str]:
        return [name for name in found("undecided") if _earlier_verdict(per_class[name]) == verdict]

    def gain_of_a_photo(name: str) -> float:
        return (1 - quality[name]) / math.sqrt(per_class[name]["train_photos"])

    unreliable, still_unreliable, still_open = found("unreliable"), standing("unreliable"), standing("undecided")
    in_doubt = [name for name in standing("reliable") if _has_slipped(per_class[name])]
    wanting = unreliable + in_doubt + still_unreliable + still_open
    if any("earlier" in row for row in per_class.values()):  # a batch tells only of the classes that fell short in it
        wanting = [name for name in wanting if weaknesses(per_class[name])]
    most = min(_MOST_TO_PHOTOGRAPH, math.ceil(len(per_class) / 2))  # naming nearly all would be no advice
    return Advice(
        reliable=found("reliable")[::-1],
        unreliable=unreliable,
        undecided=found("undecided"),
        still_reliable=[name for name in standing("reliable")[::-1] if not _has_slipped(per_class[name])],
        in_doubt=in_doubt,
        still_unreliable=still_unreliable,
        open=still_open,
        promising=[name for name in still_open if _looks_reliable(per_class[name])],
        to_photograph=sorted(wanting, key=gain_of_a_photo, reverse=True)[:most],
    )


def advice_lines(per_class: Mapping[str, ClassScores]) -> Iterator[str]:
    """The advice, for the terminal."""
    advice = advise(per_class)
    for names, words in [
        (advice.reliable, "Rely on {}"),
        (advice.unreliable, "Do not rely on {}"),
        (advice.in_doubt, "Reliable before, but weaker on the few photos here, so watch {}"),
        (advice.still_reliable, "Too few photos here to judge anew, so as before rely on {}"),
        (advice.still_unreliable, "Too few photos here to judge anew, so as before do not rely on {}"),
    ]:
        if names:
            yield f"{words.format(counted(len(names), 'class'))}: {listed(names, _MOST_NAMES)}."
    undecided = [f"{counted(len(advice.open), 'class')} cannot be judged yet."] if advice.open else []
    next_ones = [f"Photograph next: {listed(advice.to_photograph[:_MOST_NAMES])}."] if advice.to_photograph else []
    if undecided or next_ones:
        yield " ".join(undecided + next_ones)


def weaknesses(row: ClassScores) -> list[Literal["missed", "wrongly given"]]:
    """In which ways a class falls short, the worst first."""
    shares: dict[Literal["missed", "wrongly given"], float | None] = {
        "missed": row["recall"],
        "wrongly given": row["precision"] if row["given"] else None,
    }
    short = {way: share for way, share in shares.items() if share is not None and share < RELIABLE}
    return sorted(short, key=short.__getitem__)


def _earlier_verdict(row: ClassScores) -> ClassVerdict:
    return row["earlier"]["verdict"] if "earlier" in row else "undecided"


def _has_slipped(row: ClassScores) -> bool:
    return row["change"] == "worse" or bool(weaknesses(row))


def _likely_quality(row: ClassScores) -> float:
    """The lower of recall and precision. The middle of an interval stays near a half where there are few photos."""
    intervals = (row["recall_interval"], row["precision_interval"])
    return min(fmean(interval or (0, 1)) for interval in intervals)


def _looks_reliable(row: ClassScores) -> bool:
    return bool(row["support"]) and not weaknesses(row)
