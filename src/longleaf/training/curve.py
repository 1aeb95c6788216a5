"""The learning curve of tuning."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from longleaf.evaluation import macro_f1
from longleaf.evaluation.results import CurvePoint


@dataclass
class Curve:
    classes: int
    points: list[CurvePoint] = field(default_factory=list)
    validation_seconds: float = 0.0

    def add(self, photos_seen: int, loss: float, targets: np.ndarray, predict: Callable[[], np.ndarray]) -> CurvePoint:
        """Record a point, with scores if there are validation photos."""
        point = CurvePoint(photos_seen=photos_seen, loss=loss, macro_f1=None, accuracy=None)
        if len(targets):
            started = time.perf_counter()
            predictions = predict()
            self.validation_seconds += time.perf_counter() - started
            point["macro_f1"] = macro_f1(targets, predictions, self.classes)
            point["accuracy"] = float((targets == predictions).mean())
        self.points.append(point)
        return point
