"""Building a backbone: from its name with weights, or empty from what a model file says of it."""

import inspect
import json
import re
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from timm.models import VisionTransformer, load_state_dict
from torch.overrides import TorchFunctionMode

from longleaf.encoding.backbones import sources
from longleaf.encoding.backbones.papers import NASNetMobile
from longleaf.encoding.backbones.sources import BackboneSpec
from longleaf.errors import InputError, first_line

_CUT_SHORT = "it is cut short or damaged, as after a broken download. Download it again."
_TRANSFORMERS_KEY = re.compile(r"(^|\.)(embeddings\.patch_embeddings?|embedder\.embedder)\.")
_RANDOM_FILLS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "trunc_normal_"})
_TRUNCATING_STEPS = frozenset({"erfinv_", "mul_", "add_", "clamp_"})  # by which timm makes a uniform fill normal


def create_backbone(name: str, image_size: int, weights: str = "random") -> Any:
    """A timm model without its class layer, whose attribute `spec` is what `empty_backbone` needs to build it again.

    `name` is timm's, or `hf-hub:OWNER/REPOSITORY` or `local-dir:FOLDER` for a model in timm's or OpenCLIP's format.
    `weights` is `pretrained`, `random` or the path of a file.
    """
    file = None if weights in ("pretrained", "random") else Path(weights)
    if file and file.is_dir():
        raise InputError(
            f"{file} is a folder. Give --weights the file in it, such as model.safetensors; or, for the folder of a "
            f"timm or OpenCLIP model, pass --backbone local-dir:{file}."
        )
    if file and not file.is_file():
        raise InputError(f"The weights file {file} does not exist. weights is 'pretrained', 'random' or a file.")
    if name.startswith(sources.REPOSITORY_PREFIXES):
        repository = sources.Repository(name)
        spec, config = repository.spec, repository.pretrained_config
        if weights == "pretrained":
            file = repository.weights_file()
    else:
        config = sources.published_config(name)
        spec = sources.spec_of(name, config, {})
    if file:
        try:
            return _with_weights(spec, image_size, config | {"file": str(file), "custom_load": file.suffix == ".npz"})
        except Exception as error:  # timm, safetensors and PyTorch share no error type
            raise InputError(f"{file} does not hold weights for {name}: {_why_unloadable(file, error)}") from error
    return _pretrained(name, spec, image_size, config) if weights == "pretrained" else _new(spec, image_size)


def empty_backbone(spec: BackboneSpec, image_size: int) -> Any:
    """A backbone to load saved weights into; until then they are meaningless. Nothing is read or fetched."""
    with _Unfilled():
        return _new(spec, image_size)


def is_plain_transformer(backbone: Any) -> bool:
    """A ViT that takes any whole number of patches, and whose blocks Longleaf can read one by one."""
    return type(backbone) is VisionTransformer and backbone.dynamic_img_size


def whole_patches(size: int, transformer: Any) -> int:
    """The nearest size in pixels that is a whole number of patches."""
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
        with sources.hub_client():
            return _with_weights(spec, image_size, config)
    except Exception as error:
        repository = config.get("hf_hub_id") or f"timm/{name}"
        advice = sources.download_advice(
            f"model.safetensors from https://huggingface.co/{repository}", "--weights FILE"
        )
        raise InputError(
            f"The pretrained weights of {name} could not be had. {advice} ({first_line(error)})"
        ) from error


def _with_weights(spec: BackboneSpec, image_size: int, config: dict[str, Any]) -> Any:
    with _Unfilled():
        backbone = _build(spec, image_size, config)
    # Without a class layer, timm passes over whatever the weights lack.
    for name, parameter in backbone.named_parameters():
        if parameter.flatten()[:1].isnan().any():
            raise ValueError(f"it lacks {name}")
    return backbone


def _build(spec: BackboneSpec, image_size: int, pretrained: dict[str, Any] | None = None) -> Any:
    backbone: Any
    if spec.architecture == sources.NASNET_MOBILE:
        backbone = NASNetMobile()
        if pretrained:
            backbone.load_state_dict(load_state_dict(pretrained["file"], weights_only=True))
    else:
        # The constructor itself, since `timm.create_model` also takes arguments that open files.
        construct = timm.models.model_entrypoint(spec.architecture)
        arguments = spec.arguments | {"num_classes": 0}
        arguments |= _size_arguments(spec.architecture, json.dumps(arguments), image_size)
        backbone = construct(pretrained=bool(pretrained), pretrained_cfg=pretrained, **arguments)
    backbone.spec = spec
    return backbone


@cache
def _size_arguments(architecture: str, arguments_json: str, image_size: int) -> dict[str, Any]:
    """What the constructor must be told of the photos' size, as a sketch without weights shows."""
    with torch.device("meta"), _Unfilled():
        sketch = timm.models.model_entrypoint(architecture)(**json.loads(arguments_json))
    if type(sketch) is VisionTransformer and type(sketch.patch_embed) is timm.layers.PatchEmbed:
        return {"img_size": whole_patches(image_size, sketch), "dynamic_img_size": True}
    if sketch.pretrained_cfg.get("fixed_input_size") or "img_size" in inspect.signature(type(sketch)).parameters:
        return {"img_size": image_size}
    return {}


def _why_unloadable(file: Path, error: Exception) -> str:
    """Why loading the file raised `error`, as advice to the user."""
    try:
        with file.open("rb") as stream:
            start = stream.read(256)
    except OSError as unreadable:
        return f"it cannot be read: {unreadable.strerror}."
    if start[8:10] == b'{"':
        return _why_safetensors(file, error)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is a web page. Save the file behind that page's download button, not the page."
    if start.startswith(b"version https://git-lfs"):
        return "it is only a Git LFS pointer. Run `git lfs pull` in its repository, or download the file itself."
    if not start or (start.startswith(b"PK") and not zipfile.is_zipfile(file)):
        return _CUT_SHORT
    try:
        names = list(load_state_dict(str(file), weights_only=True))
    except Exception:  # unpickling fails in many ways
        return f"it is no file of plain PyTorch or safetensors weights ({first_line(error)})"
    return _why_names(names, error)


def _why_safetensors(file: Path, error: Exception) -> str:
    try:
        with safe_open(file, "pt") as opened:
            names, metadata = list(opened.keys()), opened.metadata() or {}
    except SafetensorError:
        return _CUT_SHORT
    if "longleaf_version" in metadata:
        return "it is a Longleaf model, which commands take as MODEL. --weights takes a backbone's own weights."
    if file.suffix != ".safetensors":
        return "it is a safetensors file, so its name must end in .safetensors."
    return _why_names(names, error)


def _why_names(names: list[str], error: Exception) -> str:
    if any(_TRANSFORMERS_KEY.search(str(name)) for name in names):
        return (
            "its layers are named for the transformers library. Take the same model's file from "
            "https://huggingface.co/timm."
        )
    detail = str(error).strip().splitlines()[:2][-1:]  # PyTorch names the first layer at fault in its second line
    return f"it is of another architecture, so name that with --backbone ({''.join(detail).strip()[:200]})"


class _Unfilled(TorchFunctionMode):
    """Within this context a random weight gets only a first value, NaN, which shows if it is never loaded.

    Memory that is never written to costs neither time nor room.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _RANDOM_FILLS:
            tensor = args[0] if args else kwargs["tensor"]
            if tensor.numel() and not tensor.is_meta:
                tensor.data[(0,) * tensor.ndim] = torch.nan
            return tensor
        if name in _TRUNCATING_STEPS and isinstance(args[0], torch.nn.Parameter):
            return args[0]
        return func(*args, **kwargs)
