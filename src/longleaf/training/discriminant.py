"""A linear discriminant that is fair to classes of few photos, and blending it into a solved class layer.

It needs only a mean from each class and borrows the covariance from all, so it learns more from five photos than a
loss does. Left alone it hardly ever names a rare class: the noise in such a mean makes every new photo seem far from
it. That excess is estimated by leaving out one photo at a time, and given back.
"""

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.training.moments import Labelled, class_means
from longleaf.training.photos import even_sample, places_in_class

_COVARIANCE_PHOTOS, _SCALE_PHOTOS = 8192, 512
_RUN = 8  # classes take turns to give so many photos to the covariance, since one alone has no scatter
_SHRINKAGE = 1.0  # added to the variance of each standardised feature
_POOLED_WEIGHT = 3  # a class's own scatter is mixed with that of all, as if from so many more photos
_GIVEN_BACK = 0.85  # of the excess: all of it would draw too many common plants into the rare classes
_MARGIN = 2.0  # over the root of a class's size: a solved layer fits a few photos too tightly, and misses new ones


class Discriminant:
    """Scores under an even prior, on a scale of their own."""

    @torch.no_grad()
    def __init__(self, photos: Labelled) -> None:
        features, targets, classes = photos.features, photos.targets, photos.classes
        self._probes = features[even_sample(targets, _SCALE_PHOTOS)]
        centre, scale, means, counts = (t.cpu() for t in (photos.centre, photos.scale, *photos.means_and_counts))
        sample = np.lexsort((np.random.default_rng(0).permutation(classes)[targets], places_in_class(targets) // _RUN))
        sample = sample[:_COVARIANCE_PHOTOS]
        labels, residuals = torch.from_numpy(targets[sample]), features[sample].cpu()
        residuals.sub_(class_means(residuals, targets[sample], classes)[0][labels]).mul_(scale / len(sample) ** 0.5)
        means = (means - centre).mul_(scale)

        weight, leverage = _whitened(means, residuals)
        excess = _left_out_scatter(leverage, labels, classes) / counts
        bias = (_GIVEN_BACK * excess - (weight * means).sum(1)) / 2

        self._margin = (_MARGIN / counts.sqrt()).to(features.device)
        self.weight = (weight * scale).to(features.device)
        self.bias = (bias - (weight * scale) @ centre).to(features.device)

    @torch.no_grad()
    def blend_into(self, layer: nn.Linear, share: float, log_prior: np.ndarray) -> None:
        """Make `share` of the layer's scores these, at the layer's scale. It keeps the `log_prior` that it carries."""
        prior = torch.from_numpy(log_prior).to(layer.bias)
        layer.bias.add_(self._margin - prior)
        ours, theirs = torch.addmm(self.bias, self._probes, self.weight.T), layer(self._probes)
        ratio = theirs.std(1).mean() / ours.std(1).mean().clamp_min(1e-12)
        layer.weight.lerp_(ratio * self.weight, share)
        layer.bias.lerp_(ratio * self.bias, share).add_(prior)


def _whitened(means: Tensor, residuals: Tensor) -> tuple[Tensor, Tensor]:
    """The means over the shrunken covariance, and each photo's leverage on it."""
    few_photos = len(residuals) < residuals.shape[1]
    gram = residuals @ residuals.T if few_photos else residuals.T @ residuals
    gram.diagonal().add_(_SHRINKAGE)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    if few_photos:  # the smaller inverse gives the same (Woodbury)
        return (means - means @ residuals.T @ inverse @ residuals) / _SHRINKAGE, 1 - _SHRINKAGE * inverse.diagonal()
    return means @ inverse, (residuals @ inverse).mul_(residuals).sum(1)


def _left_out_scatter(leverage: Tensor, labels: Tensor, classes: int) -> Tensor:
    """For each class, the squared distance from its true mean at which a new photo lies (Sherman-Morrison)."""
    counts = torch.bincount(labels, minlength=classes)
    # A lone photo counts as 0, which errs towards caution where many classes have only one.
    held = (leverage * (counts / (counts - 1).clamp_min(1))[labels]).clamp(0, 0.999)
    distances = len(labels) * held / (1 - held)
    totals = torch.zeros(classes).index_add_(0, labels, distances)
    return (totals + _POOLED_WEIGHT * distances.mean()) / (counts + _POOLED_WEIGHT)
