"""One name a photo: a softmax over the classes, with a list of candidates and a limit against untrained species."""

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.table import ONE_NAME
from longleaf.errors import InputError
from longleaf.estimators import Calibration
from longleaf.kinds.embedding_kind import EmbeddingKind
from longleaf.kinds.one_name import evaluation_scores, heads, run_scores, score_lines, score_report
from longleaf.kinds.one_name.answer_rule import OneNameRule
from longleaf.recipes import Recipe


class OneName(EmbeddingKind):
    """See `Kind` for what each member does."""

    name = ONE_NAME
    lookalikes_share_labels = True
    calibration_type = Calibration
    yardsticks: tuple[str, ...] = ("recall",)
    train_counts = staticmethod(Collection.class_sizes)
    targets = staticmethod(Collection.targets)
    objective = staticmethod(heads.objective)
    head_maker = staticmethod(heads.head_maker)
    out_of_fold = staticmethod(run_scores.out_of_fold)
    calibrate = staticmethod(run_scores.calibrate)
    score_run = staticmethod(run_scores.score_run)
    answer_rule = OneNameRule
    evaluate = staticmethod(evaluation_scores.evaluate)
    rival_odds = staticmethod(heads.rival_odds)
    summary = staticmethod(score_lines.summary)
    write_report = staticmethod(score_report.write_report)

    def agreement(self, truth: Collection, answers: np.ndarray) -> tuple[np.ndarray, str]:
        return truth.labels == answers, "the right name"

    def check(self, recipe: Recipe, *, has_unlabelled: bool) -> None:
        if has_unlabelled and not recipe.solves_class_layer:
            raise InputError("This recipe keeps the class layer that it tuned, so it cannot use --unlabelled.")
