"""Cover: a class for each pixel, learned from masks, outlines or points."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.label_lists import names_of
from longleaf.collection.table import COVER
from longleaf.errors import InputError
from longleaf.evaluation.paired import paired_difference
from longleaf.evaluation.unseen import UnseenPhotos
from longleaf.kinds.cover import cover_fit, cover_report, cover_scores
from longleaf.kinds.cover.cover_predictor import CoverPredictor
from longleaf.kinds.cover.cover_rule import CoverCalibration, CoverRule, MappedPhoto
from longleaf.kinds.cover.cover_scores import Checked
from longleaf.model.answers import MustFind
from longleaf.model.model_file import refuse_cover
from longleaf.model.predictor import Predictor, files_of
from longleaf.recipes import Recipe
from longleaf.report.run_report import comparison_lines


class Cover:
    """See `Kind` for what each member does."""

    name = COVER
    calibration_type = CoverCalibration
    yardsticks: tuple[str, ...] = ("iou", "right_at_points")
    train_counts = staticmethod(cover_fit.train_counts)
    fit = staticmethod(cover_fit.fit)
    answer_rule = CoverRule
    predictor = CoverPredictor
    write_report = staticmethod(cover_report.write_report)

    def prepared(self, recipe: Recipe, collection: Collection) -> Recipe:
        cover_fit.check_classes(collection)
        return recipe if "optimiser" in recipe.chosen else recipe.inheriting(optimiser="lbfgs")

    def check(self, recipe: Recipe, *, has_unlabelled: bool) -> None:
        if has_unlabelled:
            raise InputError(
                "--unlabelled is for one name a photo. Cover learns from the unmarked parts of its photos."
            )
        if recipe.tunes or recipe.features != "layers":
            raise InputError(
                "Cover is learned from the patches of a vision transformer that is not tuned. Use the recipe fast, "
                "default or accurate."
            )

    def targets(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        return np.array([-set(classes).isdisjoint(names_of(label)) for label in collection.labels], int)

    def evaluate(
        self, predictor: Predictor, photos: UnseenPhotos, against: Predictor | None, must_find: MustFind | None
    ) -> tuple[dict[str, Any], np.ndarray]:
        rows, classes = np.flatnonzero(photos.scored), predictor.classes
        untrained = Counter(name for name in photos.collection.take(rows).names() if name not in classes)
        checked, groups = list(_checked(predictor, photos, classes)), photos.groups[rows]
        scores = cover_scores.scores(checked, groups, predictor.members[0].train_counts)
        scores |= {"photos": len(rows), "untrained_names": dict(untrained.most_common())}
        if against:
            others = list(_checked(against, photos, classes))
            these, those = cover_scores.headline(checked), cover_scores.headline(others)
            ours, theirs = (np.round([one.fit for one in maps], 2) for maps in (checked, others))
            scores["against"] = {
                "changed": photos.changed(rows, np.char.mod("%.2f", ours), np.char.mod("%.2f", theirs), ours - theirs),
                "scores": {name: score(np.ones(len(rows))) for name, score in those.items()},
                "differences": {
                    name: paired_difference(those[name], these[name], groups, is_an_error=False) for name in these
                },
            }
        shown = np.full(len(photos.collection), None, object)
        shown[rows] = checked
        return scores, shown

    def summary(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        yield from cover_scores.summary(metrics)
        yield from comparison_lines(metrics, cover_scores.TITLES)

    def objective(self, recipe: Recipe) -> NoReturn:
        refuse_cover("Tuning")

    def rival_odds(self, *_: object) -> NoReturn:
        refuse_cover("audit")


def _checked(predictor: Predictor, photos: UnseenPhotos, classes: list[str]) -> Iterator[Checked]:
    """Its maps beside the marks, in these `classes`. One of its own that they lack counts as unknown."""
    names = [photos.renames.get(name, name) for name in predictor.classes] if predictor.classes != classes else classes
    places = np.array([*(classes.index(name) if name in classes else -1 for name in names), -1], np.int16)
    collection, rows = photos.collection, np.flatnonzero(photos.scored).tolist()
    for answer in predictor.answers(collection, files_of(collection), rows):
        [photo] = answer.photos
        if not isinstance(photo, MappedPhoto) or photo.numbers is None:
            raise InputError(f"{collection.paths[photo.row]} changed meanwhile: {photo.problem}.")
        yield Checked.of(collection, photo.row, classes, places[photo.numbers], photo.doubt)
