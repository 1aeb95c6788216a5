"""Flagging every photo that may show a class which must not be missed."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from longleaf.errors import InputError
from longleaf.estimators.recall import RecallThreshold, photos_needed, wanted_log_odds
from longleaf.evaluation.metrics import wilson
from longleaf.evaluation.results import Found, MustFindScores
from longleaf.model.answers import Answer, class_number
from longleaf.model.model_file import SavedModel

RECALL = 0.95
_MOST_NAMED = 8


class RecallFlags:
    """Flags a share `recall` of the photos of the classes `names`.

    `log_prior` is the one that the scores carry. Flags are set without it: a weed is no less wanted for being rare.
    """

    def __init__(
        self,
        members: Sequence[SavedModel],
        names: Iterable[str],
        recall: float | None,
        *,
        log_prior: np.ndarray,
        allowed: np.ndarray,
    ) -> None:
        recall = RECALL if recall is None else recall
        if not 0.5 <= recall < 1:
            raise InputError(f"--recall is a share from 0.5 to below 1, such as 0.95, not {recall:g}.")
        classes = list(members[0].train_counts)
        places = sorted({class_number(name, classes, allowed) for name in names})
        self.classes, self.recall, self._log_prior = [classes[place] for place in places], recall, log_prior
        self.wanted = np.isin(np.arange(len(classes)), places)

        place_of = {name: place for place, name in enumerate(classes)}
        thresholds, held_out = [], []
        for member in members:
            order = np.array([place_of[name] for name in member.train_counts])
            fitted = RecallThreshold.fit(member.calibration, self.wanted[order], allowed[order], recall)
            thresholds.append(fitted.log_odds)
            if fitted.held_out is not None:
                held_out.append(fitted.held_out[np.argsort(order)][places])
        self.threshold = fmean(thresholds)  # members are pooled on the logarithmic scale, so their thresholds are too
        self._held_out = np.min(held_out, 0) if len(held_out) == len(members) else None

    @property
    def caveat(self) -> str:
        if self._held_out is None:
            return (
                f"A model of Longleaf 0.2 or earlier does not record its scores by class, so a recall of "
                f"{100 * self.recall:g}% is not assured. Train it again, or measure it with `longleaf evaluate`."
            )
        needed = photos_needed(self.recall)
        few = [
            f"'{name}' has {count}" for name, count in zip(self.classes, self._held_out, strict=True) if count < needed
        ]
        if not few:
            return ""
        more = f", and {len(few) - _MOST_NAMED:,} more classes have too few" if len(few) > _MOST_NAMED else ""
        return (
            f"Too few photos to assure a recall of {100 * self.recall:g}%, which takes {needed:,} held-out photos of "
            f"a class: {', '.join(few[:_MOST_NAMED])}{more}. More of them may be missed."
        )

    def flags(self, answer: Answer) -> bool:
        """One photo is enough to flag its plant. An unreadable or unknown photo is always flagged."""
        verdict = answer.verdict
        if verdict is None or verdict.status == "unknown" or self.wanted[verdict.candidates[0]]:
            return True
        scores = (photo.scores - self._log_prior for photo in answer.photos if not photo.problem)
        return any(wanted_log_odds(even, self.wanted) >= self.threshold for even in scores)

    def scores(self, targets: np.ndarray, flagged: np.ndarray) -> MustFindScores:
        """From the true class of each photo or observation, and a mask of those that were flagged."""
        wanted, places = self.wanted[targets], np.flatnonzero(self.wanted)
        return MustFindScores(
            wanted_recall=self.recall,
            **_found(flagged[wanted]),
            per_class={
                name: _found(flagged[targets == place]) for name, place in zip(self.classes, places, strict=True)
            },
            flagged=_share(flagged),
            cleared=_share(~flagged[~wanted]),
            note=self.caveat,
        )


def _found(flagged: np.ndarray) -> Found:
    count, hits = len(flagged), int(flagged.sum())
    return Found(
        support=count,
        missed=count - hits,
        found=_share(flagged),
        found_interval=wilson(hits / count, count) if count else None,
    )


def _share(mask: np.ndarray) -> float | None:
    return float(mask.mean()) if len(mask) else None
