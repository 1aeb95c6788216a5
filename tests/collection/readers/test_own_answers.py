"""What a model said never becomes a label, whatever a person or a spreadsheet does to the answers."""

import pandas as pd
import pytest
from conftest import pairs, put, touch
from hypothesis import given
from hypothesis import strategies as st

import longleaf
from longleaf.collection import read_collection
from longleaf.collection.class_names import as_known_names

SAVED_AS = [
    *(("1-5", saved) for saved in ("05-Jan", "1-May", "01. Mai", "05-janv", "1/5/2025", "2025-01-05", "45662")),
    *(("11-25", "Nov-25"), ("26-50", "26-50"), ("1/2", "02-Jan"), ("MARCH1", "01-Mar"), ("3:1", "03:01:00")),
    *(("007", "7"), ("1.10", "1,1"), ("2E5", "2.00E+05"), ("1234567890123", "1.23457E+12"), ("10%", "0.1")),
    *(("true", "TRUE"), ("Érable", "?rable")),
]


@pytest.fixture(scope="module")
def answers(run, new_photos):
    return longleaf.load(run).predict(new_photos, top_k=2, all_probabilities=True, must_find="red")


@given(st.data())
def test_answers_with_columns_deleted_or_emptied_are_still_answers(answers, data):
    others = st.lists(st.sampled_from([name for name in answers.columns[2:] if name != "taken_at"]), min_size=1)
    kept = answers[["path", "label", *dict.fromkeys(data.draw(others))]].copy()
    if not {"p_red", "p_green", "p_blue"}.issuperset(kept.columns[2:]) and data.draw(st.booleans()):
        kept["probability"] = None
    with pytest.raises(longleaf.InputError, match="own answers are not labels"):
        read_collection(kept)


def test_answers_cut_down_to_two_columns_are_known_by_their_file(run, new_photos, tmp_path):
    longleaf.predict(run, new_photos, tmp_path / "a.csv")
    pd.read_csv(tmp_path / "a.csv")[["path", "label"]].to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(longleaf.InputError, match="own answers are not labels"):
        read_collection(tmp_path / "a.csv")


def test_a_runs_split_is_no_answers(run):
    split = pd.read_csv(run.folder / "split.csv").assign(why_dropped="", decided_in_turn=1, set_aside="")
    collection = read_collection(split)
    assert collection.usable.all() and list(collection.own_columns) == ["why_dropped", "decided_in_turn", "set_aside"]


def test_a_name_under_checked_by_does_not_outweigh_a_no(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    rows = ["a.jpg,oak,0.2,,Jo", "b.jpg,oak,0.2,BAD,Jo", "c.jpg,oak,0.2,,TBC"]
    table = put(tmp_path / "a.csv", "path,label,strangeness,checked,checked_by", *rows)
    assert pairs(read_collection(table)) == [("a.jpg", "oak")]


@pytest.mark.parametrize(("name", "saved"), SAVED_AS)
def test_what_a_spreadsheet_does_to_a_name_is_no_correction(tmp_path, name, saved):
    touch(tmp_path, *(f"{letter}.jpg" for letter in "abcde"))
    rows = [f"a.jpg;{saved};{name}|oak;", f"b.jpg;{saved};{saved};", f"c.jpg;{saved};{name}|oak;yes"]
    table = put(tmp_path / "a.csv", "path;label;candidates;checked;strangeness", *rows, f"d.jpg;{saved};oak;")
    assert pairs(read_collection(table)) == [("c.jpg", name), ("d.jpg", name)]
    assert as_known_names([saved], [name, "oak", "6-10"]) == {saved: name}


def test_a_checked_name_that_became_a_date_is_still_its_class(run, new_photos, tmp_path):
    ranged = longleaf.update(run, out=tmp_path / "ranged", rename={"red": "1-5"})
    answers = pd.DataFrame({"path": [new_photos / "red/1000.jpg"], "label": "05-Jan", "candidates": "05-Jan"})
    updated = longleaf.update(ranged, answers.assign(checked="yes"), tmp_path / "updated")
    assert longleaf.load(updated).train_counts == {"1-5": 31, "blue": 6, "green": 15}
