"""Finding the photos of a collection that show one picture in part: its crops, tiles and cut-outs.

Keypoints or edge strips propose how two photos overlap. Their thumbnails must then agree all over that overlap, which
two leaves of one shape, or two trays with the same label, do not.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
from scipy.fft import dct

from longleaf.collection.copies import cutouts, keypoints
from longleaf.collection.copies.copy_sets import linked_sets
from longleaf.collection.copies.neighbours import likely_pairs, packed
from longleaf.collection.copies.similarity import SIDE, Thumbnails, chunks

_SAME_TEXTURE = 0.92  # a correlation
_CUT_OUT_TEXTURE = 0.8  # cutting leaves fringes and holes
_WORTH_REFINING = 0.3
_LEAST_TEXTURE = 30  # pixels with contrast
_STRIPS = 14  # how many are looked at, from each edge inwards
_SAME_GREY = 15  # levels by which a line that two tiles share may differ
_TO_PIXELS = np.array([[SIDE, 0, -0.5], [0, SIDE, -0.5], [0, 0, 1]])


def overlap_sets(thumbnails: Thumbnails, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, shared by the parts of one picture and by all that share a number in `sets`."""
    pairs = cutouts.cut_out_pairs(thumbnails.silhouettes[rows], sets, np.arange(len(rows)))
    sets = linked_sets(len(rows), *sets[pairs.T])[sets]
    sets = _joined(sets, rows, keypoints.codes_of(thumbnails.keypoints)[rows], partial(_are_crops, thumbnails))
    return _joined(sets, rows, _strip_codes(thumbnails.greys, rows), partial(_are_tiles, thumbnails.greys))


def _joined(sets: np.ndarray, rows: np.ndarray, codes: np.ndarray, belong: Callable[[int, int], bool]) -> np.ndarray:
    """A close relative takes all of a photo's votes, so a photo that was just joined to one searches again."""
    searching = np.arange(len(rows))
    while len(searching):
        pairs = np.unique(np.sort(likely_pairs(codes, sets, searching)), axis=0)
        pairs = pairs[np.array([belong(*rows[pair]) for pair in pairs], bool)]
        sets = linked_sets(len(rows), *sets[pairs.T])[sets]
        searching = np.unique(pairs)
    return sets


def _are_crops(thumbnails: Thumbnails, first: int, second: int) -> bool:
    pair = [first, second]
    if (found := keypoints.align(*thumbnails.keypoints[pair], *thumbnails.aspects[pair])) is None:
        return False
    matrix = _TO_PIXELS @ found.matrix @ np.linalg.inv(_TO_PIXELS)
    needed = _CUT_OUT_TEXTURE if cutouts.is_cut_out(thumbnails.silhouettes[pair]).sum() == 1 else _SAME_TEXTURE
    return _agree(thumbnails.greys[first], thumbnails.greys[second], matrix, needed, cv2.MOTION_AFFINE)


def _strip_codes(greys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A code for each three lines near an edge. Tiles that overlap too little for keypoints share some."""
    middles = np.r_[1 : 1 + _STRIPS, SIDE - 1 - _STRIPS : SIDE - 1]
    codes = np.empty((len(rows), 2 * len(middles)), np.uint64)
    for part in chunks(np.arange(len(rows))):
        waves = dct(np.stack([greys[rows[part]], greys[rows[part]].mT], 1).astype(np.float32))
        before, middle, after = (waves[:, :, middles + step] for step in (-1, 0, 1))
        bits = np.concatenate([(before + middle + after)[..., 1:41], (before - after)[..., 1:25]], -1) > 1
        codes[part] = packed(bits).reshape(len(part), -1)
    return codes


def _are_tiles(greys: np.ndarray, first: int, second: int) -> bool:
    """Whether one photo goes on where the other ends, at the same scale and brightness."""
    one, other = greys[[first, second]].astype(np.float32)
    for upper, lower in ((one, other), (other, one), (one.T, other.T), (other.T, one.T)):
        errors = np.square(upper[1:] - lower[1]).mean(1)
        if errors.min() <= _SAME_GREY**2 and errors.min() < lower[1].var() / 2:
            shift = np.array([[1, 0, 0], [0, 1, errors.argmin()], [0, 0, 1]], float)
            if _agree(lower, upper, shift, _SAME_TEXTURE, cv2.MOTION_TRANSLATION):
                return True
    return False


def _agree(first: np.ndarray, second: np.ndarray, matrix: np.ndarray, needed: float, motion: int) -> bool:
    """Whether the textures of two thumbnails correlate as much as `needed` where they overlap.

    `matrix` takes the first's pixels roughly to the second's. A near miss refines it by this kind of `motion`.
    """
    if abs(np.linalg.det(matrix)) > 1:  # compare them in the one that shows less detail
        first, second, matrix = second, first, np.linalg.inv(matrix)
    ours, theirs = _textures(first, second, matrix)
    if _WORTH_REFINING <= _correlation(ours, theirs) < needed:
        with suppress(cv2.error):  # raised where the fit does not converge
            unmoved, six_steps = np.eye(2, 3, dtype=np.float32), (cv2.TERM_CRITERIA_COUNT, 6, 0.0)
            _, step = cv2.findTransformECC(ours, theirs, unmoved, motion, six_steps, np.ones(ours.shape, np.uint8), 1)
            ours, theirs = _textures(first, second, np.vstack([step, [0, 0, 1]]) @ matrix)
    return _correlation(ours, theirs) >= needed


def _correlation(ours: np.ndarray, theirs: np.ndarray) -> float:
    amount = np.linalg.norm(ours) * np.linalg.norm(theirs)
    return float(np.vdot(ours, theirs) / amount) if amount >= _LEAST_TEXTURE else 0


def _textures(first: np.ndarray, second: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in the second's frame, and zero outside what they share."""
    zoom = abs(np.linalg.det(matrix)) ** 0.5
    source = np.dstack([_blurred(first, 0.7 / max(zoom, 0.2)), _content(first)])
    moved = cv2.warpAffine(source, matrix[:2], (SIDE, SIDE))
    shared = (moved[..., 1] > 0.99) * _content(second)
    return _texture(moved[..., 0], shared), _texture(_blurred(second, 0.7), shared)


def _content(grey: np.ndarray) -> np.ndarray:
    """1 for the pixels that lie clear of a cut-out's background."""
    return 1 - cv2.dilate(cutouts.background(grey), np.ones((5, 5), np.uint8)).astype(np.float32)


def _texture(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Local contrast within a mask, at even strength, so that faint veins count as much as a leaf's outline."""
    weights = _blurred(mask, 1.5) + 1e-6
    contrast = mask * (grey - _blurred(mask * grey, 1.5) / weights)
    return contrast / np.sqrt(_blurred(contrast**2, 1.5) / weights + 4)


def _blurred(picture: np.ndarray, pixels: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), pixels)
