"""Distances between embeddings: how unlike the training photos one is, and how like a few examples."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from longleaf.estimators.scatter import Moments, Scaling

_DIRECTIONS, _SPARE_DIRECTIONS = 64, 16
_MARGIN_POWER = 0.25
_LEAST_MARGIN = 0.05
_RIVAL_WEIGHT, _RIVAL_SHARED = 0.5, 0.5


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
        moments = Moments.of(embeddings, targets, weights, self.scaling)
        residuals = moments.residuals
        kept = max(1, min(_DIRECTIONS, min(residuals.shape) // 4))
        variances, directions = _main_directions(residuals, kept)
        unexplained = np.einsum("ij,ij->i", residuals, residuals).sum(dtype=float) - variances.sum()
        rest = max(unexplained / max(1, moments.scaling.width - kept), 1e-6)
        damping = 1 - np.sqrt(rest / (variances + rest))
        arrays = {
            "centre": moments.centre,
            "scale": moments.scaling.scale,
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

    def distances(self, embeddings: np.ndarray) -> np.ndarray:
        """`forward`, for a NumPy array of photos by columns."""
        return self(torch.from_numpy(embeddings).to(self.centre.device)).cpu().numpy()


def evidence(even_logits: Tensor, distances: Tensor, ruled_out: Tensor | float = 0) -> Tensor:
    """How far the best logit stands above the mean and above the next, for the photo's distance from all classes.

    A species that was never learned lies about as far out as a hard photo of a known one, and often has one likeliest
    class. It is the two together that give it away, as in the relative Mahalanobis distance (Ren et al. 2021).
    `ruled_out` is added to the logits to find the best two.
    """
    best, second = (even_logits + ruled_out).topk(2).values.unbind(1)
    lead = (best - even_logits.mean(1)).clamp_min(0)
    margin = torch.minimum(best - second, 2 * lead) + _LEAST_MARGIN * lead
    return lead ** (1 - _MARGIN_POWER) * margin**_MARGIN_POWER / distances.square()


def _main_directions(residuals: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances and their directions, by a randomised singular value decomposition (Halko et al.).

    scikit-learn's is no quicker, and importing it would add a second to every run.
    """
    shape = (len(residuals), min(count + _SPARE_DIRECTIONS, *residuals.shape))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        basis = np.linalg.qr(residuals @ (residuals.T @ basis))[0]
    projected = residuals.T @ basis
    variances, turns = np.linalg.eigh(projected.T @ projected)
    variances, turns = variances[-count:].clip(1e-12), turns[:, -count:]
    return variances, projected @ turns / np.sqrt(variances)


class Similarity:
    """Cosines of embeddings that `novelty` has whitened, so that what varies within a class counts for little."""

    def __init__(self, novelty: Novelty) -> None:
        self._novelty, self._classes = novelty, normalize(novelty.means)

    def to_examples(self, embeddings: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """The cosine with the examples' mean, less a part of that with the photo's nearest class.

        A photo that a known class explains is seldom the plant sought. That counts for less, the more the examples
        themselves are like the class.
        """
        photos, sought = self._directions(embeddings), normalize(self._directions(examples).mean(0), dim=0)
        rivals = photos @ self._classes.T - _RIVAL_SHARED * (self._classes @ sought)
        return (photos @ sought - _RIVAL_WEIGHT * rivals.amax(1)).cpu().numpy()

    def to_class(self, embeddings: np.ndarray, target: int) -> np.ndarray:
        """The cosine with the class's mean, as a share from 0 to 1."""
        return ((1 + self._directions(embeddings) @ self._classes[target]) / 2).cpu().numpy()

    def _directions(self, embeddings: np.ndarray) -> Tensor:
        return normalize(self._novelty.whitened(torch.from_numpy(embeddings).to(self._classes.device)))
