"""A backbone as plain data, for the model file."""

from dataclasses import dataclass, field
from typing import Any

import timm

from longleaf.errors import InputError, listed, unknown_name

NASNET_MOBILE = "nasnet_mobile"
_NASNET_CONFIG = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}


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


def named_spec(name: str) -> BackboneSpec:
    """The spec of one of timm's own names, with or without the tag of its weights."""
    config = published_config(name)
    return BackboneSpec(architecture=name.partition(".")[0], mean=tuple(config["mean"]), std=tuple(config["std"]))


def published_config(name: str) -> dict[str, Any]:
    """What timm knows of a name's pretrained weights."""
    if name == NASNET_MOBILE:
        return _NASNET_CONFIG
    if not timm.is_model(name):
        raise _unknown_backbone(name)
    try:
        return (timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).to_dict()
    except RuntimeError as error:
        raise unknown_name("backbone", name, timm.list_pretrained(f"{name.partition('.')[0]}.*")) from error


def _unknown_backbone(name: str) -> InputError:
    if "/" in name and ":" not in name:
        return InputError(f"Unknown backbone '{name}'. Put hf-hub: before a repository, or local-dir: before a folder.")
    return unknown_name("backbone", name, [*timm.list_models(), NASNET_MOBILE])
