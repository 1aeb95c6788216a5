"""What a pile's answers add up to, and what the user should know before relying on them."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NotRequired, TypedDict

import numpy as np

from longleaf.collection.photos.capture import only_first_frames
from longleaf.errors import counted, listed
from longleaf.estimators.calibration import is_shifted
from longleaf.survey.answer_table import Survey
from longleaf.survey.pile_record import Findings

_UNLIKE_TRAINING = (
    "These photos as a whole are unlike the training photos, so the scores in the model's report do not apply to them. "
    "The cause may be another camera, setting or season, or species that the model never learned. The cure is to name "
    "a few, starting at review_order 1, and to add them with `longleaf update`."
)


class ClassTally(TypedDict):
    ok: int
    unsure: int


class Tally(TypedDict):
    """What `predict` returns. It counts photos, by the model's answers."""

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
    checked: NotRequired[int]  # of those photos, how many a person had checked or corrected
    flagged: NotRequired[int]
    copied: NotRequired[int]  # into `sort_into`, now or earlier
    kept_as: NotRequired[dict[str, str]]


def tally_of(survey: Survey) -> Tally:
    findings = survey.findings
    statuses, pairs = Counter(findings.statuses), Counter(zip(findings.labels, findings.statuses, strict=True))
    placed = Counter(findings.labels[(findings.statuses == "ok") | (findings.statuses == "unsure")])
    answered = findings.stands_for_plant & (findings.statuses != "unreadable")
    unlike = is_shifted(findings.strangeness[answered], survey.model.calibration)
    remarks = [_UNLIKE_TRAINING] if unlike else []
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
        note=survey.layout.conformal.caveat,
        remarks=[*remarks, *_on_places(findings), *_on_files(findings)],
    )
    if checked := int((findings.table.checked_labels != "").sum()):
        tally["checked"] = checked
    if findings.must_find:
        tally["flagged"] = int(findings.flagged.sum())
        if findings.must_find.caveat:
            tally["remarks"].append(findings.must_find.caveat)
    return tally


def _on_places(findings: Findings) -> list[str]:
    if not findings.places:
        withheld = findings.table.position_columns
        return (
            [f"Left out the positions in {listed(withheld)}, which are written only with --places."] if withheld else []
        )
    missing = int(np.isnan(findings.latitude).sum())
    return [f"Found no position for {counted(missing, 'photo')}, in the table or in EXIF."] if missing else []


def _on_files(findings: Findings) -> Iterator[str]:
    paths = findings.table.paths
    for rows, what in ((findings.other_day, "day"), (findings.other_place, "position, by over a kilometre,")):
        if rows.any():
            names = listed(map(os.path.basename, paths[rows][:3]))
            yield (
                f"The table and the photo's own tags (EXIF) disagree on the {what} for {counted(rows.sum(), 'photo')}, "
                f"such as {names}. The table stands."
            )
    yield from only_first_frames(paths[findings.has_frames].tolist())
