from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longleaf
from longleaf.collection import Collection
from longleaf.collection.splits.roles import Roles, spared_from_tuning
from longleaf.collection.splits.split import split_as


def roles_of(recipe, groups, splits):
    labels, paths = [f"class {row % 3}" for row in range(len(groups))], map(str, range(len(groups)))
    split = split_as(recipe, Collection.of(paths, labels=labels, groups=map(str, groups), splits=splits))
    tuned_on = split.collection.in_split("train") & ~spared_from_tuning(split, recipe) & recipe.tunes
    return Roles.of(split, recipe, tuned_on), split


@given(st.sampled_from(["fast", "accurate", "ymuft-paper"]), st.sampled_from(["", "val", "test"]), st.integers(0, 99))
def test_no_scored_photo_is_related_to_one_that_the_encoder_or_the_final_head_answers_it_by(name, given_as, seed):
    groups = np.random.default_rng(seed).integers(0, 40, 60)
    roles, split = roles_of(longleaf.load_recipe(name), groups, np.where(groups < 8, given_as, ""))
    assert roles.scored.any() and roles.calibrated_on.any()
    against = roles.tuned_on if roles.scored_on == "cross-validation" else roles.seen
    assert not np.isin(groups[roles.scored], groups[against]).any()
    assert not (roles.learned & split.collection.held_by_user).any()
    assert not (roles.calibrated_on & split.collection.in_split("test")).any()


def test_roles_with_a_leak_cannot_be_made():
    roles, _ = roles_of(longleaf.load_recipe("fast"), range(30), ["test"] * 6 + [""] * 24)
    for name in ("tuned_on", "seen", "calibrated_on"):
        with pytest.raises(AssertionError):
            replace(roles, **{name: getattr(roles, name) | roles.scored})
