"""Scores, their intervals, and paired comparisons."""

from longleaf.evaluation.evaluate import Evaluation, evaluate_model
from longleaf.evaluation.metrics import macro_f1, most_in_need, rank_scores, score, weakest

__all__ = ["Evaluation", "evaluate_model", "macro_f1", "most_in_need", "rank_scores", "score", "weakest"]
