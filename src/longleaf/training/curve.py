"""The learning curve of a run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from longleaf.evaluation import macro_f1


@dataclass
class Curve:
    classes: int
    points: list[dict[str, Any]] = field(default_factory=list)
    validation_seconds: float = 0.0

    def add(self, photos_seen: int, loss: float, truth: np.ndarray, guess: Callable[[], np.ndarray]) -> float | None:
        """Record a point, and return its validation macro-F1 if there are validation photos."""
        point: dict[str, Any] = {"photos_seen": photos_seen, "loss": loss, "macro_f1": None, "accuracy": None}
        if len(truth):
            started = time.perf_counter()
            guesses = guess()
            self.validation_seconds += time.perf_counter() - started
            point |= {"macro_f1": macro_f1(truth, guesses, self.classes), "accuracy": float((truth == guesses).mean())}
        self.points.append(point)
        return point["macro_f1"]
