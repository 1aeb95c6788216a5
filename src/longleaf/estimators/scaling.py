"""How much each column of the embeddings counts, for every estimator alike."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky

from longleaf.estimators.sampling import even_sample

_MOST_PHOTOS = 2048
_JITTER = 1e-4  # of a photo's squared length: without it, two files of one photo leave no Cholesky factor


@dataclass(frozen=True)
class Scaling:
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
        """The scaled photos in as many columns as there are photos, with all distances kept; and their scaling."""
        scaled = (embeddings - embeddings.mean(0)) * self.scale
        gram = (scaled @ scaled.T).astype(float)
        gram[np.diag_indices_from(gram)] += _JITTER * self.width
        turned = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        return turned.astype(np.float32), Scaling(np.ones(len(turned), np.float32), self.width)
