"""What a split did, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from longleaf.collection.splits.relatives import Links, relations
from longleaf.collection.table import Collection
from longleaf.errors import counted

_GROUPED = {
    "copy": ("set", "{photos} are copies or edited versions of one another, in {sets}."),
    "version": ("set", "{photos} are versions of one another (cropped, turned, grey or cut out), in {sets}."),
    "burst": ("burst", "{photos} were taken seconds apart with one camera, in {sets}."),
    "observation": ("observation", "{photos} share an observation with another, in {sets}."),
    "group": ("group", "{photos} share a group with another, in {sets}."),
}


def what_was_grouped(collection: Collection, links: Links) -> Iterator[str]:
    for relation, numbers in relations(collection, links).items():
        sizes = np.bincount(numbers[collection.usable])
        if len(sizes := sizes[sizes > 1]):
            noun, sentence = _GROUPED[relation]
            found = sentence.format(photos=counted(int(sizes.sum()), "photo"), sets=counted(len(sizes), noun))
            yield f"{found} Each {noun} stays on one side of the split."


def why_nothing_is_held_out(collection: Collection, links: Links, groups: np.ndarray) -> str:
    """For a collection of which Longleaf was asked to hold out a share, and could not."""
    usable = collection.usable
    if max(collection.class_sizes().values()) == 1:
        return "Each class has just one photo, which training needs. Add more photos."
    names = {"copy": "set of copies", "version": "set of versions"}
    ways = relations(collection, links).items()
    kinds = " or ".join(names.get(way, way) for way, numbers in ways if np.bincount(numbers[usable]).max() > 1)
    if len(np.unique(groups[usable])) == 1:
        return f"All photos are related through their {kinds}, and relatives stay on one side. Add unrelated photos."
    return (
        f"The photos of a {kinds} stay on one side, and holding any such set out would take a whole class, or most "
        f"photos, from training. Add photos of each class from another {kinds}."
    )
