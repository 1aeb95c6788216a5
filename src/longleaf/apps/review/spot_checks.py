"""How good the model is, by the spot checks. All other photos were shown for being hard, or for being alike."""

from dataclasses import dataclass

import numpy as np

from longleaf.apps.review.pile import Names, Pile
from longleaf.apps.review.proposals import named_photos
from longleaf.collection import PixelCache
from longleaf.collection.scan import drop_seen, scan_with
from longleaf.collection.splits.relatives import related_sets
from longleaf.estimators.cross_validation import by_fold, out_of_fold
from longleaf.evaluation.metrics import wilson
from longleaf.storage.store import Store
from longleaf.training.refit.unlabelled import shares

FEWEST_SCORED = 20
_FOLDS = 8


@dataclass(frozen=True, kw_only=True)
class Estimate:
    photos: int
    accuracy: float  # the share of the pile that the model names rightly
    interval: tuple[float, float]  # at 95%
    with_half: float  # the accuracy with only the earlier half of the person's names


class Estimator:
    """Names each spot check by a fit that has learned neither it nor its relatives."""

    def __init__(self, pile: Pile, store: Store) -> None:
        self._pile = pile
        self._cache = _RememberingCache(pile, store)

    def estimate(self, names: Names) -> Estimate | None:
        if not (names.targets[: len(self._pile.photos)] >= 0).any():
            return None
        groups, unseen = self._relatives(names)
        rows = names.spot_checks[unseen[names.spot_checks]]
        checked_groups = dict.fromkeys(groups[rows[np.argsort(names.targets[rows], kind="stable")]].tolist())
        if len(checked_groups) < FEWEST_SCORED:
            return None
        fold_of = {group: turn % _FOLDS for turn, group in enumerate(checked_groups)}  # which spreads each class
        numbers = np.array([fold_of.get(group, -1) for group in groups.tolist()])
        later = names.places > np.median(names.places[names.places >= 0])

        def accuracy(learned: np.ndarray) -> float:
            fits = out_of_fold(*named_photos(self._pile, learned), by_fold(numbers))
            checks = ((fit, np.intersect1d(held, rows)) for fit, held in fits if len(fit.classes) > 1)
            return sum(int((fit.predict(held) == names.targets[held]).sum()) for fit, held in checks) / len(rows)

        with_all, with_half = accuracy(names.targets), accuracy(np.where(later, -1, names.targets))
        interval = wilson(with_all, len(checked_groups))
        return Estimate(photos=len(rows), accuracy=with_all, interval=interval, with_half=with_half)

    def _relatives(self, names: Names) -> tuple[np.ndarray, np.ndarray]:
        """By row, a number that relatives share, and a mask of the named photos that the run cannot know."""
        pile, count = self._pile, len(self._pile.photos)
        labels = np.array([*names.classes, ""], object)[names.targets[:count]]
        scanned = scan_with(self._cache, pile.photos.with_labels(labels).drop(labels == "", "no label"))
        groups, photos = related_sets(scanned.collection, scanned.links), scanned.collection
        pile.relatives[:count] = groups  # so that the proposals know of copies and bursts too
        if run := pile.run:
            learned = np.flatnonzero((names.targets[pile.run_rows] >= 0) | run.tuned_on)
            photos = drop_seen(scanned, groups, [run.fingerprints.take(learned)])
            for column in ("observations", "groups"):
                tied = shares(getattr(photos, column), getattr(run.collection, column)[learned])
                photos = photos.drop(np.isin(groups, groups[tied]), "related to a photo of the run")
        of_run = (0, len(pile.run_rows))
        return np.pad(groups, of_run, constant_values=-1), np.pad(photos.usable, of_run)


class _RememberingCache(PixelCache):
    """Opens each file once, however often the named photos are searched for relatives."""

    def __init__(self, pile: Pile, store: Store) -> None:
        super().__init__(pile.photos.paths.tolist(), pile.embedder.encoder.spec.views, store)
        self._summaries: dict[int, np.ndarray] = {}

    def summary(self, row: int) -> np.ndarray:
        if row not in self._summaries:
            self._summaries[row] = super().summary(row).copy()
        return self._summaries[row]
