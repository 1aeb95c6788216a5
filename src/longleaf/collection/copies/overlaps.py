"""Finding the photos of a collection that show one picture in part: its crops, tiles and cut-outs.

Keypoints or edge strips propose how two photos overlap. Their thumbnails must then agree all over that overlap, which
two leaves of one shape, or two trays with the same label, do not.

Smooth leaves and small seedlings have too few keypoints, so a cut-out is also matched by its *silhouette*: where it is
green. Model files hold silhouettes, so a change to how they are made is a change of the file format.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
import scipy
from PIL import Image

from longleaf.collection.copies import keypoints
from longleaf.collection.copies.neighbours import chunks, likely_pairs, linked, packed
from longleaf.collection.copies.similarity import details, sign_bits
from longleaf.collection.copies.thumbnails import SIDE, Thumbnails

_FAINT_GREEN = 12  # soil and paper stay below this
_LEAST_BACKGROUND = 0.15  # of a cut-out's frame
_MOST_DIFFERING_BITS = 45  # of 256; different leaves differ in 55 or more
_SAME_TEXTURE = 0.92  # a correlation
_CUT_OUT_TEXTURE = 0.8  # cutting leaves fringes and holes
_WORTH_REFINING = 0.3
_LEAST_TEXTURE = 30  # pixels with contrast
_STRIPS = 14  # how many are looked at, from each edge inwards
_SAME_GREY = 15  # levels by which a line that two tiles share may differ
_TO_PIXELS = np.array([[SIDE, 0, -0.5], [0, SIDE, -0.5], [0, 0, 1]])


def overlap_sets(thumbnails: Thumbnails, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """`sets`, which has a number for each of `rows`, with the parts of each picture joined."""
    sets = linked(sets, cut_out_pairs(thumbnails.silhouettes[rows], sets, np.arange(len(rows))))
    sets = _joined(sets, rows, keypoints.codes_of(thumbnails.keypoints)[rows], partial(_are_crops, thumbnails))
    return _joined(sets, rows, _strip_codes(thumbnails.greys, rows), partial(_are_tiles, thumbnails.greys))


def find_silhouette(thumbnail: Image.Image, grey: np.ndarray) -> np.ndarray:
    """The sign bits of the photo's greenness, and a last byte that says whether it is a cut-out."""
    greenness = np.maximum(0, np.asarray(thumbnail) @ np.array([-1, 2, -1], np.float32) - _FAINT_GREEN)
    bits = sign_bits(details(greenness[None]))
    return np.append(bits, np.uint8(_background(grey).mean() >= _LEAST_BACKGROUND))


def is_cut_out(silhouettes: np.ndarray) -> np.ndarray:
    return silhouettes[:, -1] > 0


def cut_out_pairs(silhouettes: np.ndarray, sets: np.ndarray, searching: np.ndarray) -> np.ndarray:
    """Pair the `searching` photos with those of other `sets` that have their silhouette, where either is a cut-out."""
    codes = silhouettes[:, :-1].copy().view("<u8")
    pairs = likely_pairs(codes, sets, searching)
    differing = np.bitwise_count(codes[pairs[:, 0]] ^ codes[pairs[:, 1]]).sum(1)
    return pairs[(differing <= _MOST_DIFFERING_BITS) & is_cut_out(silhouettes)[pairs].any(1)]


def _joined(sets: np.ndarray, rows: np.ndarray, codes: np.ndarray, belong: Callable[[int, int], bool]) -> np.ndarray:
    """`sets`, with those photos joined that have near `codes` and `belong` together."""
    searching = np.arange(len(rows))
    while len(searching):
        pairs = np.unique(np.sort(likely_pairs(codes, sets, searching)), axis=0)
        pairs = pairs[np.array([belong(*rows[pair]) for pair in pairs], bool)]
        sets = linked(sets, pairs)
        searching = np.unique(pairs)  # a close relative took all of their votes, so they search again
    return sets


def _are_crops(thumbnails: Thumbnails, first: int, second: int) -> bool:
    pair = [first, second]
    if (found := keypoints.align(*thumbnails.keypoints[pair], *thumbnails.aspects[pair])) is None:
        return False
    matrix = _TO_PIXELS @ found.matrix @ np.linalg.inv(_TO_PIXELS)
    needed = _CUT_OUT_TEXTURE if is_cut_out(thumbnails.silhouettes[pair]).sum() == 1 else _SAME_TEXTURE
    return _agree(thumbnails.greys[first], thumbnails.greys[second], matrix, needed, cv2.MOTION_AFFINE)


def _strip_codes(greys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A code for each three lines near an edge. Tiles that overlap too little for keypoints share some."""
    middles = np.r_[1 : 1 + _STRIPS, SIDE - 1 - _STRIPS : SIDE - 1]
    codes = np.empty((len(rows), 2 * len(middles)), np.uint64)
    for part in chunks(np.arange(len(rows))):
        waves = scipy.fft.dct(np.stack([greys[rows[part]], greys[rows[part]].mT], 1).astype(np.float32))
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


def _background(grey: np.ndarray) -> np.ndarray:
    """1 where a thumbnail is filled with black or white. What was transparent is white."""
    filled = ((grey <= 6) | (grey >= 250)).astype(np.uint8)
    return cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))


def _content(grey: np.ndarray) -> np.ndarray:
    """1 for the pixels that lie clear of a cut-out's background."""
    return 1 - cv2.dilate(_background(grey), np.ones((5, 5), np.uint8)).astype(np.float32)


def _texture(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Local contrast within a mask, at even strength, so that faint veins count as much as a leaf's outline."""
    weights = _blurred(mask, 1.5) + 1e-6
    contrast = mask * (grey - _blurred(mask * grey, 1.5) / weights)
    return contrast / np.sqrt(_blurred(contrast**2, 1.5) / weights + 4)


def _blurred(picture: np.ndarray, pixels: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), pixels)
