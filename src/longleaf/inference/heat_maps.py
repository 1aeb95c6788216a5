"""From a model and a photo to two pictures: what the model saw, and where it found its evidence."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image

from longleaf.collection.photos.decode import decode, open_photo
from longleaf.inference.attribution import attribution
from longleaf.inference.model import Model

_LONGEST = 4  # a picture's long side, as a multiple of the `side` asked for


@dataclass(frozen=True)
class Pictures:
    seen: Image.Image  # the part of the photo that the model's views cover
    heat: np.ndarray | None  # from 0 to 1 for each pixel of `seen`; None if the backbone has no feature map

    def heat_map(self) -> Image.Image | None:
        """The photo in grey, with the heat in colour over it."""
        if self.heat is None:
            return None
        grey, opacity = np.asarray(self.seen.convert("L"))[..., None], 0.25 + 0.45 * self.heat[..., None]
        blend = grey * (1 - opacity) + colormaps["inferno"](self.heat)[..., :3] * 255 * opacity
        return Image.fromarray(blend.round().astype(np.uint8))


def draw_heat_map(model: Model, photo: str | bytes, target: int, *, side: int) -> Pictures:
    """For the class number `target`, with a short side of `side` pixels. An ensemble is explained by its first model.

    `photo` is a path or the bytes of a file. Raises `UnreadablePhoto`.
    """
    member = model.members[0]
    views = member.encoder.spec.views
    sharp = max(side, views.size)
    image = decode(photo, sharp) if isinstance(photo, bytes) else open_photo(photo, sharp)
    boxes = views.boxes(image)
    covered = (*boxes[0][:2], *boxes[-1][2:])
    lengths = np.subtract(covered[2:], covered[:2])
    width, height = np.maximum(1, lengths * min(side / lengths.min(), _LONGEST * side / lengths.max())).round()
    seen = image.resize((int(width), int(height)), Image.Resampling.BICUBIC, covered)
    if (grids := attribution(member, views.of(image), target)) is None:
        return Pictures(seen, None)
    corners = (np.reshape(boxes, (-1, 2, 2)) - covered[:2]) / lengths * seen.size
    return Pictures(seen, _heat(grids, corners.round().astype(int), seen.size))


def _heat(grids: np.ndarray, corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Each view's evidence in its place. Where views overlap it adds up, as it does in the score."""
    heat = np.zeros(size[::-1], np.float32)
    for grid, ((left, top), (right, bottom)) in zip(grids, corners, strict=True):
        above_usual = Image.fromarray(grid - max(np.median(grid), np.float32(0)))
        spread = above_usual.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
        heat[top:bottom, left:right] += np.asarray(spread)
    return heat.clip(0) / max(heat.max(), 1e-12)
