"""A small convolutional network from patches and pixels to a map, and its training on crops.

The patches say what a thing is, and a shallow branch on the pixels says where it ends.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

PIXELS_A_PATCH, CELLS_A_PATCH = 16, 8  # along a side: of the pixels that it takes, and of the map that it gives
REACH = 4  # in patches: nothing further away changes a cell
_WIDTHS = (16, 32, 48, 96)  # from the finest level to the patches
_DROPOUT = 0.3
_CROP, _BATCH = 8, 12  # patches a side, and crops
_AROUND_A_CLASS = 0.5  # the share of crops that lie around a class that is drawn evenly, so that the rare ones are seen
_LIGHT, _TINT = 0.15, 0.04  # how much they vary
_RATE, _WEIGHT_DECAY = 4e-3, 0.05
_DICE_SMOOTHING = 10  # in cells
Turn = Callable[[Tensor], Tensor]
Drop = Callable[[Tensor, Sequence[int]], Tensor]  # dropout, with the shape of its mask


class Painted(NamedTuple):
    """A photo to learn from."""

    patches: Tensor  # rows by columns by channels
    pixels: Tensor  # bytes, height by width by 3
    cells: Tensor  # bytes: each cell's class. A number beyond the classes leaves it out


class Decoder(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        fine, middle, coarse, wide = _WIDTHS
        self.down = nn.ModuleList(
            [_halving(3, fine), nn.Sequential(_halving(fine, middle), _layer(middle, middle)), _halving(middle, coarse)]
        )
        self.narrow, self.narrower = _layer(channels, 2 * wide, 1), _layer(2 * wide, wide, 1)
        self.context = _layer(wide, wide)
        self.quarters = nn.Sequential(nn.Conv2d(wide, 4 * coarse, 1), nn.PixelShuffle(2))
        self.up = nn.ModuleList([_doubling(coarse, middle), _doubling(middle, fine)])
        self.by_cell = nn.Sequential(_layer(fine, fine), nn.Conv2d(fine, classes, 1))
        self.by_patch = nn.Conv2d(wide, classes, 1)

    def forward(
        self, patches: Tensor, pixels: Tensor, turn: Turn = lambda grid: grid, drop: Drop = lambda grid, _: grid
    ) -> Tensor:
        """Logits for each cell. All are batches with channels first, and pixels run from 0 to 255.

        With a `turn`, the map is that of the turned pixels. An embedding knows where in its patch a thing lies, so
        the patches are turned only once that is read from them.
        """
        levels = [turn(pixels) / 64 - 2]
        for step in self.down:
            levels.append(step(levels[-1]))
        patches = self.narrow(drop(patches, patches.shape))
        patches = self.narrower(drop(patches, (*patches.shape[:2], 1, 1)))
        patches = patches + self.context(patches)
        grid = turn(self.quarters(patches))
        for step in self.up:
            grid = step(levels.pop() + grid)
        blunt = functional.interpolate(turn(self.by_patch(patches)), scale_factor=CELLS_A_PATCH, mode="bilinear")
        return self.by_cell(levels.pop() + grid) + blunt

    def learning(self, photos: Sequence[Painted], steps: int, seed: int, *, in_bfloat16: bool) -> Iterator[int]:
        """Step by step, minimise cross-entropy plus the Dice loss, which counts a rare class as a common one."""
        device, rng = self.by_patch.weight.device, np.random.default_rng(seed)
        optimiser = torch.optim.AdamW(self.train().parameters(), _RATE, weight_decay=_WEIGHT_DECAY, fused=True)
        rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min(10 * (n + 1), steps - n) / steps)
        batches = _batches(photos, self.by_patch.out_channels, rng)
        for step in range(steps):
            patches, pixels, cells = (part.to(device) for part in next(batches))
            turn = _random_turn(rng)
            with torch.autocast(device.type, torch.bfloat16, in_bfloat16):
                logits = self(patches, pixels, turn, partial(_dropped, rng))
            _loss(logits.float().contiguous(), turn(cells)).backward()
            optimiser.step()
            optimiser.zero_grad()
            rates.step()
            yield step


def _layer(before: int, after: int, side: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def _halving(before: int, after: int) -> nn.Module:
    return _layer(before, after, side=4, stride=2)  # an even side keeps the map centred on its pixels


def _doubling(before: int, after: int) -> nn.Module:
    return nn.Sequential(
        _layer(before, before), nn.Conv2d(before, after, 1), nn.Upsample(scale_factor=2, mode="bilinear")
    )


def _batches(photos: Sequence[Painted], classes: int, rng: np.random.Generator) -> Iterator[Painted]:
    """Crops without end, with channels first."""
    side = min(_CROP, *(length for photo in photos for length in photo.patches.shape[:2]))
    by_class = [found for place in range(classes) if len(found := _patches_with(photos, place))]
    anywhere = np.concatenate(by_class)
    while True:
        crops = []
        for _ in range(_BATCH):
            choices = by_class[rng.integers(len(by_class))] if rng.random() < _AROUND_A_CLASS else anywhere
            number, *place = choices[rng.integers(len(choices))]
            photo = photos[number]
            top, left = np.clip(place - rng.integers(side, size=2), 0, np.array(photo.patches.shape[:2]) - side)
            parts = zip(photo, (1, PIXELS_A_PATCH, CELLS_A_PATCH), strict=True)
            crops.append([part[top * n : (top + side) * n, left * n : (left + side) * n] for part, n in parts])
        patches, pixels, cells = map(torch.stack, zip(*crops, strict=True))
        gains = torch.tensor(rng.normal(1, _LIGHT, (_BATCH, 1, 1, 1)) + rng.normal(0, _TINT, (_BATCH, 1, 1, 3)))
        yield Painted(patches.float().permute(0, 3, 1, 2), (pixels * gains.float()).permute(0, 3, 1, 2), cells)


def _patches_with(photos: Sequence[Painted], place: int) -> np.ndarray:
    """The photo, row and column of each patch that shows some of a class."""
    found = []
    for number, (patches, _, cells) in enumerate(photos):
        shown = (cells.numpy() == place).reshape(len(patches), CELLS_A_PATCH, -1).any(1)
        places = np.argwhere(shown.reshape(len(patches), -1, CELLS_A_PATCH).any(2))
        found.append(np.insert(places, 0, number, 1).astype(np.int32))
    return np.concatenate(found)


def _random_turn(rng: np.random.Generator) -> Turn:
    flipped, is_swapped = [axis for axis in (-1, -2) if rng.random() < 0.5], rng.random() < 0.5

    def turn(grid: Tensor) -> Tensor:
        grid = grid.flip(flipped).mT if is_swapped else grid.flip(flipped)
        return grid.contiguous(memory_format=torch.channels_last) if grid.ndim == 4 and grid.is_cpu else grid

    return turn


def _dropped(rng: np.random.Generator, grid: Tensor, shape: Sequence[int]) -> Tensor:
    """PyTorch's own dropout draws from a generator that all threads share, so a seed would not repeat it."""
    kept = torch.from_numpy(rng.random(shape, np.float32) >= _DROPOUT).to(grid)
    return grid * kept / (1 - _DROPOUT)


def _loss(logits: Tensor, cells: Tensor) -> Tensor:
    truth = (cells[:, None] == torch.arange(logits.shape[1], device=cells.device)[:, None, None]).float()
    log_chances = logits.log_softmax(1)
    chances = log_chances.exp() * truth.sum(1, keepdim=True)
    both, either = ((part).sum((0, 2, 3)) + _DICE_SMOOTHING for part in (2 * chances * truth, chances + truth))
    return 1 - (both / either).mean() - (log_chances * truth).sum() / truth.sum().clamp_min(1)
