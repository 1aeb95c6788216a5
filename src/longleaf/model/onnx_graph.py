"""A model as one ONNX graph, from a photo of any size to calibrated probabilities."""

import copy
import json
import logging
import warnings

import torch
from torch import Tensor, nn

from longleaf.collection.photos.views import LONGER_THAN, Views
from longleaf.encoding.encoder import view_weights
from longleaf.errors import InputError, first_line
from longleaf.model.predictor import Predictor
from longleaf.version import __version__

OPSET = 18
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GB


class _Graph(nn.Module):
    def __init__(self, model: Predictor) -> None:
        super().__init__()
        self._encoders, self._places = [engine.encoder for engine in model.engines], model.engine_of_member
        self.encoders, self.scorer = nn.ModuleList(self._encoders), model.rule.scorer
        self._probabilities = model.rule.probabilities

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = []
        for encoder in self._encoders:
            views = cut_views(photo, encoder.spec.views)
            embeddings.append(view_weights(views)[None] @ encoder(views))
        scores, strangeness = self.scorer([embeddings[place] for place in self._places])
        return self._probabilities(scores[0]), strangeness[0]


def onnx_bytes(model: Predictor, *, int8: bool = False) -> bytes:
    from longleaf.model.onnx_int8 import shrink  # importing `onnx` is slow

    graph = copy.deepcopy(_Graph(model)).cpu().eval().requires_grad_(False)
    if sum(tensor.nbytes for tensor in graph.state_dict().values()) > _MOST_BYTES:
        raise InputError("One ONNX file holds at most 2 GB of weights. Export fewer or smaller models.")
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                graph,
                (torch.zeros(101, 303, 3, dtype=torch.uint8),),  # long, or the number of views would be fixed at 1
                input_names=["photo"],
                output_names=["probabilities", "strangeness"],
                dynamic_shapes=[{0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}],
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise InputError(f"PyTorch cannot write this backbone as ONNX: {cause}") from error
    assert program is not None
    exported = program.model_proto
    for axis, name in zip(exported.graph.input[0].type.tensor_type.shape.dim, ("height", "width"), strict=False):
        axis.dim_param = name
    # The exporter notes where in the source each node came from, which would give this computer's paths away.
    for part in (exported.graph, *exported.graph.node, *exported.graph.value_info, *exported.graph.initializer):
        del part.metadata_props[:]
    if int8:
        shrink(exported.graph)
    metadata = {
        "classes": model.classes,
        "image_size": max(member.encoder.spec.views.size for member in model.members),
        **model.rule.onnx_metadata(),
        "longleaf_version": __version__,
    }
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    return exported.SerializeToString()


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
