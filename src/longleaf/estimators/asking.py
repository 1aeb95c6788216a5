"""Which photos of a pile a person should name first."""

import numpy as np

from longleaf.estimators.calibration import Calibration
from longleaf.estimators.head import LinearHead
from longleaf.estimators.novelty import Novelty

_COLUMNS = 128
_MOST_CANDIDATES, _MOST_VARIED = 10_000, 1_000


class Asking:
    """Orders a pile by what a label would teach: doubtful photos first, and each unlike those before it."""

    def __init__(self, head: LinearHead, novelty: Novelty, calibration: Calibration) -> None:
        self._head, self._temperature = head, calibration.temperature
        self._centre, scale = novelty.centre.cpu().numpy(), novelty.scale.cpu().numpy()
        self._projection = np.random.default_rng(0).standard_normal((len(scale), _COLUMNS), np.float32) * scale[:, None]

    def sketch(self, embeddings: np.ndarray) -> np.ndarray:
        """All that `order` needs of each photo, in about 260 bytes."""
        second, first = np.sort(self._head.score(embeddings), 1)[:, -2:].T
        directions = (embeddings - self._centre) @ self._projection
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
        return np.column_stack([1 / (1 + (first - second) / self._temperature), directions]).astype(np.float16)

    def order(self, sketches: np.ndarray) -> np.ndarray:
        """The rows of `sketches`, from the most to the least worth a look."""
        order = np.argsort(-sketches[:, 0], kind="stable")
        candidates = sketches[order[:_MOST_CANDIDATES]].astype(np.float32)
        doubt, directions = candidates[:, 0], candidates[:, 1:]
        apart, chosen = np.ones(len(doubt)), []
        for _ in range(min(_MOST_VARIED, len(doubt))):
            chosen.append(best := int((doubt * apart).argmax()))
            apart = np.minimum(apart, (1 - directions @ directions[best]).clip(0))
            apart[best] = -1
        return np.concatenate([order[chosen], np.delete(order, chosen)])
