"""A linear discriminant that is fair to classes of few photos.

On wild plants, scikit-learn's with shrinkage took 300 times as long, and scored 14 points less.
"""

from typing import Self

import numpy as np
import scipy

from longleaf.estimators.head import LinearHead
from longleaf.estimators.scatter import Moments

_SHRINKAGE_A_COLUMN = 2e-4  # added to each standardised variance: a wider embedding needs more
_LEAST_SHRINKAGE = 0.05
_POOLED_WEIGHT = 3  # a class's own scatter is mixed with that of all, as if from so many more photos
_GIVEN_BACK = 0.85  # of the excess: all of it would draw too many common plants into the rare classes
_GAP_KEPT = 0.4  # of the squared distance to a larger class, for up to two photos; it falls as they grow in number
_DISTANCES_AT_ONCE = 2**22


class Discriminant(LinearHead):
    """A mean for each class and one covariance for all. The logits take all classes as equally likely.

    It learns more from five photos than a loss does, and needs no iterations. Left alone it hardly ever names a rare
    class: the noise in such a mean makes every new photo seem far from it. That excess is estimated by leaving out
    one photo at a time, and given back. For a class of one or two photos the estimate is rough, and too much would
    swallow the other classes, so it is limited by the distance to them.
    """

    def fit(self, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        moments = Moments.of(embeddings, targets, weights, self.scaling)
        shrinkage = max(_LEAST_SHRINKAGE, _SHRINKAGE_A_COLUMN * moments.scaling.width)
        directions, leverage = over_covariance(moments.means, moments.residuals, shrinkage)
        excess = _left_out_scatter(leverage, moments) / moments.counts
        lengths = (directions * moments.means).sum(1)
        bias = (_given_back(excess, directions, lengths, moments) - lengths) / 2
        weight = directions * moments.scaling.scale
        return self.keep(weight, bias - weight @ moments.centre)


def _given_back(excess: np.ndarray, directions: np.ndarray, lengths: np.ndarray, moments: Moments) -> np.ndarray:
    """For each class most of its excess, but never so much that it reaches a class whose mean is better known."""
    given = _GIVEN_BACK * excess
    reach = 1 - _GAP_KEPT * np.minimum(1, 2 / moments.counts)
    limits = np.empty(len(given))
    for part in np.array_split(np.arange(len(given)), 1 + len(given) ** 2 // _DISTANCES_AT_ONCE):
        between_means = lengths[part, None] + lengths - 2 * directions[part] @ moments.means.T
        # By so much, a new photo of the other class is further from this mean than from its own.
        gaps = (between_means - 2 * excess).clip(0)
        limits[part] = np.where(excess < excess[part, None], given + reach[part, None] * gaps, np.inf).min(1)
    return np.minimum(given, limits)


def over_covariance(means: np.ndarray, residuals: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """The means times the inverse of the shrunken covariance, and each photo's leverage on that."""
    few_photos = len(residuals) < residuals.shape[1]
    gram = residuals @ residuals.T if few_photos else residuals.T @ residuals
    gram[np.diag_indices_from(gram)] += shrinkage
    # The transpose is the same matrix, in the order that LAPACK takes without a copy.
    factor = scipy.linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    if few_photos:  # the smaller inverse gives the same (Woodbury)
        explained = scipy.linalg.cho_solve((factor, True), (means @ residuals.T).T, check_finite=False).T @ residuals
        whitening = scipy.linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        return (means - explained) / shrinkage, 1 - shrinkage * np.square(whitening).sum(0)
    whitened = scipy.linalg.solve_triangular(factor, residuals.T, lower=True, check_finite=False)
    return scipy.linalg.cho_solve((factor, True), means.T, check_finite=False).T, np.square(whitened).sum(0)


def _left_out_scatter(leverage: np.ndarray, moments: Moments) -> np.ndarray:
    """For each class, the squared distance from its true mean at which a new photo lies (Sherman-Morrison)."""
    targets, shares, classes = moments.residual_targets, moments.residual_shares, len(moments.counts)
    in_class = shares / np.bincount(targets, shares)[targets]
    # A lone photo counts as 0, which errs towards caution where many classes have only one.
    held = np.where(in_class < 1, leverage / np.maximum(1 - in_class, 1e-6), 0).clip(0, 0.999)
    distances = held / (1 - held) / shares
    photos = np.bincount(targets, minlength=classes)
    own = np.bincount(targets, distances * in_class, classes)
    return (own * photos + _POOLED_WEIGHT * distances.mean()) / (photos + _POOLED_WEIGHT)
