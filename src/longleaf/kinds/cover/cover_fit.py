"""A run of cover: choose the scale, embed the patches, fit on all and on each fold, and score."""

import io
import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from longleaf.collection import Collection, UnreadablePhoto, deal_folds
from longleaf.collection.label_lists import names_of
from longleaf.collection.marks import check_class_count, flattened
from longleaf.collection.photos.decode import content_digest, decode, extent, photo_bytes
from longleaf.collection.readers.geotiffs import ground_resolution
from longleaf.collection.table import mask_of
from longleaf.encoding import EmbeddingEngine
from longleaf.errors import InputError, TrainingError, listed
from longleaf.estimators.decoder import PIXELS_A_PATCH
from longleaf.kinds.cover import cover_scores
from longleaf.kinds.cover.cover_rule import CoverCalibration
from longleaf.kinds.cover.cover_scores import Checked
from longleaf.kinds.cover.examples import (
    Example,
    fit_decoders,
    fit_novelty,
    is_mostly_marked,
    usual_steps,
    worth_turning,
)
from longleaf.kinds.cover.features import Features, fit_projection
from longleaf.kinds.cover.scale import choose_span, fit_zoom, side_of
from longleaf.kinds.cover.segmenter import Segmenter
from longleaf.kinds.kind import Learned, Lesson
from longleaf.progress import bar
from longleaf.report.page import jpeg_bytes
from longleaf.storage.rasters import part_named
from longleaf.storage.store import Store

MOST_PATCHES = 3_000_000  # they take 4 GB
_FOLDS, _MOST_STEPS_A_FOLD = 3, 400
_BUFFER = 0.25  # of the side of a GeoTIFF's part
_PROJECTED_PHOTOS, _ZOOMED_PHOTOS, _MEASURED_MASKS = 16, 12, 40


def train_counts(collection: Collection) -> dict[str, int]:
    """The photos in which each class is marked."""
    names = collection.take(collection.usable).names()
    return {name: names.count(name) for name in collection.class_names()}


def check_classes(collection: Collection) -> None:
    names = collection.take(~collection.held_by_user).class_names()
    check_class_count(len(names), "This collection")
    if len(names) < 2:
        raise InputError(
            f"Cover needs marks of at least two classes, and found {listed(names) or 'none'}. Mark the rest too, "
            "such as the soil or the background."
        )


