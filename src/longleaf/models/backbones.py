"""Backbones by name, and where their weights come from."""

import inspect
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import VisionTransformer, load_state_dict

from longleaf.errors import InputError, first_line, unknown_name
from longleaf.models.nasnet import NASNetMobile

NASNET_MOBILE = "nasnet_mobile"
_TWIN_SEED = 918_273_645  # one that no saved weights will have come from
_HOW_TO_GET_WEIGHTS = (
    "Connect to the internet once, or fetch model.safetensors from https://huggingface.co/{repository} on another "
    "computer and pass it with --weights FILE."
)


def create_backbone(name: str, image_size: int, weights: str = "random") -> Any:
    """A timm model without its class layer. `weights` is `pretrained`, `random` or the path of a file."""
    file = None if weights in ("pretrained", "random") else Path(weights)
    if file and not file.is_file():
        raise InputError(f"The weights file {file} does not exist. weights is 'pretrained', 'random' or a file.")
    config = _pretrained_config(name)
    if weights == "pretrained" and not (config and config.has_weights):
        raise InputError(
            f"No pretrained weights are published for {name}. Pass a file with --weights FILE, or train from "
            "scratch with --weights random."
        )
    # The hub's client logs each retry; the one message below says what to do.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return _nasnet(file) if name == NASNET_MOBILE else _timm_model(name, image_size, weights != "random", file)
    except Exception as error:  # the hub, safetensors and PyTorch share no error type
        cause = first_line(error)
        if file:
            raise InputError(f"{file} does not hold weights for {name}: {cause}") from error
        if weights == "random":
            raise InputError(f"{name} cannot be built for {image_size} px: {cause}") from error
        repository = config.hf_hub_id or f"timm/{name}"
        advice = _HOW_TO_GET_WEIGHTS.format(repository=repository)
        raise InputError(f"The pretrained weights of {name} could not be had. {advice} ({cause})") from error


def _pretrained_config(name: str) -> Any:
    if name == NASNET_MOBILE:
        return None
    # This also keeps `hf-hub:` and `local-dir:` names out, so that a model file cannot make timm fetch anything.
    if ":" in name or not timm.is_model(name):
        raise unknown_name("backbone", name, [*timm.list_models(), NASNET_MOBILE])
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise unknown_name("backbone", name, timm.list_pretrained(f"{name.partition('.')[0]}.*")) from error


def _timm_model(name: str, image_size: int, pretrained: bool, file: Path | None) -> Any:
    with torch.device("meta"):
        sketch: Any = timm.create_model(name, num_classes=0)
    options: dict[str, Any] = {}
    if type(sketch) is VisionTransformer and type(sketch.patch_embed) is timm.layers.PatchEmbed:
        options = {"img_size": whole_patches(image_size, sketch), "dynamic_img_size": True}
    elif sketch.pretrained_cfg.get("fixed_input_size") or "img_size" in inspect.signature(type(sketch)).parameters:
        options = {"img_size": image_size}
    create = partial(timm.create_model, name, num_classes=0, **options)
    return _from_file(create, file) if file else create(pretrained=pretrained)


def _from_file(create: Callable[..., Any], file: Path) -> Any:
    """Without a class layer, timm leaves random whatever a file lacks. A twin from the same seed shows where."""
    source, twins = {"file": str(file), "custom_load": file.suffix == ".npz"}, []
    for pretrained in (True, False):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(_TWIN_SEED)
            twins.append(create(pretrained=pretrained, pretrained_cfg_overlay=source))
    for (name, loaded), fresh in zip(twins[0].named_parameters(), twins[1].parameters(), strict=True):
        if fresh.min() < fresh.max() and torch.equal(loaded, fresh):
            raise ValueError(f"it lacks {name}")
    return twins[0]


def _nasnet(file: Path | None) -> NASNetMobile:
    backbone = NASNetMobile()
    if file:
        backbone.load_state_dict(load_state_dict(str(file), weights_only=True))
    return backbone


def is_plain_transformer(backbone: Any) -> bool:
    """A ViT that takes any whole number of patches, and whose blocks Longleaf can read one by one."""
    return type(backbone) is VisionTransformer and backbone.dynamic_img_size


def whole_patches(size: int, transformer: Any) -> int:
    patch = transformer.patch_embed.patch_size[0]
    return max(1, round(size / patch)) * patch
