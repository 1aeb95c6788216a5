"""Backbones, heads, the non-local block and the model file."""

from longleaf.models.calibration import Calibration, Familiarity
from longleaf.models.file import MODEL_FILE, SavedModel, load_model, save_model
from longleaf.models.network import Architecture, Network, new_network
from longleaf.models.non_local import NonLocalBlock

__all__ = [
    "MODEL_FILE",
    "Architecture",
    "Calibration",
    "Familiarity",
    "Network",
    "NonLocalBlock",
    "SavedModel",
    "load_model",
    "new_network",
    "save_model",
]
