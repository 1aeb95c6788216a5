"""Choosing how much each column of the embeddings counts, by cross-validation."""

from collections.abc import Sequence

import numpy as np

from longleaf.estimators.calibration import least_loss
from longleaf.estimators.cross_validation import Folds, Refit, by_fold, compacted, out_of_fold
from longleaf.estimators.sampling import even_sample, even_weights
from longleaf.estimators.scatter import Scaling

_MOST_PHOTOS = 1000
_MOST_CLASSES = 200
_FEWEST_ANSWERED = 100
_FOLDS = 5


def best_scaling(folds: Folds, choices: Sequence[np.ndarray]) -> Scaling:
    """Of several column weights, those with the least held-out loss. With too few photos to tell, the first."""
    scalings = [Scaling.of(folds.embeddings, folds.targets, weights) for weights in choices]
    sample = _sample(folds)
    if all(np.array_equal(choices[0], other) for other in choices) or (sample.numbers >= 0).sum() < _FEWEST_ANSWERED:
        return scalings[0]
    return min(scalings, key=lambda scaling: _held_out_loss(*compacted(Refit(scaling=scaling), sample)))


def _sample(folds: Folds) -> Folds:
    """Some photos of some classes, in fewer folds. A class that has them all in one fold is never answered."""
    classes = np.random.default_rng(0).permutation(folds.targets.max() + 1)[:_MOST_CLASSES]
    rows = even_sample(np.where(np.isin(folds.targets, classes), folds.targets, -1), _MOST_PHOTOS)
    targets = np.unique(folds.targets[rows], return_inverse=True)[1]
    numbers = np.where(folds.numbers[rows] >= 0, folds.numbers[rows] % _FOLDS, -1)
    places = np.bincount(np.unique(np.stack([targets, numbers]), axis=1)[0])
    numbers[places[targets] < 2] = -1
    return Folds(embeddings=folds.embeddings[rows], targets=targets, weights=folds.weights[rows], numbers=numbers)


def _held_out_loss(refit: Refit, folds: Folds) -> float:
    logits = np.zeros((len(folds.targets), folds.targets.max() + 1), np.float32)
    answered = folds.numbers >= 0
    for fit, rows in out_of_fold(refit, folds, by_fold(folds.numbers)):
        logits[rows] = fit.head.decision_function(folds.embeddings[rows])
    targets = folds.targets[answered]
    return least_loss(logits[answered], targets, even_weights(targets, folds.weights[answered]))
