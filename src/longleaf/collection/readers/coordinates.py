"""Parsing one latitude or longitude, or a text that holds both, as people and programs write them."""

import math
import re
from contextlib import suppress

_NUMBER = r"(\d{1,3}(?:[.,]\d+)?(?:E[+-]\d\d?)?)"
_PLAIN_SIGNS = str.maketrans("−－．，", "--.,")
_SPELLED_OUT = re.compile(r"(?<![A-Z])(?:DEG|NORTH|SOUTH|EAST|WEST)\b")
_ANGLE = re.compile(
    rf"([NSEW+-]?)\s*{_NUMBER}(?:(?:\s*[°º:]\s*|\s+){_NUMBER}(?:(?:\s*['′’:]\s*|\s+){_NUMBER})?)?[\s°º'′’\"″”]*([NSEW]?)"
)
_DECIMAL = r"-?\d{1,3}[.,]\d+"
_PAIR = re.compile(rf"(?<![\d.])({_DECIMAL})°?(?:\s*[,;/|]\s*|\s+|%2C)\+?({_DECIMAL})")
_LONGITUDE_FIRST = re.compile(r'(?:POINT|LINESTRING|POLYGON)[ ZM]*\(+|"COORDINATES"\s*:\s*\[+')
_IN_THAT_ORDER = re.compile(r"\s*(-?[\d.]+)[\s,]+(-?[\d.]+)")
_NAMED = [
    re.compile(rf"\bM?{name}\W{{1,4}}?(-?\d{{1,3}}[.,]\d\d+)") for name in ("LAT(?:ITUDE?)?", "L(?:ONG?|NG|ONGITUDE?)")
]
# With its hemisphere. It takes minutes or three decimals, since a slope may face 45° N.
_FINE = r"(?:\d{1,3}[.,]\d{3,}\s*[°º]?|\d{1,3}\s*[°º]\s*\d[\d.,]*\s*['′’](?:\s*\d[\d.,]*\s*[\"″”'′’]*)?)"
_COARSE = r"\d{1,3}(?:[.,]\d+)?(?:[\s°º'′’\"″”]+\d{1,2}(?:[.,]\d+)?){0,2}[\s°º'′’\"″”]*"
_WITH_SIDE = re.compile(rf"(?<![\w.]){_FINE}\s*[NSEW]\b(?![+-]\d)|\b[NSEW]\s*{_FINE}")
_WITH_SIDES = [
    re.compile(rf"(?<![\w.])({_COARSE}[NS])[\s,;/]*({_COARSE}[EW])\b"),
    re.compile(rf"\b([NS]\s*{_COARSE})[,;/\s]*([EW]\s*{_COARSE})"),
]
_ON_A_GRID = re.compile(
    r"\b[HNOST][A-HJ-Z] \d{3,5} ?\d{3,5}\b"  # British
    r"|\b\d{1,2}[C-X] ?[A-Z]{2} ?\d{3,5} ?\d{3,5}\b"  # MGRS
    r"|\b\d{6}(?:\.\d+)? ?M? ?E?[ ,;/]+N? ?\d{7}(?:\.\d+)?(?!\d)"  # UTM
    r"|\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b"  # plus code
    r"|^0[01]0[0-7]0000[0-9A-F]{34}"  # WKB
)
NOWHERE = (math.nan, math.nan)


def degrees(cell: str, sides: str) -> float:
    """Degrees north if `sides` is NS, or east if it is EW. NaN if the cell is unclear.

    >>> degrees("52,5", "NS"), degrees("1°30'W", "EW"), degrees("-5 N", "NS")
    (52.5, -1.5, nan)
    """
    most = 90 if sides == "NS" else 180
    with suppress(ValueError):  # nearly all are plain numbers
        return float(cell) if abs(float(cell)) <= most else math.nan
    if not (angle := _ANGLE.fullmatch(_plain(cell))):
        return math.nan
    before, *written, after = angle.groups()
    parts, signs = [float(part.replace(",", ".")) for part in written if part], {before, after} - {"", "+"}
    size = sum(part / 60**place for place, part in enumerate(parts))
    if size > most or any(part >= 60 for part in parts[1:]):
        return math.nan
    if signs <= {sides[0]}:
        return size
    return -size if signs <= {"-", sides[1]} else math.nan


def point(cell: str, *, least_decimals: int = 4) -> tuple[float, float] | None:
    """The latitude and longitude in a text; `NOWHERE` for a position that cannot be read; None if it holds none.

    Two bare numbers are a position only with `least_decimals`, since they may be measurements. Measurements are
    seldom negative, so a pair with a minus sign needs only half as many.

    >>> point("by the gate, 51.5123, -1.2345"), point("POINT (-1.5 52)"), point("12.5, 30.25")
    ((51.5123, -1.2345), (52.0, -1.5), None)
    """
    text = _plain(cell)
    if shape := _LONGITUDE_FIRST.search(text):
        first = _IN_THAT_ORDER.match(text, shape.end())
        return _point(first[2], first[1]) if first else NOWHERE
    north, east = (name.search(text) for name in _NAMED)
    if north and east and not _WITH_SIDE.search(text):
        return _point(north[1], east[1])
    for pattern in _WITH_SIDES:
        if (found := pattern.search(text)) and re.search(r"[.,°º]\s*\d", found[1]):  # N1 E2 is a cell of a grid
            return _point(found[1], found[2])
    for pair in _PAIR.finditer(text):
        numbers = [float(number.replace(",", ".")) for number in pair.groups()]
        decimals = [len(re.split("[.,]", number)[1]) for number in pair.groups()]
        needed = least_decimals // 2 if min(numbers) < 0 else least_decimals
        if max(decimals) >= needed and min(decimals) >= needed - 2 and 1 < max(map(abs, numbers)) <= 180:
            return _point(pair[2], pair[1]) if abs(numbers[0]) > 90 else _point(pair[1], pair[2])
    return NOWHERE if north or east or _WITH_SIDE.search(text) or _ON_A_GRID.search(text) else None


def _point(north: str, east: str) -> tuple[float, float]:
    return degrees(north, "NS"), degrees(east, "EW")


def _plain(text: str) -> str:
    """In capitals, with letters for the hemispheres and the sign for degrees."""
    text = text.upper().translate(_PLAIN_SIGNS).strip()
    return _SPELLED_OUT.sub(lambda word: "°" if word[0] == "DEG" else word[0][0], text)
