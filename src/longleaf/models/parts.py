"""The tensors of a model file are named `PART.NAME`."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor


def tensors_of(tensors: Mapping[str, Tensor], part: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{part}."): value for name, value in tensors.items() if name.startswith(f"{part}.")}


def arrays_of(tensors: Mapping[str, Tensor], part: str) -> dict[str, np.ndarray]:
    """Copies, since a tensor from a file changes if the file does."""
    return {name: value.numpy().copy() for name, value in tensors_of(tensors, part).items()}
