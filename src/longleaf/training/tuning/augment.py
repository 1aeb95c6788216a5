"""Augmenting whole batches on the device. Each function takes pixels from 0 to 255 and gives `size` pixels a side."""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn import functional

from longleaf.encoding.device import copy_to

Augmentation = Callable[[Tensor, int, np.random.Generator], Tensor]
_LUMA = np.array([0.299, 0.587, 0.114])


def resized(pixels: Tensor, size: int) -> Tensor:
    if size == pixels.shape[-1]:
        return pixels
    can_antialias = pixels.device.type != "mps"
    return functional.interpolate(pixels, size=size, mode="bilinear", antialias=can_antialias)


def turn(pixels: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """A rotation by any angle, a flip, and a slight zoom and shift."""
    n = len(pixels)
    view = rng.uniform(0.7, 1, n)
    stretch = np.stack([view * rng.choice([-1, 1], n), view], 1)
    return _warp(pixels, size, rng.uniform(0, math.tau, n), stretch, rng.uniform(-0.1, 0.1, (n, 2)))


def ymuft(pixels: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """Either a rotation by any angle, or a zoom of 0.5 to 2."""
    n = len(pixels)
    turned = rng.random(n) < 0.5
    view = np.where(turned, 1, 1 / rng.uniform(0.5, 2, n))
    return _warp(pixels, size, turned * rng.uniform(0, math.tau, n), np.stack([view, view], 1), np.zeros((n, 2)))


def plantclef(pixels: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """A random resized crop, any angle, a horizontal flip, and colour jitter of 0.4."""
    n = len(pixels)
    area, aspect = rng.uniform(0.08, 1, n), np.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3), n))
    sides = np.sqrt(np.stack([area * aspect, area / aspect], 1)).clip(max=1)
    shift = rng.uniform(-1, 1, (n, 2)) * (1 - sides)
    sides[:, 0] *= rng.choice([-1, 1], n)
    return _jitter(_warp(pixels, size, rng.uniform(0, math.tau, n), sides, shift), rng, 0.4)


def _warp(pixels: Tensor, size: int, angle: np.ndarray, stretch: np.ndarray, shift: np.ndarray) -> Tensor:
    rotation = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
    matrix = _like(pixels, np.concatenate([rotation * stretch[:, None], shift[..., None]], 2))
    grid = functional.affine_grid(matrix, [len(pixels), 3, size, size], align_corners=False)
    # Sampling skips pixels when it shrinks a picture, so shrink smoothly first.
    source = resized(pixels, min(pixels.shape[-1], size * 4 // 3))
    return functional.grid_sample(source, grid, padding_mode="reflection", align_corners=False)


def _jitter(pixels: Tensor, rng: np.random.Generator, strength: float) -> Tensor:
    brightness, contrast, saturation = _like(pixels, rng.uniform(1 - strength, 1 + strength, (3, len(pixels), 1, 1, 1)))
    pixels = (pixels * brightness).clamp(0, 255)
    grey = (pixels * _like(pixels, _LUMA).view(3, 1, 1)).sum(1, keepdim=True)
    mean = grey.mean((2, 3), keepdim=True)
    return (mean + contrast * (grey + saturation * (pixels - grey) - mean)).clamp(0, 255)


def _like(pixels: Tensor, values: np.ndarray) -> Tensor:
    return copy_to(values.astype(np.float32), pixels.device)


AUGMENTATIONS: dict[str, Augmentation] = {
    "none": lambda pixels, size, rng: resized(pixels, size),
    "turn": turn,
    "ymuft": ymuft,
    "plantclef": plantclef,
}
