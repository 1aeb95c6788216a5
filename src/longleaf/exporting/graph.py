"""A model as one ONNX graph, from a photo of any size to calibrated probabilities."""

import copy
import json
import logging
import warnings

import torch
from torch import Tensor, nn

from longleaf.encoding.view_weights import view_weights
from longleaf.errors import InputError, first_line
from longleaf.exporting.views import cut_views
from longleaf.inference.model import Model
from longleaf.version import __version__

OPSET = 18
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GB


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self._encoders, self._places = [embedder.encoder for embedder in model.embedders], model.embedder_places
        self.encoders, self.scorer = nn.ModuleList(self._encoders), model.scorer

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = []
        for encoder in self._encoders:
            views = cut_views(photo, encoder.spec.views)
            embeddings.append(view_weights(views)[None] @ encoder(views))
        scores, strangeness = self.scorer([embeddings[place] for place in self._places])
        return scores[0].softmax(0), strangeness[0]


def onnx_bytes(model: Model, *, int8: bool = False) -> bytes:
    from longleaf.exporting.int8 import shrink  # `onnx` is an extra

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
    conformal = model.conformal
    metadata = {
        "classes": model.classes,
        "image_size": max(member.encoder.spec.views.size for member in model.members),
        "taxonomy": conformal.taxonomy,
        "log_prior": conformal.log_prior.tolist(),
        "coverage": conformal.coverage,
        "candidate_floor": conformal.threshold if conformal.supported else None,
        "ok_up_to": conformal.ok_up_to,
        "longleaf_version": __version__,
    }
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    return exported.SerializeToString()
