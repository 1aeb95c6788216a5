"""Counting, for each class, the photos that show it, those that got its name, and what it was mixed up with."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from longleaf.collection.label_lists import NO_NAMES


@dataclass
class ClassTally:
    shown_in: list[int] = field(default_factory=list)  # the group of each photo
    given_in: list[int] = field(default_factory=list)
    hits: int = 0
    taken_for: Counter[str] = field(default_factory=Counter)
    given_to: Counter[str] = field(default_factory=Counter)


def tally_classes(
    truths: Sequence[Sequence[str]], answers: Sequence[Sequence[str]], groups: np.ndarray
) -> dict[str, ClassTally]:
    """A photo may show, and be given, any number of names.

    >>> tallies = tally_classes([["rust"], ["rust", "miner"]], [["phoma"], ["miner"]], np.arange(2))
    >>> dict(tallies["rust"].taken_for), dict(tallies["phoma"].given_to), tallies["miner"].hits
    ({'phoma': 1, '(none)': 1}, {'rust': 1}, 1)
    """
    tallies: dict[str, ClassTally] = defaultdict(ClassTally)
    for shown, given, group in zip(truths, answers, groups.tolist(), strict=True):
        missed, added = [name for name in shown if name not in given], [name for name in given if name not in shown]
        for name in shown:
            tallies[name].shown_in.append(group)
        for name in given:
            tallies[name].given_in.append(group)
            tallies[name].hits += name in shown
        for name in missed:
            tallies[name].taken_for.update(added or [NO_NAMES])
        for name in added:
            tallies[name].given_to.update(missed or shown or [NO_NAMES])
    return tallies
