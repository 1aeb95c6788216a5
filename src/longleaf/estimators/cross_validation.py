"""Answering photos by heads that were fitted without them, without their relatives, or without their species."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from longleaf.estimators.discriminant import Discriminant
from longleaf.estimators.head import LinearHead
from longleaf.estimators.novelty import Novelty
from longleaf.estimators.sampling import even_sample, even_weights, weighted_quantile
from longleaf.estimators.scatter import Scaling

_MOST_PHOTOS, _MOST_LOGITS = 10_000, 2**24
_MARGIN_POWER, _LEAST_MARGIN = 0.25, 0.05
_STRANGER_ROUNDS = 5
_ENOUGH_STRANGE_CLASSES = 60
_MOST_PHOTOS_A_COLUMN = 0.7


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


@dataclass(frozen=True, kw_only=True)
class Folds:
    """Labelled embeddings, dealt into folds. All arrays have a row for each photo."""

    embeddings: np.ndarray
    targets: np.ndarray  # -1 for a photo that is not learned from
    weights: np.ndarray
    numbers: np.ndarray  # -1 for a photo that is in every fit, and so is never answered

    def sample(self) -> np.ndarray:
        """A mask of the photos whose logits are kept: all that are answered, or an even sample of them."""
        kept = np.zeros(len(self.targets), bool)
        kept[even_sample(np.where(self.numbers >= 0, self.targets, -1), most_held_out(self.targets.max() + 1))] = True
        return kept


@dataclass(frozen=True, kw_only=True)
class Refit:
    """Makes unfitted estimators. `head` also gets the numbers of the classes that it will be fitted on."""

    can_be_compacted: ClassVar[bool] = True  # not if it holds embeddings of its own
    scaling: Scaling
    head: Callable[[Scaling, np.ndarray], LinearHead] = lambda scaling, classes: Discriminant(scaling)
    novelty: Callable[[Scaling], Novelty] = Novelty
    device: torch.device | str = "cpu"  # to score on

    def head_on(self, folds: Folds, learned: np.ndarray) -> LinearHead:
        """Fit a head to the `learned` photos, with the classes among them numbered afresh."""
        classes, targets = _renumbered(folds.targets, learned)
        return self.head(self.scaling, classes).fit(folds.embeddings, targets, folds.weights).to(self.device)

    def novelty_on(self, folds: Folds, learned: np.ndarray) -> Novelty:
        targets = _renumbered(folds.targets, learned)[1]
        return self.novelty(self.scaling).fit(folds.embeddings, targets, folds.weights).to(self.device)

    def on(self, folds: Folds, learned: np.ndarray) -> tuple[LinearHead, Novelty]:
        return self.head_on(folds, learned), self.novelty_on(folds, learned)


def _renumbered(targets: np.ndarray, learned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    learned, renumbered = learned & (targets >= 0), np.full(len(targets), -1)
    classes, renumbered[learned] = np.unique(targets[learned], return_inverse=True)
    return classes, renumbered


def compacted(refit: Refit, folds: Folds) -> tuple[Refit, Folds]:
    """The same problem in fewer columns, where there are fewer photos than columns. Refits are then much quicker."""
    rows = np.flatnonzero(folds.targets >= 0)
    if not refit.can_be_compacted or not 0 < len(rows) <= _MOST_PHOTOS_A_COLUMN * folds.embeddings.shape[1]:
        return refit, folds
    embeddings = np.zeros((len(folds.targets), len(rows)), np.float32)
    embeddings[rows], scaling = refit.scaling.turned(folds.embeddings[rows])
    return replace(refit, scaling=scaling), replace(folds, embeddings=embeddings)


@dataclass(frozen=True)
class Strangers:
    """Photos of classes that a fit had never seen."""

    evidence: np.ndarray  # as a multiple of the median for that fit's own classes
    weights: np.ndarray  # so that every class weighs the same


def cross_validate(refit: Refit, folds: Folds) -> tuple[np.ndarray, list[HeldOut]]:
    """Each photo's predicted class, or -1, and what each fold's fit made of a sample of the fold."""
    predictions, parts, sample = np.full(len(folds.targets), -1), [], folds.sample()
    for number in np.unique(folds.numbers[folds.numbers >= 0]):
        held = folds.numbers == number
        head, novelty = refit.on(folds, ~held)
        predictions[held] = head.predict(folds.embeddings, np.flatnonzero(held))
        rows = np.flatnonzero(held & sample)
        parts.append(HeldOut.of(head, novelty, folds.embeddings, rows, folds.targets, folds.weights))
    return predictions, parts


def meet_strangers(refit: Refit, folds: Folds) -> Strangers | None:
    """Leave out a fifth of the classes at a time, until all or enough have been. None with fewer than three."""
    classes, sample = folds.targets.max() + 1, folds.sample()
    if classes < 3:
        return None
    rounds = min(_STRANGER_ROUNDS, classes)
    round_of_class = np.random.default_rng(0).permutation(classes) % rounds
    evidence, weights = [], []
    for number in range(min(rounds, math.ceil(rounds * _ENOUGH_STRANGE_CLASSES / classes))):
        strange = round_of_class[folds.targets] == number
        held = (folds.numbers >= 0) & (folds.numbers % rounds == number)
        if not ((held & ~strange & sample).any() and (strange & sample).any()):
            continue
        head, novelty = refit.on(folds, ~held & ~strange)
        known, strangers = (
            HeldOut.of(head, novelty, folds.embeddings, np.flatnonzero(mask & sample), folds.targets, folds.weights)
            for mask in (held & ~strange, strange)
        )
        evidence.append(strangers.evidence / usual_evidence(known))
        weights.append(even_weights(strangers.targets, strangers.weights))
    return Strangers(np.concatenate(evidence), np.concatenate(weights)) if evidence else None


def usual_evidence(known: HeldOut) -> float:
    """The unit in which fits on different classes can be compared."""
    return max(weighted_quantile(known.evidence, 0.5, known.even_weights), 1e-30)
