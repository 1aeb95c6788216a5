"""The report of `audit`: a section for each kind of finding, with pictures of the first few."""

import itertools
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
    examples = {} if ranking is None else _examples(pictured, collection, ranking)
    paths = {*(collection.paths[finding.row] for finding in pictured), *(photo for _, photo in examples.values())}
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
        examples=examples,
        uris=dict(zip(paths, map_ahead(_thumbnail, paths), strict=True)),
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


def _examples(findings: list[Finding], collection: Collection, ranking: pd.DataFrame) -> dict[Finding, tuple[str, str]]:
    """For each suspect label, the class that its photo resembles, and the path of a typical photo of that class."""
    typical = collection.to_frame().join(ranking).sort_values("suspicion").groupby("label")["path"].first()
    suggested = {found: ranking.at[found.row, "suggested"] for found in findings if found.kind == "suspect-label"}
    return {found: (label, typical[label]) for found, label in suggested.items() if label in typical}


def _thumbnail(path: str) -> str:
    """A small copy of a photo as a data URI, or nothing if it cannot be read."""
    try:
        image = open_photo(path, PICTURE_SIDE)
    except UnreadablePhoto:
        return ""
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    return picture_uri(image)
