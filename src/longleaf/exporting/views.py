"""`Views.of` in tensor arithmetic. ONNX's Resize only comes close to Pillow; two matrix products match it."""

import torch
from torch import Tensor

from longleaf.collection.photos.views import LONGER_THAN, Views


def cut_views(photo: Tensor, views: Views) -> Tensor:
    """From height by width by 3 bytes to a batch for an encoder. Nothing branches on the photo's shape."""
    rows, columns = (torch.arange(length).float() + 0.5 for length in photo.shape[:2])
    height, width = rows.amax(0) + 0.5, columns.amax(0) + 0.5
    numbers = torch.arange(_view_count(photo.shape[0], photo.shape[1]) if views.whole else 1).float()
    last = numbers.amax(0)
    places = torch.where(last > 0, numbers / last.clamp_min(1), 0.5)  # from one end, 0, to the other, 1

    def weights(positions: Tensor, length: Tensor) -> Tensor:
        short = torch.minimum(height, width)
        span = torch.where(last > 0, torch.maximum(short, length / (last + 1)), short)
        return _bicubic(positions, places * (length - span), span, views.size)

    # Plain products, since PyTorch 2.6 cannot export one that broadcasts over a size that varies.
    lines = photo.permute(0, 2, 1).float().flatten(0, 1)
    across = weights(columns, width).flatten(0, 1)  # all views in one product, so that the photo is not repeated
    narrowed = torch.mm(lines, across.T).round().clamp(0, 255).view(photo.shape[0], 3, -1, views.size)
    squares = torch.bmm(weights(rows, height), narrowed.permute(2, 0, 1, 3).flatten(2)).round().clamp(0, 255)
    return squares.view(-1, views.size, 3, views.size).permute(0, 2, 1, 3)


def _view_count(height: int, width: int) -> int:
    def exceeds(first: int, second: int) -> int:
        """1 or 0 by division alone. The exporter would fix a comparison, or a minimum, at what it gives the example."""
        return (2 * first - 1) // (first + second)

    return 1 + 2 * sum(exceeds(10 * width, t * height) + exceeds(10 * height, t * width) for t in LONGER_THAN)


def _bicubic(positions: Tensor, starts: Tensor, span: Tensor, size: int) -> Tensor:
    """For each view, the weight of each old pixel in each new one, along one axis."""
    step = span / size
    centres = starts[:, None] + (torch.arange(size) + 0.5) * step
    x = ((positions - centres[..., None]) / step.clamp_min(1)).abs().clamp_max(2)
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4))
    return weights / weights.sum(2, keepdim=True)
