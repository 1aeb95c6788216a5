"""A quick fit on the names so far: what it calls the other photos, and which of them to ask about."""

import itertools
from dataclasses import dataclass

import numpy as np

from longleaf.apps.review.pile import Names, Pile
from longleaf.collection import deal_folds
from longleaf.estimators import Calibration, Scaling
from longleaf.estimators.cross_validation import Folds, Refit, by_fold, out_of_fold
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.estimators.sampling import even_sample

_LIKELIEST = 3
_MOST_LEARNED = 4000
_MOST_SCORED = 8000
_AT_ONCE = 512
_FOLDS = 4  # of which one is held out
_SCREENS_AHEAD = 10  # should the next fit be slow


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
