"""A photo's SIFT keypoints (Lowe 2004), which a crop, a grey version or a cut-out shares with it.

Model files hold keypoints, so a change to how they are made is a change of the file format.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from longleaf.collection.copies.neighbours import packed
from longleaf.collection.copies.thumbnails import KEYPOINTS

_SIDE = 104  # photos are reduced to the area of this square
_KEYPOINT = np.dtype(
    [
        ("code", "<u8"),  # what the surroundings look like, or 0 for no keypoint
        ("place", "u1", (2,)),  # across and down, in 255ths of the photo
        ("size", "i1"),  # in quarter pixels, and negative if the code is that of the mirror image
        ("angle", "u1"),  # in 256ths of a turn
    ]
)
_MIRRORED = np.roll(np.arange(128).reshape(4, 4, 8)[::-1, :, ::-1], 1, axis=2).ravel()  # a descriptor's new order
_MOST_DIFFERING_BITS = 16  # between the codes of a match
_FEWEST_MATCHES = 3
_FEWEST_IF_TILTED = 8  # some turn and stretch lays any smooth leaf on any other
_UPRIGHT = 0.04  # about the angle, in radians, by which an upright crop may seem tilted
_MOST_ZOOM = 5
_LEAST_OVERLAP = 0.3  # of either photo. Neighbouring plants that were cropped from one tray share a rim
_GRID = (np.indices((12, 12)).reshape(2, -1).T + 0.5) / 12  # points spread evenly over a photo


class Alignment(NamedTuple):
    """How one photo lies on another. Points are measured in shares of a photo's width and height."""

    matrix: np.ndarray  # 3 by 3, from the first photo's points to the second's
    matches: int  # keypoints that agree with it
    possible: int  # keypoints in the overlap, of the photo that has fewer there


def find_keypoints(image: Image.Image) -> np.ndarray:
    """The photo's `KEYPOINTS` strongest, in that order, as 12 bytes each."""
    shape = np.maximum(1, _extent(image.width / image.height).round()).astype(int)
    grey = np.asarray(image.convert("L").resize(shape.tolist(), Image.Resampling.BICUBIC, reducing_gap=2))
    # A healthy leaf has little contrast, and much of it along edges.
    sift = cv2.SIFT.create(contrastThreshold=0.004, edgeThreshold=20, sigma=1.2, enable_precise_upscale=True)
    one_at_each_place = {point.pt: point for point in sift.detect(grey)}.values()
    strongest = sorted(one_at_each_place, key=lambda point: -point.response * point.size)[:KEYPOINTS]
    keypoints = np.zeros(KEYPOINTS, _KEYPOINT)
    if strongest:
        points, descriptors = sift.compute(grey, strongest)
        descriptors = np.sqrt(descriptors)
        # Of a descriptor and its mirror image keep the top-heavy one, so that a flipped photo has the same codes.
        mirrored = descriptors[:, :64].sum(1) < descriptors[:, 64:].sum(1)
        descriptors[mirrored] = descriptors[mirrored][:, _MIRRORED]
        sizes = np.array([4 * point.size for point in points]).clip(1, 127).round()
        found = keypoints[: len(points)]
        found["code"] = packed(descriptors @ _waves() > 0)[:, 0]
        found["place"] = (255 * (np.array([point.pt for point in points]) + 0.5) / shape).round()
        found["size"] = np.where(mirrored, -sizes, sizes)
        found["angle"] = [round(point.angle / 360 * 256) % 256 for point in points]
    return keypoints.view(np.uint8).reshape(KEYPOINTS, -1)


def codes_of(keypoints: np.ndarray) -> np.ndarray:
    return keypoints.view(_KEYPOINT)["code"][..., 0]


