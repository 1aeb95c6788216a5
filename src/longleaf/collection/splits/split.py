"""Splitting a collection so that nothing that belongs together ends up on both sides."""

import math
from dataclasses import dataclass, replace

import numpy as np

from longleaf.collection.splits.folds import hold_out
from longleaf.collection.splits.relatives import Links, drop_leaks, related_sets
from longleaf.collection.table import HELD_OUT, Collection, one_of
from longleaf.errors import InputError, listed


@dataclass(frozen=True)
class Split:
    collection: Collection  # every row is train, val, test or dropped
    groups: np.ndarray  # a number for each row, shared by those that are kept on one side
    grouping: tuple[str, ...] = ()  # sentences that say what was grouped, and why
    why_unmeasured: str = ""  # the cause, if no photo is held out

    @property
    def held_by_user(self) -> np.ndarray:
        """A mask of the photos that the user held out, which are never learned from."""
        return self.collection.in_split(*HELD_OUT) & ~self.collection.held_by_longleaf

    @property
    def training_targets(self) -> np.ndarray:
        """The training photos' classes as positions in `class_sizes("train")`: the labels that a strategy gets."""
        return self.collection.targets(self.collection.class_sizes("train"))[self.collection.in_split("train")]


def split_collection(
    collection: Collection, links: Links, *, val_share: float, test_share: float = 0, seed: int = 0
) -> Split:
    """Keep the splits that the collection gives, and hold out the rest from each class's training photos."""
    groups = related_sets(collection, links)
    collection = drop_leaks(collection.with_split(collection.in_split(""), "train"), links)
    sizes = collection.class_sizes("train")
    if len(sizes) < 2:
        found = f"only {listed(sizes)}" if sizes else "none"
        dropped = f" Not used: {why}." if (why := collection.why_dropped()) else ""
        raise InputError(f"Training needs photos of at least two classes, and found {found}.{dropped}")
    collection = collection.drop(~one_of(collection.labels, sizes), "its class has no training photo")

    rng = np.random.default_rng(seed)
    for split, share in (("test", test_share), ("val", val_share)):
        if share and not collection.in_split(split).any():
            held = collection.in_split("train")
            wanted = {label: math.ceil(round(size * share, 9)) for label, size in sizes.items()}
            held[held] = hold_out(collection.labels[held], groups[held], wanted, rng)
            held_by_longleaf = collection.held_by_longleaf | held
            collection = replace(collection.with_split(held, split), held_by_longleaf=held_by_longleaf)
    return Split(collection, groups)
