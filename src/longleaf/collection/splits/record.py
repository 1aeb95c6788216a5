"""`split.csv`: a run's record of its photos, from which the same run can be trained again."""

from collections.abc import Iterator

import numpy as np

from longleaf.collection.table import HELD_OUT, Collection

HELD_OUT_BY = "held_out_by"


def split_table(collection: Collection) -> tuple[list[str], Iterator[tuple[str, ...]]]:
    """The header and the rows."""
    chooser = np.where(collection.held_by_longleaf, "longleaf", "user").astype(object)
    optional = {
        "observation": collection.observations,
        "group": collection.groups,
        "genus": collection.genus,
        "family": collection.family,
        "site": collection.sites,
        HELD_OUT_BY: np.where(collection.in_split(*HELD_OUT), chooser, ""),
    }
    columns = {"path": collection.paths, "label": collection.labels, "split": collection.splits}
    columns |= {name: cells for name, cells in optional.items() if (cells != "").any()}
    return list(columns), zip(*columns.values(), strict=True)
