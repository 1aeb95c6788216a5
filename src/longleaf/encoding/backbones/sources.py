"""What a backbone's name stands for: a model that timm lists, or a repository on the Hub or in a folder."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import getproxies

import huggingface_hub
import timm
from huggingface_hub.errors import EntryNotFoundError
from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from longleaf.errors import InputError, first_line, listed, unknown_name
from longleaf.storage.files import read_bytes

NASNET_MOBILE = "nasnet_mobile"
REPOSITORY_PREFIXES = ("hf-hub:", "local-dir:")
_TIMM_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
# The settings of OpenCLIP's own ViT that timm's can follow, or that matter only in training.
_OPEN_CLIP_VIT = {"image_size", "layers", "width", "head_width", "mlp_ratio", "patch_size", "patch_dropout"}
_OPEN_CLIP_DEFAULTS = {"pool_type": "tok", "pos_embed_type": "learnable"}


@dataclass(frozen=True, kw_only=True)
class BackboneSpec:
    """All that it takes to build a backbone again, offline. It holds only JSON values, and names no weights."""

    architecture: str  # timm's name without its tag, or nasnet_mobile
    arguments: dict[str, Any] = field(default_factory=dict)  # for timm's constructor
    mean: tuple[float, ...]  # of the pixels that the weights were trained on, from 0 to 1
    std: tuple[float, ...]

    def __post_init__(self) -> None:
        """A spec may come from a stranger's model file, which must not be able to make timm fetch anything."""
        is_timms = timm.is_model(self.architecture) and "." not in self.architecture
        if not (is_timms or self.architecture == NASNET_MOBILE):
            raise _unknown_backbone(self.architecture)
        if loading := [name for name in self.arguments if name.startswith("pretrained")]:
            raise InputError(f"A backbone's arguments cannot hold {listed(loading)}.")


def spec_of(name: str, config: dict[str, Any], arguments: dict[str, Any]) -> BackboneSpec:
    mean, std = tuple(config["mean"]), tuple(config["std"])
    return BackboneSpec(architecture=name.partition(".")[0], arguments=arguments, mean=mean, std=std)


