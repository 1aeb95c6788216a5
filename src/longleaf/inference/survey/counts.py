"""How many plants of each class, by plot and by day."""

from collections import Counter, defaultdict

import numpy as np

from longleaf.collection.names import natural_order, usual_spellings
from longleaf.collection.table import text_array
from longleaf.collection.tables.cells import as_ids
from longleaf.collection.tables.columns import names_role
from longleaf.inference.output.layout import Row
from longleaf.inference.survey.findings import STATUSES, Findings

DATE_COLUMN = "date"


def count_table(findings: Findings) -> tuple[list[str], list[Row]]:
    """A header, and a row for each place, day and class. Each plant is in one row, so any of them can be summed."""
    own = findings.table.own_columns
    keys = {name: _place_names(cells) for name, cells in own.items() if names_role(name, "site")}
    keys[DATE_COLUMN] = text_array(moment[:10] for moment in findings.taken_at)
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


def _place_names(cells: np.ndarray) -> np.ndarray:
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
