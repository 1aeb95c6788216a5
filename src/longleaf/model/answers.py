"""What a model says about photos and observations."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import log_softmax

from longleaf.errors import unknown_name

POOLINGS = ("mean", "max")


@dataclass(frozen=True)
class PhotoPrediction:
    """What the models make of one photo."""

    row: int
    problem: str = ""  # why it is unreadable; the arrays are then empty
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # log-probabilities, pooled over the models
    strangeness: float = 0.0
    embedding: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Verdict:
    probabilities: np.ndarray
    status: Literal["ok", "unsure", "unknown"]
    candidates: list[int]  # the answer first
    strangeness: float | None  # above 1 is unknown
    sure_rank: str  # the lowest rank that all candidates share, if any
    sure_name: str

    def ranking(self) -> np.ndarray:
        order = np.argsort(-self.probabilities, kind="stable")
        return order[self.probabilities[order] > 0]


@dataclass(frozen=True)
class Answer:
    """The answer for one observation. A photo that belongs to none is an observation of its own."""

    photos: list[PhotoPrediction]
    verdict: Verdict | None  # None where no photo is readable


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
