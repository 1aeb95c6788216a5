"""A head is a linear layer from embeddings to a logit for each class. Heads differ only in how they are fitted."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.estimators.scatter import Scaling

_LOGITS_AT_ONCE = 2**23


class LinearHead(nn.Module):
    """Logits from embeddings. A subclass gives `fit`, which ends in `keep`.

    It is a PyTorch module, so that the same arithmetic runs on a GPU and is written into ONNX.
    """

    weight: Tensor  # classes by columns
    bias: Tensor
    log_prior: np.ndarray  # what the logits carry: zero if they take all classes as equally likely

    def __init__(self, scaling: Scaling | None = None) -> None:
        """Without a `scaling`, `fit` standardises each column."""
        super().__init__()
        self.scaling = scaling

    def fit(self, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Learn from float32 `embeddings`, photos by columns.

        `targets` number the classes from 0, each of which needs a photo; -1 leaves a photo out. `weights` say how
        much each photo counts among its classmates.
        """
        raise NotImplementedError

    def keep(self, weight: np.ndarray, bias: np.ndarray, log_prior: np.ndarray | None = None) -> Self:
        self.register_buffer("weight", torch.tensor(weight, dtype=torch.float32).contiguous())
        self.register_buffer("bias", torch.tensor(bias, dtype=torch.float32))
        self.log_prior = np.zeros(len(bias)) if log_prior is None else log_prior
        return self

    def forward(self, embeddings: Tensor) -> Tensor:
        return torch.addmm(self.bias, embeddings, self.weight.T)

    def decision_function(self, embeddings: np.ndarray) -> np.ndarray:
        """The logits, photos by classes."""
        return self(torch.from_numpy(embeddings).to(self.bias.device)).cpu().numpy()

    def predict(self, embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The likeliest class at each of `rows`, without ever holding the logits of them all."""
        step = max(1, _LOGITS_AT_ONCE // max(self.weight.shape))
        predictions = np.empty(len(rows), int)
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            predictions[part] = self.decision_function(embeddings[rows[part]]).argmax(1)
        return predictions


def without_standardising(weight: Tensor, bias: Tensor, mean: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """The class layer that gives for `x` what this one gives for `(x - mean) * scale`."""
    return weight * scale, bias - (weight * scale) @ mean
