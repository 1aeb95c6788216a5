"""Arithmetic on embeddings: heads, novelty, calibration and cross-validation. No recipe, file, photo or network."""

from longleaf.estimators.calibration import Calibration
from longleaf.estimators.discriminant import Discriminant
from longleaf.estimators.head import LinearHead
from longleaf.estimators.logistic import Logistic
from longleaf.estimators.novelty import Novelty
from longleaf.estimators.scatter import Scaling

__all__ = ["Calibration", "Discriminant", "LinearHead", "Logistic", "Novelty", "Scaling"]
