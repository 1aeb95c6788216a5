"""Where heads and the novelty score all start: a scale for each column, and the classes' means and scatter."""

from dataclasses import dataclass

import numpy as np
import scipy

from longleaf.estimators.sampling import classmate_sample, even_sample

_MOST_PHOTOS = 2048
_JITTER = 1e-4  # of a photo's squared length: without it, two files of one photo leave no Cholesky factor
_MOST_SCATTER_PHOTOS, _MOST_SCATTER_VALUES = 8192, 2**25


@dataclass(frozen=True)
class Scaling:
    """How much each column of the embeddings counts."""

    scale: np.ndarray  # a factor for each column
    width: int  # of the embeddings as the encoder gave them

    @classmethod
    def of(cls, embeddings: np.ndarray, targets: np.ndarray, column_weights: np.ndarray | None = None) -> "Scaling":
        """Give each column a variance of 1, or one in proportion to its weight. A target of -1 leaves a photo out."""
        spread = embeddings[even_sample(targets, _MOST_PHOTOS)].std(0)
        scale = 1 / (spread + 0.01 * spread.mean() + 1e-6)  # a column that hardly varies is not blown up
        if column_weights is not None:
            scale *= np.sqrt(column_weights / column_weights.mean())
        return cls(scale, embeddings.shape[1])

    def turned(self, embeddings: np.ndarray) -> tuple[np.ndarray, "Scaling"]:
        """The scaled photos, rotated into as many columns as there are photos; and the scaling for those columns."""
        scaled = (embeddings - embeddings.mean(0)) * self.scale
        gram = (scaled @ scaled.T).astype(float)
        gram[np.diag_indices_from(gram)] += _JITTER * self.width
        turned = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        return turned.astype(np.float32), Scaling(np.ones(len(turned), np.float32), self.width)


@dataclass(frozen=True, kw_only=True)
class Moments:
    """An embedding is standardised by subtracting `centre` and multiplying by the scale."""

    scaling: Scaling
    weights: np.ndarray  # of each photo among its classmates
    centre: np.ndarray  # the mean of the class means
    means: np.ndarray  # of each class, standardised
    counts: np.ndarray  # how many evenly weighted photos each mean is worth
    residuals: np.ndarray  # of a sample, standardised and weighted so that their Gram matrix is the covariance
    residual_targets: np.ndarray
    residual_shares: np.ndarray  # their weights, which add up to 1

    @classmethod
    def of(
        cls, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, scaling: Scaling | None
    ) -> "Moments":
        weights = np.ones(len(targets)) if weights is None else weights
        scaling = scaling or Scaling.of(embeddings, targets)
        used, scale = np.flatnonzero(targets >= 0), scaling.scale
        means, counts = _class_means(embeddings, used, targets[used], weights[used])
        sample = classmate_sample(targets, min(_MOST_SCATTER_PHOTOS, _MOST_SCATTER_VALUES // embeddings.shape[1]))
        residuals = embeddings[sample]
        sampled = np.arange(len(sample))
        present, places = np.unique(targets[sample], return_inverse=True)
        sample_means = means[present]
        if len(sample) < len(used):
            sample_means = _class_means(residuals, sampled, places, weights[sample])[0]
        shares = weights[sample] / weights[sample].sum()
        residuals -= sample_means[places]
        residuals *= scale
        residuals *= np.sqrt(shares).astype(np.float32)[:, None]
        centre = means.mean(0)
        return cls(
            centre=centre,
            scaling=scaling,
            weights=weights,
            means=(means - centre) * scale,
            counts=counts,
            residuals=residuals,
            residual_targets=targets[sample],
            residual_shares=shares,
        )


def _class_means(
    embeddings: np.ndarray, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shares = weights / np.bincount(targets, weights)[targets]
    averaging = scipy.sparse.csr_array(
        (shares.astype(np.float32), (targets, rows)), shape=(targets.max() + 1, len(embeddings))
    )
    return averaging @ embeddings, 1 / np.bincount(targets, shares**2)
