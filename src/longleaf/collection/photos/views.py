"""The squares that an encoder sees of a photo."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image

from longleaf.collection.photos.decode import extent, square_pixels

# Past each of these ratios of the sides, in tenths, a photo gets two more views. A 16:9 photo still has one.
LONGER_THAN = (18, 36)


@dataclass(frozen=True)
class Views:
    size: int  # the side of each view, in pixels
    whole: bool = True  # whether a long photo is seen from end to end, and not only in its centre

    def of(self, image: Image.Image) -> np.ndarray:
        """Bytes, views by `size` by `size` by 3."""
        left, top, width, height = extent(image)
        short, long = sorted((width, height))
        count = 1 + 2 * sum(10 * long > tenths * short for tenths in LONGER_THAN) if self.whole else 1
        if count == 1:
            return square_pixels(image, self.size)[None]
        length = max(short, long / count)  # squeezed, where squares would leave gaps
        starts = np.linspace(0, long - length, count)
        ends = np.minimum(starts + length, long)
        if width > height:
            boxes = [(left + start, top, left + end, top + height) for start, end in zip(starts, ends, strict=True)]
        else:
            boxes = [(left, top + start, left + width, top + end) for start, end in zip(starts, ends, strict=True)]
        return np.array([image.resize((self.size, self.size), Image.Resampling.BICUBIC, box) for box in boxes])


@dataclass(frozen=True)
class OpenPhoto:
    digest: bytes  # of its file; empty for a photo of which nothing may be stored
    views: Callable[[], np.ndarray]


class PhotoSource(Protocol):
    """Numbered photos. Opening one, or asking for its views, may raise `UnreadablePhoto`."""

    def opened(self, row: int) -> AbstractContextManager[OpenPhoto]: ...
