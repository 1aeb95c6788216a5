"""A model as one ONNX graph, from a photo of any size to calibrated probabilities."""

import copy
import json
import logging
import warnings

import torch
from torch import Tensor, nn

from longleaf.errors import InputError, first_line
from longleaf.inference.model import Model
from longleaf.version import __version__

_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GB


def central_square(photo: Tensor, size: int) -> Tensor:
    """`square_pixels` in tensor arithmetic. ONNX's Resize only comes close to Pillow; two matrix products match it."""
    rows, columns = (torch.arange(length).float() + 0.5 for length in photo.shape[:2])
    height, width = rows.amax(0) + 0.5, columns.amax(0) + 0.5
    side = torch.minimum(height, width)
    across, down = _bicubic(columns, width, side, size), _bicubic(rows, height, side, size)
    narrowed = (photo.permute(2, 0, 1).float() @ across.T).round().clamp(0, 255)
    return (down @ narrowed).round().clamp(0, 255)[None]


def _bicubic(positions: Tensor, length: Tensor, side: Tensor, size: int) -> Tensor:
    """The weight of each old pixel in each new one, along one axis."""
    step = side / size
    centres = (length - side) / 2 + (torch.arange(size) + 0.5) * step
    x = ((positions - centres[:, None]) / step.clamp_min(1)).abs().clamp_max(2)
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4))
    return weights / weights.sum(1, keepdim=True)


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.scorer = model.scorer

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        scores, strangeness, _ = self.scorer(
            {size: central_square(photo, size) for size in self.scorer.sizes}, exact=True
        )
        return scores[0].softmax(0), strangeness[0]


def onnx_bytes(model: Model) -> bytes:
    graph = copy.deepcopy(_Graph(model)).cpu().eval().requires_grad_(False)
    if sum(tensor.nbytes for tensor in graph.state_dict().values()) > _MOST_BYTES:
        raise InputError("One ONNX file holds at most 2 GB of weights. Export fewer or smaller models.")
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                graph,
                (torch.zeros(301, 403, 3, dtype=torch.uint8),),
                input_names=["photo"],
                output_names=["probabilities", "strangeness"],
                dynamic_shapes=[{0: torch.export.Dim("height"), 1: torch.export.Dim("width")}],
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise InputError(f"PyTorch cannot write this backbone as ONNX: {cause}") from error
    assert program is not None
    exported = program.model_proto
    # The exporter notes where in the source each node came from, which would give this computer's paths away.
    for part in (exported.graph, *exported.graph.node, *exported.graph.value_info, *exported.graph.initializer):
        del part.metadata_props[:]
    judge = model.judge
    metadata = {
        "classes": model.classes,
        "image_size": max(model.scorer.sizes),
        "taxonomy": judge.taxonomy,
        "log_prior": judge.prior.tolist(),
        "coverage": judge.coverage,
        "candidate_floor": judge.floor if judge.supported else None,
        "longleaf_version": __version__,
    }
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    return exported.SerializeToString()
