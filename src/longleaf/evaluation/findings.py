"""What an audit finds wrong with a collection, and the tables in which it writes that down."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longleaf.collection import Collection
from longleaf.collection.class_names import name_key
from longleaf.collection.photos.pixel_cache import BLANK
from longleaf.collection.scan import Scan
from longleaf.collection.splits.split import CONFLICT
from longleaf.collection.splits.split_csv import kind_columns
from longleaf.collection.table import one_of
from longleaf.errors import counted, listed

TINY_BELOW = 48  # pixels
SUSPECT_ABOVE = 1.0  # the `suspicion` of `rank_labels`
STRAY_ABOVE = 5.0  # its `strangeness`
Table = tuple[Sequence[str], Iterable[Iterable[Any]]]  # a header and rows

# Worst first, each with its heading in the report.
FINDINGS = {
    "conflict": "The same photo under different classes",
    "leak": "The same photo in different splits",
    "suspect-label": "Labels that may be wrong",
    "outlier": "Photos that may not belong",
    "name-variant": "One class name in several spellings",
    "unreadable": "Files that cannot be read",
    "blank": "Blank photos",
    "skipped": "Rows without a file or a label",
    "tiny": "Tiny photos",
    "duplicate": "Copies within one class",
}


class Finding(NamedTuple):
    row: int
    kind: str  # one of `FINDINGS`
    detail: str
    group: str = ""  # shared by the copies of one photo
    score: float | None = None


def file_findings(scanned: Scan, listed_reasons: np.ndarray) -> Iterator[Finding]:
    """Broken, tiny and repeated files. `listed_reasons` say why rows were unusable even before the scan."""
    collection, usable = scanned.collection, scanned.collection.usable
    for row in np.flatnonzero(~usable).tolist():
        reason = collection.reasons[row]
        yield Finding(row, "skipped" if listed_reasons[row] else "blank" if reason == BLANK else "unreadable", reason)
    rows = collection.to_frame().assign(
        short_side=scanned.thumbnails.summaries["short_side"][usable],
        copy=scanned.links.copies[usable],
        split=collection.splits[usable],
        spelling=collection.spellings[usable],
    )
    for row, side in rows.loc[rows["short_side"] < TINY_BELOW, "short_side"].items():
        yield Finding(row, "tiny", f"{counted(side, 'pixel')} on its short side")
    yield from _copies(rows)
    yield from _name_variants(rows)


def label_findings(ranking: pd.DataFrame) -> Iterator[Finding]:
    """The suspect labels and the outliers in the result of `rank_labels`, each the worst first."""
    suspicion, strangeness = ranking["suspicion"], ranking["strangeness"]
    for row, score in suspicion[suspicion > SUSPECT_ABOVE].sort_values(ascending=False).items():
        yield Finding(row, "suspect-label", f"looks like {ranking.at[row, 'suggested']}", score=round(score, 2))
    for row, score in strangeness[strangeness > STRAY_ABOVE].sort_values(ascending=False).items():
        yield Finding(row, "outlier", "unlike the other photos", score=round(score, 2))


def drop_spare_copies(collection: Collection, copy_sets: np.ndarray) -> Collection:
    """Keep the largest file of the copies that stand under one class."""
    rows = collection.to_frame().assign(copy=copy_sets[collection.usable])
    copies = rows[rows.duplicated(["copy", "label"], keep=False)]
    ordered = copies.sort_values("path", key=lambda paths: paths.map(os.path.getsize), ascending=False, kind="stable")
    return collection.drop(ordered.index[ordered.duplicated(["copy", "label"])].to_numpy(), "a larger copy is kept")


def with_conflicts(cleaned: Collection, before: Collection) -> Collection:
    """Bring back the photos that cleaning dropped for standing under several classes, so that a person can choose."""
    undecided = (cleaned.reasons == CONFLICT) & one_of(cleaned.labels, cleaned.class_sizes())
    return before.drop(~undecided, cleaned.reasons[~undecided])


def clean_rows(collection: Collection, findings: Sequence[Finding]) -> np.ndarray:
    """The usable rows, those of each conflict together and at the top."""
    conflicts = [f.row for f in findings if f.kind == "conflict" and not collection.reasons[f.row]]
    return np.concatenate([np.array(conflicts, int), np.setdiff1d(np.flatnonzero(collection.usable), conflicts)])


def findings_table(collection: Collection, findings: Sequence[Finding]) -> Table:
    paths, labels, kept = collection.paths, collection.labels, np.where(collection.usable, "yes", "no").tolist()
    rows = ((paths[f.row], f.kind, f.group, labels[f.row], f.detail, f.score, kept[f.row]) for f in findings)
    return ("path", "finding", "group", "label", "detail", "score", "kept"), rows


def ranking_table(collection: Collection, ranking: pd.DataFrame) -> Table:
    shown = ranking.drop(columns="typicality").round(2)
    ranked = collection.to_frame().join(shown, how="inner").sort_values("suspicion", ascending=False)
    return list(ranked), ranked.astype(object).where(ranked.notna(), "").itertuples(index=False)


def clean_table(collection: Collection, rows: np.ndarray, findings: Sequence[Finding]) -> Table:
    """The `clean_rows` as a table to train on. It has only the columns that hold something."""
    notes = {finding.row: finding.detail for finding in reversed(findings) if finding.score is not None}
    for finding in findings:
        if finding.kind == "conflict":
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
        **kind_columns(kept),
    }
    columns = {"path": kept.paths, "label": kept.labels}
    columns |= {name: cells for name, cells in extras.items() if any(cells)}
    return list(columns), zip(*columns.values(), strict=True)


def _copies(rows: pd.DataFrame) -> Iterator[Finding]:
    groups = rows[rows["copy"].duplicated(keep=False)].groupby("copy", sort=False).groups.values()
    labels, splits = rows["label"].to_dict(), rows["split"].replace("", "train").to_dict()
    for number, members in enumerate(sorted(groups, key=len, reverse=True), 1):
        classes, sides = (sorted({values[row] for row in members}) for values in (labels, splits))
        for row in members:
            if len(classes) > 1:
                yield Finding(row, "conflict", f"stands under {listed(classes)}", str(number))
            else:
                yield Finding(row, "duplicate", f"one of {len(members):,} copies", str(number))
            if len(sides) > 1:
                yield Finding(row, "leak", f"stands in {' and '.join(sides)}", str(number))


def _name_variants(rows: pd.DataFrame) -> Iterator[Finding]:
    usual: dict[str, str] = {}
    for spelling, _ in Counter(rows["spelling"]).most_common():
        usual.setdefault(name_key(spelling), spelling)
    for row, spelling in rows.loc[~rows["spelling"].isin(list(usual.values())), "spelling"].items():
        # Two Unicode forms of a name look the same, unless they are spelled out.
        yield Finding(row, "name-variant", f"written {spelling!a}, and mostly {usual[name_key(spelling)]!a}")
