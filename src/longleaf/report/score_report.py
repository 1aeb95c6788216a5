"""The commonest mistakes, with photos to see them by."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from longleaf.collection import Collection, PixelCache
from longleaf.errors import TrainingError
from longleaf.evaluation.class_verdicts import RELIABLE, advise
from longleaf.evaluation.metrics import fewest_to_show
from longleaf.evaluation.results import Scores
from longleaf.report.page import PICTURE_SIDE, picture_uri, write_page

_MOST_PAIRS, _MOST_MISTAKEN, _MOST_TO_COMPARE = 5, 3, 3
_MOST_TRIED = 30  # of a class's photos, where many are gone
_SHARES_ANSWERED = (0.25, 0.5, 0.75, 0.9, 1)


@dataclass(frozen=True, kw_only=True)
class PicturedConfusion:
    """Pictures are data URIs, by the path of their photo."""

    label: str
    predicted: str
    count: int
    mistaken: dict[str, str]
    to_compare: dict[str, str]  # photos that really are of the class `predicted`


def pictured_confusions(
    scores: Scores, collection: Collection, predictions: np.ndarray, pixels: PixelCache
) -> list[PicturedConfusion]:
    """`predictions` has, by row, the name given to each photo that was scored."""
    pictured = []
    for pair in scores["confusions"][:_MOST_PAIRS]:
        given_that_name = predictions == pair["predicted"]
        mistaken = np.flatnonzero((collection.labels == pair["label"]) & given_that_name)
        real = np.flatnonzero((collection.labels == pair["predicted"]) & collection.usable)
        recognised_first = real[np.argsort(~given_that_name[real], kind="stable")]
        pictured.append(
            PicturedConfusion(
                **pair,
                mistaken=_pictures(pixels, mistaken, _MOST_MISTAKEN),
                to_compare=_pictures(pixels, recognised_first, _MOST_TO_COMPARE),
            )
        )
    return pictured


def _pictures(pixels: PixelCache, rows: np.ndarray, most: int) -> dict[str, str]:
    """Drawn from the cache, since decoding a few dozen large photos would take longer than the rest of an update."""
    pictures: dict[str, str] = {}
    for row in rows[:_MOST_TRIED]:
        with suppress(TrainingError):  # the photo is neither cached nor on disk any more
            views = pixels.pixels(row)
            image = Image.fromarray(views[len(views) // 2])
            image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            pictures[pixels.paths[row]] = picture_uri(image)
        if len(pictures) == most:
            break
    return pictures


def write_score_report(
    path: Path, metrics: Mapping[str, Any], confusions: Sequence[PicturedConfusion], *, title: str, note: str = ""
) -> None:
    skipped = defaultdict(list)
    for row in metrics["skipped"]:
        skipped[row["reason"]].append(row)
    write_page(
        path,
        "scores.html",
        title=title,
        note=note,
        m=metrics,
        advice=advise(metrics["per_class"]),
        reliable=RELIABLE,
        fewest_to_rely=fewest_to_show(RELIABLE),
        mixed_up_with=_mixed_up_with(metrics["confusions"]),
        confusions=confusions,
        surest=_surest(metrics["trust"]["answered"]) if metrics["trust"] else [],
        curve_plots=_curve_plots(metrics) if metrics.get("curve") else [],
        skipped=sorted(skipped.items(), key=lambda group: -len(group[1])),
    )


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


def _curve_plots(metrics: Mapping[str, Any]) -> list[str]:
    from longleaf.report.plots import learning_curves, plot_uri  # Matplotlib alone takes longer than the report

    return [plot_uri(figure) for figure in learning_curves({"": metrics["curve"]}, {"": metrics["fold_changes"]})]
