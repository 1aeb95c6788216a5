"""Counts and shares of classes, as people write numbers."""

import pytest
from conftest import put

from longleaf import InputError
from longleaf.collection.readers.class_lists import read_counts, read_shares


def test_counts(tmp_path):
    (tmp_path / "c.csv").write_text("Label;Count\noak;1.234\nelm;12,0\nyew;0\nash;1E+02\nTotal;1 346\n")
    assert read_counts(tmp_path / "c.csv") == {"oak": 1234, "elm": 12, "yew": 0, "ash": 100}


@pytest.mark.parametrize("row", ["elm,-3", "elm,2.5", "elm,many", "elm,1.000", "Oak,4", ",4"])
def test_bad_counts_name_their_line(tmp_path, row):
    (tmp_path / "c.csv").write_text(f"label,count\noak,5\n{row}\n")
    with pytest.raises(InputError, match="line 3"):
        read_counts(tmp_path / "c.csv")


@pytest.mark.parametrize(
    ("lines", "shares"),
    [
        (["label,count", "oak,0.125", "elm,2"], [0.125, 2]),
        (["label;share", "oak;0,125", "elm;1,250"], [0.125, 1.25]),
        (["label,count", 'oak,"1,250"', "elm,2"], [1250, 2]),
        (["label,percent", "oak,12.5%", "elm,87.5%", "Total,100%"], [0.125, 0.875]),
    ],
)
def test_a_prior_may_hold_shares(tmp_path, lines, shares):
    assert list(read_shares(put(tmp_path / "p.csv", *lines)).values()) == shares


def test_a_prior_that_may_be_a_thousand_times_larger_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: '1\.125' may mean 1\.125 or 1125"):
        read_shares(put(tmp_path / "p.csv", "label,count", "oak,1.125", "elm,2"))
