"""A date is read rightly, or is said to be unclear."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longleaf.collection.readers.dates import read_dates

SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%Y:%m:%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y"]


@given(
    st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=4),
    st.sampled_from([*SPELLINGS, "%d-%m-%y", "%y.%m.%d", "%y/%m/%d", "%y-%m-%d", "%d-%b-%y"]),
    st.sampled_from(["", " %H:%M:%S", " %I:%M %p"]),
)
def test_a_date_is_right_or_said_to_be_unclear(moments, spelling, clock):
    cells = [moment.strftime(spelling + clock) for moment in moments]
    dates, unclear = read_dates(cells)
    for cell, date in zip(cells, dates, strict=True):
        assert datetime.fromisoformat(date) == datetime.strptime(cell, spelling + clock) if date else cell in unclear
    if spelling in SPELLINGS and "%Y" in spelling and max(moment.day for moment in moments) > 12:
        assert not unclear


@pytest.mark.parametrize("mark", "./-")
def test_a_short_year_may_come_first_or_last(mark):
    assert read_dates([f"24{mark}06{mark}01"]) == ([""], [f"24{mark}06{mark}01"])


def test_a_time_in_utc_says_so():
    cells = ["2031-05-14T21:30:00Z", "2031-05-14 21:30:00 UTC", "2031-05-14T21:30:00.5+00:00", "1936560600"]
    assert set(read_dates(cells)[0]) == {"2031-05-14T21:30:00Z"}
    assert read_dates(["2031-05-15 07:30:00.123+10:00"])[0] == ["2031-05-15T07:30:00"]
