"""The cleaning of "Non-local DenseNet for PlantCLEF 2019 Contest", with copies matched by content and not by name."""

from collections import Counter

import pandas as pd

from longleaf.collection.splits.split import HELD_OUT
from longleaf.collection.table import drop, usable

CONFLICT = "also stands under another class"


def filter_repetitions(rows: pd.DataFrame, *, threshold: int = 1, conditional: bool = True) -> list[int]:
    """The rows whose photo stands under more than `threshold` classes. If `conditional`, each class keeps one."""
    repeated = rows[rows.groupby("copy")["label"].transform("nunique") > threshold]
    left, dropped = Counter(rows["label"]), []
    for row, label in repeated["label"].items():
        if left[label] > 1 or not conditional:
            left[label] -= 1
            dropped.append(row)
    return dropped


def clean(table: pd.DataFrame, *, repetition_filter: str, repetition_threshold: int, min_class_size: int) -> None:
    """Drop what the filters take from a scanned table.

    Each given split is filtered on its own, so that the label of a test photo never changes what is trained on.
    """
    if repetition_filter != "off":
        side = table["split"].where(table["split"].isin(HELD_OUT), "train")
        for name, rows in usable(table).groupby(side):
            conditional = repetition_filter == "conditional" and name == "train"
            drop(table, filter_repetitions(rows, threshold=repetition_threshold, conditional=conditional), CONFLICT)
    training = usable(table[~table["split"].isin(HELD_OUT)])
    sizes = training.groupby("label")["copy"].nunique()
    small = sizes.index[sizes < min_class_size]
    drop(table, table["label"].isin(small), f"its class has fewer than {min_class_size} photos")
