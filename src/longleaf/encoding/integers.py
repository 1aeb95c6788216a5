"""Linear layers in 8-bit integers, which an x86 CPU multiplies twice as fast as its quickest floats."""

import torch
from torch import Tensor, nn

from longleaf.encoding.cpu_kernels import USUAL_TOKENS

# AVX2 adds two products in 16 bits, so larger weights would overflow, and give other answers than newer CPUs do.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 255


class IntegerLinear(nn.Module):
    """Each token is rounded within its own range, so a token with huge values spoils no other, nor another photo."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self._steps = weight.abs().amax(1).clamp_min(1e-12) / _LARGEST_WEIGHT
        rounded = (weight / self._steps[:, None]).round_()
        self._weight = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), [USUAL_TOKENS, layer.in_features])
        self._zeros = torch.zeros(layer.out_features, dtype=torch.int64)
        self._sums = rounded.sum(1) * self._steps
        self._bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = inputs.reshape(-1, inputs.shape[-1]).float()
        low = tokens.amin(1, keepdim=True)
        step = ((tokens.amax(1, keepdim=True) - low) / _LARGEST_INPUT).clamp_min(1e-6)
        levels = (tokens - (low - step / 2)).mul_(1 / step)
        rounded = levels.to(torch.int16).to(torch.uint8)  # three times as fast as in one step
        products = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, self._weight, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        products.addcmul_(low / step, self._sums)
        return torch.addcmul(self._bias, products, step, out=products).view(*inputs.shape[:-1], -1)
