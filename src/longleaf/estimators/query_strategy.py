"""Which photos of a pile a person should name first."""

import numpy as np
import pandas as pd
import torch

from longleaf.estimators.calibration import Calibration
from longleaf.estimators.cross_validation import evidence
from longleaf.estimators.head import LinearHead
from longleaf.estimators.novelty import Novelty

_DIRECTIONS = 128
_MOST_CANDIDATES, _VARIED = 10_000, 1_000
# Powers of a photo's rank in the pile: doubt counts over much of it, and strangeness only for the strangest few.
_DOUBT_POWER, _STRANGENESS_POWER = 3, 20
_LEAST_SHARE = 0.005  # a rarer class counts no more, or a common one would never be asked about
_CHOSEN_A_DRAWN = 3
_WHOLE_NUMBERS = 2048  # that half precision holds


class Asking:
    """Orders a pile by what a label would teach.

    A photo is worth asking about if its two likeliest classes are close, or if it may be of a species that the model
    lacks. It is worth more if few photos are taken for its class, and less if a photo like it has come before.
    Every fourth is drawn at random, since hard photos alone give a false picture of their class.
    """

    def __init__(self, head: LinearHead, novelty: Novelty, calibration: Calibration) -> None:
        self._head, self._novelty, self._temperature = head, novelty, calibration.temperature
        self._centre, scale = novelty.centre.cpu().numpy(), novelty.scale.cpu().numpy()
        projection = np.random.default_rng(0).standard_normal((len(scale), _DIRECTIONS), np.float32)
        self._projection = projection * scale[:, None] / np.float32(len(scale) ** 0.5)

    def sketch(self, embeddings: np.ndarray) -> np.ndarray:
        """All that `order` needs of each photo, in 264 bytes."""
        logits = torch.from_numpy(self._head.score(embeddings) - self._head.log_prior) / self._temperature
        top = logits.topk(2)
        first, second = top.values.T
        support = evidence(logits, torch.from_numpy(self._novelty.score(embeddings)))
        likeliest = np.divmod(top.indices[:, 0].numpy(), _WHOLE_NUMBERS)
        directions = (embeddings - self._centre) @ self._projection
        columns = [first - second, support.clamp_min(1e-30).log(), *likeliest, directions]
        return np.column_stack(columns).clip(-6e4, 6e4).astype(np.float16)

    def order(self, sketches: np.ndarray, *, varied: int = _VARIED) -> np.ndarray:
        """The rows of `sketches`, from the most to the least worth a look. The first `varied` are kept apart."""
        if not len(sketches):
            return np.zeros(0, int)
        margins, support, high, low = sketches[:, :4].astype(np.float32).T
        likeliest = (high * _WHOLE_NUMBERS + low).astype(int)
        doubt, strangeness = (pd.Series(-values).rank().to_numpy() / len(sketches) for values in (margins, support))
        shares = np.bincount(likeliest)[likeliest] / len(sketches)
        worth = np.maximum(doubt**_DOUBT_POWER, strangeness**_STRANGENESS_POWER) / np.sqrt(shares.clip(_LEAST_SHARE))
        order = np.argsort(-worth, kind="stable")
        candidates = order[:_MOST_CANDIDATES]
        chosen = _far_apart(worth[candidates], sketches[candidates, 4:].astype(np.float32), varied)
        order = np.concatenate([order[chosen], np.delete(order, chosen)])
        drawn = 1 + np.random.default_rng(0).permutation(len(order))
        return order[np.argsort(np.minimum(np.arange(len(order)), _CHOSEN_A_DRAWN * drawn - 0.5), kind="stable")]


def _far_apart(worth: np.ndarray, directions: np.ndarray, count: int) -> list[int]:
    """Choose one at a time, by its worth times its cosine distance from the nearest that is chosen already."""
    directions = directions - directions.mean(0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
    apart, chosen = np.ones(len(worth)), []
    for _ in range(min(count, len(worth))):
        chosen.append(best := int((worth * apart).argmax()))
        apart = np.minimum(apart, (1 - directions @ directions[best]).clip(0))
        apart[best] = -1
    return chosen
