"""A picture as cover is learned from it: its patches' embeddings and its pixels, at the working scale.

The working scale is a *span*: how many of the picture's pixels lie along the side of a patch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from longleaf.encoding import EmbeddingEngine
from longleaf.encoding.patches import embed_patches
from longleaf.estimators.decoder import CELLS_A_PATCH, PIXELS_A_PATCH
from longleaf.estimators.patch_space import Projection

_DARK = 12  # added before the logarithm, so that the noise of shadows is no colour
_SAMPLE = 8000  # patches, for a projection
_MOST_SAMPLED_SIDE = 60  # in patches, of one picture


@dataclass(frozen=True)
class Features:
    """About 3 MB for a photo of 640 px."""

    projected: Tensor  # float16, rows by columns by the channels of a `Projection`
    pixels: Tensor  # bytes, height by width by 3

    @classmethod
    def of(
        cls, picture: Image.Image, span: float, engine: EmbeddingEngine, projection: Projection, **options: Any
    ) -> "Features":
        """The `options` are those of `embed_patches`."""
        projected = embed_patches(engine, picture, span, projection, **options).half()
        size = projected.shape[1] * PIXELS_A_PATCH, projected.shape[0] * PIXELS_A_PATCH
        return cls(projected, torch.from_numpy(np.array(picture.resize(size, Image.Resampling.BICUBIC))))

    @property
    def patches(self) -> Tensor:
        return self.projected[..., :-1]

    @property
    def cells(self) -> tuple[int, int]:
        """The height and width of its map."""
        return self.projected.shape[0] * CELLS_A_PATCH, self.projected.shape[1] * CELLS_A_PATCH

    def colours(self) -> Tensor:
        """Each cell's light, greenness and yellowness, as it is and twice blurred: nine by height by width."""
        small = cv2.resize(self.pixels.numpy(), self.cells[::-1], interpolation=cv2.INTER_AREA)
        mixing = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 1, 0], [0.5, 0.5, -1]], np.float32)
        sharp = cv2.transform(np.log(small + np.float32(_DARK)), mixing)
        blurred = [cv2.GaussianBlur(sharp, (0, 0), sigma) for sigma in (1, 2.2)]
        return torch.from_numpy(np.concatenate([sharp, *blurred], 2)).permute(2, 0, 1).contiguous()

    def at(self, places: np.ndarray) -> Tensor:
        """Pixels by columns, for a `PointClassifier`. `places` have x and y as shares of the width and height."""
        grid = torch.tensor(places[None, None] * 2 - 1, dtype=torch.float32)
        parts = (self.patches.permute(2, 0, 1).float(), self.colours())
        sampled = [functional.grid_sample(one[None], grid, padding_mode="border", align_corners=False) for one in parts]
        return torch.cat(sampled, 1)[0, :, 0].T


def fit_projection(pictures: Iterable[tuple[Image.Image, float]], engine: EmbeddingEngine) -> Projection:
    """From a dozen pictures or so, each with its span. A large one gives its middle."""
    rng, samples = np.random.default_rng(0), []
    for picture, span in pictures:
        is_large = picture.width * picture.height > (2 * _MOST_SAMPLED_SIDE * span) ** 2
        patches = embed_patches(engine, _middle(picture, _MOST_SAMPLED_SIDE * span) if is_large else picture, span)
        samples.append(patches.flatten(0, 1)[rng.permutation(patches.shape[0] * patches.shape[1])[:_SAMPLE]].half())
    return Projection().fit(torch.cat([sample[: -(-_SAMPLE // len(samples))] for sample in samples]).float())


def _middle(picture: Image.Image, side: float) -> Image.Image:
    """The central square, or as much of it as the picture has."""
    left, top = (max(0, round((length - side) / 2)) for length in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top))


def even_sample(photos: Sequence[Features], count: int, rng: np.random.Generator) -> Tensor:
    """About so many pixels from anywhere in the photos, as `Features.at` gives them, in no order."""
    pixels = torch.cat([photo.at(rng.random((-(-count // len(photos)), 2))) for photo in photos])
    return pixels[rng.permutation(len(pixels))]
