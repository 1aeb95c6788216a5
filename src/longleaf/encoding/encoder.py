"""An encoder: the views of a photo, their preprocessing, a backbone, and how an embedding is read off it."""

import copy
import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from longleaf.collection.photos.views import Views
from longleaf.encoding.backbones.build import is_plain_transformer, whole_patches
from longleaf.encoding.backbones.papers import ADDED_BLOCKS, add_block
from longleaf.encoding.backbones.sources import BackboneSpec
from longleaf.encoding.patch_covariance import AXES, PatchCovariance
from longleaf.errors import InputError, first_line
from longleaf.recipes import Recipe
from longleaf.storage.checksum import checksum

USUAL_DECAY = 0.4
_TAPPED_DEPTHS = (0.5, 0.75, 1)
_SUMMARY_WEIGHTS = {"class token": 2.0, "mean": 0.5, "spread": 1.0}
NECK_WIDTH = 256
# Run folders store the fingerprint, so this list is fixed. A further block or the covariance shows in the weights.
_FINGERPRINTED = ("backbone", "views", "non_local", "taps", "frozen_blocks", "neck")
_CELLS = 16  # a side: coarse enough that grain and noise average out
_COLOUR_WEIGHT = 8


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    """All that it takes to build an encoder again, but for its weights."""

    backbone: BackboneSpec
    views: Views
    non_local: bool = False
    channel_block: bool = False
    taps: tuple[int, ...] = ()  # the transformer blocks that are read; none means the backbone's own pooling
    covariance_axes: int = 0  # if any, the last block's patches also give their covariance, and no block their mean
    frozen_blocks: int = 0  # so many of the last blocks run twice: as tuned, and as pretrained
    neck: bool = False  # the hidden layer of the YMufT paper's head
    integers: bool = True  # whether a CPU may compute in 8 bits
    on_any_cpu: bool = False  # whether that holds for every CPU, or only for those of `precision._used_integers`


