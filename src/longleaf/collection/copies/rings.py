"""A summary of a photo's middle that survives a turn by any angle: the Fourier series of five rings about the centre.

Turning a photo only shifts the phases of the series, and flipping it conjugates them. Any other edit is roughly undone
by one of a few *views*: affine maps, 2 by 3, from the points of an unedited photo to those of the edited one. Points
are measured from the centre, in halves of the short side.

Model files hold fingerprints made from the series, so a change to any constant is a change of the file format.
"""

from functools import cache

import numpy as np

from longleaf.collection.copies.neighbours import chunks, unit
from longleaf.collection.copies.thumbnails import SIDE, Thumbnails

_RINGS = 5
_ORDERS = 8  # terms of each ring's series
WIDTH = 2 * _ORDERS * _RINGS
_INNER, _OUTER = 0.08, 0.78  # radii
_SQUARE = 32  # pixels along the central square
_ANGLES = 72  # turns that are tried


def zoomed(*zooms: float) -> np.ndarray:
    """Views for a photo that looks smaller, as when the canvas was enlarged to hold a turn."""
    return np.stack([np.eye(2, 3, dtype=np.float32) / np.float32(zoom) for zoom in zooms])


def _stretched(ratio: float, *degrees: float) -> np.ndarray:
    """Views for a shear about the centre, which is a stretch in some direction, and a turn."""
    directions = [np.array([np.cos(angle), np.sin(angle)]) for angle in np.radians(degrees)]
    squeezes = [np.eye(2) - (1 - 1 / ratio) * np.outer(direction, direction) for direction in directions]
    scale = ratio**0.25  # halfway between a shear that keeps the area and one on an enlarged canvas
    return np.pad(scale * np.array(squeezes, np.float32), [(0, 0), (0, 0), (0, 1)])


def _slanted(*slopes: float) -> np.ndarray:
    """Views for shears that keep the top or the left edge in place, as Pillow's and OpenCV's do by default."""
    across = [[[1, slope, slope], [0, 1, 0]] for slope in slopes]
    down = [[[1, 0, 0], [slope, 1, slope]] for slope in slopes]
    return np.array(across + down, np.float32)


PLAIN = zoomed(1)
_CENTRED = np.concatenate([zoomed(1, 1.15, 1.32, 1.52, 1.75), _stretched(1.35, 0, 45, 90, 135)])
# Within a collection each photo of a pair looks for the other, so a slant is needed in one direction only.
MUTUAL = np.concatenate([_CENTRED, _slanted(0.06, 0.12, 0.19)])
ONE_WAY = np.concatenate([MUTUAL, _slanted(-0.06, -0.12, -0.19)])


def ring_series(thumbnails: Thumbnails, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Unit vectors, photos by views by `WIDTH`, that hold complex numbers as pairs."""
    series = []
    for part in chunks(rows):
        aspects = thumbnails.aspects[part]
        down, across = _central_part(np.minimum(1, aspects)), _central_part(np.minimum(1, 1 / aspects))
        squares = (down @ thumbnails.greys[part].astype(np.float32) @ across.mT).reshape(len(part), -1)
        series.append(np.stack([unit(squares @ _basis(*view.ravel().tolist())) for view in views], 1))
    return np.concatenate(series)


def invariants(series: np.ndarray) -> np.ndarray:
    """Unit vectors that no turn or flip changes: for each order, the products of every two rings."""
    terms = _terms(series)
    first, second = np.triu_indices(_RINGS)
    products = terms.real[..., first] * terms.real[..., second] + terms.imag[..., first] * terms.imag[..., second]
    energy = products[..., first == second].sum(-1, keepdims=True) + 1e-9
    return unit(products * np.where(first == second, 1, np.float32(2**0.5)) / energy**0.75)


def best_turns(series: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the best correlation, and the 2 by 2 matrix that takes the target's points to the photo's."""
    ours, theirs = _terms(series), _terms(targets)
    products = np.stack([np.einsum("por,por->po", ours, other) for other in (theirs.conj(), theirs)], 1)
    angles = np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False, dtype=np.float32)
    waves = np.exp(1j * angles[:, None] * np.arange(_ORDERS, dtype=np.float32)).view(np.float32)
    correlations = (products.view(np.float32).reshape(-1, 2 * _ORDERS) @ waves.T).reshape(-1, 2 * _ANGLES)
    flipped, step = np.divmod(correlations.argmax(1), _ANGLES)
    cos, sin, mirror = np.cos(angles[step]), np.sin(angles[step]), (1 - 2 * flipped).astype(np.float32)
    return correlations.max(1), np.stack([cos, -sin * mirror, sin, cos * mirror], 1).reshape(-1, 2, 2)


def _terms(series: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(series, np.float32).view(np.complex64).reshape(-1, _ORDERS, _RINGS)


def _central_part(shares: np.ndarray) -> np.ndarray:
    """For each photo, the matrix that resamples this share of one axis of its thumbnail."""
    shares, which = np.unique(shares, return_inverse=True)
    steps = shares[:, None, None] * np.float32(SIDE / _SQUARE)
    centres = (SIDE - 1) / 2 + steps * (np.arange(_SQUARE, dtype=np.float32)[:, None] - (_SQUARE - 1) / 2)
    weights = np.maximum(0, 1 - np.abs(centres - np.arange(SIDE, dtype=np.float32)) / np.maximum(1, steps))
    return (weights / weights.sum(2, keepdims=True))[which]


@cache
def _basis(*view: float) -> np.ndarray:
    """The matrix that takes the pixels of a central square to its series under a view."""
    axis = (np.arange(_SQUARE) + 0.5) / _SQUARE * 2 - 1
    linear, shift = np.hsplit(np.reshape(view, (2, 3)), [2])
    across, down = np.linalg.solve(linear, np.reshape(np.meshgrid(axis, axis), (2, -1)) - shift)
    points = across + 1j * down
    roots, spacing = np.linspace(_INNER**0.5, _OUTER**0.5, _RINGS + 1, retstep=True)  # rings widen outwards
    rings = np.cos(np.pi / 2 * np.clip((np.abs(points) ** 0.5 - roots[:, None]) / spacing, -1, 1)) ** 2
    rings /= rings.sum(1, keepdims=True)
    terms = []
    for order in range(_ORDERS):
        waves = rings * np.exp(1j * order * np.angle(points))
        if order:
            waves -= waves.sum(1, keepdims=True) * rings  # so that brightness does not leak in through the pixel grid
        # Neighbouring rings are much alike, and low orders are strong in every photo. Even both out.
        weight = order**0.3 if order else 0.6
        terms.append(weight * np.sqrt(roots[1:, None]) * (waves[1:] - 0.8**order * waves[:-1]))
    return np.ascontiguousarray(np.concatenate(terms).T, np.complex64).view(np.float32)
