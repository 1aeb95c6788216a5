"""Mapping the cover of a raster in windows that leave no seams.

The encoder's tiles lie on one lattice over the whole raster, and neighbouring windows share a row or column of them.
Those are embedded once, and the map changes hands in their middle, where both windows have seen the very same.
"""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
from PIL import Image
from torch import Tensor

from longleaf.encoding import EmbeddingEngine
from longleaf.encoding.patches import LONGEST_TILE, OVERLAP, Edges
from longleaf.estimators.decoder import PIXELS_A_PATCH
from longleaf.kinds.cover.cover_rule import CoverCalibration
from longleaf.kinds.cover.features import Features
from longleaf.kinds.cover.segmenter import Segmenter
from longleaf.model.mappers import Mapper, Stretch, Window, windows_of
from longleaf.model.model_file import SavedModel
from longleaf.storage.rasters import Raster

_TILES_A_SIDE = 5  # of a window. More would take more memory, and fewer would decode more ground twice
_MOST_TILE_MAPS = 400  # tiles times classes, in a window
_DECODED_AT_ONCE = 4000  # patches
_LEAST_SPAN = 4.0  # a raster that is coarser still has no detail left to enlarge
_FAR = 1.5  # times the resolution of training, or as much less


def cover_mapper(model: SavedModel[CoverCalibration], raster: Raster, footprint: float | None) -> Mapper:
    """The raster is brought to the ground resolution of training, if that is known."""
    usual = model.calibration
    trained_at = footprint / usual.side if footprint else usual.metres_a_pixel or math.nan
    ratio = trained_at / raster.resolution
    span = max(usual.span * ratio, min(usual.span, _LEAST_SPAN)) if math.isfinite(ratio) else usual.span
    zoom = max(1, span / PIXELS_A_PATCH)  # the network takes no finer detail
    width, height = (max(1, round(length / zoom)) for length in raster.size)
    span = round(span / zoom * OVERLAP) / OVERLAP  # so that tiles begin on whole pixels
    most = max(2, min(_TILES_A_SIDE, math.isqrt(_MOST_TILE_MAPS // len(model.train_counts))))
    return Mapper(
        size=(width, height),
        windows=windows_of(_stretches(width, span, most), _stretches(height, span, most)),
        work=partial(_numbers, model.network, span, {}),
        key=f"cover {model.id} {span}",
        numbers=lambda found: found[0],
        remarks=_on_resolution(raster, trained_at, usual.side),
        is_too_coarse=ratio < 1 / _FAR,
    )


def _step(span: float) -> int:
    """From one tile to the next, in pixels."""
    return round((LONGEST_TILE - OVERLAP) * span)


def _stretches(pixels: int, span: float, most: int) -> list[Stretch]:
    """Of at most so many tiles each."""
    step, overlap = _step(span), round(OVERLAP * span)
    tiles = math.ceil((pixels - overlap) / step)
    if tiles <= most:
        return [(0, 0, pixels, pixels)]
    firsts = range(0, tiles - 1, most - 1)
    cuts = [0, *(first * step + (step + overlap) // 2 for first in firsts[1:]), pixels]
    ends = (min(first + most, tiles) * step + overlap for first in firsts)
    return list(zip((first * step for first in firsts), cuts[:-1], cuts[1:], ends, strict=True))


def _numbers(
    network: Mapping[str, Tensor],
    span: float,
    tiles: dict[tuple[int, int], Tensor],
    engine: EmbeddingEngine,
    window: Window,
    pixels: np.ndarray,
    _: np.ndarray,
) -> np.ndarray:
    segmenter, picture = Segmenter.of(network), Image.fromarray(pixels)
    segmenter.decoder.to(engine.device)
    left, top, right, bottom = np.subtract(window.core, window.box[:2] * 2)
    column, row = (start // _step(span) for start in window.box[:2])
    for passed in [place for place in tiles if place[0] < row]:  # their neighbour was another process's, or empty
        del tiles[passed]
    features = Features.of(picture, span, engine, segmenter.projection, keep=False, edges=Edges(tiles, row, column))
    engine.spare_memory()  # what the other threads freed is of no use to this one, which decodes
    return segmenter.map_of(features, _DECODED_AT_ONCE).numbers(picture.size)[top:bottom, left:right]


def _on_resolution(raster: Raster, trained_at: float, side: float) -> list[str]:
    has = f"The GeoTIFF has {100 * raster.resolution:.3g} cm a pixel"
    if math.isnan(raster.resolution):
        return [f"Nothing says how large the pixels of {raster.path} are, so it has no square metres."]
    if math.isnan(trained_at):
        return [
            f"{has}, and the ground resolution of the training photos is not known. If they did not show about "
            f"{side * raster.resolution:.3g} m across, say how much with --footprint METRES."
        ]
    far = f"{has}, far from the ground resolution of training, which was {100 * trained_at:.3g} cm."
    if raster.resolution > _FAR * trained_at:
        return [f"{far} It was enlarged, but small plants are lost. Fly lower, or learn from marks on this flight."]
    return [f"{far} It was reduced to match."] if raster.resolution < trained_at / _FAR else []
