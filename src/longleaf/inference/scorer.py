"""The arithmetic from pixels to calibrated scores, which `predict` runs and `export` writes out."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.errors import InputError, listed
from longleaf.inference.device import mixed_precision
from longleaf.models import Network, SavedModel
from longleaf.models.backbones import is_plain_transformer


def answering_precision(network: Network) -> AbstractContextManager[object]:
    """A transformer sums its blocks in full precision. In other networks rounding piles up and changes answers."""
    return mixed_precision(network.mean.device) if is_plain_transformer(network.backbone) else nullcontext()


class _Member(nn.Module):
    order: Tensor
    shift: Tensor

    def __init__(self, model: SavedModel, order: list[int], prior: np.ndarray | None, allowed: np.ndarray) -> None:
        super().__init__()
        self.network, self.familiarity, self.calibration = model.network, model.familiarity, model.calibration
        lean = model.calibration.lean[order] / model.calibration.temperature
        self.prior = lean if prior is None else prior
        self.register_buffer("order", torch.tensor(order))
        self.register_buffer("shift", torch.tensor(np.where(allowed, self.prior - lean, -np.inf), dtype=torch.float32))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.network.neck(features)
        logits = self.network.class_layer(inputs).index_select(1, self.order)
        return (logits / self.calibration.temperature + self.shift).log_softmax(1), self.familiarity(inputs)


class Scorer(nn.Module):
    """One model or several, with their classes in the first one's order."""

    def __init__(self, models: Sequence[SavedModel], prior: np.ndarray | None, allowed: np.ndarray, how: str) -> None:
        super().__init__()
        orders = [_order(models[0], model, number) for number, model in enumerate(models, 1)]
        self._members = [_Member(model, order, prior, allowed) for model, order in zip(models, orders, strict=True)]
        self.members, self.how = nn.ModuleList(self._members), how
        self.prior = np.mean([member.prior for member in self._members], 0)
        self.sizes = sorted({model.network.architecture.image_size for model in models})
        self.eval()

    def forward(self, pixels: Mapping[int, Tensor], *, exact: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities, strangeness and embeddings, from a batch at each of `sizes`."""
        scores, strangeness, embeddings = [], [], []
        for member in self._members:
            batch = pixels[member.network.architecture.image_size]
            with nullcontext() if exact else answering_precision(member.network):
                features = member.network.features(batch).float()
            score, distance = member(features)
            scores.append(score)
            embeddings.append(features)
            if (limit := member.calibration.unknown_above) is not None:
                strangeness.append(distance / limit)
        pooled = torch.stack(scores).mean(0) if self.how == "mean" else torch.stack(scores).amax(0)
        return pooled, torch.stack(strangeness or [0 * distance]).mean(0), torch.cat(embeddings, 1)


def _order(first: SavedModel, model: SavedModel, number: int) -> list[int]:
    classes, places = first.train_counts.keys(), {name: place for place, name in enumerate(model.train_counts)}
    if places.keys() != classes:
        sides = ((1, classes - places.keys()), (number, places.keys() - classes))
        differences = "; ".join(f"only model {who} knows {listed(sorted(names))}" for who, names in sides if names)
        raise InputError(f"The models of an ensemble must know the same classes, but {differences}.")
    return [places[name] for name in classes]
