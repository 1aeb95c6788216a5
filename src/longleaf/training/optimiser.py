"""Which weights train, and how fast."""

import math
from typing import Any

import torch

from longleaf.backbones.densenet import ADDED_BLOCKS
from longleaf.encoding.device import compute_dtype
from longleaf.recipes import Recipe
from longleaf.training.network import Network

_WARM_UP = 0.1


def make_optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Freeze the backbone but for its last layers. The first group of weights is pretrained, the second new."""
    added = [module for module in network.modules() if type(module) in ADDED_BLOCKS.values()]
    new_parts = [network.neck, network.class_layer, *added]
    new = [parameter for part in new_parts for parameter in part.parameters()]
    new_ids = set(map(id, new))
    pretrained = [parameter for parameter in network.backbone.parameters() if id(parameter) not in new_ids]
    tuned = _last_share(pretrained, recipe)
    network.requires_grad_(False)
    for parameter in (*tuned, *new):
        parameter.requires_grad_()
    groups = [{"params": tuned}, {"params": new}]
    shared: dict[str, Any] = {"weight_decay": recipe.weight_decay, "fused": network.device.type != "mps"}
    if recipe.optimiser == "sgd":
        if compute_dtype(network.device) == torch.float16:
            shared["fused"] = False  # fused, a first step that the scaler skips leaves the momentum uninitialised
        return torch.optim.SGD(groups, momentum=recipe.momentum, **shared)
    return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), **shared)


def tuned_blocks(transformer: Any, recipe: Recipe) -> torch.nn.Sequential:
    """The blocks that tuning changes; none, if it reaches the first, since there is then no trunk to share."""
    tuned = set(_last_share(list(transformer.parameters()), recipe))
    blocks = [block for block in transformer.blocks if tuned.intersection(block.parameters())]
    return torch.nn.Sequential(*blocks if len(blocks) < len(transformer.blocks) else ())


def _last_share(parameters: list[torch.nn.Parameter], recipe: Recipe) -> list[torch.nn.Parameter]:
    return parameters[round(len(parameters) * (1 - recipe.tuned_share)) :]


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int, steps: int) -> None:
    share = 1.0
    if recipe.rate_schedule == "cosine":
        share = min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    for group, rate in zip(optimiser.param_groups, (recipe.learning_rate, recipe.head_learning_rate), strict=True):
        group["lr"] = rate * share


def training_mode(network: Network) -> None:
    """Frozen batch norms keep their pretrained statistics."""
    network.train()
    for module in network.modules():
        own = list(module.parameters(recurse=False))
        if hasattr(module, "running_mean") and own and not any(parameter.requires_grad for parameter in own):
            module.eval()
