"""The scores of maps: their overlap with masks, their error in cover, and how often they are right at points."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from longleaf.collection import Collection
from longleaf.collection.marks import UNMARKED, flattened
from longleaf.errors import aligned, counted
from longleaf.evaluation.metrics import resampled_interval, resampled_weights
from longleaf.kinds.cover.examples import is_mostly_marked

TITLES = {"mean_iou": "Mean IoU", "right_at_points": "Right at points"}
POINTS_CANNOT_TELL = (
    "Points cannot tell how well the edges fit, nor whether a class comes out too large or too small. To learn that, "
    "look at the maps, or give masks of a few other photos to `longleaf evaluate`."
)
_SHOWN_SIDE = 400
Weighted = Callable[[np.ndarray], float]


@dataclass(frozen=True, kw_only=True)
class Checked:
    """A map beside a photo's marks. Counts are true classes by mapped ones, with a last column for the unknown."""

    path: str
    pixels: np.ndarray  # zeros, unless most of the photo has a mask
    points: np.ndarray
    doubt: float
    # For the report, all small:
    numbers: np.ndarray
    mask: np.ndarray | None
    spots: np.ndarray  # x and y as shares, and the class
    picture: bytes = b""  # where the file may be gone

    @classmethod
    def of(
        cls, collection: Collection, row: int, classes: Sequence[str], numbers: np.ndarray, doubt: float
    ) -> "Checked":
        (mask, points), size = flattened(collection.layers(row), classes), numbers.shape[::-1]
        xs, ys, named = points.astype(int).T
        pixels, at_points = _counts(named[:0], named[:0], len(classes)), _counts(named, numbers[ys, xs], len(classes))
        if mask is not None:
            strips = zip(_strips(mask), _strips(numbers), strict=True)
            counts = np.sum([_counts(*pair, len(classes)) for pair in strips], 0)
            if is_mostly_marked(mask):
                pixels += counts
            else:  # each class of a few outlines counts as one point
                at_points += counts / counts.sum(1, keepdims=True).clip(1)
        small = tuple(max(1, round(length * min(1, _SHOWN_SIDE / max(size)))) for length in size)
        return cls(
            path=collection.paths[row],
            pixels=pixels,
            points=at_points,
            doubt=doubt,
            numbers=cv2.resize(numbers, small, interpolation=cv2.INTER_NEAREST_EXACT),
            mask=None if mask is None else cv2.resize(mask, small, interpolation=cv2.INTER_NEAREST_EXACT),
            spots=np.column_stack([(points[:, :2] + 0.5) / size, named]),
        )

    @property
    def covers(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's true share of the masked pixels, and its measured share of those that are known."""
        true, measured = self.pixels.sum(1), self.pixels.sum(0)[:-1]
        return true / max(1, true.sum()), measured / max(1, measured.sum())

    @property
    def fit(self) -> float:
        """Its own mean IoU, or else the share of its points that are right."""
        return _mean(_iou(self.pixels)) if self.pixels.any() else self.points.trace() / max(1e-9, self.points.sum())


def headline(checked: Sequence[Checked]) -> dict[str, Weighted]:
    """The scores that these photos allow, each from a weight for each photo."""
    pixels, points = np.array([one.pixels for one in checked]), np.array([one.points for one in checked])
    found: dict[str, Weighted] = {}
    if pixels.any():
        found["mean_iou"] = lambda weights: _mean(_iou(np.tensordot(weights, pixels, 1)))
    if points.any():
        found["right_at_points"] = lambda weights: _mean(_recall(np.tensordot(weights, points, 1)))
    return found


def scores(checked: Sequence[Checked], groups: np.ndarray, train_counts: Mapping[str, int]) -> dict[str, Any]:
    if not (checked and (overall := headline(checked))):
        return {"support": 0}
    masked = [one for one in checked if one.pixels.any()]
    result: dict[str, Any] = {"support": len(checked), "masks": len(masked), "unrelated": len(set(groups))}
    for name, score in overall.items():
        interval = resampled_interval(score, groups) if len(set(groups)) > 1 else None
        result |= {name: score(np.ones(len(checked))), f"{name}_interval": interval}
    pixels, points = sum(one.pixels for one in checked), sum(one.points for one in checked)
    assert isinstance(pixels, np.ndarray) and isinstance(points, np.ndarray)
    columns = {"points": points.sum(1).round(), "right_at_points": _recall(points)}
    if masked:
        true, measured = np.array([one.covers for one in masked]).swapaxes(0, 1)
        errors = sum(np.abs(one.pixels.sum(0)[:-1] - one.pixels.sum(1)) for one in masked)
        columns |= {"iou": _iou(pixels), "cover_error": _ratio(errors, pixels.sum(1))}
        columns |= {"true_cover": true.mean(0), "measured_cover": measured.mean(0)}
        columns["mean_error"] = np.abs(measured - true).mean(0)
        result["unmeasured"] = float(pixels[:, -1].sum() / pixels.sum())
    result["per_class"] = {
        name: {"train_photos": count} | {key: _plain(values[place]) for key, values in columns.items()}
        for place, (name, count) in enumerate(train_counts.items())
    }
    if len(set(groups)) > 1:
        _add_intervals(result["per_class"], checked, groups)
    return result


def summary(metrics: Mapping[str, Any]) -> Iterator[str]:
    yield f"On {counted(metrics['support'], 'unseen photo')}, with 95% intervals:"
    for key in filter(metrics.__contains__, TITLES):
        interval = metrics[f"{key}_interval"]
        ends = "({:.2f} to {:.2f})".format(*interval) if interval else "(none, since they are all related)"
        yield f"  {TITLES[key]:<15}  {metrics[key]:.2f}  {ends}"
    if metrics["masks"]:
        titles = {
            "iou": "IoU",
            "true_cover": "True cover",
            "measured_cover": "Measured",
            "mean_error": "A photo is off by",
        }
    else:
        titles = {"points": "Points", "right_at_points": "Right"}
    forms = {"iou": "{:.2f}", "points": "{:,.0f}", "right_at_points": "{:.0%}"}
    rows = [
        (name, *("-" if row[key] is None else forms.get(key, "{:.1%}").format(row[key]) for key in titles))
        for name, row in metrics["per_class"].items()
    ]
    yield from aligned([("Class", *titles.values()), *rows])
    if not metrics["masks"]:
        yield POINTS_CANNOT_TELL


def _add_intervals(per_class: Mapping[str, dict[str, Any]], checked: Sequence[Checked], groups: np.ndarray) -> None:
    pixels, points = np.array([one.pixels for one in checked]), np.array([one.points for one in checked])
    for key, score, counts in (("iou", _iou, pixels), ("right_at_points", _recall, points)):
        draws = [score(np.tensordot(weights, counts, 1)) for weights in resampled_weights(groups)]
        for row, interval in zip(per_class.values(), np.quantile(draws, [0.025, 0.975], 0).T.tolist(), strict=True):
            if row.get(key) is not None:
                row[f"{key}_interval"] = interval


def _strips(picture: np.ndarray) -> list[np.ndarray]:
    return np.array_split(picture, -(-picture.size // 2**21))


def _counts(truth: np.ndarray, numbers: np.ndarray, classes: int) -> np.ndarray:
    is_marked = truth != UNMARKED
    pairs = truth[is_marked].astype(int) * (classes + 1) + numbers[is_marked] % (classes + 1)
    return np.bincount(pairs, minlength=classes * (classes + 1)).reshape(classes, -1).astype(float)


def _iou(counts: np.ndarray) -> np.ndarray:
    """It is NaN for a class that no mask has."""
    both, true = counts.diagonal(), counts.sum(1)
    return np.where(true > 0, _ratio(both, true + counts.sum(0)[:-1] - both), np.nan)


def _recall(counts: np.ndarray) -> np.ndarray:
    return _ratio(counts.diagonal(), counts.sum(1))


def _ratio(parts: Any, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values))


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
