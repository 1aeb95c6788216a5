"""Choosing the photos of the next screen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from longleaf.apps.review.pile import EmbeddedPile, Names, Pile
from longleaf.apps.review.proposals import UNSCORED, Proposals

ScreenKind = Literal["first", "cluster", "strange", "doubtful", "spot check", "drawn", "skipped", "waiting", "done"]
PHOTOS_A_SCREEN = 12
_NAMES_A_SPOT_CHECK = 4
_MOST_SPOT_CHECKS = 400
_MOST_STRANGE = 0.5  # of the open photos: with more, there are common species still to be found
_CLUSTERED = 800


@dataclass(frozen=True)
class Screen:
    kind: ScreenKind
    rows: np.ndarray


def drawn_screen(names: Names) -> Screen:
    """The next photos of a check, in the order in which they were drawn."""
    rows = names.next_spot_checks[:PHOTOS_A_SCREEN]
    return Screen("drawn" if len(rows) else "done", rows)


def next_screen(pile: EmbeddedPile, names: Names, proposals: Proposals | None) -> Screen:
    """`proposals` may be from before the last few decisions."""
    rows = names.next_spot_checks
    if not len(rows):
        return Screen("waiting" if pile.waiting else "done", rows)
    in_clusters = names.labelling.reviewable.lookalikes_share_labels
    if proposals is None or not len(scored := rows[proposals.topics[rows] != UNSCORED]):
        if in_clusters:
            return Screen("cluster", _around(pile, _densest(pile, names, rows), rows))
        return Screen("first", rows[:PHOTOS_A_SCREEN])
    if _spot_check_is_due(names):
        return Screen("spot check", _by_proposal(pile, proposals, rows[:PHOTOS_A_SCREEN]))
    worthiest = proposals.order[names.open[proposals.order]]
    if not in_clusters:
        return Screen("doubtful", _by_proposal(pile, proposals, worthiest[:PHOTOS_A_SCREEN]))
    topics, strange = proposals.topics, scored[proposals.strange[scored]]
    if len(strange) > _MOST_STRANGE * len(scored):
        return Screen("cluster", _around(pile, _densest(pile, names, strange), strange))
    shown = rows[:0]
    for first in worthiest:
        if topics[first] not in topics[shown]:
            alike = _around(pile, first, scored[topics[scored] == topics[first]])
            shown = np.append(shown, alike)[:PHOTOS_A_SCREEN]
        if 2 * len(shown) >= PHOTOS_A_SCREEN:  # a rare class alone would not be worth a screen
            break
    if proposals.strange[shown].all():
        return Screen("strange", shown)
    return Screen("doubtful", _by_proposal(pile, proposals, shown))


def skipped_screen(pile: Pile, names: Names, after: int | None) -> Screen:
    """The photos that were skipped, from the one past the row `after`."""
    rows = np.flatnonzero(names.skipped & pile.ready)
    return Screen("skipped", rows[rows > (-1 if after is None else after)][:PHOTOS_A_SCREEN])


def _spot_check_is_due(names: Names) -> bool:
    checked, named = len(names.spot_checks), int(names.learned.sum())
    by_person = int((names.places >= 0).sum())
    has_begun = named >= _NAMES_A_SPOT_CHECK * PHOTOS_A_SCREEN and by_person >= PHOTOS_A_SCREEN
    has_too_few = checked < _MOST_SPOT_CHECKS and _NAMES_A_SPOT_CHECK * checked < by_person
    just_had_one = names.places.argmax() in names.spot_checks
    return has_begun and has_too_few and not just_had_one


def _by_proposal(pile: EmbeddedPile, proposals: Proposals, rows: np.ndarray) -> np.ndarray:
    """With equal proposals side by side, and those that are unlike all named photos last."""
    verdicts = proposals.model.verdicts(pile.vectors[rows])
    keys = [(verdict.status == "unknown", verdict.candidates[:1], verdict.label) for verdict in verdicts]
    return rows[sorted(range(len(rows)), key=keys.__getitem__)]


def _densest(pile: EmbeddedPile, names: Names, rows: np.ndarray) -> int:
    """Of shuffled rows, one that is closer to a screenful of them than to any photo that is decided."""
    sample, decided = rows[:_CLUSTERED], np.flatnonzero(names.learned | names.skipped | names.unusable)
    decided = decided[:: 1 + len(decided) // _CLUSTERED]
    ours, theirs = (pile.vectors[part] / pile.lengths[part, None] for part in (sample, decided))
    density = np.sort(ours @ ours.T, 1)[:, -PHOTOS_A_SCREEN:].mean(1)
    return int(sample[(density - (ours @ theirs.T).max(1, initial=0)).argmax()])


def _around(pile: EmbeddedPile, first: int, rows: np.ndarray) -> np.ndarray:
    """A photo, and those of `rows` that are most like it."""
    others = rows[rows != first]
    return np.append(first, others[np.argsort(-pile.similarity(first, others))[: PHOTOS_A_SCREEN - 1]])
