"""Scores, their intervals, and paired comparisons."""

from longleaf.evaluation.evaluate import Evaluation, evaluate_model
from longleaf.evaluation.metrics import macro_f1, rank_scores, score

__all__ = ["Evaluation", "evaluate_model", "macro_f1", "rank_scores", "score"]
