"""A quick fit on the names so far: what it calls the other photos, and which of them to ask about."""

from dataclasses import dataclass

import numpy as np

from longleaf.collection import deal_folds
from longleaf.estimators import Calibration, Scaling
from longleaf.estimators.asking import Asking
from longleaf.estimators.cross_validation import Folds, Refit
from longleaf.estimators.held_out import HeldOut
from longleaf.estimators.sampling import even_sample
from longleaf.reviewing.names import Names
from longleaf.reviewing.pile import Pile

_LIKELIEST = 3
_MOST_LEARNED, _MOST_SCORED, _AT_ONCE = 4000, 8000, 512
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


def named_photos(pile: Pile, targets: np.ndarray) -> tuple[Refit, Folds, np.ndarray]:
    """An even sample of the photos with a target, as a problem to fit, and their rows. Classes keep their numbers."""
    rows = even_sample(targets, max(_MOST_LEARNED, 2 * len(np.unique(targets))))
    numbers = np.full(len(rows), -1)
    folds = Folds(embeddings=pile.vectors[rows], targets=targets[rows], weights=np.ones(len(rows)), numbers=numbers)
    return Refit(scaling=Scaling(np.ones(pile.vectors.shape[1], np.float32), pile.width)), folds, rows


def propose(pile: Pile, names: Names) -> Proposals | None:
    """None until two classes have a photo."""
    present = np.flatnonzero(names.counts)
    if len(present) < 2:
        return None
    refit, folds, named = named_photos(pile, np.where(names.targets >= 0, np.searchsorted(present, names.targets), -1))
    held = deal_folds(folds.targets, pile.relatives[named], _FOLDS) == 0
    rows = np.flatnonzero(held)
    calibration = Calibration.fit(
        HeldOut.of(*refit.on(folds, ~held), folds.embeddings, rows, folds.targets, folds.weights)
    )
    head, novelty = refit.on(folds, np.ones(len(held), bool))
    asking = Asking(head, novelty, calibration)

    scored = _to_score(pile, names)
    likeliest, strange = np.full((len(pile), min(_LIKELIEST, len(present))), -1), np.zeros(len(pile), bool)
    sketches = []
    for part in np.split(scored, range(_AT_ONCE, len(scored), _AT_ONCE)):
        vectors = pile.vectors[part]
        likeliest[part] = np.argsort(-head.score(vectors), 1)[:, :_LIKELIEST]
        strange[part] = novelty.score(vectors) > (calibration.unknown_above or np.inf)
        sketches.append(asking.sketch(vectors))
    return Proposals(
        classes=[names.classes[number] for number in present],
        likeliest=likeliest,
        strange=strange,
        order=scored[asking.order(np.concatenate(sketches), varied=_SCREENS_AHEAD)],
    )


def _to_score(pile: Pile, names: Names) -> np.ndarray:
    """The next spot checks, the skipped photos, and of the rest as many as are quick: others at each fit."""
    soon, rest = np.split(names.next_spot_checks, [_AT_ONCE])
    sample = np.random.default_rng(len(rest)).permutation(rest)[:_MOST_SCORED]
    return np.sort(np.concatenate([soon, sample, np.flatnonzero(names.skipped & pile.embedded)]))
