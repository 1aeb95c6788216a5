"""Stratified splits and folds that keep groups whole, and leave even the rarest class something to train on.

scikit-learn's `StratifiedGroupKFold` does not: on 5,000 photos of 50 imbalanced classes, 6 of its 10 fits lack a class.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_HELD = 2 / 3  # of all photos


def hold_out(
    labels: np.ndarray,
    groups: np.ndarray,
    share: float,
    rng: np.random.Generator,
    *,
    sizes: Mapping[Any, int] | None = None,
) -> np.ndarray:
    """A mask of photos to hold out: whole groups, chosen for the rarest class first, near `share` of each class.

    `sizes` are the classes' full sizes, if some photos are held out already. A class's last photo is never taken.
    """
    contents, groups_of = _contents(labels, groups)
    left = Counter(labels.tolist())
    wanted = {label: math.ceil(round((sizes or left)[label] * share, 9)) for label in left}
    held: Counter[Any] = Counter()
    chosen: set[int] = set()

    def take(group: int, most: Mapping[Any, int]) -> None:
        if group not in chosen and all(held[label] + n <= most[label] for label, n in contents[group].items()):
            chosen.add(group)
            held.update(contents[group])

    # A large group may overshoot, but does not take most of a class.
    half = {label: min(size - 1, max(wanted[label], size // 2)) for label, size in left.items()}
    for label in _rarest_first(left):
        for group in rng.permutation(groups_of[label]).tolist():
            missing = wanted[label] - held[label]
            if missing <= 0:
                break
            if not held[label] or contents[group][label] < 2 * missing:
                take(group, half)

    # Of a few large plots, each may hold most of some class. That is better than measuring next to nothing.
    all_but_one = {label: size - 1 for label, size in left.items()}
    divisible = sum(len(found) > 1 for found in groups_of.values())
    for group in sorted(contents, key=lambda group: sum(contents[group].values())):
        if 2 * len(held) > divisible:
            break
        adds_a_class = any(label not in held for label in contents[group])
        if adds_a_class and held.total() + sum(contents[group].values()) <= _MOST_HELD * len(labels):
            take(group, all_but_one)
    return np.isin(groups, list(chosen))


def deal_folds(
    labels: np.ndarray, groups: np.ndarray, folds: int, seed: int = 0, *, movable: np.ndarray | None = None
) -> np.ndarray:
    """A fold number for each photo, with classes spread evenly and groups kept whole.

    `labels` are names or numbers. A photo gets -1, and so is never held out, if its fold would take all of a class,
    or if its group has a photo outside the mask `movable`.

    >>> sorted(deal_folds(np.array([0, 0, 0, 0, 1]), np.arange(5), 2).tolist())
    [-1, 0, 0, 1, 1]
    """
    contents, groups_of = _contents(labels, groups)
    sizes, rng = Counter(labels.tolist()), np.random.default_rng(seed)
    held = {label: [0] * folds for label in sizes}
    totals = [0] * folds
    fold_of: dict[int, int] = {} if movable is None else dict.fromkeys(groups[~movable].tolist(), -1)
    for label in _rarest_first(sizes):
        for group in rng.permutation(groups_of[label]).tolist():
            if group in fold_of:
                continue
            _, _, fold = min(zip(held[label], totals, range(folds), strict=True))
            if all(held[name][fold] + photos < sizes[name] for name, photos in contents[group].items()):
                fold_of[group] = fold
                for name, photos in contents[group].items():
                    held[name][fold] += photos
                    totals[fold] += photos
    return np.array([fold_of.get(group, -1) for group in groups.tolist()], int)


def _contents(labels: np.ndarray, groups: np.ndarray) -> tuple[dict[int, dict[Any, int]], dict[Any, list[int]]]:
    """The photos of each class in each group, and the groups of each class."""
    contents: dict[int, dict[Any, int]] = defaultdict(dict)
    groups_of: dict[Any, list[int]] = defaultdict(list)
    for (group, label), photos in Counter(zip(groups.tolist(), labels.tolist(), strict=True)).items():
        contents[group][label] = photos
        groups_of[label].append(group)
    return contents, groups_of


def _rarest_first(sizes: Mapping[Any, int]) -> list[Any]:
    return sorted(sizes, key=lambda label: (sizes[label], label))
