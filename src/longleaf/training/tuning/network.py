"""The network that is tuned, which is an encoder with a trainable head, and its optimiser."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from longleaf.encoding import Encoder
from longleaf.encoding.backbones.papers import ADDED_BLOCKS
from longleaf.encoding.device import compute_dtype
from longleaf.encoding.encoder import NECK_WIDTH, new_neck
from longleaf.encoding.precision import quick_trunk
from longleaf.estimators.head import without_standardising
from longleaf.recipes import Recipe

_WARM_UP = 0.1  # of the steps


class Network(nn.Module):
    """Takes batches of RGB pixels from 0 to 255, channels first, and gives logits."""

    def __init__(self, encoder: Encoder, head: str, classes: int) -> None:
        super().__init__()
        self.backbone, self.features = encoder.backbone, encoder.features
        self.quick_trunk = lambda: quick_trunk(encoder, self.device)  # once the trunk is frozen
        self.neck: nn.Module = nn.Identity()
        width = encoder.feature_width
        if head == "standardised":
            self.neck = nn.BatchNorm1d(width, affine=False)
        elif head == "ymuft":
            self.neck, width = new_neck(width), NECK_WIDTH
        self.class_layer = nn.Linear(width, classes)

    @property
    def device(self) -> torch.device:
        return self.class_layer.bias.device

    def changing_state(self) -> dict[str, Tensor]:
        """What tuning changes. The frozen weights can be over a gigabyte, and are loaded anew by every run."""
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: values for name, values in self.state_dict().items() if name not in frozen}

    def classify(self, features: Tensor) -> Tensor:
        return self.class_layer(self.neck(features))

    @torch.no_grad()
    def class_weights(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that classify the finished encoder's embeddings."""
        weight, bias = self.class_layer.weight.detach(), self.class_layer.bias.detach()
        if isinstance(self.neck, nn.BatchNorm1d):
            mean, variance = self.neck.get_buffer("running_mean"), self.neck.get_buffer("running_var")
            return without_standardising(weight, bias, mean, (variance + self.neck.eps).rsqrt())
        return weight, bias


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


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int, steps: int) -> None:
    share = 1.0
    if recipe.rate_schedule == "cosine":
        share = min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    for group, rate in zip(optimiser.param_groups, (recipe.learning_rate, recipe.head_learning_rate), strict=True):
        group["lr"] = rate * share


def training_mode(network: Network) -> None:
    """Put the network in training mode, but for its frozen batch norms, which keep their pretrained statistics."""
    network.train()
    for module in network.modules():
        own = list(module.parameters(recurse=False))
        if hasattr(module, "running_mean") and own and not any(parameter.requires_grad for parameter in own):
            module.eval()


def _last_share(parameters: list[torch.nn.Parameter], recipe: Recipe) -> list[torch.nn.Parameter]:
    return parameters[round(len(parameters) * (1 - recipe.tuned_share)) :]
