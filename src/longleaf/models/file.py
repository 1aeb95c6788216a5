"""The model file: weights, and in their metadata everything needed to use them. Loading runs no code from it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.taxonomy import Taxonomy
from longleaf.errors import InputError
from longleaf.files import PathLike, atomic
from longleaf.models.backbones import empty_backbone
from longleaf.models.calibration import Calibration, Familiarity
from longleaf.models.network import Architecture, Network
from longleaf.models.spec import named_spec
from longleaf.version import __version__

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedModel:
    network: Network
    train_counts: dict[str, int]  # in the order of the network's classes
    calibration: Calibration
    familiarity: Familiarity
    taxonomy: Taxonomy
    memory: TrainingFingerprints
    recipe: dict[str, Any]  # for the record only


def save_model(model: SavedModel, path: Path) -> None:
    fitted = vars(model.calibration)
    parts = {
        "network": model.network.state_dict(),
        "familiarity": model.familiarity.state_dict(),
        "calibration": {name: value for name, value in fitted.items() if isinstance(value, np.ndarray)},
        "memory": vars(model.memory),
    }
    tensors = {
        f"{part}.{name}": torch.as_tensor(value).cpu().contiguous()
        for part, values in parts.items()
        for name, value in values.items()
    }
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "longleaf_version": __version__,
        "architecture": json.dumps(asdict(model.network.architecture)),
        "train_counts": json.dumps(model.train_counts),
        "calibration": json.dumps({name: fitted[name] for name in fitted if name not in parts["calibration"]}),
        "taxonomy": json.dumps(model.taxonomy),
        "recipe": json.dumps(model.recipe),
    }
    with atomic(path) as partial:
        partial.write_bytes(save(tensors, metadata))


def model_path(source: PathLike) -> Path:
    """The model file, given the file or its run folder."""
    path = Path(source).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Give a model file, or the folder that `longleaf train` wrote.")
    return path


def load_model(source: PathLike) -> SavedModel:
    path = model_path(source)
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {metadata['format_version']}, and this Longleaf reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade Longleaf."
                )
            tensors = {name: file.get_tensor(name) for name in names}
        architecture = TypeAdapter(Architecture).validate_json(metadata["architecture"])
        # Without its tag, which only names pretrained weights and which a later timm may drop.
        spec = named_spec(architecture.backbone.partition(".")[0])
        network = Network(architecture, empty_backbone(spec, architecture.image_size))
        network.load_state_dict(_part(tensors, "network"))
        memory, arrays = (
            {name: value.numpy() for name, value in _part(tensors, part).items()} for part in ("memory", "calibration")
        )
        counts = json.loads(metadata["train_counts"])
        return SavedModel(
            network,
            {name: counts[name] for name in architecture.classes},
            Calibration(**json.loads(metadata["calibration"]) | arrays),
            Familiarity(**_part(tensors, "familiarity")),
            TypeAdapter(Taxonomy).validate_json(metadata["taxonomy"]),
            TrainingFingerprints(**memory),
            json.loads(metadata["recipe"]),
        )
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a Longleaf model, or it is damaged.") from error


def _part(tensors: dict[str, torch.Tensor], part: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(f"{part}."): value for name, value in tensors.items() if name.startswith(f"{part}.")}
