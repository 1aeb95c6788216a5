"""How like a few examples, or a class, a photo is."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from longleaf.estimators.novelty import Novelty

_RIVAL_WEIGHT, _RIVAL_SHARED = 0.5, 0.5


class Likeness:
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
