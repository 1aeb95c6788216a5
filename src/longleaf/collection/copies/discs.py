"""The texture of a photo's central disc, and fitting another photo onto it by an affine map.

The disc stays clear of the corners that a turn or a shear fills in. Texture is local contrast at even strength, so that
veins and spots count as much as the outline, which different leaves share. Model files hold fingerprints made from it,
so a change to the disc or the texture is a change of the file format.
"""

import cv2
import numpy as np

from longleaf.collection.copies.neighbours import unit
from longleaf.collection.copies.thumbnails import SIDE

FITS_AT_ONCE = 64
_GRID = 24  # points across the disc
_RADIUS = 0.8  # in halves of the short side
_BLUR = 1.5  # in grid steps
_FAINT = 6.0  # grey levels, below which contrast may be noise
_CENTRED = 0.008  # how far an anchored map may move the centre
_ON_EDGE = 0.03  # or else an edge
_MOST_STRETCH = 1.8

_AXIS = np.linspace(-_RADIUS, _RADIUS, _GRID, dtype=np.float32)
_PLANE = np.stack(np.meshgrid(_AXIS, _AXIS)).reshape(2, -1)
_INSIDE = np.hypot(*_PLANE) <= _RADIUS
# The grid's corners repeat the disc's rim.
_POINTS = np.vstack([_PLANE / np.maximum(1, np.hypot(*_PLANE) / _RADIUS), np.ones(_GRID**2, np.float32)])
_SMOOTH = np.exp(-0.5 * ((_AXIS[:, None] - _AXIS) / (_BLUR * (_AXIS[1] - _AXIS[0]))) ** 2)
_SMOOTH /= _SMOOTH.sum(1, keepdims=True)
_SLOPE = np.asarray(np.gradient(np.eye(_GRID, dtype=np.float32), _AXIS, axis=0))
WIDTH = int(_INSIDE.sum())


class Discs:
    """Some photos, each seen through an affine map of its own: 2 by 3, from the disc's points to the photo's."""

    def __init__(self, greys: np.ndarray, aspects: np.ndarray, maps: np.ndarray) -> None:
        self._greys, self._aspects = greys.astype(np.float32), aspects
        self._pixels_per_unit = SIDE / 2 * np.minimum(1, np.stack([1 / aspects, aspects], 1))[..., None]
        self.maps = np.broadcast_to(maps, (len(greys), 2, 3)).astype(np.float32)

    def textures(self) -> np.ndarray:
        """Unit vectors, photos by `WIDTH`."""
        return unit(_inside(self._texture_grids()))

    def fit(self, targets: np.ndarray, *, steps: int) -> np.ndarray:
        """Fit the maps to the targets' textures by Gauss-Newton steps. Returns the last step's correlations."""
        points = _POINTS[:, _INSIDE]
        for _ in range(steps):
            grids = self._texture_grids()
            # The texture, and how it changes with each of a map's six numbers.
            terms = np.empty((len(grids), 7, WIDTH), np.float32)
            terms[:, 0] = _inside(grids)
            np.multiply(_inside(_across(grids, _SLOPE))[:, None], points, out=terms[:, 1:4])
            np.multiply(_inside(_SLOPE @ grids)[:, None], points, out=terms[:, 4:])
            products = terms @ targets[..., None]
            weights = np.linalg.solve(terms @ terms.mT + 1e-3 * np.eye(7), products)
            move = weights[:, 1:] / np.maximum(weights[:, :1], 1e-3)
            self.maps += self.maps[..., :2] @ move.reshape(-1, 2, 3).clip(-0.15, 0.15)
        return np.sqrt(np.abs((weights * products).sum((1, 2))))

    def take(self, which: np.ndarray) -> "Discs":
        return Discs(self._greys[which], self._aspects[which], self.maps[which])

    def is_anchored(self, *, slack: float) -> np.ndarray:
        """A mask of the maps that keep the centre or an edge in place, as augmentation does."""
        halves = SIDE / 2 / self._pixels_per_unit
        corners = halves * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
        moved = self.maps[..., :2] @ corners + self.maps[..., 2:]
        off = np.linalg.norm(np.abs(moved) - halves, axis=1)
        least_edge_shift = np.maximum(off, np.roll(off, 1, axis=1)).min(1)
        return (np.hypot(*self.maps[..., 2].T) <= slack * _CENTRED) | (least_edge_shift <= slack * _ON_EDGE)

    def keeps_shape(self) -> np.ndarray:
        """A mask of the maps that enlarge no direction far more than another."""
        longer, shorter = np.linalg.svd(self.maps[..., :2], compute_uv=False).T
        return longer / (shorter + 1e-6) <= _MOST_STRETCH

    def _texture_grids(self) -> np.ndarray:
        places = (self.maps * self._pixels_per_unit) @ _POINTS + (SIDE - 1) / 2
        across, down = places.clip(0, SIDE - 1).astype(np.float32).swapaxes(0, 1)
        tops = SIDE * np.arange(len(places), dtype=np.float32)[:, None]  # the photos stand one above another
        samples = cv2.remap(self._greys.reshape(-1, SIDE), across, down + tops, cv2.INTER_LINEAR)
        grids = samples.reshape(-1, _GRID, _GRID)
        grids -= _SMOOTH @ _across(grids, _SMOOTH)
        return grids / np.sqrt(_SMOOTH @ _across(grids**2, _SMOOTH) + _FAINT**2)


def roughness(textures: np.ndarray) -> np.ndarray:
    """The correlation that each texture loses when it is moved by one step of the grid."""
    grids = np.zeros((len(textures), _GRID, _GRID), np.float32)
    grids.reshape(len(textures), -1)[:, _INSIDE] = textures
    kept = (grids[:, 1:] * grids[:, :-1]).sum((1, 2)) + (grids[..., 1:] * grids[..., :-1]).sum((1, 2))
    return 1 - kept / 2


def _across(grids: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (grids.reshape(-1, _GRID) @ matrix.T).reshape(grids.shape)


def _inside(grids: np.ndarray) -> np.ndarray:
    return grids.reshape(len(grids), -1).compress(_INSIDE, axis=1)
