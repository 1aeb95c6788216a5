"""From marked pictures to a segmenter. A picture is a photo, or a window of a large one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import torch

from longleaf.collection.marks import UNMARKED
from longleaf.encoding import EmbeddingEngine
from longleaf.encoding.device import has_bf16, memory_format
from longleaf.estimators.decoder import Decoder, Painted
from longleaf.estimators.guided_filter import guided
from longleaf.estimators.patch_space import PatchNovelty, Projection
from longleaf.estimators.point_classifier import PointClassifier
from longleaf.kinds.cover.features import Features, even_sample

_MOSTLY = 0.5  # of a picture. With less of it marked, its marks say nothing of how common a class is
_UNMARKED_PIXELS, _MOST_POINTS_A_CLASS = 6000, 1000
_POINT_WEIGHT = 10.0  # against a pixel of a mask: a person chose it
_STEPS_FROM_POINTS, _MOST_STEPS, _PATCHES_A_STEP = 200, 2000, 90
_STAGES = 25  # of learning. Ctrl-C waits for the end of one
_TURNED_SHARE, _MOST_TURNED = 1 / 3, 16  # of the masks
_KNOWN_PATCHES, _KNOWN_PATCHES_A_CLASS, _MOST_MEASURED = 2048, 128, 100


@dataclass(frozen=True)
class Example:
    features: Features
    cells: np.ndarray  # bytes: the class of each cell of its map, or `UNMARKED`
    points: np.ndarray  # rows of x and y, as shares of the width and height, and the class
    group: int  # a number that relatives share
    upside_down: Features | None = None  # to the encoder that is another photo, so it teaches as one

    @classmethod
    def of(
        cls, features: Features, size: tuple[int, int], mask: np.ndarray | None, points: np.ndarray, group: int
    ) -> "Example":
        """`mask` and `points` are as `flattened` gives them, in the pixels of a picture of this width and height."""
        mask = np.full((1, 1), UNMARKED, np.uint8) if mask is None else mask
        cells = cv2.resize(mask, features.cells[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(features, cells, np.column_stack([(points[:, :2] + 0.5) / size, points[:, 2]]), group)

    @property
    def is_masked(self) -> bool:
        return is_mostly_marked(self.cells)

    @property
    def has_marks(self) -> bool:
        return bool(len(self.points) or (self.cells != UNMARKED).any())

    def without(self, boxes: np.ndarray) -> "Example":
        """Without the marks in these boxes: rows of left, top, right and bottom, as shares of the width and height."""
        cells, points = self.cells.copy(), self.points
        for box in boxes.clip(0, 1):
            left, top, right, bottom = np.round(box * np.tile(cells.shape[::-1], 2)).astype(int)
            cells[top:bottom, left:right] = UNMARKED
            points = points[((points[:, :2] < box[:2]) | (points[:, :2] > box[2:])).any(1)]
        return replace(self, cells=cells, points=points)


def is_mostly_marked(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask != UNMARKED) >= _MOSTLY * mask.size)


def worth_turning(examples: dict[int, Example], classes: int) -> list[int]:
    """The keys of the masks that hold most of the rare classes."""
    masked = [key for key, one in examples.items() if one.is_masked]
    counts = [np.bincount(examples[key].cells.ravel(), minlength=classes)[:classes] for key in masked]
    areas = np.reshape(counts, (-1, classes))
    richest = np.argsort(-(areas / areas.sum(0).clip(1)).sum(1), kind="stable")
    return [masked[place] for place in richest[: min(math.ceil(_TURNED_SHARE * len(masked)), _MOST_TURNED)]]


def usual_steps(examples: Sequence[Example]) -> int:
    """More masks take more steps. Guesses around points do not bear many, since their mistakes would be learned."""
    patches = sum(one.features.projected[..., 0].numel() for one in examples if one.is_masked)
    return int(np.clip(patches // _PATCHES_A_STEP, _STEPS_FROM_POINTS, _MOST_STEPS))


def fit_decoders(
    courses: Sequence[tuple[Sequence[Example], int]],
    classes: int,
    engine: EmbeddingEngine,
    seed: int,
    advance: Callable[[int], object],
) -> list[Decoder]:
    """One for each course of examples and steps. They learn side by side, since one cannot keep two cores busy."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        decoders = [Decoder(examples[0].features.patches.shape[2], classes) for examples, _ in courses]

    def learning(decoder: Decoder, examples: Sequence[Example], steps: int) -> Iterator[int]:
        decoder.to(engine.device, memory_format=memory_format(engine.device))  # type: ignore[call-overload]
        yield from decoder.learning(_paintings(examples, classes), steps, seed, in_bfloat16=has_bf16(engine.device))

    under_way = [learning(decoder, *course) for decoder, course in zip(decoders, courses, strict=True)]

    def stage(number: int) -> int:
        return len(list(islice(under_way[number], math.ceil(courses[number][1] / _STAGES))))

    while done := sum(engine.in_parallel(stage, range(len(courses)))):
        advance(done)
    return [decoder.eval().requires_grad_(False) for decoder in decoders]


