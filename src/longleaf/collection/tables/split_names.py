"""The words for the splits, in cells and in the names of folders and tables."""

import re

from longleaf.collection.tables.cells import plain_key

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}


def split_named(name: str) -> str:
    """`train`, `val` or `test`, or else nothing."""
    return _SPLITS.get(plain_key(name), "")


def split_within(name: str) -> str:
    """The one split that a word of the name stands for.

    >>> [split_within(name) for name in ("Train_labels", "hold-out", "train_val", "latest")]
    ['train', 'test', '', '']
    """
    splits = {split_named(word) for word in (name, *re.split(r"[\W_\d]+", name))} - {""}
    return splits.pop() if len(splits) == 1 else ""
