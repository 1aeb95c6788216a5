"""The model file: weights, and in their metadata everything needed to use them. Loading runs no code from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from longleaf.collection.copies.fingerprints import KNOWN_AT_ONCE, TrainingFingerprints
from longleaf.collection.photos.views import Views
from longleaf.collection.table import ONE_NAME, Taxonomy
from longleaf.encoding import Encoder, EncoderSpec
from longleaf.encoding.backbones.build import empty_backbone
from longleaf.encoding.backbones.sources import BackboneSpec
from longleaf.errors import InputError
from longleaf.estimators import LinearHead, Novelty
from longleaf.estimators.head import without_standardising
from longleaf.storage.checksum import checksum
from longleaf.storage.file_array import FileArray
from longleaf.storage.files import PathLike
from longleaf.storage.outputs import finish_replacing
from longleaf.version import __version__

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 3  # which adds the whole photo as a view; format 2 reads as it is
_BULKY = ("training.rings", "training.discs", "training.keypoints")  # 1 kB a photo, which only `evaluate` needs
Calibration = TypeVar("Calibration")


@dataclass(frozen=True, kw_only=True)
class SavedModel(Generic[Calibration]):
    """All that a model is."""

    kind: str
    encoder: Encoder
    head: LinearHead = field(default_factory=LinearHead)
    novelty: Novelty = field(default_factory=Novelty)
    network: Mapping[str, Tensor] = field(default_factory=dict)  # for cover, the weights in place of those two
    calibration: Calibration
    train_counts: dict[str, int]  # in the order of the head's classes
    taxonomy: Taxonomy
    fingerprints: TrainingFingerprints
    calibration_digests: np.ndarray  # of the files that set the calibration without being learned from
    recipe: dict[str, Any]
    order: tuple[str, ...] = ()  # the grades from the lowest up, where they are words
    photos_digest: str = ""  # of the table in its run's embeddings.npz; empty before 0.5.0
    scores: Mapping[str, Any] = field(default_factory=dict)  # of its report, as in metrics.json; empty before 0.5.0

    @property
    def class_verdicts(self) -> dict[str, str]:
        """By class, `reliable`, `unreliable` or `undecided`, as its report says. Grades and cover have none."""
        return {name: row["verdict"] for name, row in self.scores.get("per_class", {}).items() if "verdict" in row}

    @property
    def id(self) -> str:
        """A short name to cite, which tells nothing of the model's folder or photos."""
        return checksum(self.network or self.head.state_dict(), {})[:8]


def refuse_cover(what: str) -> NoReturn:
    raise InputError(
        f"{what} is for a model that answers a photo as a whole, and this one maps cover. For cover there are predict, "
        "evaluate, update, serve, and export to ONNX."
    )


def save_model(model: SavedModel, path: Path) -> None:
    arrays = {name: value for name, value in vars(model.calibration).items() if isinstance(value, np.ndarray)}
    limits = {name: value for name, value in vars(model.calibration).items() if name not in arrays}
    parts = {
        "encoder": model.encoder.state_dict(),
        "head": {} if model.network else model.head.state_dict() | {"log_prior": model.head.log_prior},
        "network": model.network,
        "novelty": model.novelty.state_dict(),
        "calibration": arrays | {"digests": model.calibration_digests},
        "training": vars(model.fingerprints.take(slice(None))),
    }
    tensors = {
        f"{part}.{name}": torch.as_tensor(value).cpu().contiguous()
        for part, values in parts.items()
        for name, value in values.items()
    }
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "longleaf_version": __version__,
        "kind": model.kind,
        "encoder": json.dumps(asdict(model.encoder.spec)),
        "classes": json.dumps(list(model.train_counts)),
        "train_counts": json.dumps(model.train_counts),
        "calibration": json.dumps(limits),
        "taxonomy": json.dumps(model.taxonomy),
        "recipe": json.dumps(model.recipe),
        "order": json.dumps(model.order),
        "photos_digest": model.photos_digest,
        "scores": json.dumps(model.scores),
    }
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(tensors, path, metadata | {"checksum": checksum(tensors, metadata)})
    except SafetensorError as error:  # such as a full disk
        raise OSError(str(error)) from error
    path.chmod(mode)  # safetensors leaves a file that only its owner can read


def model_path(source: PathLike) -> Path:
    """The model file, given the file or its run folder."""
    path = Path(source).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    finish_replacing(path.parent)
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Give a model file, or the folder that `longleaf train` wrote.")
    return path


