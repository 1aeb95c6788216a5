"""Telling which photos show one plant.

People number their plants from 1 again in each plot, on each day and in each table, so a number alone does not say.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np

from longleaf.collection.class_names import name_key
from longleaf.collection.photos.capture import clock, local_day, local_time, read_capture
from longleaf.collection.readers.cells import as_ids, plain_key
from longleaf.collection.readers.columns import names_role
from longleaf.collection.table import Collection, text_array

NUMBERED_IN = "numbered_in"  # the column of the answers that keeps the plants of several tables apart
_PLANT_NUMBER = re.compile(r"([^\W\d]{1,8}[\W_]{0,2})?\d{1,4}([\W_]\d{1,3})?[^\W\d]?|[^\W\d]{1,2}")
# Parts of a trial that are too small, or too little like a place, to be held out as sites.
_PART_OF_A_TRIAL = re.compile(
    r"(block|rep|replicate|replication|treatment|trial|experiment|row|bed|tray|bench|subplot|station|paddock|zone"
    r"|parzelle|parcelle|parcela|standort|feld|perceel|lote)(id|name|code|no|nr|number)?"
)


def is_plant_number(observation: str) -> bool:
    """Whether an observation is a short number that others may reuse, unlike an id from a database or the app.

    >>> [is_plant_number(name) for name in ("7", "P-12", "plant 3b", "4021873345", "wznlr-plant-3")]
    [True, True, True, False, False]
    """
    return bool(_PLANT_NUMBER.fullmatch(observation))


def plant_names(table: Collection) -> np.ndarray:
    """By row, a name that the photos of one plant share, and no others. It is empty for a photo on its own."""
    names, numbered = table.observations.copy(), defaultdict(list)
    for row in np.flatnonzero(table.numbered_in != "").tolist():
        numbered[table.numbered_in[row], name_key(names[row])].append(row)
    plots = list(_dividers(table)) if numbered else []
    for rows in numbered.values():
        places = defaultdict(list)
        for row, *place in zip(rows, *(_filled(name_key(cells[row]) for row in rows) for cells in plots), strict=True):
            places[tuple(place)].append(row)
        for together in places.values():
            for visit in _visits(table, together):
                names[visit] = f"\0{visit[0]}"  # unlike any observation
    return names


def _dividers(table: Collection) -> Iterator[list[str]]:
    """The columns, such as plot or block, that tell apart two plants with the same number."""
    for header, cells in table.columns(positions=True).items():
        key = plain_key(re.sub(r"^\d+_|.*/", "", header))  # without a form's number or group
        if header in table.position_columns:
            # A plot's position is shared by its plants, but each photo's own is a little different.
            pairs = {pair for pair in zip(cells, table.observations, strict=True) if all(pair)}
            if names_role(key, "site") and len(pairs) >= 2 * len(dict(pairs)):
                yield as_ids(cells.tolist())
        elif header in (NUMBERED_IN, *table.plot_columns) or _PART_OF_A_TRIAL.fullmatch(key):
            yield as_ids(cells.tolist())
        elif names_role(key, "taken_at") and (cells[table.taken_at == ""] != "").any():
            yield as_ids([re.sub(r"[ T]\d+:.*", "", cell) for cell in cells])  # unclear dates still differ


def _visits(table: Collection, rows: list[int]) -> list[list[int]]:
    """Group rows by their day, from the table or else from the photos' own clock."""
    if len(rows) == 1:
        return [rows]
    times = _filled(_time(table, row) for row in rows)
    days = [local_day(time, table.longitude[row]) for time, row in zip(times, rows, strict=True)]
    ordered = sorted(zip(days, times, rows, strict=True))
    first_day, _, first = ordered[0]
    visits = [[first]]
    for (_, time_before, _), (day, time, row) in itertools.pairwise(ordered):
        if day != first_day and not _within_an_hour(time_before, time):
            first_day = day
            visits.append([])
        visits[-1].append(row)
    return [sorted(visit) for visit in visits]


def _time(table: Collection, row: int) -> str:
    time = table.taken_at[row]
    return time if time and not time.endswith("Z") else local_time(table, row, read_capture(table.paths[row]))


def _within_an_hour(earlier: str, later: str) -> bool:
    """Whether two photos are so close that they are of one visit, even across midnight."""
    return "T" in earlier and "T" in later and abs(clock(later) - clock(earlier)) < timedelta(hours=1)


def _filled(cells: Iterable[str]) -> np.ndarray:
    """Fill each blank with the value above, or else the first: people write a plant's plot and day only once."""
    values = text_array(cells)
    last = next(filter(None, values), "")
    for row, value in enumerate(values):
        values[row] = last = value or last
    return values
