"""The threshold that finds a chosen share of the photos of some classes.

A photo's score is the log-odds, under an even prior, that it shows any of the wanted classes. `wanted` and `allowed`
are masks over the classes, and every wanted class is allowed.
"""

import math
from dataclasses import dataclass

import numpy as np

from longleaf.estimators.calibration import Calibration
from longleaf.estimators.sampling import effective_count, weighted_quantile

_TINY = 1e-300


@dataclass(frozen=True)
class RecallThreshold:
    """A conformal quantile of the wanted classes' held-out photos, in which each class weighs the same."""

    log_odds: float
    held_out: np.ndarray | None  # the photos of each class; None where the calibration does not name their classes

    @classmethod
    def fit(cls, calibration: Calibration, wanted: np.ndarray, allowed: np.ndarray, recall: float) -> "RecallThreshold":
        if len(calibration.targets) == len(calibration.truth_scores):
            targets = calibration.targets.astype(int)
            rows, held_out = np.flatnonzero(wanted[targets]), np.bincount(targets, minlength=len(wanted))
            scores, weights = _held_out_scores(calibration, rows, wanted, allowed), calibration.truth_weights[rows]
        else:  # the photos of all classes stand in, each as if its own class alone were wanted
            own = np.exp(calibration.truth_scores.astype(float))
            scores, weights, held_out = _log_ratio(own, 1 - own), calibration.truth_weights, None

        limits = [0.0]  # what is more likely wanted than not is always found
        level = 1 - recall * (1 + 1 / effective_count(weights)) if len(scores) else -1
        if len(scores):
            limits.append(weighted_quantile(scores, max(level, 0), weights))
        if round(level, 6) < 0 or held_out is None or not held_out[wanted].all():
            limits.append(_without_photos(wanted, allowed, recall))
        return cls(min(limits), held_out)


def photos_needed(recall: float) -> int:
    """The fewest held-out photos of a class that can assure this recall.

    >>> photos_needed(0.95), photos_needed(0.99)
    (19, 99)
    """
    return math.ceil(round(recall / (1 - recall), 6))


def wanted_log_odds(even_scores: np.ndarray, wanted: np.ndarray) -> float:
    """The score of one photo, from its log-probabilities under an even prior."""
    chances = np.exp(even_scores.astype(float) - even_scores.max())
    return float(_log_ratio(chances[wanted].sum(), chances[~wanted].sum()))


def _held_out_scores(calibration: Calibration, rows: np.ndarray, wanted: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The scores of these rows. Classes that were not kept count as unwanted, which errs towards finding more."""
    if not len(rows):
        return np.zeros(0)
    classes, chances = calibration.top_classes[rows], np.exp(calibration.top_scores[rows].astype(float))
    others = allowed & ~wanted
    unlisted = np.clip(1 - chances.sum(1), 0, (others.sum() - others[classes].sum(1)) * chances.min(1))
    inside = np.maximum((chances * wanted[classes]).sum(1), np.exp(calibration.truth_scores[rows].astype(float)))
    return _log_ratio(inside, (chances * others[classes]).sum(1) + unlisted)


def _without_photos(wanted: np.ndarray, allowed: np.ndarray, recall: float) -> float:
    """A threshold that needs no held-out photo: at most a share `t` of a class has a likelihood ratio below `t`."""
    return math.log((1 - recall) * wanted.sum() / max(1, (allowed & ~wanted).sum()))


def _log_ratio(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    return np.log(inside + _TINY) - np.log(outside + _TINY)
