"""Finding the positions in a table, by headers and by values. What is found here is both read and withheld."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from longleaf.collection.readers.cells import is_placeholder, plain_key
from longleaf.collection.readers.coordinates import NOWHERE, degrees, point
from longleaf.collection.readers.sheets import Sheet

_WORDS = re.compile(r"[A-Z]+(?![a-zß-ÿ])|[A-Z]?[^\W\dA-Z_]+")
# The words of a header that name an axis: for certain, on a map or in a picture, or also a length and a width.
_SURE, _PLANE, _SIZE = range(3)
_AXES = {
    ("NS", _SURE): re.compile(r".*latitude|lat|latitud|latitudine|breitengrad|northing|hochwert|широта|[纬緯]度|위도"),
    ("EW", _SURE): re.compile(r".*longitude|lon|lng|longitudine|längengrad|easting|rechtswert|долгота|[经経經]度|경도"),
    ("NS", _PLANE): re.compile(r"y|ycoord|north|nord|n"),
    ("EW", _PLANE): re.compile(r"x|xcoord|east|ost|est|e"),
    ("NS", _SIZE): re.compile(r"breite|breedte"),
    ("EW", _SIZE): re.compile(r"long|longitud|länge|laenge|lengte"),
}
_BOTH_AXES = re.compile(r"lat(itude?)?lo?n|lo?ng?(itude?)?lat|^xy$")
_GEOGRAPHIC = re.compile(
    rf".*({_BOTH_AXES.pattern}).*|.*coords?|[ck]oord[ei]na.*[^r]|coordonn.*|gps|gnss|utm|mgrs|wkt|wgs|geom|geometry|geohash"
    r"|geopoint|geotrace|geoshape|gridref.*|pluscode|whatwords"
)
_PLACE = re.compile(r"location|locality|position|place|site|plot|point|spot|where")
_NO_POSITION = re.compile(r"accuracy|precision|uncertainty|error|obscured|altitude|elevation|time|date|zone|datum|span")
_IN_A_PICTURE = re.compile(r"b?box|px|pixels?|segmentation")
_OF_DEGREES = {"dd", "deg", "degrees", "dec", "decimal", "gps", "wgs"}
_PARTS = {"min", "minutes", "sec", "seconds"}
_SIDES = {"NS": re.compile(r"n|s|north|south", re.IGNORECASE), "EW": re.compile(r"e|w|east|west", re.IGNORECASE)}
_SIDE_COLUMN = re.compile(r"hemi.*|ns|ew|ref")
# A quick look, which most cells fail.
_MAY_HOLD_A_POINT = re.compile(r"\d[.,]\d.*\d[.,]\d|[.,]\d{3}|[°º+(\[]|\d{3} ?\d{3}|deg|lat|lon|lng", re.IGNORECASE)
_NUMBER = re.compile(r"[+−-]?\d+(?:[.,](\d*))?(?:[eE][+-]?\d\d?)?")


@dataclass
class Positions:
    latitude: np.ndarray  # degrees by row, or NaN
    longitude: np.ndarray
    cells: dict[int, np.ndarray] = field(default_factory=dict)  # by column, a mask of those that give a place away
    unread: int = 0  # how many rows have a position that could not be read

    def add(self, north: np.ndarray, east: np.ndarray) -> None:
        """For the rows that have none yet. A receiver that found no satellites writes zeros."""
        new = np.isnan(self.latitude) & ~np.isnan(north + east) & ((north != 0) | (east != 0))
        self.latitude[new], self.longitude[new] = north[new], east[new]


class _Axis(NamedTuple):
    column: int
    sides: str  # NS or EW
    kind: int
    others: tuple[str, ...]  # the other words of its header, which the two columns of a pair share


def find_positions(sheet: Sheet, columns: Iterable[int]) -> Positions:
    """Among `columns`. Where a row has several, a pair of columns comes before a point in one cell."""
    words = {column: _words(sheet.header[column]) for column in columns}
    positions = Positions(np.full(len(sheet.rows), np.nan), np.full(len(sheet.rows), np.nan))
    axes = [axis for column, found in words.items() if (axis := _axis(column, found))]
    whole = {axis.column for axis in axes if _is_a_coordinate(sheet, axis)}
    for north, east in _pairs(sheet, axes):
        if _is_a_position(sheet, north, east):
            whole |= {north.column, east.column, *(axis.column for axis in axes if _is_a_part(axis, axes))}
            positions.add(*(_angles(sheet, axis, axes, words) for axis in (north, east)))
    for first, second in _unnamed_pairs(sheet, [column for column in words if column not in whole]):
        whole |= {first, second}
        smaller, larger = sorted((_numbers(sheet, first), _numbers(sheet, second)), key=_size)
        if _size(larger) > 90:  # or else nothing says which is which
            positions.add(smaller, larger)
    for column in sorted(words.keys() - whole):
        if _is_geographic(sheet, column, words[column], axes):
            whole.add(column)
        _add_points(positions, sheet, column, words[column])
    positions.cells |= {column: np.ones(len(sheet.rows), bool) for column in whole}
    for row in np.flatnonzero(np.isnan(positions.latitude)) if positions.cells else ():
        written = (sheet.rows[row][column] for column, mask in positions.cells.items() if mask[row])
        positions.unread += any(re.search("[1-9]", cell) and not is_placeholder(cell) for cell in written)
    return positions


def _words(header: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(header)] + [re.sub(r"\d", "", plain_key(header))]


def _axis(column: int, words: list[str]) -> _Axis | None:
    if _BOTH_AXES.search(words[-1]) or any(map(_NO_POSITION.fullmatch, words)):
        return None
    for (sides, kind), pattern in _AXES.items():
        if any(map(pattern.fullmatch, words)):
            others = (word for word in words[:-1] if not pattern.fullmatch(word) and not _SIDES[sides].fullmatch(word))
            return _Axis(column, sides, kind, tuple(others))
    return None


def _pairs(sheet: Sheet, axes: list[_Axis]) -> list[tuple[_Axis, _Axis]]:
    """The best first: iNaturalist blurs the position of a rare plant, and gives its owner the private one too."""
    angles = [
        axis for axis in axes if not _is_a_part(axis, axes) and re.search(r"\d", "".join(sheet.cells(axis.column)))
    ]
    norths, easts = ([axis for axis in angles if axis.sides == sides] for sides in ("NS", "EW"))
    pairs = [
        (north, east)
        for north, east in itertools.product(norths, easts)
        if north.others == east.others and (north.kind == east.kind or _PLANE not in (north.kind, east.kind))
    ]
    latitudes = [axis for axis in norths if _is_a_coordinate(sheet, axis)]
    if latitudes and not any(north in latitudes for north, _ in pairs):  # their headers are worded differently
        longitudes = sorted((axis for axis in easts if axis.kind != _PLANE), key=lambda axis: axis.kind)
        pairs += zip(latitudes, longitudes, strict=False)
    return sorted(pairs, key=lambda pair: ("private" not in pair[0].others, pair[0].kind, len(pair[0].others)))


def _is_a_part(axis: _Axis, axes: list[_Axis]) -> bool:
    """Whether it holds the minutes or seconds to another column's degrees."""
    return bool(_PARTS & set(axis.others)) and any({"deg", "degrees"} & set(one.others) for one in axes)


