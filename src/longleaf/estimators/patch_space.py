"""The embeddings of patches in few columns, and how unlike the training photos a patch is."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

_COLUMNS, _SPARE_COLUMNS = 256, 16
_WHITENING = 0.6  # 1 would give all columns one variance
_NEIGHBOURHOODS = (5, 15)  # patches a side
# A limit is so many times the distance that most patches stay within, in most known photos. If it went by all of
# them, a boot in a few photos would let every foreign scene pass.
_MARGINS, _MOST_PATCHES, _MOST_PHOTOS = (1.2, 1.12), 0.75, 0.9
# As shares of a patch's usual length. After photos that are all alike, a large lesion would else be unknown.
_LEAST_LIMITS = (0.67, 0.575)
_SWAY = 1.2  # how much stranger its scene can make a patch, or a strange thing would taint all around it
_PATCHES_AT_ONCE = 4096


class Projection(nn.Module):
    """The principal components of standardised embeddings, partly whitened.

    One further column has the length of all that they leave out, which is what gives a strange patch away.
    """

    centre: Tensor
    scale: Tensor
    axes: Tensor
    weights: Tensor  # that give the columns a mean variance of 1

    def fit(self, patches: Tensor) -> Self:
        """From a sample, patches by channels. No labels are needed."""
        centre, spread = patches.mean(0), patches.std(0, correction=0)
        scale = 1 / (spread + 0.01 * spread.mean() + 1e-6)
        columns = min(_COLUMNS, *patches.shape)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            rank = min(columns + _SPARE_COLUMNS, *patches.shape)
            _, lengths, axes = torch.svd_lowrank((patches - centre) * scale, rank)
        spreads = (lengths[:columns] / len(patches) ** 0.5).clamp_min(1e-2)
        weights = spreads**-_WHITENING / (spreads ** (1 - _WHITENING)).square().mean().sqrt()
        return self.keep(centre=centre, scale=scale, axes=axes[:, :columns].contiguous(), weights=weights)

    def keep(self, **tensors: Tensor) -> Self:
        for name in ("centre", "scale", "axes", "weights"):
            self.register_buffer(name, tensors[name])
        return self

    def forward(self, patches: Tensor) -> Tensor:
        standard = (patches - self.centre) * self.scale
        along = standard @ self.axes
        rest = (standard.square().sum(-1, keepdim=True) - along.square().sum(-1, keepdim=True)).clamp_min(0).sqrt()
        return torch.cat([along * self.weights, rest * self.weights[-1]], -1)


class PatchNovelty(nn.Module):
    """The distance to the nearest of some training patches, as in PatchCore (Roth et al. 2022). Above 1 is unknown.

    It takes what a `Projection` gives. One odd patch means nothing, so distances are averaged: over a few patches to
    find a strange thing, and over many to find a strange scene.
    """

    scale: Tensor  # which undoes the whitening
    examples: Tensor
    limits: Tensor  # for each neighbourhood

    def fit(self, projection: Projection, examples: Tensor, owners: Tensor, known: list[tuple[Tensor, int]]) -> Self:
        """`known` are grids of patches with their owners. Each is measured against other owners' `examples`."""
        scale = 1 / torch.cat([projection.weights, projection.weights[-1:]])
        distances = []
        for grid, owner in known:
            others = examples[owners != owner] if (owners != owner).any() else examples
            distances.append(_distances(grid * scale, others * scale).flatten(1).quantile(_MOST_PATCHES, 1))
        usual = torch.stack(distances).quantile(_MOST_PHOTOS, 0, interpolation="nearest")
        least = torch.tensor(_LEAST_LIMITS) * (examples * scale).norm(dim=1).median().clamp_min(1e-6)
        limits = (torch.tensor(_MARGINS) * usual).clamp_min(least)
        return self.keep(scale=scale, examples=examples.half(), limits=limits)

    def keep(self, **tensors: Tensor) -> Self:
        for name in ("scale", "examples", "limits"):
            self.register_buffer(name, tensors[name])
        return self

    def forward(self, grid: Tensor) -> Tensor:
        """Rows by columns, from rows by columns by channels."""
        near, far = _distances(grid * self.scale, self.examples * self.scale) / self.limits[:, None, None]
        return torch.maximum(near, torch.minimum(far, _SWAY * near))


def _distances(grid: Tensor, examples: Tensor) -> Tensor:
    """For each neighbourhood, rows by columns: how far off the nearest example's line, times one less the cosine.

    What the projection leaves out of two patches is taken to have nothing in common.
    """
    patches, known = grid.flatten(0, 1), functional.normalize(examples)[:, :-1]
    parts = [patches] if torch.compiler.is_compiling() else patches.split(_PATCHES_AT_ONCE)
    along = torch.cat([(part[:, :-1] @ known.T).amax(1) for part in parts])
    squares = patches.square().sum(1).clamp_min(1e-12)
    distances = (squares - along.square()).clamp_min(0).sqrt() * (1 - along / squares.sqrt())
    distances = distances.reshape(1, 1, *grid.shape[:2])
    means = [functional.avg_pool2d(distances, side, 1, side // 2, count_include_pad=False) for side in _NEIGHBOURHOODS]
    return torch.cat(means)[:, 0]
