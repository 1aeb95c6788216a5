"""Finding the columns and cells of a table that hold positions, by their headers and their values.

Whatever is found is read as latitude and longitude where it can be, and is withheld from the answers either way.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longleaf.collection.readers.cells import is_placeholder, plain_key
from longleaf.collection.readers.coordinates import NOWHERE, degrees, point
from longleaf.collection.readers.sheets import Sheet


class _Kind(IntEnum):
    """What a header's word for an axis may mean, the surest first."""

    GLOBE = 0  # only a position
    PLANE = 1  # a position on a map, or in a picture
    SIZE = 2  # a position, or a length or width


_AXES = {
    ("NS", _Kind.GLOBE): r".*latitude|lat|latitud|latitudine|breitengrad|northing|hochwert|широта|[纬緯]度|위도",
    ("EW", _Kind.GLOBE): r".*longitude|lon|lng|longitudine|längengrad|easting|rechtswert|долгота|[经経經]度|경도",
    ("NS", _Kind.PLANE): r"y|ycoord|north|nord|n",
    ("EW", _Kind.PLANE): r"x|xcoord|east|ost|est|e",
    ("NS", _Kind.SIZE): r"breite|breedte",
    ("EW", _Kind.SIZE): r"long|longitud|länge|laenge|lengte",
}
_WORDS = r"[A-Z]+(?![a-zß-ÿ])|[A-Z]?[^\W\dA-Z_]+"
_BOTH_AXES = r"lat(itude?)?lo?n|lo?ng?(itude?)?lat|^xy$"
_GEOGRAPHIC = (
    rf".*({_BOTH_AXES}).*|.*coords?|[ck]oord[ei]na.*[^r]|coordonn.*|gps|gnss|utm|mgrs|wkt|wgs|geom|geometry|geohash"
    r"|geopoint|geotrace|geoshape|gridref.*|pluscode|whatwords"
)
_PLACE = r"location|locality|position|place|site|plot|point|spot|where"
_NO_POSITION = r"accuracy|precision|uncertainty|error|obscured|altitude|elevation|time|date|zone|datum|span"
_IN_A_PICTURE = r"b?box|px|pixels?|segmentation"
_HEMISPHERE_COLUMN = r"hemi.*|ns|ew|ref"
_OF_DEGREES = {"dd", "deg", "degrees", "dec", "decimal", "gps", "wgs"}
_PARTS_OF_DEGREES = {"min", "minutes", "sec", "seconds"}
_SIDES = {"NS": r"n|s|north|south", "EW": r"e|w|east|west"}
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
        """Fill in the rows that have no position yet. Zeros are none: a receiver writes them when it has no fix."""
        new = np.isnan(self.latitude) & ~np.isnan(north + east) & ((north != 0) | (east != 0))
        self.latitude[new], self.longitude[new] = north[new], east[new]


def find_positions(sheet: Sheet, among: Iterable[int]) -> Positions:
    """Look `among` some columns. Where a row has several positions, a pair of columns comes before a single cell."""
    columns = [_Column(sheet, number) for number in among]
    positions = Positions(np.full(len(sheet.rows), np.nan), np.full(len(sheet.rows), np.nan))
    axes = [axis for column in columns if (axis := _axis(column))]
    parts = _minutes_and_seconds(axes)
    withheld = {axis.column for axis in axes if axis.is_a_coordinate}
    for pair in _named_pairs([axis for axis in axes if axis not in parts]):
        if _is_a_position(*pair):
            withheld |= {axis.column for axis in (*pair, *parts)}
            positions.add(*(_angles(axis, parts, _hemispheres(axis, axes, columns)) for axis in pair))
    for smaller, larger in _unnamed_pairs([column for column in columns if column not in withheld]):
        withheld |= {smaller, larger}
        if larger.size > 90:  # or else nothing says which is which
            positions.add(smaller.numbers, larger.numbers)
    for column in (column for column in columns if column not in withheld):
        if _is_geographic(column):
            withheld.add(column)
        _add_points(positions, column)
    positions.cells |= {column.number: np.ones(len(sheet.rows), bool) for column in withheld}
    for row in np.flatnonzero(np.isnan(positions.latitude)) if positions.cells else ():
        written = (sheet.rows[row][column] for column, mask in positions.cells.items() if mask[row])
        positions.unread += any(re.search("[1-9]", cell) and not is_placeholder(cell) for cell in written)
    return positions


