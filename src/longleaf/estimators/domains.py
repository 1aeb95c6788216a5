"""Giving weight to a few photos from a new setting (a domain), such as the field after the lab."""

import numpy as np

from longleaf.estimators.sampling import even_sample, even_weights, places_in_class
from longleaf.estimators.scatter import Scaling

_ENOUGH_PHOTOS = 5
_LEAST_SHIFT = 0.2  # the hardest photos of one collection reach 0.17, and leaves on another ground 0.47
_MOST_PHOTOS = 300
_REFERENCES_A_CLASS = 20


def domain_weights(embeddings: np.ndarray, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """A weight for each photo, so that within a class each domain counts the same once it has a few photos.

    A source is a domain of its own if its photos all lie off those of the largest source in one direction. More photos
    of the usual kind count as any others do. A target of -1 leaves a photo out.
    """
    used, weights = targets >= 0, np.ones(len(targets))
    if len(present := np.unique(sources[used])) < 2:
        return weights
    largest, scale = np.bincount(sources[used]).argmax(), Scaling.of(embeddings, targets).scale
    usual = np.where((sources == largest) & used, targets, -1)
    usual[places_in_class(usual) >= _REFERENCES_A_CLASS] = -1
    shifted = [
        source
        for source in present[present != largest]
        if _shift(embeddings, np.where(sources == source, targets, -1), usual, scale) > _LEAST_SHIFT
    ]
    domains, labels = np.where(np.isin(sources, shifted), sources, largest)[used], targets[used]
    _, cells, sizes = np.unique(labels * (sources.max() + 1) + domains, return_inverse=True, return_counts=True)
    weights[used] = even_weights(labels, np.minimum(1, _ENOUGH_PHOTOS / sizes[cells])) * np.bincount(labels)[labels]
    return weights


def _shift(embeddings: np.ndarray, targets: np.ndarray, usual: np.ndarray, scale: np.ndarray) -> float:
    """The mean product of two photos' offsets from the usual mean of their class, over the mean squared offset."""
    rows = even_sample(np.where(np.isin(targets, usual), targets, -1), _MOST_PHOTOS)
    if len(rows) < 2:
        return 0.0
    means = {target: embeddings[usual == target].mean(0) for target in np.unique(targets[rows])}
    offsets = (embeddings[rows] - np.stack([means[target] for target in targets[rows]])) * scale
    products = offsets @ offsets.T
    # Classmates also share the error of their class's mean, so they are paired only if there is no other class.
    kinds = targets[rows] if len(means) > 1 else rows
    return float(products[kinds[:, None] != kinds].mean() / max(products.diagonal().mean(), 1e-12))
