"""The genus and family of each class."""

from collections import Counter

import pandas as pd

from longleaf.collection.table import usable, usual_spellings

RANKS = ("genus", "family")
Taxonomy = dict[str, dict[str, str]]  # by rank, then by class; a rank or class that nothing names is missing
_NOT_GIVEN = {"", "-", "?", "na", "n/a", "nan", "none", "null", "unknown"}


def taxonomy_of(table: pd.DataFrame) -> Taxonomy:
    """Where the rows of a class disagree, the commonest name stands."""
    rows, taxonomy = usable(table), {}
    for rank in RANKS:
        spellings = usual_spellings(rows[rank])
        names: dict[str, str] = {}
        for (label, name), _ in Counter(zip(rows["label"], rows[rank].map(spellings), strict=True)).most_common():
            if name.lower() not in _NOT_GIVEN:
                names.setdefault(label, name)
        if names:
            taxonomy[rank] = names
    return taxonomy
