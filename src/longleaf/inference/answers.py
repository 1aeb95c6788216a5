"""What a model says about photos and observations."""

from dataclasses import dataclass, field

import numpy as np

from longleaf.inference.conformal import Verdict


@dataclass(frozen=True)
class PhotoPrediction:
    """What the models make of one photo."""

    row: int
    problem: str = ""  # why it is unreadable; the arrays are then empty
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # log-probabilities, pooled over the models
    strangeness: float = 0.0
    embedding: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Answer:
    """The answer for one observation. A photo that belongs to none is an observation of its own."""

    photos: list[PhotoPrediction]
    verdict: Verdict | None  # None where no photo is readable
