"""Whether a phone can hold a model, and answer with it in a few seconds."""

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from longleaf.encoding import Encoder
from longleaf.errors import InputError
from longleaf.inference import Model

# Each is about two and a half times what the recipe `fast` needs.
MOST_MB = 60
MOST_GIGAFLOPS = 30
_TRAIN_FAST = (
    "Train one for it with `longleaf train DATA --recipe fast --out RUN`, and export that alone. "
    "`longleaf serve` can still run this one on a laptop."
)


def refuse_heavy(model: Model) -> None:
    encoders = [embedder.encoder for embedder in model.embedders]
    encoder_mb, head_mb = sum(map(_values, encoders)) * 17 / 16e6, _values(model.scorer) * 2 / 1e6  # as `shrink` stores
    if (size := encoder_mb + head_mb) > MOST_MB:
        remedy = _TRAIN_FAST if encoder_mb > MOST_MB / 2 else "Train one on the classes of your region alone."
        raise InputError(
            f"This model is too heavy for a phone: it would take {size:,.0f} MB, and the limit is {MOST_MB}. {remedy}"
        )
    if (work := sum(map(_gigaflops, encoders))) > MOST_GIGAFLOPS:
        raise InputError(
            f"This model is too heavy for a phone: a photo takes {work:,.0f} billion operations, "
            f"and the limit is {MOST_GIGAFLOPS}. {_TRAIN_FAST}"
        )


def _values(module: nn.Module) -> int:
    return sum(tensor.numel() for tensor in module.state_dict().values())


def _gigaflops(encoder: Encoder) -> float:
    size = encoder.spec.views.size
    # The counter does not see into the fused kernels of attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, 3, size, size, device=encoder.mean.device))
    return counter.get_total_flops() / 1e9
