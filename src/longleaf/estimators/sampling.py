"""Samples and weights that treat the classes alike. A target of -1 marks a photo that takes no part."""

import numpy as np

_RUN = 8


def places_in_class(targets: np.ndarray) -> np.ndarray:
    """Number the photos of each class from 0, in a shuffled order."""
    order = np.lexsort((np.random.default_rng(0).random(len(targets)), targets))
    places = np.empty(len(targets), int)
    places[order] = np.arange(len(targets)) - np.searchsorted(targets[order], targets[order])
    return places


def even_sample(targets: np.ndarray, most: int) -> np.ndarray:
    """The places of at most so many photos, spread over the classes as evenly as can be."""
    order = np.lexsort((np.random.default_rng(0).random(len(targets)), places_in_class(targets)))
    return np.sort(order[targets[order] >= 0][:most])


def classmate_sample(targets: np.ndarray, most: int) -> np.ndarray:
    """As `even_sample`, but a class gives several photos at a time, since one alone shows no scatter."""
    turns = np.random.default_rng(0).permutation(targets.max() + 1)
    order = np.lexsort((turns[targets], places_in_class(targets) // _RUN))
    return np.sort(order[targets[order] >= 0][:most])


def even_weights(targets: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Rescale the weights of photos so that every class weighs the same."""
    weights = np.ones(len(targets)) if weights is None else weights
    return weights / np.bincount(targets, weights)[targets]


def effective_count(weights: np.ndarray) -> float:
    """How many evenly weighted photos these are worth (Kish)."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if len(weights) else 0.0


def weighted_quantile(values: np.ndarray, level: float, weights: np.ndarray) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
