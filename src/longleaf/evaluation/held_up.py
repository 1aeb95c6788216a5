"""Did a model do as well on new photos as its own report said?

The new photos have another mix of classes, so the scores that are compared are each class's own, and do not depend on
the mix. Their means, earlier and now, weigh each class as the new photos do.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from longleaf.evaluation.results import Change, Compared, HeldUp
from longleaf.model.model_file import SavedModel

_FEWEST_TO_HOLD = 16  # with fewer photos, a bootstrap's interval is too narrow to vouch for anything
_NOTABLE = 0.3  # of the leeway: a smaller drop is not called worse, however sure it is


class Yardstick(NamedTuple):
    """A score that each class has, with its `_interval`."""

    title: str
    sentence: str  # takes the score's value
    weight: str | None = "support"  # the key of a class's weight; with none, all count the same
    is_share: bool = True
    is_error: bool = False
    leeway: float = 0.1  # the model held up if it is surely no worse by more; for grades, in steps of the scale


YARDSTICKS = {
    "recall": Yardstick("found", "It found {} of what they show"),
    "false_alarms": Yardstick(
        "false alarms", "It gave a name to {} of those without it", "others", is_error=True, leeway=0.05
    ),
    "mean_error": Yardstick("mean error", "Its mean error was {}", is_share=False, is_error=True, leeway=0.25),
    "iou": Yardstick("IoU", "Its mean IoU was {}", None, is_share=False),
    "right_at_points": Yardstick("share of points right", "It was right at {} of the points", None),
}


def class_rows(scores: Mapping[str, Any]) -> Mapping[str, Any]:
    return scores.get("per_class") or scores.get("per_grade", {})


def held_up(scores: Mapping[str, Any], members: Sequence[SavedModel], keys: Sequence[str]) -> HeldUp:
    """By the yardsticks with these `keys`. Each class's row of `scores` also gets its `earlier` ones and `change`."""
    if why_not := _why_not(members, keys):
        return HeldUp(change="undecided", scores={}, why_not=why_not)
    earlier_rows, step = class_rows(members[0].scores), scores.get("usual_step", 1)
    pairs = [(earlier_rows[name], row) for name, row in class_rows(scores).items() if name in earlier_rows]

    def compared(some: Sequence[tuple[Any, Any]], tries: int = 1) -> dict[str, Compared]:
        return {key: one for key in keys if (one := _compared(some, key, step, tries))}

    for earlier, row in pairs:
        row["earlier"] = {key: earlier[key] for key in ("verdict", "precision", *keys) if key in earlier}
        row["change"] = _worst(compared([(earlier, row)], len(pairs)), row.get("support", scores["support"]))
        if (earlier.get("verdict"), row.get("verdict")) == ("reliable", "unreliable"):
            row["change"] = "worse"
    overall = compared(pairs)
    why_not = "" if overall else "Its own report did not measure what these photos show."
    return HeldUp(change=_worst(overall, scores["support"]), scores=overall, why_not=why_not)


def _why_not(members: Sequence[SavedModel], keys: Sequence[str]) -> str:
    if len(members) > 1:
        return "An ensemble has no report of its own."
    if not members[0].scores:
        return "A model from before Longleaf 0.5 does not carry its own report. `longleaf update` adds it."
    if not members[0].scores["support"]:
        return "Its own report could measure nothing."
    return "" if keys else "Its own report is of single plants, and these are lists."


def _compared(pairs: Sequence[tuple[Any, Any]], key: str, step: float, tries: int) -> Compared | None:
    """The classes' intervals are joined as in Newcombe's interval for a difference: the margins add as squares.

    Of many `tries` one would be worse by chance, so that takes a wider margin, after Bonferroni.
    """
    stick, interval = YARDSTICKS[key], f"{key}_interval"
    pairs = [pair for pair in pairs if all(row.get(interval) for row in pair)]
    if not pairs:
        return None
    weights = np.array([row[stick.weight] if stick.weight else 1 for _, row in pairs], float)
    weights /= weights.sum()
    table = np.array([[(row[key], *row[interval]) for row in pair] for pair in pairs])
    (earlier, earlier_low, earlier_high), (now, low, high) = table.transpose(1, 2, 0)
    gap = float(weights @ (now - earlier))
    below = float(np.linalg.norm(weights * np.hypot(now - low, earlier_high - earlier)))
    above = float(np.linalg.norm(weights * np.hypot(high - now, earlier - earlier_low)))
    drop, less, more = (gap, below, above) if stick.is_error else (-gap, above, below)
    is_sure = drop > less * scipy.special.ndtri(0.025 / tries) / scipy.special.ndtri(0.025)
    change: Change = "held" if drop + more <= stick.leeway * step else "undecided"
    return Compared(
        earlier=float(weights @ earlier),
        now=float(weights @ now),
        interval=(gap - below, gap + above),
        change="worse" if is_sure and drop >= _NOTABLE * stick.leeway * step else change,
    )


def _worst(scores: Mapping[str, Compared], support: int) -> Change:
    changes = {score["change"] for score in scores.values()}
    if "worse" in changes:
        return "worse"
    return "held" if changes == {"held"} and support >= _FEWEST_TO_HOLD else "undecided"