class Encoder(nn.Module):
    """Takes a batch of views, as RGB from 0 to 255 with channels first, and gives an embedding for each."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: EncoderSpec, backbone: Any) -> None:
        super().__init__()
        self.spec, self.backbone = spec, backbone
        for setting in ADDED_BLOCKS:
            if getattr(spec, setting):
                add_block(backbone, setting)
        last = backbone.blocks[-spec.frozen_blocks :] if spec.frozen_blocks else []
        self.frozen_blocks = nn.Sequential(*map(copy.deepcopy, last))
        self.covariance = PatchCovariance(backbone.embed_dim, spec.covariance_axes) if spec.covariance_axes else None
        for name, values in (("mean", spec.backbone.mean), ("std", spec.backbone.std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1) * 255, persistent=False)
        self.eval()
        self._pooled_width = 0 if spec.taps else self._measure_pooled_width()
        self.neck: nn.Module = new_neck(self.feature_width).eval() if spec.neck else nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.neck(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        """The embedding before any neck."""
        inputs = self.normalised(pixels)
        if not self.spec.taps:
            return self.backbone(inputs)
        depth = len(self.backbone.blocks)
        fork = depth - self.spec.frozen_blocks
        tokens = self._tokens_after(sorted({*self.spec.taps, fork - 1}), inputs)
        frozen = tokens[fork - 1]
        for number, block in enumerate(self.frozen_blocks, depth):
            frozen = tokens[number] = block(frozen)
        return self.pooled([self.backbone.norm(tokens[number]) for _, number in self.readings()])

    def pooled(self, readings: list[Tensor]) -> Tensor:
        """An embedding from the normalised tokens of each of the `readings`, with any number of patches."""
        parts = [part for tokens in readings for part in self._summary(tokens)]
        if self.covariance:
            parts.append(self.covariance(readings[-1][:, self.backbone.num_prefix_tokens :]))
        return torch.cat(parts, 1)

    def feature_map(self, pixels: Tensor) -> Tensor:
        """Views by rows by columns by channels: what each patch shows. It is one cell if the backbone has no map."""
        inputs, backbone = self.normalised(pixels), self.backbone
        if self.spec.taps:
            tapped = self._tokens_after(list(self.spec.taps[-2:]), inputs).values()
            features = torch.cat([backbone.norm(tokens) for tokens in tapped], 2)
        else:
            features = backbone.forward_features(inputs)
        if features.ndim == 4:
            return features if getattr(backbone, "output_fmt", "NCHW") == "NHWC" else features.movedim(1, 3)
        if features.ndim == 2:
            return features[:, None, None]
        patches = features.shape[1] - getattr(backbone, "num_prefix_tokens", 0)
        rows = max(1, round(math.sqrt(patches * inputs.shape[2] / inputs.shape[3])))
        return features[:, -rows * (patches // rows) :].unflatten(1, (rows, -1))

    def readings(self) -> list[tuple[int, int]]:
        """Each tap, in the embedding's order, with its block's number. Frozen blocks count on from the backbone's."""
        fork = len(self.backbone.blocks) - self.spec.frozen_blocks
        twins = [(tap, tap + self.spec.frozen_blocks) for tap in self.spec.taps if tap >= fork]
        return sorted([(tap, tap) for tap in self.spec.taps] + twins)

    def normalised(self, pixels: Tensor) -> Tensor:
        """A square that is no whole number of patches, as in tuning, is resized to one."""
        inputs, size = (pixels - self.mean) / self.std, pixels.shape[-1]
        if is_plain_transformer(self.backbone) and size % self.backbone.patch_embed.patch_size[0]:
            inputs = functional.interpolate(inputs, size=whole_patches(size, self.backbone), mode="bilinear")
        return inputs

    @property
    def feature_width(self) -> int:
        """The length of what `features` gives."""
        return self._pooled_width or len(self._tap_weights(1))

    @property
    def width(self) -> int:
        """The length of an embedding."""
        return NECK_WIDTH if self.spec.neck else self.feature_width

    def column_weights(self, decay: float = USUAL_DECAY) -> np.ndarray:
        """How much each column should count. Each earlier tap counts `decay` times as much as the next.

        The last block says which species a photo shows, and the earlier ones add its texture.
        """
        if self.spec.neck or not self.spec.taps:
            return np.ones(self.width, np.float32)
        return self._tap_weights(decay)

    def fingerprint(self) -> str:
        """A digest of the spec and the current weights. It says nothing of the precision that they are run in."""
        spec = {name: value for name, value in asdict(self.spec).items() if name in _FINGERPRINTED}
        if not self.spec.views.patch:  # a field that the runs of 0.4.0 lack
            del spec["views"]["patch"]
        return checksum(self.state_dict(), {"spec": json.dumps(spec)})

    def keep_frozen(self, blocks: nn.Sequential) -> None:
        """Keep the pretrained originals of the last blocks, to run beside the tuned ones."""
        self.frozen_blocks = blocks.eval()
        self.spec = replace(self.spec, frozen_blocks=len(blocks))

    def keep_neck(self, neck: nn.Module) -> None:
        self.neck = neck.eval()
        self.spec = replace(self.spec, neck=True)

    def patches(self, pixels: Tensor) -> Tensor:
        """Views by patches by channels: the patches of every tap, side by side."""
        tapped = self._tokens_after(list(self.spec.taps), self.normalised(pixels)).values()
        return torch.cat([self.backbone.norm(tokens[:, self.backbone.num_prefix_tokens :]) for tokens in tapped], 2)

    def _tokens_after(self, blocks: list[int], inputs: Tensor) -> dict[int, Tensor]:
        outputs = self.backbone.forward_intermediates(
            inputs, blocks, return_prefix_tokens=True, output_fmt="NLC", intermediates_only=True
        )
        if self.backbone.num_prefix_tokens:
            outputs = [torch.cat([prefix, patches], 1) for patches, prefix in outputs]
        return dict(zip(blocks, outputs, strict=True))

    def _summary(self, tokens: Tensor) -> list[Tensor]:
        """The class token, and the patches' mean and spread. The spread shows a small plant that the mean drowns."""
        patches = tokens[:, self.backbone.num_prefix_tokens :]
        mean = patches.mean(1)
        spread = ((patches - mean[:, None]).square().mean(1) + 1e-6).sqrt()
        parts = {"class token": tokens[:, 0], "mean": mean, "spread": spread}
        return [parts[name] for name in self._summary_names()]

    def _summary_names(self) -> list[str]:
        """Beside the covariance, the mean would only widen the embedding."""
        has = {"class token": self.backbone.has_class_token, "mean": not self.covariance, "spread": True}
        return [name for name in _SUMMARY_WEIGHTS if has[name]]

    def _tap_weights(self, decay: float) -> np.ndarray:
        """A weight for each column of `pooled`. The covariance counts as much as all the rest."""
        taps, summary = self.spec.taps[::-1], [_SUMMARY_WEIGHTS[name] for name in self._summary_names()]
        parts = [weight * decay ** taps.index(tap) for tap, _ in self.readings() for weight in summary]
        weights = np.repeat(parts, self.backbone.embed_dim)
        if self.covariance:
            weights = np.append(weights, np.full(self.covariance.width, weights.sum() / self.covariance.width))
        return weights.astype(np.float32)

    @torch.no_grad()
    def _measure_pooled_width(self) -> int:
        size = self.spec.views.size
        try:
            return self.features(torch.zeros(1, 3, size, size)).shape[1]
        except (RuntimeError, AssertionError, ValueError) as error:
            name, cause = self.spec.backbone.architecture, first_line(error)
            raise InputError(f"{name} cannot take photos of {size} px: {cause}") from error


