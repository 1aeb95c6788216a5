"""The commonest mistakes, with photos to see them by."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from longleaf.collection import Collection, PixelCache
from longleaf.errors import TrainingError
from longleaf.evaluation.results import Scores
from longleaf.report.page import PICTURE_SIDE, picture_uri

_MOST_PAIRS, _MOST_MISTAKEN, _MOST_TO_COMPARE = 5, 3, 3
_MOST_TRIED = 30  # of a class's photos, where many are gone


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
