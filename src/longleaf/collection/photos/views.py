"""The squares that an encoder sees of a photo."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image

from longleaf.collection.photos.decode import central_square, extent

# Past each of these ratios of the sides, in tenths, a photo gets two more views. A 16:9 photo still has one.
LONGER_THAN = (18, 36)


@dataclass(frozen=True)
class Views:
    size: int  # the side of each view, in pixels
    whole: bool = True  # whether a long photo is seen from end to end, and not only in its centre

    def of(self, image: Image.Image) -> np.ndarray:
        """Bytes, views by `size` by `size` by 3."""
        shape = (self.size, self.size)
        return np.array([image.resize(shape, Image.Resampling.BICUBIC, box) for box in self.boxes(image)])

    def boxes(self, image: Image.Image) -> list[tuple[float, float, float, float]]:
        """Left, top, right and bottom of each view, from the first end of the photo to the other."""
        left, top, width, height = extent(image)
        short, long = sorted((width, height))
        count = 1 + 2 * sum(10 * long > tenths * short for tenths in LONGER_THAN) if self.whole else 1
        if count == 1:
            return [central_square(image)]
        length = max(short, long / count)  # squeezed, where squares would leave gaps
        starts = np.linspace(0, long - length, count)
        ends = np.minimum(starts + length, long)
        if width > height:
            return [(left + start, top, left + end, top + height) for start, end in zip(starts, ends, strict=True)]
        return [(left, top + start, left + width, top + end) for start, end in zip(starts, ends, strict=True)]


@dataclass(frozen=True)
class OpenPhoto:
    digest: bytes  # of its file; empty for a photo of which nothing may be stored
    views: Callable[[], np.ndarray]


class PhotoSource(Protocol):
    """Numbered photos. Opening one, or asking for its views, may raise `UnreadablePhoto`."""

    def opened(self, row: int) -> AbstractContextManager[OpenPhoto]: ...