def _is_a_coordinate(sheet: Sheet, axis: _Axis) -> bool:
    """Even with no partner. `lat` alone may also be short for lateral or Latin."""
    is_short = "lat" in _words(sheet.header[axis.column]) and set(axis.others) - _OF_DEGREES
    return axis.kind == _SURE and (not is_short or _decimals(sheet, axis.column) >= 3)


def _is_a_position(sheet: Sheet, north: _Axis, east: _Axis) -> bool:
    if _SURE in (north.kind, east.kind):
        return True
    y, x = _numbers(sheet, north.column), _numbers(sheet, east.column)
    if np.isnan(y + x).all():
        return False
    low, high = sorted(map(_size, (y, x)))
    if high > 180:  # metres on a national grid are far more than any picture has pixels
        return north.kind == _PLANE and low > 10_000 and high > 100_000
    decimals = max(_decimals(sheet, north.column), _decimals(sheet, east.column))
    if high <= 1 or np.nanmax(np.abs(y)) > 90 or np.nanmax(np.abs(x)) > 180 or not decimals:
        return False
    spread = max(_spread(y), _spread(x))
    if north.kind == _SIZE:
        return decimals >= 4 and high > 5 and spread < high / 5
    if any(_GEOGRAPHIC.fullmatch(word) or word == "point" for word in north.others):
        return True
    is_fine, is_one_area = decimals >= 4, high > 5 and spread < max(1, high / 10)
    may_be_boxes = _has_boxes(sheet) and np.nanmin(np.fmin(y, x)) >= 0
    return (is_fine and is_one_area) if may_be_boxes else (is_fine or is_one_area)


def _has_boxes(sheet: Sheet) -> bool:
    words = {word for header in sheet.header for word in _words(header)}
    return {"w", "h"} <= words or {"width", "height"} <= words or any(map(_IN_A_PICTURE.fullmatch, words))


