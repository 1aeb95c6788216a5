"""A model as one ONNX graph, from a photo of any size to calibrated probabilities."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, runtime_checkable
from unittest import mock

import torch
from torch import Tensor, nn

from longleaf.collection.photos.views import Views
from longleaf.encoding.encoder import view_weights
from longleaf.errors import InputError, first_line
from longleaf.model.predictor import Predictor
from longleaf.version import __version__

OPSET = 18
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GB
# How many views `Views.of` gives, and of how many patches.
_GRID = """grid (uint8[height, width, 3] photo) => (float[views, rows, columns] grid)
<float side = {{{side}}}, float[2] tenths = {{{tenths[0]}, {tenths[1]}}}, int64[2] turn = {{1, 0}},
 float one = {{1}}, float two = {{2}}, float ten = {{10}}> {{
    size = Shape <end = 2> (photo)
    lengths = Cast <to = 1> (size)
    long = ReduceMax (lengths)
    short = ReduceMin (lengths)
    long_tenths = Mul (long, ten)
    limits = Mul (short, tenths)
    is_past = Greater (long_tenths, limits)
    past = Cast <to = 1> (is_past)
    steps = ReduceSum (past)
    further = Mul (steps, two)
    count = Add (further, one)

    others = Gather (lengths, turn)
    ratios = Div (lengths, others)
    is_single = Less (count, two)
    kept = Where (is_single, ratios, one)
    stretches = Sqrt (kept)
    unrounded = Mul (stretches, side)
    patches = Round (unrounded)
    numbers = Concat <axis = 0> (count, patches)
    shape = Cast <to = 7> (numbers)
    grid = ConstantOfShape (shape)
}}"""


class Graph(NamedTuple):
    """A `network` takes the photo and some grids, whose shapes follow from the photo's, and gives the two outputs."""

    network: nn.Module
    grids: Sequence[tuple[str, tuple[int, ...]]]  # for each, the ONNX text that makes it, and an example's shape


@runtime_checkable
class HasGraph(Protocol):
    """A predictor that does not answer from one embedding a photo."""

    def onnx_graph(self) -> Graph: ...


class _Graph(nn.Module):
    def __init__(self, model: Predictor, further: nn.Module | None) -> None:
        super().__init__()
        self.further = further
        self._encoders, self._places = [engine.encoder for engine in model.engines], model.engine_of_member
        self.encoders, self.scorer = nn.ModuleList(self._encoders), model.rule.scorer
        self._probabilities = model.rule.probabilities

    def forward(self, photo: Tensor, grids: list[Tensor]) -> tuple[Tensor, ...]:
        """For each encoder, `grids` has a tensor of views by rows by columns of patches. Only its shape counts."""
        embeddings = []
        for encoder, grid in zip(self._encoders, grids, strict=True):
            views = cut_views(photo, encoder.spec.views, grid.shape)
            embeddings.append(view_weights(views, encoder.spec.views.size)[None] @ encoder(views))
        scores, strangeness = self.scorer([embeddings[place] for place in self._places])
        return self._probabilities(scores[0]), strangeness[0], *(self.further(embeddings[0][0]) if self.further else ())


def onnx_bytes(model: Predictor, further: nn.Module | None = None) -> bytes:
    """`further` takes the first member's embedding, and gives more outputs, which its `OUTPUTS` name."""
    usual = [(_grid_text(engine.encoder.spec.views), (3, 5, 7)) for engine in model.engines]
    network, wanted = model.onnx_graph() if isinstance(model, HasGraph) else Graph(_Graph(model, further), usual)
    graph = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    if sum(tensor.nbytes for tensor in graph.state_dict().values()) > _MOST_BYTES:
        raise InputError("One ONNX file holds at most 2 GB of weights. Export fewer or smaller models.")
    grids = {f"grid{number}": text for number, (text, _) in enumerate(wanted)}
    any_size, fixed = torch.export.Dim.AUTO, torch.export.Dim.STATIC
    with _quick_and_quiet():
        try:
            program = torch.onnx.export(
                graph,
                (torch.zeros(101, 303, 3, dtype=torch.uint8), [torch.zeros(shape) for _, shape in wanted]),
                input_names=["photo", *grids],
                output_names=["probabilities", "strangeness", *getattr(further, "OUTPUTS", ())],
                dynamic_shapes=[[any_size, any_size, fixed], [[any_size] * len(shape) for _, shape in wanted]],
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
    metadata = {
        "classes": model.classes,
        "image_size": max(member.encoder.spec.views.size for member in model.members),
        **model.rule.onnx_metadata(),
        "longleaf_version": __version__,
    }
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    return exported.SerializeToString()


@contextmanager
def _quick_and_quiet() -> Iterator[None]:
    """Spare the exporter its stack traces, and a rule of its optimiser that reads the whole graph at every node."""
    from onnxscript import rewriter
    from onnxscript.rewriter.rules.common import slice_split_rule

    rules = [rule for rule in getattr(rewriter, "_DEFAULT_REWRITE_RULES", ()) if rule is not slice_split_rule]
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch.object(rewriter, "_DEFAULT_REWRITE_RULES", rules, create=True),
        mock.patch("torch.fx.config.do_not_emit_stack_traces", True, create=True),
    ):
        yield


