"""The report of `train`, `update` and `evaluate`, for a model of one name a photo."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from longleaf.collection import PixelCache
from longleaf.errors import TrainingError
from longleaf.evaluation.class_verdicts import RELIABLE, advise
from longleaf.evaluation.metrics import fewest_to_show
from longleaf.evaluation.unseen import Scored
from longleaf.report.page import PICTURE_SIDE, picture_uri
from longleaf.report.run_report import write_run_report

_MOST_PAIRS = 5
_PICTURES_A_SIDE = 3
_MOST_TRIED = 30  # of a class's photos, where many are gone
_SHARES_ANSWERED = (0.25, 0.5, 0.75, 0.9, 1)


def write_report(path: Path, scored: Scored, *, title: str, note: str = "") -> None:
    metrics = scored.metrics
    write_run_report(
        path,
        "one_name/templates/scores.html",
        metrics,
        title=title,
        note=note,
        advice=advise(metrics["per_class"]),
        reliable=RELIABLE,
        fewest_to_rely=fewest_to_show(RELIABLE),
        mixed_up_with=_mixed_up_with(metrics["confusions"]),
        confusions=list(pictured_confusions(scored)),
        surest=_surest(metrics["trust"]["answered"]) if metrics["trust"] else [],
    )


def pictured_confusions(scored: Scored) -> Iterator[dict[str, Any]]:
    """The commonest mistakes, each with photos that were `mistaken`, and some of the other class `to_compare`."""
    labels = scored.collection.labels
    for pair in scored.metrics["confusions"][:_MOST_PAIRS]:
        given_that_name = scored.predictions == pair["predicted"]
        mistaken = np.flatnonzero((labels == pair["label"]) & given_that_name)
        real = np.flatnonzero((labels == pair["predicted"]) & scored.collection.usable)
        real = real[np.argsort(~given_that_name[real], kind="stable")]  # those that it recognised first
        yield pair | {"mistaken": _pictures(scored.pixels, mistaken), "to_compare": _pictures(scored.pixels, real)}


def _pictures(pixels: PixelCache, rows: np.ndarray) -> dict[str, str]:
    """Data URIs by path. They come from the cache, since decoding large photos would take most of an update's time."""
    pictures: dict[str, str] = {}
    for row in rows[:_MOST_TRIED]:
        with suppress(TrainingError):  # the photo is neither cached nor on disk any more
            views = pixels.pixels(row)
            image = Image.fromarray(views[len(views) // 2])
            image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            pictures[pixels.paths[row]] = picture_uri(image)
        if len(pictures) == _PICTURES_A_SIDE:
            break
    return pictures


def _mixed_up_with(confusions: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """For a class, the one that it is most often confused with, either way. A single mistake shows nothing."""
    others: dict[str, str] = {}
    for pair in confusions:
        if pair["count"] > 1:
            others.setdefault(pair["label"], pair["predicted"])
            others.setdefault(pair["predicted"], pair["label"])
    return others


def _surest(answered: Sequence[Mapping[str, float]]) -> list[Mapping[str, float]]:
    """A few points of the curve, for a table."""
    nearest = (min(answered, key=lambda point: abs(point["share"] - share)) for share in _SHARES_ANSWERED)
    return list({point["support"]: point for point in nearest}.values())
