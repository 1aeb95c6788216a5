"""Latitudes and longitudes as people write them, in degrees."""

import math
import re

import numpy as np

from longleaf.collection.tables.cells import is_placeholder

_NUMBER = r"(\d{1,3}(?:[.,]\d+)?(?:E[+-]\d\d?)?)"
_PLAIN_SIGNS = str.maketrans("−－．，", "--.,")
_ANGLE = re.compile(
    rf"([NSEW+-]?)\s*{_NUMBER}(?:(?:\s*[°º:]\s*|\s+){_NUMBER}(?:(?:\s*['′’:]\s*|\s+){_NUMBER})?)?[\s°º'′’\"″”]*([NSEW]?)"
)


def read_positions(latitudes: list[str], longitudes: list[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Degrees north and east, or NaN for both; and the positions that are unclear.

    >>> read_positions(["52,5"], ["1°30'W"])
    (array([52.5]), array([-1.5]), [])
    """
    north = np.array([_degrees(cell, "NS", 90) for cell in latitudes], float)
    east = np.array([_degrees(cell, "EW", 180) for cell in longitudes], float)
    unread = np.isnan(north + east)
    unclear = [
        f"{latitudes[row]} {longitudes[row]}".strip()
        for row in np.flatnonzero(unread)
        if not (is_placeholder(latitudes[row]) and is_placeholder(longitudes[row]))
    ]
    missing = unread | ((north == 0) & (east == 0))  # a receiver that found no satellites writes zeros
    return np.where(missing, np.nan, north), np.where(missing, np.nan, east), unclear


def _degrees(cell: str, sides: str, most: int) -> float:
    if not (angle := _ANGLE.fullmatch(cell.upper().translate(_PLAIN_SIGNS))):
        return math.nan
    before, *written, after = angle.groups()
    parts = [float(part.replace(",", ".")) for part in written if part]
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    if degrees > most or any(part >= 60 for part in parts[1:]) or not {before, after} <= {"", "+", "-", *sides}:
        return math.nan
    return -degrees if {before, after} & {"-", "S", "W"} else degrees
