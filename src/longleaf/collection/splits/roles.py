"""Which photos of a split may be tuned on, learned from, calibrated on and scored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from longleaf.collection.splits.split import Split
from longleaf.recipes import Recipe

_FEWEST_SCORED = 3
_LARGEST_SPARED_GROUP = 10
_CALIBRATION_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Masks over the rows of a split. It cannot be made with a leak in it."""

    tuned_on: np.ndarray  # by the encoder
    learned: np.ndarray  # by the head
    seen: np.ndarray  # those two, and any that a checkpoint was chosen on; `evaluate` will leave them out
    unseen: np.ndarray  # by the encoder, as were their relatives; a learned one is answered out of fold
    held_out: tuple[np.ndarray, np.ndarray]  # the unseen validation and test photos that are not learned
    calibrated_on: np.ndarray
    scored: np.ndarray
    scored_on: str  # `test`, `val` or `cross-validation`

    def __post_init__(self) -> None:
        assert not (self.tuned_on & self.unseen).any()
        assert not ((self.calibrated_on | self.scored) & ~self.unseen).any()
        assert not (self.held_out[1] & (self.seen | self.calibrated_on)).any()
        assert self.scored_on == "cross-validation" or not (self.scored & self.seen).any()

    @classmethod
    def of(cls, split: Split, recipe: Recipe, tuned_on: np.ndarray) -> "Roles":
        collection, learned, side = split.collection, learned_rows(split, recipe), _scored_on(split, recipe)
        unseen = ~np.isin(split.groups, split.groups[tuned_on])
        val, test = (collection.in_split(name) & unseen & ~learned for name in ("val", "test"))
        return cls(
            tuned_on=tuned_on,
            learned=learned,
            seen=learned | tuned_on | (collection.in_split("val") & (recipe.keep == "best")),
            unseen=unseen,
            held_out=(val, test),
            calibrated_on=(learned & unseen) | val,
            scored={"cross-validation": learned & unseen, "val": val, "test": test}[side],
            scored_on=side,
        )

    def calibration_folds(self, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks to calibrate on and to score, so that no photo is scored by a calibration on it or its relatives."""
        if not (self.scored & self.calibrated_on).any():
            yield self.calibrated_on, self.scored
            return
        numbers = np.unique(groups, return_inverse=True)[1] % _CALIBRATION_FOLDS
        for number in np.unique(numbers):
            yield self.calibrated_on & (numbers != number), self.scored & (numbers == number)


def learned_rows(split: Split, recipe: Recipe) -> np.ndarray:
    """A mask. Photos that the collection itself held out stay unseen, so that its owner can go on scoring with them."""
    collection = split.collection
    validation = collection.in_split("val") & ~split.held_by_user
    return collection.in_split("train") | (validation & recipe.learn_held_out)


def _scored_on(split: Split, recipe: Recipe) -> str:
    """Photos that a checkpoint was chosen on cannot score it."""
    collection = split.collection
    if collection.in_split("test").any() or recipe.keep == "best":
        return "test"
    is_unlearned = collection.in_split("val") & ~learned_rows(split, recipe)
    return "val" if is_unlearned.any() or not recipe.solves_class_layer else "cross-validation"


def spared_from_tuning(split: Split, recipe: Recipe) -> np.ndarray:
    """A mask of the training photos that tuning leaves alone, so that a small class can be scored on a few."""
    collection, none = split.stratified, np.zeros(len(split.collection), bool)
    if not recipe.val_share or _scored_on(split, recipe) != "cross-validation":
        return none
    training = collection.in_split("train")
    scored, sizes = Counter(collection.labels[collection.in_split("val")]), collection.class_sizes()
    group_sizes = np.bincount(split.groups[training])
    groups_of: dict[str, list[int]] = defaultdict(list)
    for label, group in zip(collection.labels[training], split.groups[training].tolist(), strict=True):
        if scored[label] < _FEWEST_SCORED <= sizes[label] and group_sizes[group] <= _LARGEST_SPARED_GROUP:
            groups_of[label].append(group)
    wanted = [
        group
        for label, groups in groups_of.items()
        for group in sorted(groups, key=group_sizes.__getitem__)[: _FEWEST_SCORED - scored[label]]
    ]
    spared = training & np.isin(split.groups, wanted)
    return spared if len(set(collection.labels[training & ~spared])) > 1 else none