def new_neck(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, NECK_WIDTH), nn.BatchNorm1d(NECK_WIDTH), nn.ReLU())


def new_encoder(recipe: Recipe, backbone: Any) -> Encoder:
    """The encoder of a recipe before any tuning, on a backbone from `create_backbone`."""
    taps: tuple[int, ...] = ()
    if recipe.features == "layers" and is_plain_transformer(backbone):
        taps = tuple(sorted({max(0, round(len(backbone.blocks) * share) - 1) for share in _TAPPED_DEPTHS}))
    patch = backbone.patch_embed.patch_size[0] if is_plain_transformer(backbone) else recipe.image_size
    # The covariance is known to help only there.
    is_frozen_dinov2 = "dinov2" in recipe.backbone and recipe.weights == "pretrained" and not recipe.tunes
    spec = EncoderSpec(
        backbone=backbone.spec,
        views=Views(recipe.image_size, patch=patch),
        non_local=recipe.non_local,
        channel_block=recipe.channel_block,
        taps=taps,
        covariance_axes=AXES if taps and is_frozen_dinov2 else 0,
        on_any_cpu=True,
    )
    encoder = Encoder(spec, backbone)
    if encoder.covariance:
        encoder.covariance.take_strongest(backbone.norm.weight)
    return encoder


def view_weights(pixels: Tensor, size: int) -> Tensor:
    """Weights for one photo's views, which add up to 1. They favour varied colour, which soil, sky and paper lack."""
    red, green, blue = functional.avg_pool2d(pixels, max(1, size // _CELLS)).flatten(2).unbind(1)
    light = _variance((red + green + blue) / 3)
    colour = _variance(red - green) + _variance((red + green) / 2 - blue)
    weights = (light + _COLOUR_WEIGHT * colour + 1).square()
    return weights / weights.sum()


def _variance(cells: Tensor) -> Tensor:
    return torch.square(cells - cells.mean(1, keepdim=True)).mean(1)
