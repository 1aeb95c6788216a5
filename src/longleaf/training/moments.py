"""The means and spreads of features, which the class layer, the discriminant and the limits all start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

VALUES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Labelled:
    """Photos' features and classes. Subtracting `centre` and multiplying by `scale` standardises the features."""

    features: Tensor
    targets: np.ndarray
    classes: int
    centre: Tensor
    scale: Tensor

    @classmethod
    def of(cls, features: Tensor, targets: np.ndarray, classes: int) -> "Labelled":
        centre = features.mean(0)
        parts = features.split(max(1, VALUES_AT_ONCE // features.shape[1]))
        spread = (torch.stack([(part - centre).square().sum(0) for part in parts]).sum(0) / len(features)).sqrt()
        scale = 1 / (spread + 0.01 * spread.mean() + 1e-12)  # a feature that hardly varies is not blown up
        return cls(features, targets, classes, centre, scale)

    @cached_property
    def means_and_counts(self) -> tuple[Tensor, Tensor]:
        return class_means(self.features, self.targets, self.classes)


def class_means(features: Tensor, targets: np.ndarray, classes: int) -> tuple[Tensor, Tensor]:
    """The mean features of each class, and its number of photos."""
    labels = torch.from_numpy(targets).to(features.device)
    counts = torch.bincount(labels, minlength=classes)
    return features.new_zeros(classes, features.shape[1]).index_add_(0, labels, features) / counts[:, None], counts
