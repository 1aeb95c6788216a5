"""The genus and family of each class."""

from collections import Counter

from longleaf.collection.class_names import usual_spellings
from longleaf.collection.readers.cells import is_placeholder
from longleaf.collection.table import Collection

RANKS = ("genus", "family")
Taxonomy = dict[str, dict[str, str]]  # by rank, then by class; a rank or class that nothing names is missing


def taxonomy_of(collection: Collection) -> Taxonomy:
    """Where the rows of a class disagree, the commonest name stands."""
    usable, taxonomy = collection.usable, {}
    for rank, written in zip(RANKS, (collection.genus[usable], collection.family[usable]), strict=True):
        spellings = usual_spellings(written)
        pairs = Counter(zip(collection.labels[usable], map(spellings.__getitem__, written), strict=True))
        names: dict[str, str] = {}
        for (label, name), _ in pairs.most_common():
            if not is_placeholder(name):
                names.setdefault(label, name)
        if names:
            taxonomy[rank] = names
    return taxonomy