def published_config(name: str) -> dict[str, Any]:
    """What timm knows of a name's pretrained weights."""
    if name == NASNET_MOBILE:
        return {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
    if not timm.is_model(name):
        raise _unknown_backbone(name)
    try:
        return (timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).to_dict()
    except RuntimeError as error:
        raise unknown_name("backbone", name, timm.list_pretrained(f"{name.partition('.')[0]}.*")) from error


@contextmanager
def hub_client() -> Iterator[None]:
    """Let the hub's client work quietly, with the proxy that the computer is set up for."""
    # It logs each retry, where one message is to say what to do.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # Linux desktops write a SOCKS proxy as socks://, which the client refuses even for files that it has already.
    proxies = {
        name: url for name, url in os.environ.items() if name.lower().endswith("_proxy") and url.startswith("socks://")
    }
    os.environ.update({name: url.replace("socks://", "socks5://", 1) for name, url in proxies.items()})
    try:
        yield
    finally:
        os.environ.update(proxies)


def download_advice(files: str, option: str) -> str:
    if getproxies().keys() & {"https", "all"}:
        connect = "Check the proxy in HTTPS_PROXY or ALL_PROXY (some also need HF_HUB_DISABLE_XET=1)"
    else:
        connect = "Connect to the internet once (behind a proxy, set HTTPS_PROXY)"
    return f"{connect}, or fetch {files} on another computer and pass {option}."


class Repository:
    """A model in timm's or OpenCLIP's format. Only its JSON and its weights are read, so none of its code runs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._source, _, self._place = name.partition(":")
        self._download_error = ""
        try:
            if "architecture" in (config := self._json("config.json")):
                self.spec, self.pretrained_config = _from_timm(config)
                self._weights_names = _TIMM_WEIGHTS
            elif open_clip_config := self._json("open_clip_config.json"):
                self.spec, self.pretrained_config = _from_open_clip(open_clip_config)
                self._weights_names = _OPEN_CLIP_WEIGHTS
            elif config:
                raise InputError(
                    f"{name} is made for another library, such as transformers. Longleaf reads timm's and OpenCLIP's "
                    "models; look for the same one at https://huggingface.co/timm."
                )
            else:
                raise self._lacks(("config.json", "open_clip_config.json"))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            raise InputError(f"The configuration of {name} is damaged: {first_line(error)}") from error

    def weights_file(self) -> Path:
        for file_name in self._weights_names:
            if file := self._file(file_name):
                return file
        raise self._lacks(self._weights_names)

    def _json(self, file_name: str) -> dict[str, Any]:
        file = self._file(file_name)
        return json.loads(read_bytes(file, most_mb=64)) if file else {}

    def _file(self, file_name: str) -> Path | None:
        if self._source == "local-dir":
            file = Path(self._place).expanduser() / file_name
            return file if file.is_file() else None
        repository, _, revision = self._place.partition("@")
        try:
            with hub_client():
                return Path(huggingface_hub.hf_hub_download(repository, file_name, revision=revision or None))
        except EntryNotFoundError as error:
            if isinstance(error, FileNotFoundError):  # the hub is out of reach, but the next file may be in the cache
                self._download_error = first_line(error)
            return None
        except Exception as error:  # the hub's client and its transports share no error type
            raise self._out_of_reach(first_line(error)) from error

    def _lacks(self, file_names: tuple[str, ...]) -> InputError:
        if self._download_error:
            return self._out_of_reach(self._download_error)
        return InputError(f"{self._name} has none of {listed(file_names)}.")

    def _out_of_reach(self, cause: str) -> InputError:
        advice = download_advice("the repository's files", "--backbone local-dir:FOLDER")
        return InputError(f"{self._name} could not be had, so check the name. {advice} ({cause})")


def _from_timm(config: dict[str, Any]) -> tuple[BackboneSpec, dict[str, Any]]:
    given = config.get("pretrained_cfg", config)
    facts = {key: tuple(given[key]) for key in ("mean", "std", "input_size") if key in given}
    return _described(config["architecture"], config.get("model_args") or {}, facts)


def _from_open_clip(config: dict[str, Any]) -> tuple[BackboneSpec, dict[str, Any]]:
    """The image tower alone, without its projection onto text. timm converts the weights as it loads them."""
    model, pixels = config["model_cfg"], config.get("preprocess_cfg", {})
    tower = model["vision_cfg"]
    size = tower.get("image_size", 224)
    facts = {
        "mean": tuple(pixels.get("mean", OPENAI_CLIP_MEAN)),
        "std": tuple(pixels.get("std", OPENAI_CLIP_STD)),
        "input_size": (3, size, size) if isinstance(size, int) else (3, *size),
    }
    if architecture := tower.get("timm_model_name"):
        pooling = tower.get("timm_pool", "avg")
        return _described(architecture, {"global_pool": pooling} if pooling in ("avg", "token", "map") else {}, facts)
    if isinstance(tower.get("layers"), list):
        raise InputError("Longleaf cannot rebuild OpenCLIP's own ResNets. Choose a ViT, or a model with a timm tower.")
    changed = [key for key, value in tower.items() if value and value != _OPEN_CLIP_DEFAULTS.get(key)]
    if unusual := [key for key in changed if key not in _OPEN_CLIP_VIT and not key.startswith("timm_")]:
        raise InputError(f"Longleaf cannot rebuild an OpenCLIP ViT that sets {listed(unusual)}.")
    width = tower.get("width", 768)
    arguments = {
        "patch_size": tower.get("patch_size", 16),
        "embed_dim": width,
        "depth": tower.get("layers", 12),
        "num_heads": width // tower.get("head_width", 64),
        "mlp_ratio": tower.get("mlp_ratio", 4.0),
        "act_layer": "quick_gelu" if model.get("quick_gelu") else "gelu",
    }
    return _described("vit_base_patch16_clip_224", arguments, facts)


def _described(name: str, arguments: dict[str, Any], facts: dict[str, Any]) -> tuple[BackboneSpec, dict[str, Any]]:
    # A number of classes other than the backbone's 0 makes timm drop whatever class layer the weights have.
    config: dict[str, Any] = published_config(name) | facts | {"num_classes": 1}
    return spec_of(name, config, arguments), config


def _unknown_backbone(name: str) -> InputError:
    if "/" in name and ":" not in name:
        return InputError(f"Unknown backbone '{name}'. Put hf-hub: before a repository, or local-dir: before a folder.")
    return unknown_name("backbone", name, [*timm.list_models(), NASNET_MOBILE])
