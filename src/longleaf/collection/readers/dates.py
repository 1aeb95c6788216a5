"""Reading a column of dates, however people and programs spell them, as ISO 8601.

`pandas.to_datetime` would guess where this must not: it reads 01/02/2024 as January beside 13/02/2024.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from longleaf.collection.readers.cells import is_placeholder

_NUMERIC = re.compile(r"(\d{1,2})([-./])\s?(\d{1,2})\2\s?(\d{4}|\d{2})(?!\d)(.*)", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-./:](\d{1,2})[-./:](\d{1,2})(?!\d)(.*)", re.ASCII)
_SPREADSHEET_DAYS = re.compile(r"[2-6]\d{4}([.,]\d+)?", re.ASCII)
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?", re.ASCII)
_IN_UTC = re.compile(r":\d\d(\.\d+)?\s*([AP]M)?\s*(Z|UTC|GMT|(UTC|GMT)?\s*[+-]00(:?00)?)$", re.IGNORECASE)
_SPREADSHEET_DAY_0 = datetime(1899, 12, 30)


def read_dates(cells: list[str], *, in_utc: bool = False) -> tuple[list[str], list[str]]:
    """Each cell's date, with any time on the local clock, and a list of the unclear cells, whose date is empty.

    Whether the day or the month comes first is taken from the dates that can be read in only one way.
    A time in UTC, by its own word or by `in_utc`, is no local time, and ends in Z.

    >>> read_dates(["01/02/2024", "13/02/2024 9:30", "3 May 2024"])
    (['2024-02-01', '2024-02-13T09:30:00', '2024-05-03'], [])
    >>> read_dates(["01/02/2024", "02/02/2024"])
    (['', '2024-02-02'], ['01/02/2024'])
    """
    readings = {cell: _readings(cell) for cell in dict.fromkeys(cells) if not is_placeholder(cell)}
    shown = [set(found) for found in readings.values() if found and "any" not in found]
    orders = set.intersection(*shown) if shown else set()
    dates = {}
    for cell, found in readings.items():
        meanings = {found[order] for order in orders.intersection(found)} or set(found.values())
        dates[cell] = meanings.pop() if len(meanings) == 1 else ""
        if dates[cell] and (_IN_UTC.search(cell) or _UNIX_TIME.fullmatch(cell) or (in_utc and "T" in dates[cell])):
            dates[cell] = f"{datetime.fromisoformat(dates[cell]).isoformat()}Z"
    return [dates.get(cell, "") for cell in cells], [cell for cell, date in dates.items() if not date]


def _readings(cell: str) -> dict[str, str]:
    """What the cell would mean under each order of day, month and year that gives a date."""
    if _SPREADSHEET_DAYS.fullmatch(cell):
        seconds = round(float(cell.replace(",", ".")) * 86400)
        return {"any": _iso(_SPREADSHEET_DAY_0 + timedelta(seconds=seconds))}
    if written := _UNIX_TIME.fullmatch(cell):
        return {"any": _iso(datetime.fromtimestamp(int(written[1]), UTC).replace(tzinfo=None))}
    if written := _YEAR_FIRST.fullmatch(cell):
        return _valid({"any": (written[1], written[2], written[3])}, written[4])
    if written := _NUMERIC.fullmatch(cell):
        first, mark, second, year, time = written.groups()
        orders = {"dmy": (year, second, first), "mdy": (year, first, second)}
        if mark == "." and _valid({"dmy": orders["dmy"]}, time):  # dots never put the month first
            del orders["mdy"]
        if len(year) == len(first) == 2 and (mark == "-" or int(first) <= datetime.now().year % 100):
            orders["ymd"] = (first, second, year)
        return _valid(orders, time)
    if len(cell) < 64 and re.search(r"[A-Za-z]{3}|^\d{8}($|[T _])", cell):
        with suppress(ValueError, OverflowError):
            # The parser fills in what is missing, so a whole date is one that two defaults agree on.
            one, other = (parser.parse(cell, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
            if one == other:
                return {"any": _iso(one)}
    return {}


def _valid(orders: dict[str, tuple[str, str, str]], time: str) -> dict[str, str]:
    """The date under each order whose year, month and day exist."""
    found = {}
    for order, (year, month, day) in orders.items():
        century = "" if len(year) == 4 else "20" if int(year) <= datetime.now().year % 100 else "19"
        with suppress(ValueError, OverflowError):
            moment = datetime(int(century + year), int(month), int(day))
            if clock := time.lstrip("T_, "):
                if not re.match(r"\d{1,2}:\d\d", clock):  # such as a range of days
                    continue
                moment = parser.parse(clock, default=moment, ignoretz=True)
            found[order] = _iso(moment)
    return found


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00")
