"""How unlike the training photos an embedding is."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.estimators.moments import Moments
from longleaf.estimators.scaling import Scaling

_DIRECTIONS, _SPARE_DIRECTIONS = 64, 16


class Novelty(nn.Module):
    """The Mahalanobis distance to the nearest class (Lee et al. 2018).

    The covariance is one for all classes: a few directions in which photos of a class vary much, and an even rest.
    `scaling`, and the arguments of `fit`, are those of a head.
    """

    centre: Tensor
    scale: Tensor
    directions: Tensor
    damping: Tensor
    means: Tensor  # already whitened
    slack: Tensor  # the mean of few photos is uncertain, so new photos of its class lie further from it

    def __init__(self, scaling: Scaling | None = None) -> None:
        super().__init__()
        self.scaling = scaling

    def fit(self, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = np.ones(len(targets)) if weights is None else weights
        scaling = self.scaling or Scaling.of(embeddings, targets)
        moments = Moments.of(embeddings, targets, weights, scaling.scale)
        residuals = moments.residuals
        kept = max(1, min(_DIRECTIONS, min(residuals.shape) // 4))
        variances, directions = _main_directions(residuals, kept)
        unexplained = np.einsum("ij,ij->i", residuals, residuals).sum(dtype=float) - variances.sum()
        rest = max(unexplained / max(1, scaling.width - kept), 1e-6)
        damping = 1 - np.sqrt(rest / (variances + rest))
        arrays = {
            "centre": moments.centre,
            "scale": moments.scale,
            "directions": directions,
            "damping": damping,
            "means": moments.means - (moments.means @ directions * damping) @ directions.T,
            "slack": 1 + 1 / moments.counts,
        }
        return self.keep(arrays)

    def keep(self, arrays: Mapping[str, np.ndarray]) -> Self:
        for name in ("centre", "scale", "directions", "damping", "means", "slack"):
            self.register_buffer(name, torch.tensor(arrays[name], dtype=torch.float32).contiguous())
        return self

    def whitened(self, embeddings: Tensor) -> Tensor:
        standard = (embeddings - self.centre) * self.scale
        return standard - (standard @ self.directions * self.damping) @ self.directions.T

    def forward(self, embeddings: Tensor) -> Tensor:
        white = self.whitened(embeddings)
        lengths = torch.linalg.vector_norm(self.means, dim=1) ** 2
        squares = white.square().sum(1, keepdim=True) - 2 * white @ self.means.T + lengths
        return (squares / self.slack).amin(1).clamp_min(1e-12).sqrt()

    def score(self, embeddings: np.ndarray) -> np.ndarray:
        """A distance for each photo."""
        return self(torch.from_numpy(embeddings).to(self.centre.device)).cpu().numpy()


def _main_directions(residuals: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances and their directions, by a randomised singular value decomposition (Halko et al.)."""
    shape = (len(residuals), min(count + _SPARE_DIRECTIONS, *residuals.shape))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        basis = np.linalg.qr(residuals @ (residuals.T @ basis))[0]
    projected = residuals.T @ basis
    variances, turns = np.linalg.eigh(projected.T @ projected)
    variances, turns = variances[-count:].clip(1e-12), turns[:, -count:]
    return variances, projected @ turns / np.sqrt(variances)
