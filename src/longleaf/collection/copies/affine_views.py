"""The ways in which a photo is looked at, so that one of them roughly undoes an edit other than a turn or a flip.

A view is an affine map, 2 by 3, from the points of an unedited photo to those of the edited one. Points are measured
from the centre, in halves of the short side.
"""

import numpy as np


def zoomed(*zooms: float) -> np.ndarray:
    """For a photo that looks smaller, as when the canvas was enlarged to hold a turn."""
    return np.stack([np.eye(2, 3, dtype=np.float32) / np.float32(zoom) for zoom in zooms])


def _stretched(ratio: float, *degrees: float) -> np.ndarray:
    """A shear about the centre is a stretch in some direction, and a turn."""
    directions = [np.array([np.cos(angle), np.sin(angle)]) for angle in np.radians(degrees)]
    squeezes = [np.eye(2) - (1 - 1 / ratio) * np.outer(direction, direction) for direction in directions]
    scale = ratio**0.25  # halfway between a shear that keeps the area and one on an enlarged canvas
    return np.pad(scale * np.array(squeezes, np.float32), [(0, 0), (0, 0), (0, 1)])


def _slanted(*slopes: float) -> np.ndarray:
    """Shears that keep the top or the left edge in place, as Pillow's and OpenCV's do unless told otherwise."""
    across = [[[1, slope, slope], [0, 1, 0]] for slope in slopes]
    down = [[[1, 0, 0], [slope, 1, slope]] for slope in slopes]
    return np.array(across + down, np.float32)


PLAIN = zoomed(1)
_CENTRED = np.concatenate([zoomed(1, 1.15, 1.32, 1.52, 1.75), _stretched(1.35, 0, 45, 90, 135)])
# Within a collection each photo of a pair looks for the other, so a slant is needed in one direction only.
MUTUAL = np.concatenate([_CENTRED, _slanted(0.06, 0.12, 0.19)])
ONE_WAY = np.concatenate([MUTUAL, _slanted(-0.06, -0.12, -0.19)])