def _unnamed_pairs(sheet: Sheet, columns: list[int]) -> Iterator[tuple[int, int]]:
    """Two columns under any headers, if they are finer than measurements are and vary less."""
    decimals = {column: _decimals(sheet, column) for column in columns}
    for first, second in itertools.pairwise(column for column in columns if decimals[column] >= 4):
        values = [_numbers(sheet, first), _numbers(sheet, second)]
        low, high = sorted(map(_size, values))
        widest = high / 10 if min(decimals[first], decimals[second]) > 4 else 0.2
        if low <= 90 and 5 < high <= 180 and max(map(_spread, values)) < widest:
            yield first, second


def _is_geographic(sheet: Sheet, column: int, words: list[str], axes: list[_Axis]) -> bool:
    """By its header. A column `gps` may also hold just yes or no, and `x_coord` pixels."""
    if "private" in words and any(map(_PLACE.fullmatch, words)):
        return True
    has_an_axis = any(axis.column == column and axis.kind == _PLANE for axis in axes)
    is_something_else = any(_NO_POSITION.fullmatch(word) or _IN_A_PICTURE.fullmatch(word) for word in words)
    if has_an_axis or is_something_else or not any(map(_GEOGRAPHIC.fullmatch, words)):
        return False
    return any(re.search(r"\d.*\d|\w\.\w+\.\w|^[0-9b-z]{6,12}$", cell) for cell in set(sheet.cells(column)))


def _add_points(positions: Positions, sheet: Sheet, column: int, words: list[str]) -> None:
    cells = sheet.cells(column)
    if any(map(_IN_A_PICTURE.fullmatch, words)):
        return
    is_expected = any(_GEOGRAPHIC.fullmatch(word) or _PLACE.fullmatch(word) for word in words)
    texts = (cell for cell in set(cells) if not _NUMBER.fullmatch(cell) and _MAY_HOLD_A_POINT.search(cell))
    points = {cell: found for cell in texts if (found := point(cell, least_decimals=2 if is_expected else 4))}
    if points:
        positions.cells[column] = np.array([cell in points for cell in cells])
        north, east = np.array([points.get(cell, NOWHERE) for cell in cells]).T
        is_reversed = re.search("lo?ng?.*lat", words[-1]) or words[-1] == "xy"
        positions.add(*((east, north) if is_reversed else (north, east)))


def _angles(sheet: Sheet, axis: _Axis, axes: list[_Axis], words: dict[int, list[str]]) -> np.ndarray:
    """With any minutes and seconds, and the hemisphere, that other columns or the header give."""
    parts = [one.column for one in axes if one.sides == axis.sides and _is_a_part(one, axes)]
    cells = [" ".join(row[column] for column in (axis.column, *parts)).strip() for row in sheet.rows]
    is_side = _SIDES[axis.sides].fullmatch
    in_header = next(filter(is_side, words[axis.column]), "") if axis.kind == _SURE else ""
    sides = [in_header if in_header[:1] in ("s", "w") else ""] * len(cells)
    on_this_axis = {one.column for one in axes if one.sides == axis.sides and one.kind == _SURE}
    for column in (i for i in words if i in on_this_axis or any(map(_SIDE_COLUMN.fullmatch, words[i]))):
        if (written := set(sheet.cells(column)) - {""}) and all(map(is_side, written)):
            sides = [cell or "?" for cell in sheet.cells(column)]  # north and east are never assumed
    texts = [
        cell if re.search("[NSEW]$|^[NSEW]", cell) else f"{cell} {side}"
        for cell, side in zip(cells, sides, strict=True)
    ]
    read = {text: degrees(text.rstrip("?") if text.startswith("-") else text, axis.sides) for text in set(texts)}
    return np.array([read[text] for text in texts], float)


def _numbers(sheet: Sheet, column: int) -> np.ndarray:
    """NaN where a cell holds no number, or the zero of a missing position."""
    cells = (cell.replace(",", ".").replace("−", "-") for cell in sheet.cells(column))
    return np.array([_NUMBER.fullmatch(cell) and (float(cell) or None) for cell in cells], float)


def _decimals(sheet: Sheet, column: int) -> int:
    """How many the first numbers of a column mostly have."""
    cells = itertools.islice((row[column] for row in sheet.rows if row[column].strip("0.,")), 200)
    counts = sorted(len(found[1] or "") if (found := _NUMBER.fullmatch(cell)) else 0 for cell in cells)
    return counts[len(counts) * 2 // 3] if counts else 0


def _size(values: np.ndarray) -> float:
    return float(np.nanmedian(np.abs(values)))


def _spread(values: np.ndarray) -> float:
    """Without the few that were mistyped."""
    return float(np.ptp(np.nanpercentile(values, [10, 90], method="nearest")))
