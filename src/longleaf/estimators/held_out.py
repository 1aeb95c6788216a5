"""What a head and a novelty score make of photos that they were not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from longleaf.estimators.head import LinearHead
from longleaf.estimators.novelty import Novelty
from longleaf.estimators.sampling import even_weights

_MOST_PHOTOS, _MOST_LOGITS = 10_000, 2**24
_MARGIN_POWER, _LEAST_MARGIN = 0.25, 0.05


def most_held_out(classes: int) -> int:
    """How many photos' logits are worth keeping."""
    return min(_MOST_PHOTOS, _MOST_LOGITS // classes)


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


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    rows: np.ndarray  # of the embeddings
    targets: np.ndarray
    weights: np.ndarray  # of each photo among its classmates
    logits: np.ndarray  # under an even prior
    distances: np.ndarray

    @classmethod
    def of(
        cls,
        head: LinearHead,
        novelty: Novelty,
        embeddings: np.ndarray,
        rows: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> "HeldOut":
        """Score `rows` of the three arrays."""
        chosen = embeddings[rows]
        logits = head.score(chosen) - head.log_prior.astype(np.float32)
        distances = novelty.score(chosen)
        return cls(rows=rows, targets=targets[rows], weights=weights[rows], logits=logits, distances=distances)

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(**{field.name: np.concatenate([vars(part)[field.name] for part in parts]) for field in fields(cls)})

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(**{name: values[chosen] for name, values in vars(self).items()})

    @property
    def even_weights(self) -> np.ndarray:
        return even_weights(self.targets, self.weights)

    @property
    def right(self) -> np.ndarray:
        return self.logits.argmax(1) == self.targets

    @property
    def evidence(self) -> np.ndarray:
        return evidence(torch.from_numpy(self.logits), torch.from_numpy(self.distances)).numpy()
