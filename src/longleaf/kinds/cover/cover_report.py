"""The report of cover: maps beside photos, and measured against true cover."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from longleaf.collection import UnreadablePhoto, open_photo
from longleaf.evaluation.unseen import Scored
from longleaf.kinds.cover.cover_scores import POINTS_CANNOT_TELL, TITLES, Checked
from longleaf.report.page import data_uri, picture_uri
from longleaf.report.run_report import write_run_report
from longleaf.survey.maps import colour_of, map_picture

_SHOWN = 4  # of the usual photos, and of the worst
_MOST_PLOTS, _MOST_DOTS = 12, 300
_SPOT = 5  # pixels of radius


def write_report(path: Path, scored: Scored, *, title: str, note: str = "") -> None:
    checked = sorted((one for one in scored.predictions if one), key=lambda one: one.fit)
    checked = [one for one in checked if one.pixels.any()] or checked
    classes, worst = list(scored.metrics.get("per_class", ())), min(_SHOWN, len(checked) // 2)
    others = checked[worst:]
    usual = (
        [others[place] for place in np.unique(((np.arange(_SHOWN) + 0.5) * len(others) / _SHOWN).astype(int))]
        if others
        else []
    )
    write_run_report(
        path,
        "cover/templates/cover.html",
        scored,
        title=title,
        note=note,
        titles=TITLES,
        points_cannot_tell=POINTS_CANNOT_TELL.replace("`", ""),
        colours={name: colour_of(place) for place, name in enumerate(classes)},
        usual=[_beside(one) for one in usual],
        worst=[_beside(one) for one in checked[:worst]],
        plots=list(_plots([one for one in checked if one.pixels.any()], classes)),
    )


def _beside(checked: Checked) -> dict[str, Any]:
    """The photo, its map and its mask as data URIs. Points are drawn on the map and the photo."""
    size, photo = checked.numbers.shape[::-1], None
    with suppress(UnreadablePhoto):
        photo = Image.open(io.BytesIO(checked.picture)) if checked.picture else open_photo(checked.path, max(size))
    return {
        "path": checked.path,
        "fit": checked.fit,
        "photo": photo and picture_uri(_with_spots(photo.resize(size), checked.spots)),
        "map": _map_uri(checked.numbers, checked.spots),
        "mask": None if checked.mask is None else _map_uri(checked.mask, checked.spots[:0]),
    }


def _map_uri(numbers: np.ndarray, spots: np.ndarray) -> str:
    _with_spots(map_picture(numbers).convert("RGB"), spots).save(file := io.BytesIO(), "PNG")
    return data_uri(file.getvalue(), "image/png")


def _with_spots(picture: Image.Image, spots: np.ndarray) -> Image.Image:
    pen = ImageDraw.Draw(picture)
    for x, y, place in spots[:_MOST_DOTS]:
        pen.circle((x * picture.width, y * picture.height), _SPOT, colour_of(int(place)), "white", 2)
    return picture


def _plots(masked: Sequence[Checked], classes: Sequence[str]) -> Iterator[dict[str, Any]]:
    """For each class, the photos' true and measured cover as shares of the plot's side."""
    covers = np.array([one.covers for one in masked[:: -(-len(masked) // _MOST_DOTS) or 1]]) * 100
    for place, name in enumerate(classes[:_MOST_PLOTS] if masked else ()):
        if (most := covers[..., place].max()) > 0:
            step = 10 ** np.floor(np.log10(most))
            end = min(100, np.ceil(most / step) * step)
            yield {"name": name, "end": f"{end:g}", "dots": (covers[..., place] / end).tolist()}