def fit_points(examples: Sequence[Example], classes: int) -> PointClassifier:
    """From the points, and from pixels that are drawn from the masks."""
    rng, each = np.random.default_rng(0), -(-_MOST_POINTS_A_CLASS // len(examples))
    drawn = [_drawn(one.cells, each, rng) for one in examples]
    marks = [np.concatenate([one.points, more]) for one, more in zip(examples, drawn, strict=True)]
    weights = [
        np.repeat([_POINT_WEIGHT, 1], [len(one.points), len(more)]) for one, more in zip(examples, drawn, strict=True)
    ]
    pixels = torch.cat([one.features.at(own[:, :2]) for one, own in zip(examples, marks, strict=True)])
    targets = torch.tensor(np.concatenate(marks)[:, 2]).long()
    unmarked = even_sample([one.features for one in examples], _UNMARKED_PIXELS, rng)
    return PointClassifier().fit(pixels, targets, unmarked, classes, torch.tensor(np.concatenate(weights)).float())


def fit_novelty(examples: Sequence[Example], projection: Projection) -> PatchNovelty:
    """It knows patches from anywhere, and some of each class. Each group is measured by the others."""
    rng, known, owners = np.random.default_rng(0), [], []
    groups = [one.group for one in examples]
    groups = groups if len(set(groups)) > 1 else list(range(len(examples)))
    for one, group in zip(examples, groups, strict=True):
        anywhere = rng.random((-(-_KNOWN_PATCHES // len(examples)), 2))
        each = -(-_KNOWN_PATCHES_A_CLASS // len(examples))
        points = one.points[rng.permutation(len(one.points))[: len(anywhere)]]
        places = np.concatenate([anywhere, points[:, :2], _drawn(one.cells, each, rng)[:, :2]])
        rows, columns = np.unique((places[:, ::-1] * one.features.projected.shape[:2]).astype(int), axis=0).T
        known.append(one.features.projected[rows, columns])
        owners += [group] * len(rows)
    measured = rng.permutation(len(examples))[:_MOST_MEASURED]
    grids = [(examples[number].features.projected, groups[number]) for number in measured]
    return PatchNovelty().fit(projection, torch.cat(known), torch.tensor(owners), grids)


def _drawn(cells: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to so many cells of each class, as points."""
    points = [np.empty((0, 3))]
    for place in np.flatnonzero(np.bincount(cells.ravel())[:UNMARKED]):
        own = np.flatnonzero(cells == place)
        rows, columns = np.unravel_index(rng.choice(own, min(count, len(own)), replace=False), cells.shape)
        points.append(
            np.column_stack([(columns + 0.5) / cells.shape[1], (rows + 0.5) / len(cells), [place] * len(rows)])
        )
    return np.concatenate(points)


def _paintings(examples: Sequence[Example], classes: int) -> list[Painted]:
    """A picture with few marks is first painted by a `PointClassifier`. The decoder then outdoes that teacher."""
    teacher = None if all(one.is_masked and not len(one.points) for one in examples) else fit_points(examples, classes)
    paintings = []
    for one in examples:
        paintings.append(Painted(one.features.patches, one.features.pixels, cells := _painted(one, teacher)))
        if one.upside_down:
            paintings.append(Painted(one.upside_down.patches, one.upside_down.pixels, cells.flip(0, 1)))
    return paintings


def _painted(example: Example, teacher: PointClassifier | None) -> torch.Tensor:
    cells = example.cells.copy()
    if teacher and not example.is_masked:
        colours = example.features.colours()
        chances = teacher.decision_function(example.features.patches, colours).softmax(0)
        guesses = guided(chances, colours[:3]).max(0).indices  # the other colours are blurred
        cells = np.where(cells == UNMARKED, guesses.byte().numpy(), cells)
    for x, y, place in example.points:
        cv2.circle(cells, (int(x * cells.shape[1]), int(y * len(cells))), 1, (int(place),), cv2.FILLED)
    return torch.from_numpy(cells)
