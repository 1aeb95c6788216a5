"""A summary of a photo's middle that survives a turn by any angle: the Fourier series of five rings about the centre.

Turning a photo only shifts the phases of the series, and flipping it conjugates them. Model files hold fingerprints
made from these, so a change to any constant is a change of the file format.
"""

from functools import cache

import numpy as np

from longleaf.collection.copies.similarity import SIDE, unit

_RINGS, _ORDERS, _INNER, _OUTER = 5, 8, 0.08, 0.78  # radii are in halves of the short side
WIDTH = 2 * _ORDERS * _RINGS
_SQUARE, _ANGLES = 32, 72


def ring_series(greys: np.ndarray, aspects: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Unit vectors, photos by views by `WIDTH`, that hold complex numbers as pairs."""
    down, across = _central_part(np.minimum(1, aspects)), _central_part(np.minimum(1, 1 / aspects))
    squares = (down @ greys.astype(np.float32) @ across.mT).reshape(len(greys), -1)
    return np.stack([unit(squares @ _basis(*view.ravel().tolist())) for view in views], 1)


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
