"""All that a model is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.taxonomy import Taxonomy
from longleaf.encoding import Encoder
from longleaf.estimators import Calibration, LinearHead, Novelty


@dataclass(frozen=True, kw_only=True)
class SavedModel:
    encoder: Encoder
    head: LinearHead
    novelty: Novelty
    calibration: Calibration
    train_counts: dict[str, int]  # in the order of the head's classes
    taxonomy: Taxonomy
    fingerprints: TrainingFingerprints
    calibration_digests: np.ndarray  # of the files that set the calibration without being learned from
    recipe: dict[str, Any]
    photos_digest: str = ""  # of the table in its run's embeddings.npz; empty before 0.5.0
