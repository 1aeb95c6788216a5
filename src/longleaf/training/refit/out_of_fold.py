"""Answering a run's photos with estimators that never learned from them or from their relatives."""

from dataclasses import dataclass, replace

import numpy as np

from longleaf.collection import deal_folds
from longleaf.estimators import Calibration, LinearHead, Novelty
from longleaf.estimators.cross_validation import (
    Folds,
    HeldOut,
    Refit,
    Strangers,
    compacted,
    cross_validate,
    meet_strangers,
    most_held_out,
)
from longleaf.estimators.sampling import even_sample

# With more photos each fold takes longer, and matters less.
_FOLDS_UP_TO = {2_500: 10, 50_000: 5, np.inf: 3}


@dataclass(frozen=True, kw_only=True)
class Judged:
    predictions: np.ndarray  # by row, or -1
    held: HeldOut  # a sample of those photos
    strangers: Strangers | None
    measured_share: float  # of the classes, those that have a photo to calibrate on

    def calibration(self, rows: np.ndarray, *, closed_list: bool) -> Calibration:
        """Fitted on the held-out photos within the mask `rows`."""
        fitted = Calibration.fit(self.held.take(rows[self.held.rows]), self.strangers)
        fitted = replace(fitted, measured_share=self.measured_share)
        return replace(fitted, least_evidence=None, strangers_ok=None) if closed_list else fitted


def fold_numbers(targets: np.ndarray, groups: np.ndarray, answerable: np.ndarray, seed: int) -> np.ndarray:
    """A fold for each learned photo within the mask `answerable`, and -1 for the rest."""
    learned, numbers = targets >= 0, np.full(len(targets), -1)
    folds = next(folds for most, folds in _FOLDS_UP_TO.items() if (learned & answerable).sum() <= most)
    numbers[learned] = deal_folds(targets[learned], groups[learned], folds, seed, movable=answerable[learned])
    return numbers


def judge(
    refit: Refit,
    folds: Folds,
    head: LinearHead,
    novelty: Novelty,
    targets: np.ndarray,
    unlearned: list[np.ndarray],
    *,
    calibrating: np.ndarray,
    leaving_classes_out: bool,
) -> Judged:
    """Cross-validate the `folds`, and answer each mask of `unlearned` photos with the final `head` and `novelty`."""
    quick = compacted(refit, folds) if (folds.numbers >= 0).any() else (refit, folds)
    predictions, parts = cross_validate(*quick)
    for mask in unlearned:
        predictions[mask] = head.predict(folds.embeddings, np.flatnonzero(mask))
        sample = even_sample(np.where(mask, targets, -1), most_held_out(len(head.bias)))
        parts.append(HeldOut.of(head, novelty, folds.embeddings, sample, targets, folds.weights))
    return Judged(
        predictions=predictions,
        held=HeldOut.joined(parts),
        strangers=meet_strangers(*quick) if leaving_classes_out else None,
        measured_share=len(np.unique(targets[calibrating & (predictions >= 0)])) / len(head.bias),
    )
