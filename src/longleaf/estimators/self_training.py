"""Self-training: learning from unlabelled photos, by guessing at those that are clearly of a known class."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

from longleaf.estimators.count_sketch import CountSketch
from longleaf.estimators.cross_validation import Fit, Folds, Refit, by_fold, compacted, out_of_fold
from longleaf.estimators.head import LinearHead
from longleaf.estimators.novelty import evidence

_NEIGHBOURS = 10
_SPREAD, _SPREADING_STEPS = 0.7, 10
_SHARPNESS = 3
# A guess needs more evidence than this share of labelled photos have when they are held out. At 0.25 it gained half a
# point more, but half as many photos again of untrained species then passed for known.
_WEAKER_LABELLED = 0.4
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT = 4, 150
_LEAST_CLEAR = 0.1  # the share of the rest that is left out for lying between two classes
_GUESS_WEIGHT = 0.2  # against a labelled photo
_MOST_WEIGHT = 2  # of all of a class's guesses, against all its labelled photos


@dataclass(frozen=True, kw_only=True)
class SelfTraining(Refit):
    """Fits each head twice: to the labelled photos, and then to those and its own guesses at the `unlabelled`.

    Every fit guesses anew from the labels that it is given, so a held-out label never helps to answer its own photo.
    The novelty score learns from labelled photos alone, and so still tells an untrained species that was guessed at.
    """

    can_be_compacted: ClassVar[bool] = False
    unlabelled: np.ndarray  # embeddings
    tied_to: np.ndarray  # for each, a labelled row without which it takes no part in a fit, or -1
    neighbours: csr_array  # the similarity of each to its nearest
    plain: Refit  # which does without them
    compact: tuple[Refit, Folds]

    @classmethod
    def of(cls, refit: Refit, folds: Folds, unlabelled: np.ndarray, tied_to: np.ndarray) -> "SelfTraining":
        return cls(
            **vars(refit),
            unlabelled=unlabelled,
            tied_to=tied_to,
            neighbours=_neighbours(CountSketch(unlabelled.mean(0), refit.scaling.scale)(unlabelled)),
            plain=refit,
            compact=compacted(refit, folds),
        )

    def fit_head(self, fit: Fit) -> LinearHead:
        folds, guesses = fit.folds, self.guesses(fit.folds, fit.learned)
        rows, labelled = np.flatnonzero(guesses >= 0), folds.targets[fit.learned]
        crowding = np.bincount(guesses[rows])[guesses[rows]] / np.bincount(labelled)[guesses[rows]]
        weights = _GUESS_WEIGHT / (1 + _GUESS_WEIGHT * crowding / _MOST_WEIGHT)
        both = replace(
            folds,
            embeddings=np.concatenate([folds.embeddings[fit.learned], self.unlabelled[rows]]),
            targets=np.concatenate([labelled, guesses[rows]]),
            weights=np.concatenate([folds.weights[fit.learned], weights]),
        )
        return self.plain.fit(both).head

    def guesses(self, folds: Folds, learned: np.ndarray) -> np.ndarray:
        """For each unlabelled photo a class among those `learned`, or -1."""
        fit, guesses = self.plain.fit(folds, learned), np.full(len(self.unlabelled), -1)
        rows = np.flatnonzero((self.tied_to < 0) | fit.learned[self.tied_to])
        if not len(rows) or len(fit.classes) < 2:
            return guesses
        logits, distances = fit.logits_and_distances(self.unlabelled[rows])
        support = evidence(torch.from_numpy(logits), torch.from_numpy(distances)).numpy()
        if (familiar := support >= self._least_evidence(fit.learned)).any():
            shares = _spread(logits, self.neighbours[rows][:, rows])
            clarity = np.diff(np.sort(shares, 1)[:, -2:])[:, 0]
            clear = familiar & (clarity >= np.quantile(clarity[familiar], _LEAST_CLEAR))
            guesses[rows[clear]] = fit.classes[shares[clear].argmax(1)]
        return guesses

    def _least_evidence(self, learned: np.ndarray) -> float:
        """Set by labelled photos, and not as a share of the unlabelled, most of which may be of other species."""
        (refit, folds), found = self.compact, np.zeros(0)
        for fit, rows in out_of_fold(refit, folds, by_fold(folds.numbers, learned)):
            rows = rows[np.isin(folds.targets[rows], fit.classes)]
            if len(rows) and len(found) < _ENOUGH_HELD_OUT:
                found = np.append(found, fit.held_out(rows).evidence)
        return float(np.quantile(found, _WEAKER_LABELLED)) if len(found) >= _FEWEST_HELD_OUT else np.inf


def _neighbours(vectors: np.ndarray) -> csr_array:
    directions = torch.nn.functional.normalize(torch.from_numpy(vectors))
    count = min(_NEIGHBOURS, len(vectors) - 1)
    cosines, nearest = (directions @ directions.T).fill_diagonal_(-1).topk(count)
    rows = np.repeat(np.arange(len(vectors)), count)
    weights = cosines.clamp_min(0).ravel().numpy() ** 3
    one_way = csr_array((weights, (rows, nearest.ravel().numpy())), (len(vectors),) * 2)
    return one_way + one_way.T


def _spread(logits: np.ndarray, similarity: csr_array) -> np.ndarray:
    """Each photo's shares of the classes, once it has heard its neighbours (label spreading, Zhou et al. 2004)."""
    logits = logits - logits.mean(1, keepdims=True)
    shares = own = softmax(_SHARPNESS * logits / (logits.std() + 1e-12), axis=1)
    evening = (similarity.sum(1)[:, None] + 1e-9) ** -0.5
    for _ in range(_SPREADING_STEPS):
        shares = own + _SPREAD * evening * (similarity @ (evening * shares))
    return shares / shares.sum(1, keepdims=True)
