"""What stays on one side of a split, and what is said about it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longleaf.collection import Collection, Links, related_sets, split_collection
from longleaf.evaluation.comparison import make_trials
from longleaf.recipes import Recipe


def photos(labels, **arrays):
    return Collection.of(map(str, range(len(labels))), labels=labels, **arrays)


def split(collection, links=None, seed=0):
    return split_collection(collection, links or Links.none(len(collection)), val_share=0.2, seed=seed)


def on_both_sides(result, names):
    train, val = (set(names[result.collection.in_split(side)]) for side in ("train", "val"))
    return train & val


def test_a_chain_of_every_link_reaches_a_training_photo():
    collection = photos(
        "abaaaaa",
        splits=["train", "train", *["test"] * 5],
        observations=["", "", "o", "o", "", "", ""],
        groups=["", "", "", "", "g", "g", ""],
    )
    links = Links(copies=np.array([0, 1, 0, 3, 4, 5, 6]), versions=np.arange(7), bursts=np.array([0, 1, 2, 3, 3, 5, 6]))
    result = split(collection, links)
    assert result.collection.reasons[2:].tolist() == [
        "copy of a training photo",
        *["related to a training photo"] * 3,
        "",
    ]
    assert result.held_by_user.tolist() == [False] * 6 + [True]
    related = related_sets(result.collection, links)
    assert (related == related[0]).tolist() == [True, False, True, True, True, True, False]


@given(st.lists(st.tuples(st.sampled_from(["train", "val", "test"]), *[st.integers(0, 25)] * 4), max_size=20))
def test_no_two_sides_of_the_users_split_are_related(rows):
    splits, copies, bursts, observations, groups = zip(("train", *[30] * 4), ("train", *[31] * 4), *rows, strict=True)
    collection = photos(
        "b" + "a" * (len(rows) + 1), splits=splits, observations=map(str, observations), groups=map(str, groups)
    )
    links = Links(copies=np.array(copies), versions=np.arange(len(copies)), bursts=np.array(bursts))
    result, related = split(collection, links).collection, related_sets(collection, links)
    assert len(set(zip(related[result.usable], result.splits[result.usable], strict=True))) == len(
        set(related[result.usable])
    )


@pytest.mark.parametrize("seed", range(3))
def test_whole_sites_are_held_out(seed):
    collection = photos("ab" * 10, sites=[f"{'sS'[n % 2]}{n // 4}" for n in range(20)])
    result = split(collection, seed=seed)
    assert result.collection.class_sizes("val") == {"a": 2, "b": 2}
    assert not on_both_sides(result, np.arange(20) // 4)
    assert "seems to name 5 sites" in result.grouping[0]


def test_a_site_never_costs_a_photo_that_the_user_held_out():
    result = split(photos("ab" * 6, sites="112233112233", splits=["train"] * 6 + ["val"] * 6))
    assert result.held_by_user.sum() == 6
    assert not result.grouping


@pytest.mark.parametrize(
    ("sites", "said"),
    [("12" * 20, "merely follows the label"), ("1" * 40, "a single site"), ("1" * 38 + "22", "too little to measure")],
)
def test_sites_that_would_leave_little_to_measure_are_ignored(sites, said):
    result = split(photos("ab" * 20, sites=sites))
    assert result.collection.class_sizes("val") == {"a": 4, "b": 4}
    assert said in result.grouping[0]


def test_rare_classes_at_one_site_each_do_not_undo_the_sites_of_the_rest():
    collection = photos("abcd" * 6 + "xxyyzz", sites="1" * 8 + "2" * 8 + "3" * 8 + "112233")
    result = split(collection)
    assert set(result.collection.class_sizes("val")) == set("abcdxyz")
    assert not on_both_sides(result, np.concatenate([collection.sites[:24], np.arange(6)]))
    assert "'x', 'y', 'z'" in result.grouping[1]


@pytest.mark.parametrize("kind", ["groups", "sites"])
def test_two_plots_are_enough_to_hold_one_out(kind):
    collection = photos("aaaaaabbbbbb", **{kind: "111100000011"})
    result = split(collection)
    assert result.collection.in_split("val").sum() == 6
    assert not on_both_sides(result, getattr(collection, kind))
    assert not result.why_unmeasured


@pytest.mark.parametrize(
    ("labels", "groups", "cause"),
    [
        ("ab", "12", "just one photo"),
        ("aabb", "1111", "related through their group"),
        ("aabb", "1122", "a whole class"),
    ],
)
def test_the_cause_is_given_where_nothing_can_be_measured(labels, groups, cause):
    assert cause in split(photos(labels, groups=groups)).why_unmeasured


def test_the_summary_says_what_was_grouped():
    links = Links(copies=np.array([0, 0, 2, 3, 4, 5]), versions=np.arange(6), bursts=np.array([0, 1, 2, 3, 3, 3]))
    copies, bursts = split(photos("aaabbb"), links).grouping
    assert copies.startswith("2 photos are copies")
    assert bursts.startswith("3 photos were taken seconds apart")


def test_an_earlier_split_stands_and_new_photos_add_to_it():
    earlier = split(photos("ab" * 10)).collection
    new = Collection.of([f"new{n}" for n in range(10)], labels="c" * 10)
    both = split(Collection.concatenate([earlier, new]), seed=1)
    assert both.collection.splits[:20].tolist() == earlier.splits.tolist()
    assert both.collection.class_sizes("val") == {"a": 2, "b": 2, "c": 2}
    assert not both.held_by_user.any()


def test_an_earlier_validation_photo_that_proves_related_is_trained_on():
    earlier = split(photos("ab" * 10)).collection
    related = replace(earlier, groups=np.where(earlier.labels == "a", "plot", "").astype(object))
    assert split(related).collection.class_sizes("train") == {"a": 10, "b": 8}


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), st.integers(0, 3)), max_size=40), st.integers(0, 9)
)
def test_longleafs_own_split_loses_no_photo_and_no_class_and_parts_no_group(rows, seed):
    labels, groups, sites = zip(("a", 0, 0), ("b", 1, 1), *rows, strict=True)
    collection = photos(labels, groups=map(str, groups), sites=map(str, sites))
    result = split(collection, seed=seed)
    assert result.collection.usable.all()
    assert set(result.collection.class_sizes("train")) == set(labels)
    assert not on_both_sides(result, collection.groups)
    assert result.collection.in_split("val").any() != bool(result.why_unmeasured)
    assert split(result.collection, seed=seed).collection.splits.tolist() == result.collection.splits.tolist()


@pytest.mark.parametrize(("folds", "whole"), [(3, True), (4, False)])
def test_the_folds_of_a_comparison_hold_whole_sites_where_there_are_enough(folds, whole):
    collection = photos("ab" * 12, sites="1" * 8 + "2" * 8 + "3" * 8)
    trials = make_trials(collection, Links.none(24), Recipe(), folds=folds, seeds=1, test_share=0.2)
    tested = [set(collection.sites[trial.split.collection.in_split("test")]) for trial in trials]
    assert len(tested) == folds
    assert all(len(sites) == 1 for sites in tested) == whole