class _Column:
    """A column of a sheet: the words of its header, and the kind of numbers that it holds."""

    def __init__(self, sheet: Sheet, number: int) -> None:
        self.sheet, self.number = sheet, number
        self.words = [word.lower() for word in re.findall(_WORDS, sheet.header[number])]
        self.key = re.sub(r"\d", "", plain_key(sheet.header[number]))  # all the words as one

    def says(self, *patterns: str) -> bool:
        """Whether the header, or a word of it, is one of these."""
        return any(re.fullmatch(pattern, word) for pattern in patterns for word in (*self.words, self.key))

    def cells(self) -> list[str]:
        return self.sheet.cells(self.number)

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where a cell holds no number, or the zero of a missing position."""
        cells = (cell.replace(",", ".").replace("−", "-") for cell in self.cells())
        return np.array([_NUMBER.fullmatch(cell) and (float(cell) or None) for cell in cells], float)

    @cached_property
    def decimals(self) -> int:
        """How many decimals the first numbers mostly have."""
        cells = itertools.islice((row[self.number] for row in self.sheet.rows if row[self.number].strip("0.,")), 200)
        counts = sorted(len(found[1] or "") if (found := _NUMBER.fullmatch(cell)) else 0 for cell in cells)
        return counts[len(counts) * 2 // 3] if counts else 0

    @property
    def size(self) -> float:
        return float(np.nanmedian(np.abs(self.numbers)))

    @property
    def spread(self) -> float:
        """The range of the numbers, without the few that were mistyped."""
        return float(np.ptp(np.nanpercentile(self.numbers, [10, 90], method="nearest")))


class _Axis(NamedTuple):
    """A column whose header names one axis."""

    column: _Column
    sides: str  # NS or EW
    kind: _Kind
    others: tuple[str, ...]  # the other words of its header, which the two columns of a pair share

    @property
    def is_a_coordinate(self) -> bool:
        """Whether it is one even with no partner. `lat` alone may also be short for lateral or Latin."""
        is_short = self.column.says("lat") and set(self.others) - _OF_DEGREES
        return self.kind == _Kind.GLOBE and (not is_short or self.column.decimals >= 3)


def _axis(column: _Column) -> _Axis | None:
    if re.search(_BOTH_AXES, column.key) or column.says(_NO_POSITION):
        return None
    for (sides, kind), name in _AXES.items():
        if column.says(name):
            others = (word for word in column.words if not re.fullmatch(f"{name}|{_SIDES[sides]}", word))
            return _Axis(column, sides, kind, tuple(others))
    return None


def _minutes_and_seconds(axes: list[_Axis]) -> list[_Axis]:
    """The axes that add to another column's degrees."""
    has_degrees = any({"deg", "degrees"}.intersection(axis.others) for axis in axes)
    return [axis for axis in axes if has_degrees and _PARTS_OF_DEGREES.intersection(axis.others)]


def _named_pairs(axes: list[_Axis]) -> list[tuple[_Axis, _Axis]]:
    """North and east, best first. iNaturalist blurs a rare plant's position, and gives its owner a private one too."""
    angles = [axis for axis in axes if re.search(r"\d", "".join(axis.column.cells()))]
    norths, easts = ([axis for axis in angles if axis.sides == sides] for sides in ("NS", "EW"))
    pairs = [
        (north, east)
        for north, east in itertools.product(norths, easts)
        if north.others == east.others and (north.kind == east.kind or _Kind.PLANE not in (north.kind, east.kind))
    ]
    latitudes = [axis for axis in norths if axis.is_a_coordinate]
    if not any(north in latitudes for north, _ in pairs):  # their headers are worded differently
        longitudes = sorted((axis for axis in easts if axis.kind != _Kind.PLANE), key=lambda axis: axis.kind)
        pairs += zip(latitudes, longitudes, strict=False)
    return sorted(pairs, key=lambda pair: ("private" not in pair[0].others, pair[0].kind, len(pair[0].others)))


def _is_a_position(north: _Axis, east: _Axis) -> bool:
    """Whether a pair is a place on Earth. Where the headers leave doubt, the numbers must be fine or close together."""
    if _Kind.GLOBE in (north.kind, east.kind):
        return True
    y, x = north.column, east.column
    if np.isnan(y.numbers + x.numbers).all():
        return False
    low, high = sorted((y.size, x.size))
    if high > 180:  # metres on a national grid are far more than any picture has pixels
        return north.kind == _Kind.PLANE and low > 10_000 and high > 100_000
    decimals, spread = max(y.decimals, x.decimals), max(y.spread, x.spread)
    if high <= 1 or np.nanmax(np.abs(y.numbers)) > 90 or np.nanmax(np.abs(x.numbers)) > 180 or not decimals:
        return False
    if north.kind == _Kind.SIZE:
        return decimals >= 4 and high > 5 and spread < high / 5
    if any(re.fullmatch(_GEOGRAPHIC, word) or word == "point" for word in north.others):
        return True
    is_fine, is_one_area = decimals >= 4, high > 5 and spread < max(1, high / 10)
    may_be_boxes = _has_boxes(y.sheet) and np.nanmin(np.fmin(y.numbers, x.numbers)) >= 0
    return (is_fine and is_one_area) if may_be_boxes else (is_fine or is_one_area)


