"""What a pile's answers add up to, and what the user should know before relying on them."""

from collections import Counter
from typing import NotRequired, TypedDict

import numpy as np

from longleaf.errors import counted, listed
from longleaf.estimators.shift import is_shifted
from longleaf.inference.survey.findings import Findings
from longleaf.inference.survey.own_columns import position_columns


class ClassTally(TypedDict):
    ok: int
    unsure: int


class Tally(TypedDict):
    """What `predict` returns. It counts photos."""

    photos: int
    ok: int
    unsure: int
    unknown: int
    unreadable: int
    labels: dict[str, int]  # whatever the status, the commonest first
    per_class: dict[str, ClassTally]  # an unknown photo is of no class
    unlike_training: bool
    note: str  # says so if too few photos were held out to support the candidates
    remarks: list[str]
    flagged: NotRequired[int]
    copied: NotRequired[int]  # into `sort_into`, now or earlier
    kept_as: NotRequired[dict[str, str]]


def tally_of(findings: Findings, *, note: str) -> Tally:
    statuses, pairs = Counter(findings.statuses), Counter(zip(findings.labels, findings.statuses, strict=True))
    placed = Counter(findings.labels[(findings.statuses == "ok") | (findings.statuses == "unsure")])
    answers = Counter(findings.statuses[findings.stands_for_plant])
    unlike = is_shifted(answers["unknown"], answers.total() - answers["unreadable"])
    remarks = [_unlike_training(statuses)] if unlike else []
    tally = Tally(
        photos=len(findings.table),
        ok=statuses["ok"],
        unsure=statuses["unsure"],
        unknown=statuses["unknown"],
        unreadable=statuses["unreadable"],
        labels=dict(Counter(findings.labels[findings.labels != ""]).most_common()),
        per_class={
            name: ClassTally(ok=pairs[name, "ok"], unsure=pairs[name, "unsure"]) for name, _ in placed.most_common()
        },
        unlike_training=unlike,
        note=note,
        remarks=remarks + _on_places(findings),
    )
    if findings.must_find:
        tally["flagged"] = int(findings.flagged.sum())
        if findings.must_find.caveat:
            tally["remarks"].append(findings.must_find.caveat)
    return tally


def _unlike_training(statuses: Counter[str]) -> str:
    share = statuses["unknown"] / (statuses.total() - statuses["unreadable"])
    return (
        f"These photos are unlike the training photos: {share:.0%} are unknown, where about 5% is usual. The cause may "
        "be another camera, setting or season, or species that the model never learned. The scores in its report do "
        "not apply to them. Name a few of each class, starting at review_order 1, and add them with `longleaf update`."
    )


def _on_places(findings: Findings) -> list[str]:
    if not findings.places:
        withheld = position_columns(findings.table.own_columns)
        return [f"Left out {listed(withheld)}, since positions are written only with --places."] if withheld else []
    missing = int(np.isnan(findings.latitude).sum())
    return [f"Found no position for {counted(missing, 'photo')}, in the table or in EXIF."] if missing else []
