"""A quick fit on the names so far: what it calls the other photos, and which of them to ask about."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from longleaf.apps.review.pile import Names, Pile
from longleaf.collection import deal_folds
from longleaf.estimators import Calibration, Scaling
from longleaf.estimators.cross_validation import Folds, Refit, by_fold, out_of_fold
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.estimators.sampling import even_sample

_LIKELIEST = 3
_MOST_LEARNED, _MOST_SCORED, _AT_ONCE = 4000, 8000, 512
_FOLDS = 4  # of which one is held out
_SCREENS_AHEAD = 10  # should the next fit be slow
Kind = Literal["cluster", "doubtful", "spot check", "skipped", "waiting", "done"]
PHOTOS_A_SCREEN = 12
_NAMES_A_SPOT_CHECK, _MOST_SPOT_CHECKS = 4, 400
_MOST_STRANGE = 0.5  # of the open photos: with more, there are common species still to be found
_CLUSTERED = 800


@dataclass(frozen=True, kw_only=True)
class Proposals:
    """`likeliest` and `strange` have a row for each of the pile's."""

    classes: list[str]
    likeliest: np.ndarray  # a few classes; -1 for a photo that was not scored
    strange: np.ndarray  # a mask of the photos that are unlike every class
    order: np.ndarray  # rows, the most worth asking about first

    def names(self, row: int) -> list[str]:
        return [self.classes[number] for number in self.likeliest[row] if number >= 0]

    @property
    def proposed(self) -> np.ndarray:
        """Each row's class, or -1."""
        return np.where(self.strange, -1, self.likeliest[:, 0])


def named_photos(pile: Pile, targets: np.ndarray) -> tuple[Refit, Folds]:
    """The pile as a problem to fit, in which an even sample of the named photos is learned from."""
    rows = even_sample(targets, max(_MOST_LEARNED, 2 * len(np.unique(targets))))
    sampled, numbers = np.full(len(pile), -1), np.full(len(pile), -1)
    sampled[rows], numbers[rows] = targets[rows], deal_folds(targets[rows], pile.relatives[rows], _FOLDS)
    folds = Folds(embeddings=pile.vectors, targets=sampled, weights=np.ones(len(pile)), numbers=numbers)
    return Refit(scaling=Scaling(np.ones(pile.vectors.shape[1], np.float32), pile.width)), folds


def propose(pile: Pile, names: Names) -> Proposals | None:
    """None until two classes have a photo."""
    present = np.flatnonzero(names.counts)
    if len(present) < 2:
        return None
    refit, folds = named_photos(pile, np.where(names.targets >= 0, np.searchsorted(present, names.targets), -1))
    calibration = Calibration()
    for fit, rows in out_of_fold(refit, folds, itertools.islice(by_fold(folds.numbers), 1)):
        calibration = Calibration.fit(fit.held_out(rows))
    fit = refit.fit(folds)
    strategy = QueryStrategy(fit.head, fit.novelty, calibration.temperature)

    scored = _to_score(pile, names)
    likeliest, strange = np.full((len(pile), min(_LIKELIEST, len(present))), -1), np.zeros(len(pile), bool)
    sketches = []
    for part in np.split(scored, range(_AT_ONCE, len(scored), _AT_ONCE)):
        vectors = pile.vectors[part]
        likeliest[part] = np.argsort(-fit.head.decision_function(vectors), 1)[:, :_LIKELIEST]
        strange[part] = fit.novelty.distances(vectors) > (calibration.unknown_above or np.inf)
        sketches.append(strategy.sketch(vectors))
    return Proposals(
        classes=[names.classes[number] for number in present],
        likeliest=likeliest,
        strange=strange,
        order=scored[strategy.order(np.concatenate(sketches), varied=_SCREENS_AHEAD)],
    )


def _to_score(pile: Pile, names: Names) -> np.ndarray:
    """The next spot checks, the skipped photos, and of the rest as many as are quick: others at each fit."""
    soon, rest = np.split(names.next_spot_checks, [_AT_ONCE])
    sample = np.random.default_rng(len(rest)).permutation(rest)[:_MOST_SCORED]
    return np.sort(np.concatenate([soon, sample, np.flatnonzero(names.skipped & pile.embedded)]))


@dataclass(frozen=True)
class Screen:
    kind: Kind
    rows: np.ndarray


def next_screen(pile: Pile, names: Names, proposals: Proposals | None) -> Screen:
    """`proposals` may be from before the last few decisions."""
    rows = names.next_spot_checks
    if not len(rows):
        return Screen("waiting" if pile.waiting else "done", rows)
    if proposals is None or not len(scored := rows[proposals.likeliest[rows, 0] >= 0]):
        return Screen("cluster", _around(pile, _densest(pile, names, rows), rows))
    proposed = proposals.proposed
    if _spot_check_is_due(names):
        drawn = rows[:PHOTOS_A_SCREEN]
        return Screen("spot check", drawn[np.argsort(proposed[drawn], kind="stable")])
    strange = scored[proposals.strange[scored]]
    if len(strange) > _MOST_STRANGE * len(scored):
        return Screen("cluster", _around(pile, _densest(pile, names, strange), strange))
    shown = rows[:0]
    for first in proposals.order[names.open[proposals.order]]:
        if proposed[first] not in proposed[shown]:
            alike = _around(pile, first, scored[proposed[scored] == proposed[first]])
            shown = np.append(shown, alike)[:PHOTOS_A_SCREEN]
        if 2 * len(shown) >= PHOTOS_A_SCREEN:  # a rare class alone would not be worth a screen
            break
    return Screen("cluster" if (proposed[shown] < 0).all() else "doubtful", shown)


def skipped_screen(pile: Pile, names: Names, after: int | None) -> Screen:
    """The photos that were skipped, from the one past the row `after`."""
    rows = np.flatnonzero(names.skipped & pile.embedded)
    return Screen("skipped", rows[rows > (-1 if after is None else after)][:PHOTOS_A_SCREEN])


def _spot_check_is_due(names: Names) -> bool:
    checked, named = len(names.spot_checks), int((names.targets >= 0).sum())
    by_person = int((names.places >= 0).sum())
    has_begun = named >= _NAMES_A_SPOT_CHECK * PHOTOS_A_SCREEN and by_person >= PHOTOS_A_SCREEN
    has_too_few = checked < _MOST_SPOT_CHECKS and _NAMES_A_SPOT_CHECK * checked < by_person
    just_had_one = names.places.argmax() in names.spot_checks
    return has_begun and has_too_few and not just_had_one


def _densest(pile: Pile, names: Names, rows: np.ndarray) -> int:
    """Of shuffled rows, one that is closer to a screenful of them than to any photo that is decided."""
    sample, decided = rows[:_CLUSTERED], np.flatnonzero((names.targets >= 0) | names.skipped | names.unusable)
    decided = decided[:: 1 + len(decided) // _CLUSTERED]
    ours, theirs = (pile.vectors[part] / pile.lengths[part, None] for part in (sample, decided))
    density = np.sort(ours @ ours.T, 1)[:, -PHOTOS_A_SCREEN:].mean(1)
    return int(sample[(density - (ours @ theirs.T).max(1, initial=0)).argmax()])


def _around(pile: Pile, first: int, rows: np.ndarray) -> np.ndarray:
    """A photo, and those of `rows` that are most like it."""
    others = rows[rows != first]
    return np.append(first, others[np.argsort(-pile.similarity(first, others))[: PHOTOS_A_SCREEN - 1]])
