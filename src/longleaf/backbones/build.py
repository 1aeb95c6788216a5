"""Building a backbone: from its name with weights, or empty from what a model file says of it."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import VisionTransformer, load_state_dict
from torch.overrides import TorchFunctionMode

from longleaf.backbones.downloads import download_advice, hub_client
from longleaf.backbones.nasnet import NASNetMobile
from longleaf.backbones.repositories import Repository, is_repository_name
from longleaf.backbones.spec import NASNET_MOBILE, BackboneSpec, named_spec, published_config
from longleaf.backbones.weight_files import check_weights_file, why_unloadable
from longleaf.errors import InputError, first_line

_RANDOM_FILLS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "trunc_normal_"})


def create_backbone(name: str, image_size: int, weights: str = "random") -> Any:
    """A timm model without its class layer, whose attribute `spec` is what `empty_backbone` needs to build it again.

    `name` is timm's, or `hf-hub:OWNER/REPOSITORY` or `local-dir:FOLDER` for a model in timm's or OpenCLIP's format.
    `weights` is `pretrained`, `random` or the path of a file.
    """
    file = None if weights in ("pretrained", "random") else Path(weights)
    if file:
        check_weights_file(file)
    if is_repository_name(name):
        repository = Repository(name)
        spec, config = repository.spec, repository.pretrained_config
        if weights == "pretrained":
            file = repository.weights_file()
    else:
        spec, config = named_spec(name), published_config(name)
    if file:
        try:
            return _with_weights(spec, image_size, config, file)
        except Exception as error:  # timm, safetensors and PyTorch share no error type
            raise InputError(f"{file} does not hold weights for {name}: {why_unloadable(file, error)}") from error
    return _pretrained(name, spec, image_size, config) if weights == "pretrained" else _new(spec, image_size)


def empty_backbone(spec: BackboneSpec, image_size: int) -> Any:
    """A backbone to load saved weights into; until then they are NaN. Nothing is read or fetched."""
    with _NanForRandom():
        return _new(spec, image_size)


def is_plain_transformer(backbone: Any) -> bool:
    """A ViT that takes any whole number of patches, and whose blocks Longleaf can read one by one."""
    return type(backbone) is VisionTransformer and backbone.dynamic_img_size


def whole_patches(size: int, transformer: Any) -> int:
    patch = transformer.patch_embed.patch_size[0]
    return max(1, round(size / patch)) * patch


def _new(spec: BackboneSpec, image_size: int) -> Any:
    try:
        return _build(spec, image_size)
    except Exception as error:  # each of timm's families fails in its own way
        raise InputError(f"{spec.architecture} cannot be built for {image_size} px: {first_line(error)}") from error


def _pretrained(name: str, spec: BackboneSpec, image_size: int, config: dict[str, Any]) -> Any:
    if not (config.get("hf_hub_id") or config.get("url")):
        raise InputError(
            f"No pretrained weights are published for {name}. Pass a file with --weights FILE, or train from "
            "scratch with --weights random."
        )
    try:
        with hub_client():
            return _with_weights(spec, image_size, config, None)
    except Exception as error:
        repository = config.get("hf_hub_id") or f"timm/{name}"
        advice = download_advice(f"model.safetensors from https://huggingface.co/{repository}", "--weights FILE")
        raise InputError(
            f"The pretrained weights of {name} could not be had. {advice} ({first_line(error)})"
        ) from error


def _with_weights(spec: BackboneSpec, image_size: int, config: dict[str, Any], file: Path | None) -> Any:
    if file:
        config = config | {"file": str(file), "custom_load": file.suffix == ".npz"}
    with _NanForRandom():
        backbone = _build(spec, image_size, config)
    # Without a class layer, timm passes over whatever the weights lack.
    for name, parameter in backbone.named_parameters():
        if parameter.flatten()[:1].isnan().any():
            raise ValueError(f"it lacks {name}")
    return backbone


def _build(spec: BackboneSpec, image_size: int, pretrained: dict[str, Any] | None = None) -> Any:
    backbone: Any
    if spec.architecture == NASNET_MOBILE:
        backbone = NASNetMobile()
        if pretrained:
            backbone.load_state_dict(load_state_dict(pretrained["file"], weights_only=True))
    else:
        # The constructor itself, since `timm.create_model` also takes arguments that open files.
        construct = timm.models.model_entrypoint(spec.architecture)
        arguments = spec.arguments | {"num_classes": 0}
        with torch.device("meta"):
            sketch = construct(**arguments)
        arguments |= _size_arguments(sketch, image_size)
        backbone = construct(pretrained=bool(pretrained), pretrained_cfg=pretrained, **arguments)
    backbone.spec = spec
    return backbone


def _size_arguments(sketch: Any, image_size: int) -> dict[str, Any]:
    if type(sketch) is VisionTransformer and type(sketch.patch_embed) is timm.layers.PatchEmbed:
        return {"img_size": whole_patches(image_size, sketch), "dynamic_img_size": True}
    if sketch.pretrained_cfg.get("fixed_input_size") or "img_size" in inspect.signature(type(sketch)).parameters:
        return {"img_size": image_size}
    return {}


class _NanForRandom(TorchFunctionMode):
    """Within this context new weights start as NaN, which is quicker than random and shows what was never loaded."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _RANDOM_FILLS:
            tensor = args[0] if args else kwargs["tensor"]
            tensor.data.fill_(torch.nan)
            return tensor
        if name == "erfinv_":  # the slow step of timm's truncated normal
            return args[0]
        return func(*args, **kwargs)
