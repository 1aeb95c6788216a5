"""Mapping a raster window by window: what a kind of model must give for it, and the loop that runs it.

What the encoder makes of each window is kept in the cache by its pixels, so a run that was killed goes on from there.
"""

import hashlib
import io
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from longleaf.encoding import EmbeddingEngine, team
from longleaf.errors import InputError
from longleaf.storage.rasters import Box, Raster

UNKNOWN = -1  # in a map
MOSTLY_UNKNOWN, PARTLY_UNKNOWN = 0.5, 0.05  # the shares of a photo or a plot that make it `unknown`, and `unsure`
Stretch: TypeAlias = tuple[
    int, int, int, int
]  # along one axis: a window's start, its core's start and end, and its end
_TILES_A_SIDE = 8  # of a window
_LEAST_DATA = 0.25  # of a tile, for it to get a name
_SMALLEST_TILE = 8  # pixels


class Window(NamedTuple):
    box: Box  # what the model sees
    core: Box  # what it answers. The cores cover the raster, and do not overlap


@dataclass(frozen=True, kw_only=True)
class Mapper:
    """How a model maps one raster."""

    size: tuple[int, int]  # to which the raster is resized. The windows are in those pixels
    windows: list[Window]
    # From an engine, a window, its pixels and the mask of those with data. It is sent to torchrun's other processes.
    work: Callable[[EmbeddingEngine, Window, np.ndarray, np.ndarray], np.ndarray]
    key: str  # for the cache: all else that the work depends on
    # From each engine's work to places among the classes, or `UNKNOWN`, which are stretched over the window's core.
    numbers: Callable[[Sequence[np.ndarray]], np.ndarray]
    remarks: Sequence[str] = ()
    is_too_coarse: bool = False  # for any answer to be `ok`

    def each(self, raster: Raster, engines: Sequence[EmbeddingEngine]) -> Iterator[np.ndarray]:
        """The `numbers` of each window."""
        work = partial(_of_windows, raster, self.size, self.windows, self.work, self.key)
        streams = [team.in_turn(engine, work, len(self.windows)) for engine in engines]
        for found in zip(*streams, strict=True):
            if problem := next((one for one in found if isinstance(one, str)), ""):
                raise InputError(f"Cannot read {raster.path}: {problem}.")
            yield self.numbers(found) if np.size(found[0]) else np.full((1, 1), UNKNOWN)


def windows_of(across: Sequence[Stretch], down: Sequence[Stretch]) -> list[Window]:
    return [Window((x[0], y[0], x[3], y[3]), (x[1], y[1], x[2], y[2])) for y, x in itertools.product(down, across)]


def _of_windows(
    raster: Raster,
    size: tuple[int, int],
    windows: list[Window],
    work: Callable[..., np.ndarray],
    key: str,
    engine: EmbeddingEngine,
    share: slice,
) -> Iterator[np.ndarray | str]:
    """The work of each window in the `share`, or why it cannot be read. It is empty for one without data."""

    def of_window(window: Window) -> np.ndarray | str:
        try:
            pixels, has_data = raster.read(window.box, size)
        except OSError as error:
            return str(error.strerror)
        if not has_data.any():
            return np.empty(0)
        digest = hashlib.sha256(f"{window} {key} {engine.fingerprint}".encode())
        for array in (pixels, np.packbits(has_data)):
            digest.update(array.data)
        if stored := engine.store.get(entry := f"{digest.hexdigest()}-window"):
            return np.load(io.BytesIO(stored))["found"]
        np.savez_compressed(file := io.BytesIO(), found=(found := work(engine, window, pixels, has_data)))
        engine.store.put(entry, file.getvalue())
        engine.spare_memory()
        return found

    return map(of_window, windows[share])


def tile_mapper(
    raster: Raster, side: int, footprint: float | None, name: Callable[[list[np.ndarray]], np.ndarray]
) -> Mapper:
    """For a model that answers a photo as a whole: each square tile of the raster is one photo, of `side` pixels.

    `name` takes tiles by columns from each engine, and gives each tile's class.
    """
    pixels = np.divide(footprint, raster.pixel_metres) if footprint else np.array([side, side])
    if pixels.min() < _SMALLEST_TILE:
        raise InputError(f"A --footprint of {footprint:g} m is under {_SMALLEST_TILE} pixels of {raster.path}.")
    tiles = np.maximum(1, np.round(raster.size / pixels)).astype(int).tolist()
    edges = ([*range(0, count * side, _TILES_A_SIDE * side), count * side] for count in tiles)
    across, down = ([(start, start, end, end) for start, end in itertools.pairwise(one)] for one in edges)

    def numbers(found: Sequence[np.ndarray]) -> np.ndarray:
        classes, is_embedded = np.full(found[0].shape[:2], UNKNOWN), ~np.isnan(found[0][..., 0])
        if is_embedded.any():
            classes[is_embedded] = name([embeddings[is_embedded] for embeddings in found])
        return classes

    metres = raster.size[0] / tiles[0] * raster.pixel_metres[0]
    remark = f"Each tile of {metres:.3g} m was named as one photo. --footprint says how much ground yours showed."
    return Mapper(
        size=(tiles[0] * side, tiles[1] * side),
        windows=windows_of(across, down),
        work=partial(_embed_tiles, side),
        key=f"tiles {side}",
        numbers=numbers,
        remarks=[remark] * (footprint is None and math.isfinite(metres)),
    )


def _embed_tiles(side: int, engine: EmbeddingEngine, _: Window, pixels: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """Rows by columns by channels, and NaN for a tile with too little data."""
    rows, columns = (length // side for length in has_data.shape)
    tiles = pixels.reshape(rows, side, columns, side, 3).swapaxes(1, 2)
    is_seen = has_data.reshape(rows, side, columns, side).mean((1, 3)) >= _LEAST_DATA
    embeddings = np.full((rows, columns, engine.encoder.width), np.nan, np.float32)

    def embed(row: int) -> None:
        views = [engine.encoder.spec.views.of(Image.fromarray(tile)) for tile in tiles[row, is_seen[row]]]
        embeddings[row, is_seen[row]] = engine.of_views(views)

    list(engine.in_parallel(embed, np.flatnonzero(is_seen.any(1)).tolist()))
    return embeddings
