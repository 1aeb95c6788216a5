"""The user's own columns, as they stand beside the answers."""

import re
from collections.abc import Iterable

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.tables.answers import speaks_for_an_answer
from longleaf.collection.tables.cells import plain_key
from longleaf.collection.tables.columns import names_role

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_POSITION = re.compile(
    r"lat|lon|lng|.*latitude|.*longitude|latlon.*|latlng|easting|northing|.*coords?|coordinates?|gps|utm|mgrs|wkt"
    r"|geom|geometry|geohash|geopoint|gridref"
)
_PRECISION = {"accuracy", "precision", "uncertainty", "error", "obscured"}
_MOST_DIGITS = 15  # that a spreadsheet keeps


def own_columns(table: Collection, taken: list[str], *, places: bool) -> dict[str, np.ndarray]:
    """By the names that they get after the columns `taken`. One that could pass for a part of the answer is renamed."""
    keys, observed = set(map(plain_key, taken)), "observation" in taken
    withheld = [] if places else position_columns(table.own_columns)
    columns = {}
    for name, cells in table.own_columns.items():
        if name in withheld or (plain_key(name) == "takenat" and (table.taken_at[cells != ""] != "").all()):
            continue
        if plain_key(name) in keys or speaks_for_an_answer(name) or (observed and names_role(name, "observation")):
            name = f"given_{name}"
            while name in table.own_columns or name in columns:
                name = f"given_{name}"
        columns[name] = _typed(cells)
    return columns


def position_columns(columns: Iterable[str]) -> list[str]:
    """Those that would give a plant's place away, in other words than latitude and longitude.

    >>> position_columns(["private_latitude", "footprintWKT", "Latin name", "X", "Y", "gps_error"])
    ['private_latitude', 'footprintWKT', 'X', 'Y']
    """
    axes = {"x", "y"} if {"x", "y"} <= set(map(plain_key, columns)) else set()

    def is_position(name: str) -> bool:
        words = {plain_key(name), *(word.lower() for word in _WORDS.findall(name))}
        return plain_key(name) in axes or (any(map(_POSITION.fullmatch, words)) and not words & _PRECISION)

    return list(filter(is_position, columns))


def _typed(cells: np.ndarray) -> np.ndarray:
    """Numbers, where every cell is written just as its number would be. So `007` and `1.10` keep a column text."""
    values: dict[str, object] = {}
    for cell in set(cells) - {""}:
        if (number := _number(cell)) is None:
            return np.fromiter((cell or None for cell in cells), object, len(cells))
        values[cell] = number
    return np.fromiter(map(values.get, cells), object, len(cells))


def _number(cell: str) -> float | None:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell) or sum(map(str.isdigit, cell)) > _MOST_DIGITS:
        return None
    number = float(cell) if "." in cell else int(cell)
    return number if str(number) == cell else None
