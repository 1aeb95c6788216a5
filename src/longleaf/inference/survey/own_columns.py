"""The user's own columns, as they stand beside the answers."""

import re

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.tables.answers import speaks_for_an_answer
from longleaf.collection.tables.cells import plain_key
from longleaf.collection.tables.columns import names_role

_MOST_DIGITS = 15  # that a spreadsheet keeps


def own_columns(table: Collection, taken: list[str], *, places: bool) -> dict[str, np.ndarray]:
    """By the names that they get after the columns `taken`. One that could pass for a part of the answer is renamed."""
    keys, observed = set(map(plain_key, taken)), "observation" in taken
    given, columns = table.columns(positions=places), {}
    for name, cells in given.items():
        if plain_key(name) == "takenat" and (table.taken_at[cells != ""] != "").all():
            continue
        if plain_key(name) in keys or speaks_for_an_answer(name) or (observed and names_role(name, "observation")):
            name = f"given_{name}"
            while name in given or name in columns:
                name = f"given_{name}"
        columns[name] = _typed(cells)
    return columns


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
