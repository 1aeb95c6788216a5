import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longleaf import InputError
from longleaf.collection import assign_splits, class_sizes
from longleaf.collection.splits.cleaning import clean
from longleaf.collection.splits.split import deal_folds
from longleaf.collection.table import photo_table

ids = st.sampled_from([""] * 12 + list("abcdefgh"))
collections = st.lists(st.tuples(st.sampled_from("wxyz"), ids, ids, ids), max_size=50)


def table_of(rows):
    rows = [("w", "", "", ""), ("x", "", "", ""), *rows]
    table = photo_table(
        [{"path": str(n), "label": r[0], "observation": r[1], "group": r[2]} for n, r in enumerate(rows)]
    )
    return table.assign(copy=[row[3] for row in rows])


def together(table, side):
    return all(
        (table[table[column] != ""].groupby(column)[side].nunique() == 1).all()
        for column in ("observation", "group", "copy")
    )


@given(collections, st.integers(0, 9))
def test_relatives_stay_together_and_every_class_trains(rows, seed):
    table = assign_splits(table_of(rows), val_share=0.2, test_share=0.2, seed=seed)
    assert together(table, "split")
    assert set(class_sizes(table)) == set(table["label"])
    assert table.equals(assign_splits(table_of(rows), val_share=0.2, test_share=0.2, seed=seed))


@given(collections, st.integers(2, 5))
def test_folds_keep_relatives_together_and_leave_every_class_something(rows, folds):
    table = table_of(rows)
    table["fold"] = deal_folds(table, folds)
    assert together(table, "fold")
    assert all(set(table.loc[table["fold"] != fold, "label"]) == set(table["label"]) for fold in range(folds))


@given(st.lists(st.integers(1, 40), min_size=2, max_size=6))
def test_validation_takes_a_fifth_rounded_up_but_never_the_last_photo(sizes):
    table = photo_table([{"path": f"{c}/{n}", "label": str(c)} for c, size in enumerate(sizes) for n in range(size)])
    held = class_sizes(assign_splits(table, val_share=0.2), ("val",))
    assert held == {str(c): math.ceil(size / 5) for c, size in enumerate(sizes) if size > 1}


def given_table(*rows):
    table = photo_table([{"path": str(n), "label": row[0], "split": row[1]} for n, row in enumerate(rows)])
    return table.assign(copy=[row[2] for row in rows])


def test_a_given_split_stands_but_for_its_leaks():
    table = given_table(
        ("a", "train", "1"),
        ("b", "", "2"),
        ("a", "val", "1"),
        ("a", "val", "3"),
        ("a", "test", "3"),
        ("b", "test", "4"),
        ("c", "test", "5"),
    )
    table = assign_splits(table, val_share=0.2)
    assert table["split"].tolist() == ["train", "train", "dropped", "val", "dropped", "test", "dropped"]
    assert table.at[2, "reason"] == "copy of a training photo"


def test_one_class_is_refused():
    with pytest.raises(InputError, match="only 'a'"):
        assign_splits(given_table(("a", "", "1"), ("a", "", "2")), val_share=0.2)


@pytest.mark.parametrize(
    ("kind", "threshold", "smallest", "kept"),
    [
        ("off", 1, 1, [0, 1, 2, 3, 4]),
        ("strict", 1, 1, [1, 3]),
        ("conditional", 1, 1, [1, 3, 4]),
        ("strict", 3, 1, [0, 1, 2, 3, 4]),
        ("off", 1, 2, [0, 1, 2, 3]),
    ],
)
def test_the_papers_filters(kind, threshold, smallest, kept):
    table = given_table(("a", "", "1"), ("a", "", "2"), ("b", "", "1"), ("b", "", "3"), ("c", "", "1"))
    clean(table, repetition_filter=kind, repetition_threshold=threshold, min_class_size=smallest)
    assert table.index[table["reason"] == ""].tolist() == kept


def test_a_test_label_never_removes_a_training_photo():
    table = given_table(("a", "train", "1"), ("a", "train", "2"), ("b", "train", "3"), ("b", "test", "1"))
    clean(table, repetition_filter="strict", repetition_threshold=1, min_class_size=1)
    assert assign_splits(table, val_share=0)["split"].tolist() == ["train", "train", "train", "dropped"]