def align(first: np.ndarray, second: np.ndarray, first_aspect: float, second_aspect: float) -> Alignment | None:
    """The affine map on which most keypoints of two photos agree, if it makes them overlap well."""
    ours, theirs = (points.view(_KEYPOINT)[codes_of(points) != 0, 0] for points in (first, second))
    distances = np.bitwise_count(ours["code"][:, None] ^ theirs["code"])
    nearest = (distances == distances.min(0, initial=64)) & (distances == distances.min(1, keepdims=True, initial=64))
    from_ours, from_theirs = np.nonzero(nearest & (distances <= _MOST_DIFFERING_BITS))
    if len(from_ours) < _FEWEST_MATCHES:
        return None
    matrix, matches = _fit(ours[from_ours], theirs[from_theirs], _extent(first_aspect), _extent(second_aspect))
    if not matches or not _MOST_ZOOM**-2 < abs(np.linalg.det(matrix)) < _MOST_ZOOM**2:
        return None
    linear = np.abs(matrix[:2, :2])
    is_tilted = _UPRIGHT < linear.trace() / linear.sum() < 1 - _UPRIGHT
    if is_tilted and matches < _FEWEST_IF_TILTED:
        return None
    inverse = np.linalg.inv(matrix)
    if max(_inside(_GRID, matrix).mean(), _inside(_GRID, inverse).mean()) < _LEAST_OVERLAP:
        return None
    possible = min(_inside(ours["place"] / 255, matrix).sum(), _inside(theirs["place"] / 255, inverse).sum())
    return Alignment(matrix, matches, possible)


def _fit(ours: np.ndarray, theirs: np.ndarray, our_size: np.ndarray, their_size: np.ndarray) -> tuple[np.ndarray, int]:
    """The map between pairs of keypoints, many of which are wrong, and how many agree with it."""
    flipped = (ours["size"] < 0) != (theirs["size"] < 0)
    agree = _agreeing(_as_complex(ours, our_size), _as_complex(theirs, their_size), flipped)
    if agree.sum() >= _FEWEST_MATCHES:
        our_size = our_size * [1, -1 if flipped[agree][0] else 1]
        source, target = ours["place"][agree] / 255 * our_size, theirs["place"][agree] / 255 * their_size
        estimate = cv2.estimateAffine2D if len(source) > 3 else cv2.estimateAffinePartial2D  # three fit any stretch
        matrix, inliers = estimate(source, target, ransacReprojThreshold=2, maxIters=100)
        if matrix is not None and np.isfinite(matrix).all():
            return np.vstack([matrix * [*our_size, 1] / their_size[:, None], [0, 0, 1]]), int(inliers.sum())
    return np.eye(3), 0


def _agreeing(ours: np.ndarray, theirs: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Each pair of keypoints implies a flip, turn, zoom and shift. Returns a mask of the most pairs that agree."""
    (source, source_arrow), (target, target_arrow) = np.where(flipped, ours.conj(), ours), theirs
    turn = target_arrow / source_arrow
    apart = target - target[:, None]
    agree = np.abs(apart - turn[:, None] * (source - source[:, None])) < 0.3 * np.abs(apart) + 2
    agree &= (np.abs(turn / turn[:, None] - 1) < 0.4) & (flipped == flipped[:, None])
    return agree[agree.sum(1).argmax()]


def _inside(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (np.abs(points @ matrix[:2, :2].T + matrix[:2, 2] - 0.5) < 0.5).all(1)


def _as_complex(keypoints: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Two rows: each keypoint's place in pixels, and an arrow of its size and angle."""
    arrows = np.abs(keypoints["size"]) * np.exp(2j * np.pi / 256 * keypoints["angle"])
    return np.array([keypoints["place"] @ (extent * [1, 1j] / 255), arrows])


def _extent(aspect: float) -> np.ndarray:
    """The size to which a photo is reduced: squarer than it is, so that it also matches a crop squeezed to a square."""
    return _SIDE * aspect ** np.array([0.35, -0.35])


@cache
def _waves() -> np.ndarray:
    """The 64 slowest waves over a descriptor's 4 by 4 cells and 8 angles whose signs vary from keypoint to keypoint."""
    down, across, angle = np.indices((4, 4, 8)).reshape(3, -1) * np.pi / 4
    waves = []
    for rows, columns, turns in sorted(product(range(4), repeat=3), key=lambda counts: np.square(counts).sum()):
        cells = np.cos(rows * (down + np.pi / 8)) * np.cos(columns * (across + np.pi / 8))
        if turns:
            waves.append(cells * np.sin(turns * angle))
        if rows % 2 or columns % 2:
            waves.append(cells * np.cos(turns * angle))
    return np.array(waves[:64], np.float32).T
