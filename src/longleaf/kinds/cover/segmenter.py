"""The trained network of a cover model, and the maps that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from longleaf.encoding import EmbeddingEngine
from longleaf.estimators.decoder import CELLS_A_PATCH, PIXELS_A_PATCH, REACH, Decoder
from longleaf.estimators.patch_space import PatchNovelty, Projection
from longleaf.kinds.cover.features import Features
from longleaf.model.mappers import UNKNOWN

_PATCHES_AT_ONCE = 10_000


@dataclass(frozen=True)
class CoverMap:
    """Both arrays are stretched over the whole picture."""

    probabilities: np.ndarray  # classes by height by width, in cells
    strangeness: np.ndarray  # rows by columns of patches; above 1 is unlike the training photos

    def numbers(self, size: tuple[int, int]) -> np.ndarray:
        """For a picture of this width and height, each pixel's likeliest class, or `UNKNOWN`."""
        numbers, best = np.zeros(size[::-1], np.int16), cv2.resize(self.probabilities[0], size)
        for place, chances in enumerate(self.probabilities[1:], 1):  # one at a time, since a photo may be huge
            chances = cv2.resize(chances, size)
            np.copyto(numbers, place, where=chances > best)
            np.maximum(best, chances, out=best)
        if self.strangeness.max() > 1:
            np.copyto(numbers, UNKNOWN, where=cv2.resize(self.strangeness, size) > 1)
        return numbers

    @property
    def doubt(self) -> float:
        """The share of the picture that the model itself expects to be wrong."""
        return 1 - float(self.probabilities.max(0).mean())


class Segmenter(nn.Module):
    """Without a `novelty`, nothing is unknown."""

    def __init__(self, projection: Projection, decoder: Decoder, novelty: PatchNovelty | None = None) -> None:
        super().__init__()
        self.projection, self.decoder, self.novelty = projection, decoder, novelty

    @classmethod
    def of(cls, weights: Mapping[str, Tensor]) -> "Segmenter":
        """From its `state_dict`."""
        projection, decoder, novelty = (
            {name.removeprefix(part): value for name, value in weights.items() if name.startswith(part)}
            for part in ("projection.", "decoder.", "novelty.")
        )
        with torch.device("meta"):
            network = Decoder(len(projection["weights"]), len(decoder["by_patch.bias"]))
        network.load_state_dict(decoder, assign=True)
        segmenter = cls(Projection().keep(**projection), network, PatchNovelty().keep(**novelty))
        return segmenter.eval().requires_grad_(False)

    def map(self, picture: Image.Image, span: float, engine: EmbeddingEngine, *, keep: bool = True) -> CoverMap:
        """Of an RGB picture of any size. The other arguments are those of `Features.of`."""
        return self.map_of(Features.of(picture, span, engine, self.projection, keep=keep))

    @torch.inference_mode()
    def map_of(self, features: Features, at_once: int = _PATCHES_AT_ONCE) -> CoverMap:
        """In strips, whose margins are so wide that the result is that of one piece."""
        rows, columns, _ = features.projected.shape
        device, step, strips = self.decoder.by_patch.weight.device, max(4 * REACH, at_once // columns), []
        for first in range(0, rows, step):
            top, bottom = max(0, first - REACH), first + step + REACH
            parts = features.patches[top:bottom], features.pixels[top * PIXELS_A_PATCH : bottom * PIXELS_A_PATCH]
            logits = self.decoder(*(part[None].to(device).permute(0, 3, 1, 2).float() for part in parts))[0]
            strips.append(logits[:, (first - top) * CELLS_A_PATCH :][:, : step * CELLS_A_PATCH].contiguous().softmax(0))
        strangeness = self.novelty(features.projected.float()) if self.novelty else torch.zeros(rows, columns)
        return CoverMap(torch.cat(strips, 1).cpu().numpy(), strangeness.numpy())
