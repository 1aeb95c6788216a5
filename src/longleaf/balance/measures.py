"""The two measures of imbalance of the YMufT paper (doi:10.3390/app11083331)."""

import numpy as np
from numpy.typing import ArrayLike


def balance_error(counts: ArrayLike) -> float:
    """The gap between the largest and the smallest class, as a share of all photos.

    Args:
        counts: The number of photos of each class, of shape (classes,).

    Returns:
        From 0, for even classes, to 1.

    Examples:
        >>> balance_error([70, 20, 10])
        0.6
    """
    sizes = np.asarray(counts)
    return float((sizes.max() - sizes.min()) / sizes.sum())


def relative_entropy(counts: ArrayLike) -> float:
    """How far the class sizes are from even, in bits.

    Args:
        counts: The number of photos of each class, of shape (classes,).

    Returns:
        From 0, for even classes, to log2(classes).

    Examples:
        >>> relative_entropy([5, 5, 0, 0])
        1.0
    """
    sizes = np.asarray(counts)
    shares = sizes[sizes > 0] / sizes.sum()
    return max(0.0, float(np.log2(len(sizes)) + shares @ np.log2(shares)))