def fit(lesson: Lesson) -> Learned:
    collection, roles, recipe, device = lesson.split.collection, lesson.roles, lesson.recipe, lesson.device
    check_classes(collection)
    counts = train_counts(collection.take(roles.learned))
    is_marked = mask_of(collection.labels, names_of)  # all the classes of a photo may have been dropped
    classes, learned = list(counts), np.flatnonzero(roles.learned & is_marked).tolist()
    photos = _Photos(lesson, classes, learned)
    engine = EmbeddingEngine(lesson.encoder, device, Store(budget_gb=recipe.cache_gb))
    rarest_first = sorted(learned, key=lambda row: min(counts[name] for name in names_of(collection.labels[row])))

    def example(row: int) -> Example:
        features = Features.of(*photos.picture(row), engine, projection)
        marks = flattened(collection.layers(row), classes)
        return Example.of(features, photos.sizes[row], *marks, int(lesson.split.groups[row]))

    def with_upside_down(row: int) -> Example:
        picture, span = photos.picture(row)
        turned = Features.of(picture.transpose(Image.Transpose.ROTATE_180), span, engine, projection)
        return replace(examples[row], upside_down=turned)

    rows = np.flatnonzero((roles.learned | roles.scored) & is_marked).tolist()
    with bar("Embedding patches", len(rows)) as advance:
        projection = fit_projection(map(photos.picture, _some(rarest_first, _PROJECTED_PHOTOS)), engine)
        zoom = fit_zoom(map(photos.picture, _some(rarest_first, _ZOOMED_PHOTOS)), engine, projection)
        examples = _for_each(rows, example, engine, advance)
    taught = {row: examples[row] for row in learned}
    if to_turn := worth_turning(taught, len(classes)):
        with bar("Embedding upside down", len(to_turn)) as advance:
            taught |= _for_each(to_turn, with_upside_down, engine, advance)

    everything = list(taught.values())
    steps = usual_steps(everything)
    courses, to_check = [(everything, steps)], [np.flatnonzero(roles.scored & ~roles.learned & is_marked).tolist()]
    for held in _folds(lesson, learned):
        if others := _apart({row: one for row, one in taught.items() if row not in held}, held, collection.paths):
            courses.append((others, min(steps // 2, _MOST_STEPS_A_FOLD)))
            to_check.append(held)
    with bar("Learning", sum(steps for _, steps in courses)) as advance:
        decoder, *of_folds = fit_decoders(courses, len(classes), engine, recipe.seed, advance)
    segmenter, trained = Segmenter(projection, decoder, fit_novelty(everything, projection)), time.perf_counter()

    checked: dict[int, Checked] = {}
    for unseeing, held in zip([segmenter, *(Segmenter(projection, one) for one in of_folds)], to_check, strict=True):
        for row in held:
            cover_map = unseeing.map_of(examples[row].features)
            checked[row] = Checked.of(collection, row, classes, cover_map.numbers(photos.sizes[row]), cover_map.doubt)

    scores = cover_scores.scores(list(checked.values()), lesson.split.groups[list(checked)], counts)
    calibrating = [one for row, one in checked.items() if roles.calibrated_on[row]]
    calibration = CoverCalibration.of(photos.span, photos.side, zoom, calibrating, len(classes))
    calibration = replace(calibration, metres_a_pixel=ground_resolution(collection.paths[learned]))
    kept = {
        lesson.ids[row]: jpeg_bytes(Image.fromarray(one.features.pixels.numpy()), quality=92)
        for row, one in examples.items()
    }
    kept |= {photo: data for photo, data in lesson.kept.items() if photo in photos.lost or photo not in kept}
    shown = np.full(len(collection), None, object)
    for row, one in checked.items():
        shown[row] = replace(one, picture=kept[lesson.ids[row]])
    return Learned(
        model=lesson.model(calibration=calibration, train_counts=counts, network=segmenter.state_dict()),
        scores={**scores, "patch_span": photos.span},
        predictions=np.full(len(collection), "", object),
        shown=shown,
        trained=trained,
        kept=kept,
    )


def whole_picture(image: Image.Image) -> Image.Image:
    """A decoded photo without the part of a pixel by which reducing it may have overshot."""
    left, top, width, height = extent(image)
    if (width, height) == image.size:
        return image
    return image.resize(
        (round(width), round(height)), Image.Resampling.BICUBIC, (left, top, left + width, top + height)
    )


class _Photos:
    """A run's photos at one working scale. Those of other sizes are taken to show as much as the usual one."""

    def __init__(self, lesson: Lesson, classes: list[str], learned: list[int]) -> None:
        self._lesson, collection = lesson, lesson.split.collection
        self.sizes = {row: collection.layers(row)[0].size for row in np.flatnonzero(collection.usable).tolist()}
        self.side = float(np.median([side_of(self.sizes[row]) for row in learned]))
        self.lost: set[str] = set()
        masks = (flattened(collection.layers(row), classes)[0] for row in _some(learned, _MEASURED_MASKS))
        whole = (mask for mask in masks if mask is not None and is_mostly_marked(mask))
        self.span = lesson.recipe.patch_span or choose_span([self.sizes[row] for row in learned], whole)
        if len(self.sizes) * (self.side / self.span) ** 2 > MOST_PATCHES:
            raise InputError(
                f"At {self.span:g} pixels a patch, these photos have more than {MOST_PATCHES:,} patches, which is the "
                "limit. Give fewer photos, or a coarser scale with --set patch_span=PIXELS."
            )

    def picture(self, row: int) -> tuple[Image.Image, float]:
        """With its span. If the file has gone or changed, the run's own copy stands in."""
        path, photo, size = self._lesson.split.collection.paths[row], self._lesson.ids[row], self.sizes[row]
        patches = self.side / self.span  # along the side of a square
        try:
            with photo_bytes(path) as data:
                if content_digest(data).hex() != photo:
                    raise UnreadablePhoto("it is another photo now")
                picture = whole_picture(decode(data, sharp_pixels(size, side_of(size) / patches)))
        except UnreadablePhoto as problem:
            if photo not in self._lesson.kept:
                raise TrainingError(f"{path} changed while Longleaf was using it: {problem}.") from problem
            picture = Image.open(io.BytesIO(self._lesson.kept[photo]))
            self.lost.add(photo)
        return picture, side_of(picture.size) / patches


def sharp_pixels(size: tuple[int, int], span: float) -> int:
    """The `size` to decode a photo for."""
    return max(1, round(min(size) / span * PIXELS_A_PATCH))


def _for_each(
    rows: list[int], make: Callable[[int], Example], engine: EmbeddingEngine, advance: Callable[[int], object]
) -> dict[int, Example]:
    """Each core takes a photo, unless there are too few. They then share the tiles of one."""
    made = engine.in_parallel(make, rows) if len(rows) >= torch.get_num_threads() else map(make, rows)
    examples = {}
    for row, example in zip(rows, made, strict=True):
        examples[row] = example
        advance(1)
    return examples


def _some(rows: list[int], most: int) -> list[int]:
    """Evenly spaced, from the first."""
    return rows[:: math.ceil(len(rows) / most)]


def _apart(examples: dict[int, Example], held: list[int], paths: np.ndarray) -> list[Example]:
    """Without their marks on the ground beside the `held` parts of a GeoTIFF, since a plant may lie across the edge."""
    parts, apart = list(filter(None, map(part_named, paths[held]))), []
    for row, example in examples.items():
        if own := part_named(paths[row]):
            boxes = np.reshape([part.box for part in parts if part.raster == own.raster], (-1, 2, 2))
            shares = ((boxes - own.box[:2]) / np.subtract(own.box[2:], own.box[:2])).reshape(-1, 4)
            shares += np.repeat([-_BUFFER, _BUFFER], 2)
            example = example.without(shares[((shares[:, :2] < 1) & (shares[:, 2:] > 0)).all(1)])
        apart.append(example)
    return [example for example in apart if example.has_marks]


def _folds(lesson: Lesson, learned: list[int]) -> list[list[int]]:
    """The rows that each fold holds out, if the run is scored by cross-validation."""
    if lesson.roles.scored_on != "cross-validation":
        return []
    numbers = deal_folds(np.zeros(len(learned), int), lesson.split.groups[learned], _FOLDS, lesson.recipe.seed)
    return [np.array(learned)[numbers == number].tolist() for number in np.unique(numbers[numbers >= 0])]
