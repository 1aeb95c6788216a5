"""Pooling log-probabilities, over models and over the photos of an observation."""

import numpy as np
from scipy.special import log_softmax

from longleaf.errors import unknown_name

POOLINGS = ("mean", "max")


def pool(log_probabilities: np.ndarray, how: str) -> np.ndarray:
    """Pool over the first axis. The result is not normalised: the paper does that once, after both levels."""
    if how not in POOLINGS:
        raise unknown_name("pooling", how, POOLINGS)
    return log_probabilities.mean(0) if how == "mean" else log_probabilities.max(0)


def probabilities(pooled: np.ndarray) -> np.ndarray:
    """
    >>> probabilities(pool(np.log([[0.9, 0.1], [0.5, 0.5]]), "mean")).round(2).tolist()
    [0.75, 0.25]
    """
    return np.exp(log_softmax(pooled.astype(np.float64), axis=-1))
