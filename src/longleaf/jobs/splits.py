"""Cleaning and splitting a collection as a recipe asks."""

from longleaf.collection import Collection, Links, Split, split_collection
from longleaf.collection.splits.cleaning import clean
from longleaf.recipes import Recipe


def clean_as(recipe: Recipe, collection: Collection, links: Links) -> Collection:
    return clean(
        collection,
        links.copies,
        repetition_filter=recipe.repetition_filter,
        repetition_threshold=recipe.repetition_threshold,
        min_class_size=recipe.min_class_size,
    )


def split_as(recipe: Recipe, collection: Collection, links: Links | None = None) -> Split:
    """Without `links`, it is the split as far as it can be told before any photo is opened."""
    # A checkpoint chosen on the validation photos needs other photos to be scored on.
    test_share = recipe.test_share or (recipe.val_share if recipe.keep == "best" else 0)
    links = links or Links.none(len(collection))
    return split_collection(collection, links, val_share=recipe.val_share, test_share=test_share, seed=recipe.seed)
