"""What a pile's answers add up to, and what the user should know before relying on them."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NotRequired, TypedDict

import numpy as np

from longleaf.collection.photos.capture import only_first_frames
from longleaf.errors import counted, listed
from longleaf.survey.pile_record import PileRecord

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
    unit: NotRequired[str]  # what is counted in place of photos: GeoTIFF, plot or cell
    mean_cover: NotRequired[dict[str, float]]  # in percent, over the rows that were measured
    checked: NotRequired[int]  # of those photos, how many a person had checked or corrected
    flagged: NotRequired[int]
    copied: NotRequired[int]  # into `sort_into`, now or earlier
    kept_as: NotRequired[dict[str, str]]


def tally_of(pile: PileRecord) -> Tally:
    statuses, pairs = Counter(pile.statuses), Counter[tuple[str, str]]()
    labels, placed = Counter[str](), Counter[str]()
    for (label, status), photos in Counter(zip(pile.labels, pile.statuses, strict=True)).items():
        for name in filter(None, pile.names_in(label)):
            pairs[name, status] += photos
            labels[name] += photos
            placed[name] += photos * (status != "unknown")
    answered = pile.stands_for_plant & (pile.statuses != "unreadable")
    unlike = pile.predictor.rule.is_shifted(pile.strangeness[answered])
    remarks = [_UNLIKE_TRAINING] if unlike else []
    tally = Tally(
        photos=len(pile.table),
        ok=statuses["ok"],
        unsure=statuses["unsure"],
        unknown=statuses["unknown"],
        unreadable=statuses["unreadable"],
        labels=dict(labels.most_common()),
        per_class={
            name: ClassTally(ok=pairs[name, "ok"], unsure=pairs[name, "unsure"]) for name, _ in (+placed).most_common()
        },
        unlike_training=unlike,
        note=pile.predictor.rule.caveat,
        remarks=[*remarks, *_on_places(pile), *_on_files(pile), *pile.remarks],
    )
    if pile.cover:
        tally["mean_cover"] = mean_cover(pile.cover)
    if checked := int((pile.table.checked_labels != "").sum()):
        tally["checked"] = checked
    if pile.must_find:
        tally["flagged"] = int(pile.flagged.sum())
        if pile.must_find.caveat:
            tally["remarks"].append(pile.must_find.caveat)
    return tally


def mean_cover(sums: Mapping[str, float]) -> dict[str, float]:
    """From each class's cover, summed over the rows."""
    whole = sum(sums.values())
    return {name: round(100 * part / whole, 4) for name, part in sums.items()} if whole else {}


def _on_places(pile: PileRecord) -> list[str]:
    if not pile.places:
        withheld = pile.table.position_columns
        return (
            [f"Left out the positions in {listed(withheld)}, which are written only with --places."] if withheld else []
        )
    missing = int(np.isnan(pile.latitude).sum())
    return [f"Found no position for {counted(missing, 'photo')}, in the table or in EXIF."] if missing else []


def _on_files(pile: PileRecord) -> Iterator[str]:
    paths = pile.table.paths
    for rows, what in ((pile.other_day, "day"), (pile.other_place, "position, by over a kilometre,")):
        if rows.any():
            names = listed(map(os.path.basename, paths[rows][:3]))
            yield (
                f"The table and the photo's own tags (EXIF) disagree on the {what} for {counted(rows.sum(), 'photo')}, "
                f"such as {names}. The table stands."
            )
    yield from only_first_frames(paths[pile.has_frames].tolist())
