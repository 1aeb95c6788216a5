"""A model as one ONNX graph, from a photo of any size to calibrated probabilities."""

import copy
import json
import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from longleaf.collection.photos.views import FEWEST_PATCHES_TO_SHAPE, LONGER_THAN, LONGEST, Views
from longleaf.encoding.encoder import view_weights
from longleaf.errors import InputError, first_line
from longleaf.model.predictor import Predictor
from longleaf.version import __version__

OPSET = 18
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GB
# `Views.shape`, in patches.
_GRID = """grid (uint8[height, width, 3] photo) => (float[rows, columns] grid)
<float side = {{{side}}}, float longest = {{{longest}}}, float shortest = {{{shortest}}}, int64[2] turn = {{1, 0}}> {{
    size = Shape <end = 2> (photo)
    lengths = Cast <to = 1> (size)
    others = Gather (lengths, turn)
    ratios = Div (lengths, others)
    kept = Clip (ratios, shortest, longest)
    stretches = Sqrt (kept)
    unrounded = Mul (stretches, side)
    rounded = Round (unrounded)
    patches = Cast <to = 7> (rounded)
    grid = ConstantOfShape (patches)
}}"""


class _Graph(nn.Module):
    def __init__(self, model: Predictor) -> None:
        super().__init__()
        self._encoders, self._places = [engine.encoder for engine in model.engines], model.engine_of_member
        self.encoders, self.scorer = nn.ModuleList(self._encoders), model.rule.scorer
        self._probabilities = model.rule.probabilities

    def forward(self, photo: Tensor, grids: list[Tensor]) -> tuple[Tensor, Tensor]:
        """For each encoder whose view takes a photo's shape, `grids` has a tensor of rows by columns of patches."""
        embeddings, unused = [], iter(grids)
        for encoder in self._encoders:
            views = encoder.spec.views
            if views.patch:
                grid = next(unused).shape if _takes_shape(views) else (views.patches_a_side,) * 2
                embeddings.append(encoder(whole_view(photo, grid[0] * views.patch, grid[1] * views.patch)))
            else:
                squares = cut_views(photo, views)
                embeddings.append(view_weights(squares)[None] @ encoder(squares))
        scores, strangeness = self.scorer([embeddings[place] for place in self._places])
        return self._probabilities(scores[0]), strangeness[0]


def onnx_bytes(model: Predictor, *, int8: bool = False) -> bytes:
    from longleaf.model.onnx_int8 import shrink  # importing `onnx` is slow

    graph = copy.deepcopy(_Graph(model)).cpu().eval().requires_grad_(False)
    if sum(tensor.nbytes for tensor in graph.state_dict().values()) > _MOST_BYTES:
        raise InputError("One ONNX file holds at most 2 GB of weights. Export fewer or smaller models.")
    shaped = [engine.encoder.spec.views for engine in model.engines if _takes_shape(engine.encoder.spec.views)]
    grids = {f"grid{number}": views for number, views in enumerate(shaped)}
    any_size = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                graph,
                # Long, or the number of views would be fixed at 1.
                (torch.zeros(101, 303, 3, dtype=torch.uint8), [torch.zeros(3, 7) for _ in grids]),
                input_names=["photo", *grids],
                output_names=["probabilities", "strangeness"],
                dynamic_shapes=[any_size, [any_size] * len(grids)],
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise InputError(f"PyTorch cannot write this backbone as ONNX: {cause}") from error
    assert program is not None
    exported = program.model_proto
    _compute_grids(exported.graph, grids)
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


def _takes_shape(views: Views) -> bool:
    return views.patches_a_side >= FEWEST_PATCHES_TO_SHAPE


def _compute_grids(graph: Any, grids: dict[str, Views]) -> None:
    """Turn these inputs into nodes. PyTorch exports a size that an input has, but none that takes a square root."""
    from onnx import compose, parser

    del graph.input[1:]
    for name, views in grids.items():
        text = _GRID.format(side=views.patches_a_side, longest=LONGEST, shortest=1 / LONGEST)
        part = compose.add_prefix_graph(parser.parse_graph(text), f"{name}_")
        part.node[0].input[0], part.node[-1].output[0] = "photo", name
        graph.initializer.extend(part.initializer)
        for node in reversed(part.node):
            graph.node.insert(0, node)


def whole_view(photo: Tensor, height: int, width: int) -> Tensor:
    """From height by width by 3 bytes to a batch of one view. As in Pillow, each of the two passes is rounded."""
    down, across = (
        _bicubic(positions, torch.zeros(1), positions.amax(0) + 0.5, size)[0]
        for positions, size in zip(_pixel_centres(photo), (height, width), strict=True)
    )
    narrowed = torch.mm(photo.permute(0, 2, 1).float().flatten(0, 1), across.T).round().clamp(0, 255)
    view = torch.mm(down, narrowed.view(photo.shape[0], -1)).round().clamp(0, 255)
    return view.view(1, height, 3, width).permute(0, 2, 1, 3)


def _pixel_centres(photo: Tensor) -> list[Tensor]:
    return [torch.arange(length).float() + 0.5 for length in photo.shape[:2]]


def cut_views(photo: Tensor, views: Views) -> Tensor:
    """The squares of a model of 0.4.0 or earlier. Nothing branches on the photo's shape."""
    rows, columns = _pixel_centres(photo)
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
