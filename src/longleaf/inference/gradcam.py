"""Grad-CAM (Selvaraju et al. 2017): where in a photo the evidence for a class lies."""

import math
from contextlib import ExitStack

import numpy as np
import torch
from matplotlib import colormaps
from PIL import Image
from torch import Tensor, nn

from longleaf.encoding import Encoder
from longleaf.encoding.device import to_device
from longleaf.errors import InputError
from longleaf.models import SavedModel


def grad_cam(model: SavedModel, pixels: np.ndarray, target: int | None = None) -> tuple[np.ndarray, int]:
    """A heat map from 0 to 1 over one view, and the class it is for: by default the answer."""
    batch = to_device(pixels[None].copy(), model.encoder.mean.device).requires_grad_()
    with torch.enable_grad():
        logits, activations = _forward(model, batch)
        target = int(logits.argmax()) if target is None else target
        # Against the mean of the classes, since a softmax ignores whatever all logits share.
        gradients = torch.autograd.grad(logits[0, target] - logits.mean(), activations)
    # Each position keeps its own gradient. Before average pooling that is Grad-CAM's mean gradient anyway, and in a
    # transformer the mean would smear the evidence over the background.
    products = torch.stack([a * g for a, g in zip(activations, gradients, strict=True)]).sum(0)
    evidence = _as_grid(model.encoder, products.detach().float().cpu()).sum(1, keepdim=True)
    heat = nn.functional.interpolate(evidence, pixels.shape[:2], mode="bilinear")[0, 0].relu()
    return (heat / heat.max().clamp_min(1e-12)).numpy(), target


def _forward(model: SavedModel, batch: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The logits, and the feature maps to explain them by."""
    encoder, backbone = model.encoder, model.encoder.backbone
    if not (hasattr(backbone, "blocks") and getattr(backbone, "num_prefix_tokens", None)):
        final = backbone.forward_features(encoder.normalised(batch))
        return model.head(encoder.neck(backbone.forward_head(final))), [final]
    # A class token reads the patches inside a block, so take them as they enter the last one.
    maps: list[Tensor] = []
    with ExitStack() as hooks:
        for block in (backbone.blocks[-1], *list(encoder.frozen_blocks)[-1:]):
            norm = block.get_submodule("norm1")
            hooks.enter_context(norm.register_forward_hook(lambda _module, _input, output: maps.append(output)))
        return model.head(encoder(batch)), maps


def _as_grid(encoder: Encoder, tensor: Tensor) -> Tensor:
    """Tokens or a channels-last map, as one photo by channels by rows by columns."""
    if tensor.ndim == 3:
        side = math.isqrt(tensor.shape[1] - getattr(encoder.backbone, "num_prefix_tokens", 0))
        return tensor[:, -side * side :].mT.unflatten(2, (side, side))
    if tensor.ndim != 4:
        raise InputError(f"{encoder.spec.backbone.architecture} has no feature map that Grad-CAM could use.")
    channels_last = getattr(encoder.backbone, "output_fmt", "NCHW") == "NHWC"
    return tensor.permute(0, 3, 1, 2) if channels_last else tensor


def overlay(photo: np.ndarray, heat: np.ndarray) -> Image.Image:
    """The photo in grey, with the heat in colour over it."""
    spread = np.asarray(Image.fromarray(heat).resize(photo.shape[1::-1], Image.Resampling.BILINEAR))
    opacity = 0.25 + 0.45 * spread[..., None]
    blend = photo.mean(2, keepdims=True) * (1 - opacity) + colormaps["inferno"](spread)[..., :3] * 255 * opacity
    return Image.fromarray(blend.round().astype(np.uint8))
