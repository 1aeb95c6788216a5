"""Which photos of a split are tuned on, learned from and scored."""

from collections import Counter, defaultdict

import numpy as np

from longleaf.collection import Split
from longleaf.recipes import Recipe

FEWEST_JUDGED = 3
_LARGEST_SPARED_GROUP = 10


def learned_rows(split: Split, recipe: Recipe) -> np.ndarray:
    """A mask. Photos that the collection itself held out stay unseen, so that its owner can go on scoring with them."""
    collection = split.collection
    validation = collection.in_split("val") & ~split.held_by_user
    return collection.in_split("train") | (validation & recipe.learn_held_out)


def scored_on(split: Split, recipe: Recipe) -> str:
    """`test`, `val` or `cross-validation`. Photos that a checkpoint was chosen on cannot score it."""
    collection = split.collection
    if collection.in_split("test").any() or recipe.keep == "best":
        return "test"
    is_unlearned = collection.in_split("val") & ~learned_rows(split, recipe)
    return "val" if is_unlearned.any() or not recipe.solves_class_layer else "cross-validation"


def spared_from_tuning(split: Split, recipe: Recipe) -> np.ndarray:
    """A mask of the training photos that tuning leaves alone, so that a small class can be judged on a few."""
    collection, none = split.collection, np.zeros(len(split.collection), bool)
    if not recipe.val_share or scored_on(split, recipe) != "cross-validation":
        return none
    training = collection.in_split("train")
    judged, sizes = Counter(collection.labels[collection.in_split("val")]), collection.class_sizes()
    group_sizes = np.bincount(split.groups[training])
    groups_of: dict[str, list[int]] = defaultdict(list)
    for label, group in zip(collection.labels[training], split.groups[training].tolist(), strict=True):
        if judged[label] < FEWEST_JUDGED <= sizes[label] and group_sizes[group] <= _LARGEST_SPARED_GROUP:
            groups_of[label].append(group)
    wanted = [
        group
        for label, groups in groups_of.items()
        for group in sorted(groups, key=group_sizes.__getitem__)[: FEWEST_JUDGED - judged[label]]
    ]
    spared = training & np.isin(split.groups, wanted)
    return spared if len(set(collection.labels[training & ~spared])) > 1 else none
