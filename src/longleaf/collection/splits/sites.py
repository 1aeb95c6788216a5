"""Keeping a site or plot on one side, where a column seems to name one. It is a guess, so it must not cost much."""

from collections import Counter

import numpy as np

from longleaf.collection.splits.folds import hold_out
from longleaf.collection.splits.relatives import joined, numbered, without_spelling
from longleaf.collection.table import Collection, one_of
from longleaf.errors import counted, listed

# With sites kept whole, these shares of the classes and photos that could otherwise be held out must remain.
_LEAST_CLASSES = 2 / 3
_LEAST_PHOTOS = 1 / 3
_TRIAL_SHARE = 0.2  # held out to try the sites, where no share is asked for


def follows_label(sites: np.ndarray, labels: np.ndarray) -> bool:
    """Whether most classes lie at a single site, so that the column says little that the label does not."""
    return 2 * len(_confined(sites, labels)) > len(set(labels[sites != ""]))


def group_by_site(
    collection: Collection, related: np.ndarray, *, share: float, seed: int
) -> tuple[np.ndarray, list[str]]:
    """The `related` sets with each site's photos joined, if enough can still be held out; and remarks that say so."""
    pool = collection.usable & ~collection.held_by_user
    sites = np.where(pool, without_spelling(collection.sites), "")
    labels, column = collection.labels[pool], f"'{collection.site_column or 'site'}'"
    count = len(set(sites) - {""})
    if not count or np.array_equal(collection.sites, collection.groups):
        return related, []
    flatters = "Scores may be higher than they would be at a new site."
    if count == 1:
        return related, [f"The column {column} names a single site, so none can be held out. {flatters}"]

    def held(groups: np.ndarray) -> np.ndarray:
        return labels[hold_out(labels, groups[pool], share or _TRIAL_SHARE, np.random.default_rng(seed))]

    without_sites = held(related)

    def leaves_enough(groups: np.ndarray) -> bool:
        found = held(groups)
        classes = len(set(found)) >= _LEAST_CLASSES * len(set(without_sites))
        return classes and len(found) >= _LEAST_PHOTOS * len(without_sites)

    kept = (
        f"The column {column} seems to name {counted(count, 'site')}. Longleaf holds out whole ones, "
        'so that the score is for a new site; --group-column "" turns that off.'
    )
    if leaves_enough(groups := joined(related, numbered(sites))):
        return groups, [kept]
    if follows_label(sites[pool], labels):
        return related, [f"The column {column} merely follows the label, so the split ignores it. {flatters}"]
    confined = _confined(sites[pool], labels)
    if leaves_enough(groups := joined(related, numbered(np.where(one_of(collection.labels, confined), "", sites)))):
        return groups, [kept, f"Classes found at one site alone are split within it: {listed(confined)}."]
    return related, [
        f"Holding out whole sites of the column {column} would leave too little to measure, so the split ignores it. "
        f"{flatters}"
    ]


def _confined(sites: np.ndarray, labels: np.ndarray) -> list[str]:
    """The classes that lie at just one site."""
    spread = Counter(label for site, label in set(zip(sites, labels, strict=True)) if site)
    return sorted(label for label, count in spread.items() if count == 1)
