"""The report of `audit`: a section for each kind of finding, with pictures of the first few."""

import itertools
from collections import defaultdict
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longleaf.collection import Collection, UnreadablePhoto, open_photo
from longleaf.evaluation.findings import FINDINGS, Finding
from longleaf.parallel import map_ahead
from longleaf.report.page import PICTURE_SIDE, picture_uri, write_page

# These keep the page to a few megabytes however much is found; findings.csv has everything.
_MOST_SETS = 48
_MOST_IN_A_SET = 6
_MOST_LINES = 100
_TYPICAL_A_CLASS = 2
_SIDE_TO_JUDGE = 400  # pixels, for a photo whose label is in question
_WITHOUT_PICTURES = ("name-variant", "unreadable", "skipped")


class _Set(NamedTuple):
    """The copies of one photo, or else one photo alone."""

    shown: list[Finding]
    more: int


class _Section(NamedTuple):
    sets: list[_Set]
    more: int
    has_pictures: bool


def write_audit_report(
    path: Path,
    findings: list[Finding],
    collection: Collection,
    clean_rows: np.ndarray,
    listed_splits: np.ndarray,
    summary: Mapping[str, Any],
    ranking: pd.DataFrame | None,
    *,
    title: str,
) -> None:
    """`findings` are sorted by kind, and `listed_splits` are the splits as the user gave them."""
    lines = {row: line for line, row in enumerate(clean_rows.tolist(), 2)}  # as a spreadsheet numbers them
    by_kind = itertools.groupby(findings, lambda finding: finding.kind)
    sections = {kind: _section(list(found), collection, lines) for kind, found in by_kind}
    sets = [one for section in sections.values() if section.has_pictures for one in section.sets]
    pictured = [finding for one in sets for finding in one.shown]
    suspects = _by_mix_up([finding.row for finding in pictured if finding.kind == "suspect-label"], collection, ranking)
    typical = _typical({label for pair in suspects for label in pair}, findings, collection, ranking)
    sides = dict.fromkeys((finding.row for finding in pictured), PICTURE_SIDE)
    sides |= dict.fromkeys(itertools.chain(*suspects.values(), *typical.values()), _SIDE_TO_JUDGE)
    uris = map_ahead(lambda row: _thumbnail(collection.paths[row], sides[row]), sides)
    write_page(
        path,
        "audit.html",
        title=title,
        summary=summary,
        headings=FINDINGS,
        sections=sections,
        collection=collection,
        listed_splits=listed_splits,
        lines=lines,
        suspects=suspects,
        typical=typical,
        uris=dict(zip(sides, uris, strict=True)),
        can_choose=any(finding.kind == "conflict" and finding.row in lines for finding in findings),
    )


def _section(findings: list[Finding], collection: Collection, kept: Container[int]) -> _Section:
    has_pictures = findings[0].kind not in _WITHOUT_PICTURES
    groups = [list(group) for _, group in itertools.groupby(findings, lambda finding: finding.group or finding.row)]
    sets = []
    for members in groups[: _MOST_SETS if has_pictures else _MOST_LINES]:
        members.sort(key=lambda finding: finding.row not in kept)
        # Each label comes once before any repeats, so that many copies under one never crowd another out.
        repeats = pd.Series(collection.labels[[finding.row for finding in members]]).duplicated()
        shown = [members[place] for place in np.argsort(repeats.to_numpy(), kind="stable")[:_MOST_IN_A_SET]]
        sets.append(_Set(shown, more=len(members) - len(shown)))
    return _Section(sets, more=len(groups) - len(sets), has_pictures=has_pictures)


def _by_mix_up(rows: list[int], collection: Collection, ranking: pd.DataFrame) -> dict[tuple[str, str], list[int]]:
    """The rows, by their label and the one that is suggested."""
    pairs = defaultdict(list)
    for row in rows:
        pairs[collection.labels[row], ranking.at[row, "suggested"]].append(row)
    return pairs


def _typical(
    labels: set[str], findings: list[Finding], collection: Collection, ranking: pd.DataFrame
) -> dict[str, list[int]]:
    """For each label the rows of its most typical photos, against none of which anything was found."""
    if not labels:
        return {}
    doubted = [finding.row for finding in findings if finding.kind != "duplicate"]
    rows = collection.to_frame().join(ranking).drop(index=doubted, errors="ignore")
    rows = rows[rows["label"].isin(labels) & ~(rows["suspicion"] > 0)].dropna(subset="typicality")
    best = rows.sort_values("typicality", ascending=False, kind="stable").groupby("label").head(_TYPICAL_A_CLASS)
    return {label: list(of_label) for label, of_label in best.groupby("label").groups.items()}


def _thumbnail(path: str, side: int) -> str:
    """A small copy of a photo as a data URI, or nothing if it cannot be read."""
    try:
        image = open_photo(path, side)
    except UnreadablePhoto:
        return ""
    image.thumbnail((side, side))
    return picture_uri(image)
