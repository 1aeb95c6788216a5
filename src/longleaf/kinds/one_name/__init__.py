"""One name a photo: a softmax over the classes, with a list of candidates and a limit against untrained species."""

from longleaf.collection import Collection
from longleaf.estimators import Calibration
from longleaf.kinds.one_name import evaluation_scores, heads, run_scores, score_lines, score_report
from longleaf.kinds.one_name.answer_rule import OneNameRule
from longleaf.model.model_file import FIRST_KIND
from longleaf.recipes import Recipe


class OneName:
    """See `Kind` for what each member does."""

    name = FIRST_KIND
    calibration_type = Calibration
    targets = staticmethod(Collection.targets)
    objective = staticmethod(heads.objective)
    head_maker = staticmethod(heads.head_maker)
    calibrate = staticmethod(run_scores.calibrate)
    score_run = staticmethod(run_scores.score_run)
    answer_rule = OneNameRule
    evaluate = staticmethod(evaluation_scores.evaluate)
    summary = staticmethod(score_lines.summary)
    write_report = staticmethod(score_report.write_report)

    def takes(self, collection: Collection, recipe: Recipe) -> bool:
        return True
