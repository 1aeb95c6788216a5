"""What lets the page recognise a species that the model never learned, from photos that a person named in the field.

The page takes the mean signature of such photos as one more class, and gives a photo the class with the largest cosine.
That has no setting, and rules that also weighed the model's doubt did no better.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from longleaf.collection.table import ONE_NAME
from longleaf.estimators import Novelty
from longleaf.model.predictor import Predictor


class Signer(nn.Module):
    """From a photo's embedding by the first model, to the `OUTPUTS`.

    The signature is the whitened embedding, in whole numbers that fit a byte. Its rival is its largest cosine with a
    class that the model may answer with.
    """

    OUTPUTS = ("signature", "rival")
    ruled_out: Tensor

    def __init__(self, novelty: Novelty, allowed: np.ndarray) -> None:
        super().__init__()
        self.novelty = novelty
        self.register_buffer("ruled_out", torch.tensor(~allowed, device=novelty.means.device))

    def forward(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        direction, means = normalize(self.novelty.whitened(embedding[None])), self.novelty.means
        cosines = (direction @ means.T)[0] / torch.linalg.vector_norm(means, dim=1).clamp_min(1e-12)
        signature = 127 * direction[0] / direction.abs().amax(1).clamp_min(1e-12)
        return signature.round(), cosines.masked_fill(self.ruled_out, 0).amax(0)


def signer_of(model: Predictor) -> Signer | None:
    """Only a model of one name a photo can be told of a further species."""
    return Signer(model.members[0].novelty, model.rule.allowed) if model.kind == ONE_NAME else None
