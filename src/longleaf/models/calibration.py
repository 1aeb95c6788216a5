"""What a model knows of its own limits. `training.calibrate` fits these."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class Calibration:
    temperature: float
    unknown_above: float | None  # a distance from `Familiarity`; None where too few photos were held out to set it
    measured_share: float  # of the classes, those with a held-out photo
    lean: np.ndarray  # the log-prior that the logits carry: zero if they take all classes as equally likely
    truth_scores: np.ndarray  # each held-out photo's log-probability of its own class, ascending
    truth_weights: np.ndarray  # beside them, so that every class weighs the same
    digests: np.ndarray  # of the held-out files


class Familiarity(nn.Module):
    """The Mahalanobis distance from a photo's features to the nearest class.

    The covariance is one for all classes: a few directions in which photos of a class vary much, and an even rest.
    """

    centre: Tensor
    scale: Tensor
    directions: Tensor
    damping: Tensor
    means: Tensor  # already whitened
    slack: Tensor  # the mean of few photos is uncertain, so new photos of its class lie further from it

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name in ("centre", "scale", "directions", "damping", "means", "slack"):
            self.register_buffer(name, tensors[name].contiguous())

    def whitened(self, features: Tensor) -> Tensor:
        standard = (features - self.centre) * self.scale
        return standard - (standard @ self.directions * self.damping) @ self.directions.T

    def forward(self, features: Tensor) -> Tensor:
        x = self.whitened(features)
        squares = (
            x.square().sum(1, keepdim=True) - 2 * x @ self.means.T + torch.linalg.vector_norm(self.means, dim=1) ** 2
        )
        return (squares / self.slack).amin(1).clamp_min(1e-12).sqrt()
