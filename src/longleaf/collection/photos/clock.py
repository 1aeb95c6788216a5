"""When a photo was taken by the local clock, from what its table and its file say."""

import math
from datetime import datetime, timedelta

from longleaf.collection.photos.capture import Capture
from longleaf.collection.table import Collection

_FARTHEST_ZONE = timedelta(hours=14, minutes=30)  # from UTC, with time to fill in a form


def local_time(table: Collection, row: int, capture: Capture) -> str:
    """The table stands. But UTC is no local time, so there the camera's clock stands if some time zone explains it."""
    written = table.taken_at[row]
    if capture.taken_at is None:
        return written or capture.noted_at or table.recorded_at[row]
    if not written or (written.endswith("Z") and abs(capture.taken_at - clock(written)) <= _FARTHEST_ZONE):
        return capture.taken_at.isoformat(timespec="seconds")
    return written


def local_day(time: str, longitude: float) -> str:
    """For a time in UTC, the day by the sun at that longitude. Midnight stands for a date with no time.

    >>> local_day("2031-05-14T21:30:00Z", 151.2)
    '2031-05-15'
    """
    if not time.endswith("Z") or time.endswith("T00:00:00Z") or math.isnan(longitude):
        return time[:10]
    return (clock(time) + timedelta(hours=longitude / 15)).date().isoformat()


def clock(time: str) -> datetime:
    return datetime.fromisoformat(time.removesuffix("Z"))
