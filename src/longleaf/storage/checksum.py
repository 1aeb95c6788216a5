"""A digest of tensors and text, quick enough for the weights of a network at every load."""

import hashlib
import json
import zlib
from collections.abc import Mapping

import torch
from torch import Tensor

from longleaf.parallel import map_ahead


def checksum(tensors: Mapping[str, Tensor], texts: Mapping[str, str]) -> str:
    """A digest that shows damage or different weights. It is no signature: anyone can work it out anew."""
    pairs = zip(tensors.items(), map_ahead(_crc, tensors.values()), strict=True)
    described = {name: [str(tensor.dtype), *tensor.shape, crc] for (name, tensor), crc in pairs}
    return hashlib.sha256(json.dumps([described, dict(texts)], sort_keys=True).encode()).hexdigest()[:32]


def _crc(tensor: Tensor) -> int:
    return zlib.crc32(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data) if tensor.numel() else 0
