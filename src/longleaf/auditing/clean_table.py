"""The rows and columns of clean.csv."""

from collections.abc import Sequence

import numpy as np

from longleaf.auditing.findings import Finding
from longleaf.collection import Collection
from longleaf.collection.splits.cleaning import CONFLICT
from longleaf.collection.table import one_of


def with_conflicts(cleaned: Collection, before: Collection) -> Collection:
    """Bring back the photos that cleaning dropped for standing under several classes, so that a person can choose."""
    undecided = (cleaned.reasons == CONFLICT) & one_of(cleaned.labels, cleaned.class_sizes())
    return before.drop(~undecided, cleaned.reasons[~undecided])


def clean_rows(collection: Collection, findings: Sequence[Finding]) -> np.ndarray:
    """The usable rows, those of each conflict together and at the top."""
    conflicts = [f.row for f in findings if f.finding == "conflict" and not collection.reasons[f.row]]
    return np.concatenate([np.array(conflicts, int), np.setdiff1d(np.flatnonzero(collection.usable), conflicts)])


def clean_columns(collection: Collection, rows: np.ndarray, findings: Sequence[Finding]) -> dict[str, np.ndarray]:
    notes = {finding.row: finding.detail for finding in reversed(findings) if finding.score is not None}
    for finding in findings:
        if finding.finding == "conflict":
            notes[finding.row] = f"conflict {finding.group}: {finding.detail}; keep one row, with the right label"
    kept = collection.take(rows)
    extras = {
        "split": kept.splits,
        "observation": kept.observations,
        "group": kept.groups,
        "genus": kept.genus,
        "family": kept.family,
        "site": kept.sites,
        "note": np.array([notes.get(row, "") for row in rows.tolist()], object),
    }
    return {"path": kept.paths, "label": kept.labels} | {name: cells for name, cells in extras.items() if any(cells)}
