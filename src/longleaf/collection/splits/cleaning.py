"""The cleaning of "Non-local DenseNet for PlantCLEF 2019 Contest", with copies matched by content and not by name."""

from collections import Counter

import numpy as np

from longleaf.collection.table import Collection, one_of

CONFLICT = "also stands under another class"


def filter_repetitions(
    labels: np.ndarray, copies: np.ndarray, *, threshold: int = 1, conditional: bool = True
) -> list[int]:
    """The photos that stand under more than `threshold` classes. If `conditional`, each class keeps one."""
    classes_of = Counter(copy for copy, _ in set(zip(copies.tolist(), labels, strict=True)))
    left, dropped = Counter(labels), []
    for place, (copy, label) in enumerate(zip(copies.tolist(), labels, strict=True)):
        if classes_of[copy] > threshold and (left[label] > 1 or not conditional):
            left[label] -= 1
            dropped.append(place)
    return dropped


def clean(
    collection: Collection,
    copies: np.ndarray,
    *,
    repetition_filter: str,
    repetition_threshold: int,
    min_class_size: int,
) -> Collection:
    """Drop what the filters take. `copies` is each row's copy-set number.

    Each split of the user's is filtered on its own, so that the label of a test photo never changes what is trained on.
    """
    if repetition_filter != "off":
        sides = np.where(collection.held_by_user, collection.splits, "train")
        for side in ("train", "val", "test"):
            rows = np.flatnonzero(collection.usable & (sides == side))
            conditional = repetition_filter == "conditional" and side == "train"
            repeated = filter_repetitions(
                collection.labels[rows], copies[rows], threshold=repetition_threshold, conditional=conditional
            )
            collection = collection.drop(rows[repeated], CONFLICT)
    training = collection.usable & ~collection.held_by_user
    distinct = set(zip(collection.labels[training], copies[training].tolist(), strict=True))
    sizes = Counter(label for label, _ in distinct)
    small = (label for label, size in sizes.items() if size < min_class_size)
    return collection.drop(one_of(collection.labels, small), f"its class has fewer than {min_class_size} photos")
