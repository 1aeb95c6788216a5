"""The means and the scatter of labelled embeddings, from which heads and the novelty score all start."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from longleaf.estimators.sampling import classmate_sample

_MOST_SCATTER_PHOTOS, _MOST_SCATTER_VALUES = 8192, 2**25


@dataclass(frozen=True, kw_only=True)
class Moments:
    """An embedding is standardised by subtracting `centre` and multiplying by `scale`."""

    centre: np.ndarray  # the mean of the class means
    scale: np.ndarray
    means: np.ndarray  # of each class, standardised
    counts: np.ndarray  # how many evenly weighted photos each mean is worth
    residuals: np.ndarray  # of a sample, standardised and weighted so that their Gram matrix is the covariance
    residual_targets: np.ndarray
    residual_shares: np.ndarray  # their weights, which add up to 1

    @classmethod
    def of(cls, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray, scale: np.ndarray) -> "Moments":
        used = np.flatnonzero(targets >= 0)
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
            scale=scale,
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
    averaging = csr_array((shares.astype(np.float32), (targets, rows)), shape=(targets.max() + 1, len(embeddings)))
    return averaging @ embeddings, 1 / np.bincount(targets, shares**2)
