import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longleaf import InputError
from longleaf.collection import Collection, Links, deal_folds, related_sets, split_collection
from longleaf.collection.splits.relatives import numbered
from longleaf.collection.splits.split import clean_as
from longleaf.recipes import Recipe

ids = st.sampled_from([""] * 12 + list("abcdefgh"))
collections = st.lists(st.tuples(st.sampled_from("wxyz"), ids, ids, ids), max_size=50)


def linked(copies):
    apart = np.arange(len(copies))
    return Links(copies=numbered(np.array(copies, object)), versions=apart, bursts=apart)


def table_of(rows):
    labels, observations, groups, copies = zip(("w", "", "", ""), ("x", "", "", ""), *rows, strict=True)
    paths = map(str, range(len(labels)))
    return Collection.of(paths, labels=labels, observations=observations, groups=groups), linked(copies)


def together(collection, links, sides):
    return all(
        len(set(sides[names == name])) == 1
        for names in (collection.observations, collection.groups, links.copies)
        for name in set(names) - {""}
    )


@given(collections, st.integers(0, 9))
def test_relatives_stay_together_and_every_class_trains(rows, seed):
    collection, links = table_of(rows)
    one, again = (split_collection(collection, links, val_share=0.2, test_share=0.2, seed=seed) for _ in range(2))
    assert together(collection, links, one.collection.splits)
    assert set(one.collection.class_sizes("train")) == set(collection.labels)
    assert one.collection.splits.tolist() == again.collection.splits.tolist()


@given(collections, st.integers(2, 5))
def test_folds_keep_relatives_together_and_leave_every_class_something(rows, folds):
    collection, links = table_of(rows)
    fold_of = deal_folds(collection.labels, related_sets(collection, links), folds)
    assert together(collection, links, fold_of)
    assert all(set(collection.labels[fold_of != fold]) == set(collection.labels) for fold in range(folds))


@given(st.lists(st.integers(1, 40), min_size=2, max_size=6))
def test_validation_takes_a_fifth_rounded_up_but_never_the_last_photo(sizes):
    table = given_table(*((str(c), "", "") for c, size in enumerate(sizes) for _ in range(size)))
    held = split_collection(*table, val_share=0.2).collection.class_sizes("val")
    assert held == {str(c): math.ceil(size / 5) for c, size in enumerate(sizes) if size > 1}


def given_table(*rows):
    labels, splits, copies = zip(*rows, strict=True)
    return Collection.of(map(str, range(len(rows))), labels=labels, splits=splits), linked(copies)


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
    collection = split_collection(*table, val_share=0.2).collection
    assert collection.splits.tolist() == ["train", "train", "dropped", "val", "dropped", "test", "dropped"]
    assert collection.reasons[2] == "copy of a training photo"


def test_one_class_is_refused():
    with pytest.raises(InputError, match="only 'a'"):
        split_collection(*given_table(("a", "", "1"), ("a", "", "2")), val_share=0.2)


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
    table, links = given_table(("a", "", "1"), ("a", "", "2"), ("b", "", "1"), ("b", "", "3"), ("c", "", "1"))
    recipe = Recipe(repetition_filter=kind, repetition_threshold=threshold, min_class_size=smallest)
    assert np.flatnonzero(clean_as(recipe, table, links).usable).tolist() == kept


def test_a_test_label_never_removes_a_training_photo():
    table, links = given_table(("a", "train", "1"), ("a", "train", "2"), ("b", "train", "3"), ("b", "test", "1"))
    table = clean_as(Recipe(repetition_filter="strict"), table, links)
    assert split_collection(table, links, val_share=0).collection.splits.tolist() == [
        "train",
        "train",
        "train",
        "dropped",
    ]
