"""The model file: weights, and in their metadata everything needed to use them. Loading runs no code from it."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from longleaf.backbones.build import empty_backbone
from longleaf.checksum import checksum
from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.taxonomy import Taxonomy
from longleaf.encoding import Encoder, EncoderSpec
from longleaf.errors import InputError
from longleaf.estimators import Calibration, LinearHead, Novelty
from longleaf.files import PathLike
from longleaf.models.format_1 import as_format_2
from longleaf.models.parts import arrays_of, tensors_of
from longleaf.models.saved import SavedModel
from longleaf.outputs.folder import finish_replacing
from longleaf.version import __version__

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 2


def save_model(model: SavedModel, path: Path) -> None:
    arrays = {name: value for name, value in vars(model.calibration).items() if isinstance(value, np.ndarray)}
    limits = {name: value for name, value in vars(model.calibration).items() if name not in arrays}
    parts = {
        "encoder": model.encoder.state_dict(),
        "head": model.head.state_dict() | {"log_prior": model.head.log_prior},
        "novelty": model.novelty.state_dict(),
        "calibration": arrays | {"digests": model.calibration_digests},
        "training": vars(model.fingerprints),
    }
    tensors = {
        f"{part}.{name}": torch.as_tensor(value).cpu().contiguous()
        for part, values in parts.items()
        for name, value in values.items()
    }
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "longleaf_version": __version__,
        "encoder": json.dumps(asdict(model.encoder.spec)),
        "classes": json.dumps(list(model.train_counts)),
        "train_counts": json.dumps(model.train_counts),
        "calibration": json.dumps(limits),
        "taxonomy": json.dumps(model.taxonomy),
        "recipe": json.dumps(model.recipe),
        "photos_digest": model.photos_digest,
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


def load_model(source: PathLike) -> SavedModel:
    path = model_path(source)
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            version = int(metadata["format_version"])
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this Longleaf reads formats up to {FORMAT_VERSION}. "
                    "Upgrade Longleaf."
                )
            tensors = {name: file.get_tensor(name) for name in names}
        if version == 1:
            return _model_of(*as_format_2(tensors, metadata))
        if metadata.pop("checksum") != checksum(tensors, metadata):
            raise InputError(
                f"{path} is damaged: it does not match its checksum. Copy it again from where it was made."
            )
        return _model_of(tensors, metadata)
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a Longleaf model, or it is damaged.") from error


def _model_of(tensors: dict[str, Tensor], metadata: dict[str, str]) -> SavedModel:
    spec = TypeAdapter(EncoderSpec).validate_json(metadata["encoder"])
    encoder = Encoder(spec, empty_backbone(spec.backbone, spec.views.size))
    encoder.load_state_dict(tensors_of(tensors, "encoder"))
    counts, calibration = json.loads(metadata["train_counts"]), arrays_of(tensors, "calibration")
    digests = calibration.pop("digests")
    return SavedModel(
        encoder=encoder.requires_grad_(False),
        head=LinearHead().keep(**arrays_of(tensors, "head")),
        novelty=Novelty().keep(arrays_of(tensors, "novelty")),
        calibration=Calibration(**json.loads(metadata["calibration"]) | calibration),
        train_counts={name: counts[name] for name in json.loads(metadata["classes"])},
        taxonomy=TypeAdapter(Taxonomy).validate_json(metadata["taxonomy"]),
        fingerprints=TrainingFingerprints(**arrays_of(tensors, "training")),
        calibration_digests=digests,
        recipe=json.loads(metadata["recipe"]),
        photos_digest=metadata.get("photos_digest", ""),
    )
