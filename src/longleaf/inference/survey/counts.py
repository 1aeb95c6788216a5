"""How many plants of each class, by plot and by day."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from longleaf.collection.names import natural_order, usual_spellings
from longleaf.collection.table import Collection, text_array
from longleaf.collection.tables.cells import as_ids, plain_key
from longleaf.collection.tables.columns import names_role
from longleaf.errors import unknown_name
from longleaf.inference.output.layout import Row
from longleaf.inference.survey.findings import STATUSES, Findings

DATE_COLUMN = "date"
_CLASS_ALONE = ("class", "label")


def count_columns(table: Collection, names: Sequence[str]) -> list[str]:
    """What to count by beside the class: the columns of `names`, or else every site or plot, and the day."""
    if not names:
        return [*(name for name in table.own_columns if names_role(name, "site")), DATE_COLUMN]
    known = {plain_key(name): name for name in (*table.own_columns, DATE_COLUMN)} | dict.fromkeys(_CLASS_ALONE, "")
    for name in names:
        if plain_key(name) not in known:
            raise unknown_name("column to count by", name, ["class", *filter(None, known.values())])
    return [name for name in dict.fromkeys(known[plain_key(name)] for name in names) if name]


def count_table(findings: Findings, columns: Sequence[str]) -> tuple[list[str], list[Row]]:
    """A header, and a row for each class and value of the `columns`. Each plant is in one row, so rows add up."""
    days, own = text_array(moment[:10] for moment in findings.taken_at), findings.table.own_columns
    keys = {name: days if name == DATE_COLUMN else _usually_spelled(own[name]) for name in columns}
    keys = {name: _by_plant(cells, findings.plants) for name, cells in keys.items() if (cells != "").any()}
    keys["label"] = np.where(findings.statuses == "unknown", "", findings.labels)  # the nearest guess is no sighting

    flagged_plants = set(findings.plants[findings.flagged].tolist())
    counts: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row in np.flatnonzero(findings.stands_for_plant).tolist():
        count = counts[tuple(cells[row] for cells in keys.values())]
        count[findings.statuses[row]] += 1
        count["flagged"] += row in flagged_plants

    kinds = [*STATUSES, "flagged"] if findings.must_find else list(STATUSES)
    unit = "photo" if findings.stands_for_plant.all() else "plant"
    ordered = sorted(counts, key=lambda key: [(not cell, natural_order(cell)) for cell in key])
    rows = [[*(cell or None for cell in key), *(counts[key][kind] for kind in kinds), unit] for key in ordered]
    return [*keys, *kinds, "unit"], rows


def _usually_spelled(cells: np.ndarray) -> np.ndarray:
    """`North` and `north` are one plot, and `n/a` is none."""
    names = as_ids(cells.tolist())
    return text_array(map(usual_spellings(names).__getitem__, names))


def _by_plant(cells: np.ndarray, plants: np.ndarray) -> np.ndarray:
    """At the row that stands for each plant, the first value that any of its photos has."""
    known = np.flatnonzero(cells != "")
    rows, first = np.unique(plants[known], return_index=True)
    values = np.full(len(cells), "", object)
    values[rows] = cells[known[first]]
    return values