def read_model(source: PathLike, calibration_types: Mapping[str, type]) -> SavedModel:
    """`calibration_types` has an entry for each kind of model."""
    path = model_path(source)
    try:
        with safe_open(path, "pt", backend="pread") as file:  # a mapped tensor would change if the file did
            metadata, names = file.metadata() or {}, file.keys()
            version, kind = int(metadata["format_version"]), metadata.get("kind", ONE_NAME)
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this Longleaf reads formats up to {FORMAT_VERSION}. "
                    "Upgrade Longleaf."
                )
            if kind not in calibration_types:
                raise InputError(f"{path} is a kind of model that this Longleaf lacks: {kind}. Upgrade Longleaf.")
            is_large = "training.rings" in names and file.get_slice("training.rings").get_shape()[0] > KNOWN_AT_ONCE
            on_disk = {name: FileArray(path, name) for name in names if is_large and name in _BULKY}
            tensors = {name: file.get_tensor(name) for name in names if name not in on_disk}
        if version == 1:
            tensors, metadata = _as_format_2(tensors, metadata)
        elif metadata.pop("checksum") != checksum({**tensors, **on_disk}, metadata):
            raise InputError(
                f"{path} is damaged: it does not match its checksum. Copy it again from where it was made."
            )
        return _model_of(tensors | on_disk, metadata, kind, calibration_types[kind])
    except InputError:
        raise
    except (SafetensorError, OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a Longleaf model, or it is damaged.") from error


def _model_of(tensors: dict[str, Any], metadata: dict[str, str], kind: str, calibration_type: type) -> SavedModel:
    spec = TypeAdapter(EncoderSpec).validate_json(metadata["encoder"])
    encoder = Encoder(spec, empty_backbone(spec.backbone, spec.views.size))
    encoder.load_state_dict(_tensors_of(tensors, "encoder"), assign=True)
    counts, calibration = json.loads(metadata["train_counts"]), _arrays_of(tensors, "calibration")
    digests, network = calibration.pop("digests"), _tensors_of(tensors, "network")
    return SavedModel(
        kind=kind,
        encoder=encoder.requires_grad_(False),
        head=LinearHead() if network else LinearHead().keep(**_arrays_of(tensors, "head")),
        novelty=Novelty() if network else Novelty().keep(_arrays_of(tensors, "novelty")),
        network=network,
        calibration=calibration_type(**json.loads(metadata["calibration"]) | calibration),
        train_counts={name: counts[name] for name in json.loads(metadata["classes"])},
        taxonomy=TypeAdapter(Taxonomy).validate_json(metadata["taxonomy"]),
        fingerprints=TrainingFingerprints.from_arrays(**_arrays_of(tensors, "training")),
        calibration_digests=digests,
        recipe=json.loads(metadata["recipe"]),
        order=tuple(json.loads(metadata.get("order", "[]"))),
        photos_digest=metadata.get("photos_digest", ""),
        scores=json.loads(metadata.get("scores", "{}")),
    )


def _tensors_of(tensors: Mapping[str, Tensor], part: str) -> dict[str, Tensor]:
    """The tensors of a model file are named `PART.NAME`."""
    return {name.removeprefix(f"{part}."): value for name, value in tensors.items() if name.startswith(f"{part}.")}


def _arrays_of(tensors: Mapping[str, Tensor], part: str) -> dict[str, np.ndarray]:
    arrays = _tensors_of(tensors, part).items()
    return {name: value.numpy() if isinstance(value, Tensor) else value for name, value in arrays}


def _as_format_2(old: dict[str, Tensor], metadata: dict[str, str]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file of format 1, from Longleaf 0.1 and 0.2, rewritten in memory so that it answers as it did."""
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
    parts = {
        "network.backbone": "encoder.backbone",
        "network.twin": "encoder.frozen_blocks",
        "network.class_layer": "head",
        "familiarity": "novelty",
        "calibration": "calibration",
        "memory": "training",
        **({"network.neck": "encoder.neck"} if spec.neck else {}),
    }
    tensors = {f"{new}.{name}": value for part, new in parts.items() for name, value in _tensors_of(old, part).items()}
    tensors["head.log_prior"] = tensors.pop("calibration.lean")
    if architecture["head"] == "standardised":
        mean, scale = old["network.neck.running_mean"], (old["network.neck.running_var"] + 1e-5).rsqrt()  # batch norm
        tensors["head.weight"], tensors["head.bias"] = without_standardising(
            tensors["head.weight"], tensors["head.bias"], mean, scale
        )
        tensors["novelty.centre"] = mean + tensors["novelty.centre"] / scale
        tensors["novelty.scale"] = tensors["novelty.scale"] * scale
    return tensors, metadata | {"encoder": json.dumps(asdict(spec)), "classes": json.dumps(architecture["classes"])}
