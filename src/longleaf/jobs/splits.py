"""Cleaning and splitting a collection as a recipe asks."""

import pandas as pd

from longleaf.collection import assign_splits
from longleaf.collection.splits.cleaning import clean
from longleaf.recipes import Recipe


def clean_as(recipe: Recipe, table: pd.DataFrame) -> None:
    clean(
        table,
        repetition_filter=recipe.repetition_filter,
        repetition_threshold=recipe.repetition_threshold,
        min_class_size=recipe.min_class_size,
    )


def split_as(recipe: Recipe, table: pd.DataFrame) -> pd.DataFrame:
    # A checkpoint chosen on the validation photos needs other photos to be scored on.
    test_share = recipe.test_share or (recipe.val_share if recipe.keep == "best" else 0)
    return assign_splits(table, val_share=recipe.val_share, test_share=test_share, seed=recipe.seed)
