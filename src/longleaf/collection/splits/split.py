"""Splitting a collection so that nothing that belongs together ends up on both sides."""

import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from longleaf.collection.copies.sets import linked_sets
from longleaf.collection.table import drop, natural_order, reasons, usable
from longleaf.errors import InputError, listed

HELD_OUT = ("val", "test")


def units(table: pd.DataFrame) -> np.ndarray:
    """Number the photos so that those of one observation, group or set of copies share a number."""
    first, second = [], []
    for column in (name for name in ("observation", "group", "copy", "path") if name in table):
        rows = np.flatnonzero((table[column] != "") & (table["reason"] == ""))
        codes = pd.factorize(table[column].iloc[rows])[0]
        first.append(rows)
        second.append(rows[np.unique(codes, return_index=True)[1]][codes])
    return linked_sets(len(table), np.concatenate(first), np.concatenate(second))


def assign_splits(table: pd.DataFrame, *, val_share: float, test_share: float = 0, seed: int = 0) -> pd.DataFrame:
    """Keep the splits that the collection gives, and hold out the rest from each class's training photos.

    The new `given` column marks the photos that the collection itself held out.
    """
    table = table.copy()
    table.loc[table["split"] == "", "split"] = "train"
    table["given"] = table["split"].isin(HELD_OUT)
    drop_leaks(table)
    sizes = class_sizes(table)
    if len(sizes) < 2:
        found = f"only {listed(sizes)}" if sizes else "none"
        dropped = f" Not used: {why}." if (why := reasons(table)) else ""
        raise InputError(f"Training needs photos of at least two classes, and found {found}.{dropped}")
    drop(table, ~table["label"].isin(list(sizes)), "its class has no training photo")

    unit, rng = pd.Series(units(table)), np.random.default_rng(seed)
    for split, share in (("test", test_share), ("val", val_share)):
        if share and not (table["split"] == split).any():
            train = table[table["split"] == "train"]
            targets = {label: math.ceil(round(size * share, 9)) for label, size in sizes.items()}
            held = _hold_out(train["label"], unit[train.index], targets, rng)
            table.loc[train.index[unit[train.index].isin(held)], "split"] = split
    return table


def drop_leaks(table: pd.DataFrame) -> None:
    """A score must not count a relative of a photo that the model learned from or was chosen on."""
    relations = {"path": "copy", "copy": "copy", "observation": "same observation", "group": "same group"}
    for earlier, later, name in ((("train", ""), HELD_OUT, "training"), (("val",), ("test",), "validation")):
        for column, relation in relations.items():
            if column in table:
                taken = set(table.loc[table["split"].isin(earlier), column]) - {""}
                reason = f"{relation} {'of' if relation == 'copy' else 'as'} a {name} photo"
                drop(table, table["split"].isin(later) & table[column].isin(taken), reason)


def _unit_contents(labels: pd.Series, unit: pd.Series) -> tuple[dict[int, dict[str, int]], dict[str, list[int]]]:
    """The photos of each class in each unit, and the units of each class."""
    contents: dict[int, dict[str, int]] = defaultdict(dict)
    units_of: dict[str, list[int]] = defaultdict(list)
    for (number, label), photos in Counter(zip(unit.tolist(), labels.tolist(), strict=True)).items():
        contents[number][label] = photos
        units_of[label].append(number)
    return contents, units_of


def _hold_out(labels: pd.Series, unit: pd.Series, targets: dict[str, int], rng: np.random.Generator) -> set[int]:
    """Choose whole units, for the rarest class first, that bring each class near its target."""
    contents, units_of = _unit_contents(labels, unit)
    sizes = Counter(labels)
    # A large unit may overshoot the target, but never takes most of a class, let alone its last photo.
    most = {label: min(size - 1, max(targets[label], size // 2)) for label, size in sizes.items()}
    held: Counter[str] = Counter()
    chosen: set[int] = set()
    for label in sorted(sizes, key=lambda name: (sizes[name], name)):
        for number in rng.permutation(units_of[label]).tolist():
            missing = targets[label] - held[label]
            if missing <= 0:
                break
            nearer = not held[label] or contents[number][label] < 2 * missing
            if number not in chosen and nearer and all(held[c] + n <= most[c] for c, n in contents[number].items()):
                chosen.add(number)
                held.update(contents[number])
    return chosen


def class_sizes(table: pd.DataFrame, splits: tuple[str, ...] = ("train",)) -> dict[str, int]:
    """Photos of each class in some splits, in the natural order of the names."""
    rows = usable(table)
    sizes = Counter(rows.loc[rows["split"].isin(splits), "label"])
    return {label: sizes[label] for label in sorted(sizes, key=natural_order)}


def training_targets(table: pd.DataFrame) -> np.ndarray:
    """The training photos' classes as positions in `class_sizes`: the labels that a strategy gets."""
    place = {name: number for number, name in enumerate(class_sizes(table))}
    return table.loc[table["split"] == "train", "label"].map(place).to_numpy(np.int64)


def deal_folds(table: pd.DataFrame, folds: int, seed: int = 0) -> np.ndarray:
    """A fold number for each photo, with classes spread evenly and units kept whole.

    A photo gets -1, and so is never held out, if it is dropped or if its fold would take all of a class.
    """
    rows, unit = usable(table), units(table)
    contents, units_of = _unit_contents(rows["label"], pd.Series(unit[rows.index]))
    sizes, rng = Counter(rows["label"]), np.random.default_rng(seed)
    held = {label: np.zeros(folds, int) for label in sizes}
    totals, fold_of = np.zeros(folds, int), {}
    for label in sorted(sizes, key=lambda name: (sizes[name], name)):
        for number in rng.permutation(units_of[label]).tolist():
            if number in fold_of:
                continue
            fold = int(np.lexsort((totals, held[label]))[0])
            if all(held[name][fold] + photos < sizes[name] for name, photos in contents[number].items()):
                fold_of[number] = fold
                for name, photos in contents[number].items():
                    held[name][fold] += photos
                    totals[fold] += photos
    return np.array([fold_of.get(number, -1) for number in unit.tolist()])
