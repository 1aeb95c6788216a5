"""The report of `audit`."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from longleaf.collection import Collection
from longleaf.evaluation.findings import FINDINGS, Finding
from longleaf.report.page import photo_uris, write_page

# These keep the page to a few megabytes however much is found; findings.csv has everything.
_MOST_SETS, _MOST_IN_A_SET, _MOST_LINES = 48, 6, 100
_WITHOUT_PICTURES = ("name-variant", "unreadable", "skipped")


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
    lines = {row: line for line, row in enumerate(clean_rows.tolist(), 2)}  # as a spreadsheet numbers them
    typical = {}
    if ranking is not None:
        typical = (
            collection.to_frame().join(ranking).sort_values("suspicion").groupby("label")["path"].first().to_dict()
        )

    def photo(finding: Finding) -> dict[str, Any]:
        row = finding.row
        return {
            "path": collection.paths[row],
            "label": collection.labels[row],
            "reason": collection.reasons[row],
            "listed_split": listed_splits[row],
            "detail": finding.detail,
            "line": lines.get(row) if finding.finding == "conflict" else None,
        }

    sections, pictured = [], []
    for kind, heading in FINDINGS.items():
        found = [finding for finding in findings if finding.finding == kind]
        sets = [list(members) for _, members in itertools.groupby(found, lambda finding: finding.group or finding.row)]
        pictures = kind not in _WITHOUT_PICTURES
        shown = []
        for members in sets[: _MOST_SETS if pictures else _MOST_LINES]:
            members.sort(key=lambda finding: finding.row not in lines)
            photos = [photo(finding) for finding in _each_label_first(members, collection)[:_MOST_IN_A_SET]]
            if kind == "suspect-label" and ranking is not None:
                suggested = ranking.at[members[0].row, "suggested"]
                photos += [{"path": typical[suggested], "example_of": suggested}] if suggested in typical else []
            shown.append({"photos": photos, "more": len(members[_MOST_IN_A_SET:])})
            pictured += photos * pictures
        if found:
            sections.append(
                {
                    "kind": kind,
                    "heading": heading,
                    "count": len(found),
                    "sets": shown,
                    "more": len(sets) - len(shown),
                    "pictures": pictures,
                }
            )
    uris = photo_uris(entry["path"] for entry in pictured)
    can_choose = any(finding.finding == "conflict" and finding.row in lines for finding in findings)
    write_page(path, "audit.html", title=title, summary=summary, sections=sections, uris=uris, can_choose=can_choose)


def _each_label_first(members: list[Finding], collection: Collection) -> list[Finding]:
    """So that many copies under one label never crowd another label out of the picture."""
    repeats = pd.Series(collection.labels[[finding.row for finding in members]]).duplicated()
    return [members[place] for place in np.argsort(repeats.to_numpy(), kind="stable")]
