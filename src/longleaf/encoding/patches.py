"""An embedding for each patch of a picture of any size. The encoder sees it in tiles, which overlap and are blended."""

import hashlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from longleaf.encoding.encoder import Encoder
from longleaf.encoding.engine import EmbeddingEngine

LONGEST_TILE, OVERLAP = 32, 4  # in patches. Attention costs the square of a tile's area
_TILES_AT_ONCE = 4  # however many cores there are, since each takes 100 MB
_LEFT_FOR_EMBEDDINGS = 0.5  # of the cache, since a tile takes as much room as hundreds of them


class Axis(NamedTuple):
    """How the rows or the columns of patches are cut into tiles."""

    tiles: int
    length: int  # of a tile

    @classmethod
    def of(cls, pixels: float, span: float) -> "Axis":
        """For a side of so many `pixels`, in patches of about `span` pixels. It is stretched to whole tiles."""
        beyond = max(2, round(pixels / span)) - OVERLAP
        tiles = max(1, math.ceil(beyond / (LONGEST_TILE - OVERLAP)))
        return cls(tiles, round(beyond / tiles) + OVERLAP)

    @property
    def patches(self) -> int:
        return self.tiles * (self.length - OVERLAP) + OVERLAP

    def starts(self) -> list[int]:
        return [tile * (self.length - OVERLAP) for tile in range(self.tiles)]


class Edges(NamedTuple):
    """For a picture that is one window of many, whose last row and column of tiles are the first of its neighbours."""

    tiles: dict[tuple[int, int], Tensor]  # by row and column, among those of all windows. Each window adds its last
    row: int  # of this window's first tile
    column: int


def blending(tiles: int, length: int, patches: int) -> Tensor:
    """Tiles by places in them by patches of the whole axis: the share that each has in each. Shares add up to 1."""
    places = torch.arange(length)
    ramp = (torch.minimum(places, places.amax(0) - places) + 0.5).clamp_max(OVERLAP)
    weights = (in_tiles(tiles, length)[..., None] == torch.arange(patches)) * ramp[:, None]
    return weights / weights.sum((0, 1))


def in_tiles(tiles: int, length: int, overlap: int = OVERLAP) -> Tensor:
    """Tiles by places in them: where each lies on the whole axis."""
    places = torch.arange(length)
    return torch.arange(tiles)[:, None] * (places.amax(0) + 1 - overlap) + places


def embed_patches(
    engine: EmbeddingEngine,
    picture: Image.Image,
    span: float,
    reduce: Callable[[Tensor], Tensor] = lambda patches: patches,
    *,
    keep: bool = True,
    edges: Edges | None = None,
) -> Tensor:
    """Rows by columns by channels, for patches of about `span` pixels.

    `reduce` is applied to each tile, so that a large picture never takes the room of all its channels. With `keep`,
    tiles are stored in the cache, by their pixels. Tiles that `edges` has are not embedded again.
    """
    down, across = Axis.of(picture.height, span), Axis.of(picture.width, span)
    side = engine.encoder.spec.views.patch
    pixels = np.asarray(picture.resize((across.patches * side, down.patches * side), Image.Resampling.BICUBIC))
    places = list(itertools.product(enumerate(down.starts()), enumerate(across.starts())))
    row_shares, column_shares = (blending(*axis, axis.patches).sum(2) for axis in (down, across))
    known, first_row, first_column = edges or ({}, 0, 0)

    def embedded(number: int) -> Tensor:
        (row, top), (column, left) = places[number]
        tile = pixels[top * side : (top + down.length) * side, left * side : (left + across.length) * side]
        shares = row_shares[row, :, None, None] * column_shares[column, :, None]
        if (patches := known.pop(place := (first_row + row, first_column + column), None)) is None:
            patches = reduce(_of_tile(engine, np.array(tile), keep).view(down.length, across.length, -1))
        if edges and (row == down.tiles - 1 or column == across.tiles - 1):
            known[place] = patches.half()
        return patches * shares

    whole = torch.empty(0)
    tiles = engine.in_parallel(embedded, range(len(places)), _TILES_AT_ONCE)
    for ((_, top), (_, left)), tile in zip(places, tiles, strict=True):
        whole = whole if whole.numel() else tile.new_zeros(down.patches, across.patches, tile.shape[2])
        whole[top : top + down.length, left : left + across.length] += tile
    return whole


def _of_tile(engine: EmbeddingEngine, tile: np.ndarray, keep: bool) -> Tensor:
    key = f"{hashlib.sha256(tile.data).hexdigest()[:32]}-{len(tile)}-patches-{engine.fingerprint}"
    if (stored := engine.store.get(key)) is None:
        stored = engine.of_one_view(Encoder.patches, tile[None]).astype(np.float16).ravel().data
        if keep:
            engine.store.put(key, stored.tobytes(), leaving=_LEFT_FOR_EMBEDDINGS)
    return torch.tensor(np.frombuffer(stored, np.float16)).float()
