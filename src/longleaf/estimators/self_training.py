"""Learning from photos that nobody has named, by guessing at those that are clearly of a known class."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

from longleaf.estimators.count_sketch import Narrowing
from longleaf.estimators.cross_validation import Folds, HeldOut, Refit, compacted
from longleaf.estimators.head import LinearHead

_NEIGHBOURS, _SPREAD, _STEPS, _SHARPNESS = 10, 0.7, 10, 3
# A guess needs more evidence than this share of named photos have when they are held out. At 0.25 it gained half a
# point more, but half as many strangers again then passed for known.
_WEAKER_NAMED = 0.4
_ENOUGH_HELD_OUT, _FEWEST_HELD_OUT = 150, 4
_LEAST_CLEAR = 0.1  # the share of the rest that is left out for lying between two classes
_GUESS_WEIGHT, _MOST_WEIGHT = 0.2, 2  # of a named photo; and all of a class's guesses, of all its named photos


@dataclass(frozen=True, kw_only=True)
class SelfTraining(Refit):
    """Fits each head twice: to the named photos, and then to those and its own guesses at the `unnamed`.

    Every fit guesses anew from the labels that it is given, so a held-out label never helps to answer its own photo.
    The novelty score learns from named photos alone, and so still tells a stranger that was guessed at.
    """

    can_be_compacted: ClassVar[bool] = False
    unnamed: np.ndarray  # embeddings
    tied_to: np.ndarray  # for each, a named row without which it takes no part in a fit, or -1
    similarity: csr_array  # of each to its nearest
    named_only: tuple[Refit, Folds]

    @classmethod
    def of(cls, refit: Refit, folds: Folds, unnamed: np.ndarray, tied_to: np.ndarray) -> "SelfTraining":
        similarity = _similarity_to_nearest(Narrowing(unnamed.mean(0), refit.scaling.scale)(unnamed))
        return cls(
            **vars(refit), unnamed=unnamed, tied_to=tied_to, similarity=similarity, named_only=compacted(refit, folds)
        )

    def head_on(self, folds: Folds, learned: np.ndarray) -> LinearHead:
        guesses, named = self.guesses(folds, learned), np.flatnonzero(learned & (folds.targets >= 0))
        rows, classes = np.flatnonzero(guesses >= 0), folds.targets.max() + 1
        crowding = np.bincount(guesses[rows], minlength=classes) / np.bincount(
            folds.targets[named], None, classes
        ).clip(1)
        weights = _GUESS_WEIGHT / (1 + _GUESS_WEIGHT * crowding[guesses[rows]] / _MOST_WEIGHT)
        both = replace(
            folds,
            embeddings=np.concatenate([folds.embeddings[named], self.unnamed[rows]]),
            targets=np.concatenate([folds.targets[named], guesses[rows]]),
            weights=np.concatenate([folds.weights[named], weights]),
        )
        return super().head_on(both, both.targets >= 0)

    def guesses(self, folds: Folds, learned: np.ndarray) -> np.ndarray:
        """For each unnamed photo a class among those `learned`, or -1."""
        learned, guesses = learned & (folds.targets >= 0), np.full(len(self.unnamed), -1)
        rows = np.flatnonzero((self.tied_to < 0) | learned[self.tied_to])
        classes = np.unique(folds.targets[learned])
        if not len(rows) or len(classes) < 2:
            return guesses
        head, novelty = super().head_on(folds, learned), self.novelty_on(folds, learned)
        scored = HeldOut.of(head, novelty, self.unnamed, rows, guesses, guesses)
        if (familiar := scored.evidence >= self._least_evidence(learned)).any():
            shares = _spread(scored.logits, self.similarity[rows][:, rows])
            clarity = np.diff(np.sort(shares, 1)[:, -2:])[:, 0]
            clear = familiar & (clarity >= np.quantile(clarity[familiar], _LEAST_CLEAR))
            guesses[rows[clear]] = classes[shares[clear].argmax(1)]
        return guesses

    def _least_evidence(self, learned: np.ndarray) -> float:
        """Set by named photos, and not as a share of the unnamed, most of which may be strangers."""
        (refit, folds), found = self.named_only, np.zeros(0)
        for number in np.unique(folds.numbers[learned & (folds.numbers >= 0)]):
            rest = learned & (folds.numbers != number)
            held = np.flatnonzero(learned & ~rest & np.isin(folds.targets, folds.targets[rest]))
            if len(held) and len(found) < _ENOUGH_HELD_OUT:
                scored = HeldOut.of(*refit.on(folds, rest), folds.embeddings, held, folds.targets, folds.weights)
                found = np.append(found, scored.evidence)
        return float(np.quantile(found, _WEAKER_NAMED)) if len(found) >= _FEWEST_HELD_OUT else np.inf


def _similarity_to_nearest(vectors: np.ndarray) -> csr_array:
    directions = torch.nn.functional.normalize(torch.from_numpy(vectors))
    count = min(_NEIGHBOURS, len(vectors) - 1)
    cosines, nearest = (directions @ directions.T).fill_diagonal_(-1).topk(count)
    rows = np.repeat(np.arange(len(vectors)), count)
    one_way = csr_array(
        (cosines.clamp_min(0).ravel().numpy() ** 3, (rows, nearest.ravel().numpy())), (len(vectors),) * 2
    )
    return one_way + one_way.T


def _spread(logits: np.ndarray, similarity: csr_array) -> np.ndarray:
    """Each photo's shares of the classes, once it has heard its neighbours (label spreading, Zhou et al. 2004)."""
    logits = logits - logits.mean(1, keepdims=True)
    shares = own = softmax(_SHARPNESS * logits / (logits.std() + 1e-12), axis=1)
    evening = (similarity.sum(1)[:, None] + 1e-9) ** -0.5
    for _ in range(_STEPS):
        shares = own + _SPREAD * evening * (similarity @ (evening * shares))
    return shares / shares.sum(1, keepdims=True)