def _has_boxes(sheet: Sheet) -> bool:
    def has(word: str) -> bool:
        return any(_Column(sheet, number).says(word) for number in range(len(sheet.header)))

    return (has("w") and has("h")) or (has("width") and has("height")) or has(_IN_A_PICTURE)


def _hemispheres(axis: _Axis, axes: list[_Axis], columns: list[_Column]) -> list[str]:
    """By row, the side of an axis that another column or else its header gives."""
    is_side = re.compile(_SIDES[axis.sides], re.IGNORECASE).fullmatch
    on_this_axis = {other.column for other in axes if other.sides == axis.sides and other.kind == _Kind.GLOBE}
    for column in reversed(columns):
        if column in on_this_axis or column.says(_HEMISPHERE_COLUMN):
            written = set(column.cells()) - {""}
            if written and all(map(is_side, written)):
                return [cell or "?" for cell in column.cells()]  # north and east are never assumed
    in_header = next(filter(is_side, axis.column.words), "") if axis.kind == _Kind.GLOBE else ""
    return [in_header if in_header.startswith(("s", "w")) else ""] * len(axis.column.sheet.rows)


def _angles(axis: _Axis, parts: list[_Axis], hemispheres: list[str]) -> np.ndarray:
    """The degrees of each row, with the minutes and seconds that any `parts` add."""
    numbers = [one.column.number for one in (axis, *parts) if one.sides == axis.sides]
    cells = [" ".join(row[number] for number in numbers).strip() for row in axis.column.sheet.rows]
    texts = [
        cell if re.search("[NSEW]$|^[NSEW]", cell) else f"{cell} {side}"
        for cell, side in zip(cells, hemispheres, strict=True)
    ]
    read = {text: degrees(text.rstrip("?") if text.startswith("-") else text, axis.sides) for text in set(texts)}
    return np.array([read[text] for text in texts], float)


def _unnamed_pairs(columns: list[_Column]) -> Iterator[tuple[_Column, _Column]]:
    """Neighbours under any headers that are finer than measurements and vary less. The smaller numbers come first."""
    for pair in itertools.pairwise(column for column in columns if column.decimals >= 4):
        smaller, larger = sorted(pair, key=lambda column: column.size)
        widest = larger.size / 10 if min(smaller.decimals, larger.decimals) > 4 else 0.2
        if smaller.size <= 90 and 5 < larger.size <= 180 and max(smaller.spread, larger.spread) < widest:
            yield smaller, larger


def _is_geographic(column: _Column) -> bool:
    """Whether its header promises positions, and its cells agree: `gps` may hold yes or no, and `x_coord` pixels."""
    if column.says("private") and column.says(_PLACE):
        return True
    is_on_a_plane = (axis := _axis(column)) and axis.kind == _Kind.PLANE
    if is_on_a_plane or column.says(_NO_POSITION, _IN_A_PICTURE) or not column.says(_GEOGRAPHIC):
        return False
    return any(re.search(r"\d.*\d|\w\.\w+\.\w|^[0-9b-z]{6,12}$", cell) for cell in set(column.cells()))


def _add_points(positions: Positions, column: _Column) -> None:
    """Add the positions that stand whole in single cells."""
    if column.says(_IN_A_PICTURE):
        return
    cells, least_decimals = column.cells(), 2 if column.says(_GEOGRAPHIC, _PLACE) else 4
    texts = (cell for cell in set(cells) if not _NUMBER.fullmatch(cell) and _MAY_HOLD_A_POINT.search(cell))
    if points := {cell: found for cell in texts if (found := point(cell, least_decimals=least_decimals))}:
        positions.cells[column.number] = np.array([cell in points for cell in cells])
        north, east = np.array([points.get(cell, NOWHERE) for cell in cells]).T
        if re.search("lo?ng?.*lat|^xy$", column.key):
            north, east = east, north
        positions.add(north, east)
