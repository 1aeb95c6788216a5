"""A trained model, and its file."""

from longleaf.models.file import MODEL_FILE, load_model, save_model
from longleaf.models.saved import SavedModel

__all__ = ["MODEL_FILE", "SavedModel", "load_model", "save_model"]
