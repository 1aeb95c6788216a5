"""A backbone, a way to read features off it, and a head."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from longleaf.errors import InputError, first_line
from longleaf.models.backbones import is_plain_transformer, whole_patches
from longleaf.models.non_local import add_non_local
from longleaf.recipes import Recipe


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """All that it takes to build a network again and to feed it."""

    backbone: str
    head: str
    non_local: bool
    taps: tuple[int, ...]  # the transformer blocks that features are read from; none means the backbone's own pooling
    twin_blocks: int = 0  # so many of the last blocks run twice: as tuned, and as pretrained
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    classes: tuple[str, ...]


def _neck(head: str, width: int) -> tuple[nn.Module, int]:
    """What a head puts before its class layer, and how wide that comes out."""
    if head == "ymuft":
        return nn.Sequential(nn.Linear(width, 256), nn.BatchNorm1d(256), nn.ReLU()), 256
    return {"linear": nn.Identity(), "standardised": nn.BatchNorm1d(width, affine=False)}[head], width


class Network(nn.Module):
    """Takes batches of RGB pixels from 0 to 255, channels first, and gives logits."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture, backbone: Any) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = backbone
        if architecture.non_local:
            add_non_local(backbone)
        last = backbone.blocks[-architecture.twin_blocks :] if architecture.twin_blocks else []
        self.twin = nn.Sequential(*map(copy.deepcopy, last))
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(getattr(architecture, name)).view(3, 1, 1) * 255, persistent=False)
        self.feature_width = self._measure_width()
        self.neck, width = _neck(architecture.head, self.feature_width)
        self.class_layer = nn.Linear(width, len(architecture.classes))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.classify(self.features(pixels))

    def classify(self, features: Tensor) -> Tensor:
        return self.class_layer(self.neck(features))

    def features(self, pixels: Tensor) -> Tensor:
        x = self.normalised(pixels)
        if not self.architecture.taps:
            return self.backbone(x)
        vit, read = self.backbone, []
        x = twin = vit.norm_pre(vit._pos_embed(vit.patch_embed(x)))
        fork = len(vit.blocks) - self.architecture.twin_blocks
        for number, block in enumerate(vit.blocks):
            x = block(x)
            twin = self.twin[number - fork](twin) if number >= fork else x
            if number in self.architecture.taps:
                read += self._summary(x) + (self._summary(twin) if number >= fork else [])
        return torch.cat(read, 1)

    def _summary(self, tokens: Tensor) -> list[Tensor]:
        """The spread of the patches shows a small plant or lesion that their mean drowns in background."""
        tokens = self.backbone.norm(tokens)
        patches = tokens[:, self.backbone.num_prefix_tokens :]
        mean = patches.mean(1)
        spread = ((patches - mean[:, None]).square().mean(1) + 1e-6).sqrt()
        return [tokens[:, 0]] * self.backbone.has_class_token + [mean, spread]

    def with_twin(self, pretrained_blocks: nn.Module) -> "Network":
        """This backbone, with its last blocks as they were before tuning beside it, under a new head."""
        architecture = replace(self.architecture, twin_blocks=len(list(pretrained_blocks.children())))
        network = Network(architecture, self.backbone.cpu())
        network.twin = nn.Sequential(*pretrained_blocks.children())
        return network.to(self.mean.device).eval()

    def normalised(self, pixels: Tensor) -> Tensor:
        x = (pixels - self.mean) / self.std
        if is_plain_transformer(self.backbone) and (size := whole_patches(x.shape[-1], self.backbone)) != x.shape[-1]:
            x = nn.functional.interpolate(x, size=size, mode="bilinear")
        return x

    @torch.no_grad()
    def _measure_width(self) -> int:
        size = self.architecture.image_size
        try:
            return self.eval().features(torch.zeros(1, 3, size, size)).shape[1]
        except (RuntimeError, AssertionError, ValueError) as error:
            cause = first_line(error)
            raise InputError(f"{self.architecture.backbone} cannot take photos of {size} px: {cause}") from error


def new_network(recipe: Recipe, backbone: Any, classes: list[str]) -> Network:
    """The untrained network of a recipe, on a backbone from `create_backbone`."""
    taps: tuple[int, ...] = ()
    if recipe.features == "layers" and is_plain_transformer(backbone):
        depth = len(backbone.blocks)
        taps = tuple(sorted({max(0, round(depth * share) - 1) for share in (0.5, 0.75, 1)}))
    architecture = Architecture(
        backbone=recipe.backbone,
        head=recipe.head,
        non_local=recipe.non_local,
        taps=taps,
        image_size=recipe.image_size,
        mean=backbone.spec.mean,
        std=backbone.spec.std,
        classes=tuple(classes),
    )
    return Network(architecture, backbone)