def _grid_text(views: Views) -> str:
    return _GRID.format(side=views.patches_a_side, tenths=views.longer_than)


def _compute_grids(graph: Any, grids: dict[str, str]) -> None:
    """Turn these inputs into nodes. PyTorch exports a size that an input has, but none that takes a square root."""
    from onnx import compose, parser

    del graph.input[1:]
    for name, text in grids.items():
        part = compose.add_prefix_graph(parser.parse_graph(text), f"{name}_")
        part.node[0].input[0], part.node[-1].output[0] = "photo", name
        graph.initializer.extend(part.initializer)
        for node in reversed(part.node):
            graph.node.insert(0, node)


def cut_views(photo: Tensor, views: Views, grid: Sequence[int]) -> Tensor:
    """`Views.of` in tensor arithmetic, with no branch on the photo's shape. `grid` is the shape that `_GRID` gives."""
    count, patch = grid[0], views.patch or views.size
    high, wide = (patch * (patches if views.takes_shape else views.patches_a_side) for patches in grid[1:])
    rows, columns = (torch.arange(length).float() + 0.5 for length in photo.shape[:2])
    height, width = rows.amax(0) + 0.5, columns.amax(0) + 0.5
    numbers = torch.arange(count).float()
    last = numbers.amax(0)
    places = torch.where(last > 0, numbers / last.clamp_min(1), 0.5)  # from one end, 0, to the other, 1

    def weights(positions: Tensor, length: Tensor, size: int) -> Tensor:
        short = torch.minimum(height, width)
        span = torch.where(last > 0, torch.maximum(short, length / (last + 1)), length if views.patch else short)
        return _bicubic(positions, places * (length - span), span, size)

    # Plain products, since PyTorch 2.6 cannot export one that broadcasts over a size that varies.
    lines = photo.permute(0, 2, 1).float().flatten(0, 1)
    across = weights(columns, width, wide).flatten(0, 1)  # all views in one product, so that the photo is not repeated
    narrowed = torch.mm(lines, across.T).round().clamp(0, 255).view(photo.shape[0], 3, count, wide)
    resized = torch.bmm(weights(rows, height, high), narrowed.permute(2, 0, 1, 3).flatten(2)).round().clamp(0, 255)
    return resized.view(count, high, 3, wide).permute(0, 2, 1, 3)


def resized(photo: Tensor, height: int, width: int) -> Tensor:
    """The whole photo as Pillow resizes it, with its channels first."""
    lines = photo.permute(2, 0, 1).float()
    for size in (width, height):  # each pass also swaps the axes
        positions = torch.arange(lines.shape[2]).float() + 0.5
        weights = _bicubic(positions, torch.zeros(1), positions.amax(0) + 0.5, size)[0]
        lines = torch.mm(lines.flatten(0, 1), weights.T).round().clamp(0, 255).reshape(3, -1, size).permute(0, 2, 1)
    return lines


def _bicubic(positions: Tensor, starts: Tensor, span: Tensor, size: int) -> Tensor:
    """For each view, the weight of each old pixel in each new one, along one axis."""
    step = span / size
    centres = starts[:, None] + (torch.arange(size) + 0.5) * step
    x = ((positions - centres[..., None]) / step.clamp_min(1)).abs().clamp_max(2)
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4))
    return weights / weights.sum(2, keepdim=True)
