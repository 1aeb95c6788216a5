"""Faster linear layers and attention for x86 CPUs.

PyTorch's own float32 products run at half of oneDNN's speed on AMD's. With bfloat16 vector instructions but no matrix
unit (AMX), its fused attention runs at a fifth of the speed of a plain product, and takes half of a ViT's time.
"""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

USUAL_TOKENS = 256
_SCORES_AT_ONCE = 2**20  # so that they stay in the cache from one product to the next
# AVX2 adds two products in 16 bits, so larger weights would overflow, and give other answers than newer CPUs do.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 255


def can_pack(device: torch.device) -> bool:
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


class PackedLinear(nn.Module):
    """A linear layer whose weights are rounded and laid out for oneDNN once, and not at every call."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype), USUAL_TOKENS)
        self._bias = None if layer.bias is None else layer.bias.detach().to(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs.to(self._dtype), self._weight, self._bias, "none", [], "")


class CpuKernels(TorchFunctionMode):
    """Within this context, any network's calls go to the functions below."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """oneDNN adds the bias as it multiplies, where PyTorch first fills the output with it. It has no gradient."""
    if bias is None or torch.compiler.is_compiling():  # the compiler fails on this operator, and brings its own
        return functional.linear(input, weight, bias)
    if torch.is_grad_enabled() and any(part.requires_grad for part in (input, weight, bias)):
        return functional.linear(input, weight, bias)
    kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
    return torch.ops.mkldnn._linear_pointwise(input.to(kind), weight.to(kind), bias.to(kind), "none", [], "")


def _attention(query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any) -> Tensor:
    heads_at_once = _SCORES_AT_ONCE // (query.shape[-2] * key.shape[-2])
    has_options = more or any(isinstance(option, Tensor) or option for option in options.values())
    if has_options or not heads_at_once or query.shape[:-2] != key.shape[:-2]:
        return functional.scaled_dot_product_attention(query, key, value, *more, **options)
    parts = (part.flatten(0, -3).split(heads_at_once) for part in (query * query.shape[-1] ** -0.5, key, value))
    mixed = [(queries @ keys.mT).softmax(-1) @ values for queries, keys, values in zip(*parts, strict=True)]
    return torch.cat(mixed).unflatten(0, query.shape[:-2])


_REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    functional.linear: _linear,
    functional.scaled_dot_product_attention: _attention,
}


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


def reuse_large_blocks() -> None:
    """Once it has freed a block so large, glibc keeps such blocks. Until then each layer gets its memory afresh."""
    torch.empty(30 * 2**20, dtype=torch.uint8)


def release_freed_memory() -> None:
    """Freed weights leave holes that later tensors seldom fit."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
