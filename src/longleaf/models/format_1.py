"""Model files of format 1, from Longleaf 0.1 and 0.2, rewritten in memory so that they answer as they did."""

import json
from dataclasses import asdict

from torch import Tensor

from longleaf.backbones.spec import BackboneSpec
from longleaf.collection.photos.views import Views
from longleaf.encoding import EncoderSpec
from longleaf.estimators.head import without_standardising
from longleaf.models.parts import tensors_of

_PARTS = {
    "network.backbone": "encoder.backbone",
    "network.twin": "encoder.frozen_blocks",
    "network.class_layer": "head",
    "familiarity": "novelty",
    "calibration": "calibration",
    "memory": "training",
}
_BATCH_NORM_EPSILON = 1e-5


def as_format_2(old: dict[str, Tensor], metadata: dict[str, str]) -> tuple[dict[str, Tensor], dict[str, str]]:
    architecture = json.loads(metadata["architecture"])
    spec = EncoderSpec(
        backbone=BackboneSpec(
            architecture=architecture["backbone"].partition(".")[0], mean=architecture["mean"], std=architecture["std"]
        ),
        views=Views(architecture["image_size"], whole=False),
        non_local=architecture["non_local"],
        taps=architecture["taps"],
        frozen_blocks=architecture.get("twin_blocks", 0),
        neck=architecture["head"] == "ymuft",
        integers=False,
    )
    parts = _PARTS | {"network.neck": "encoder.neck"} if spec.neck else _PARTS
    tensors = {f"{new}.{name}": value for part, new in parts.items() for name, value in tensors_of(old, part).items()}
    tensors["head.log_prior"] = tensors.pop("calibration.lean")
    if architecture["head"] == "standardised":
        mean, scale = old["network.neck.running_mean"], (old["network.neck.running_var"] + _BATCH_NORM_EPSILON).rsqrt()
        tensors["head.weight"], tensors["head.bias"] = without_standardising(
            tensors["head.weight"], tensors["head.bias"], mean, scale
        )
        tensors["novelty.centre"] = mean + tensors["novelty.centre"] / scale
        tensors["novelty.scale"] = tensors["novelty.scale"] * scale
    return tensors, metadata | {"encoder": json.dumps(asdict(spec)), "classes": json.dumps(architecture["classes"])}
