"""Fair comparisons: the arms, the trials that all arms share, and what their results say."""

from longleaf.comparison.arms import Arm, made_fair, make_arms
from longleaf.comparison.summary import Result, summarise
from longleaf.comparison.trials import Trial, make_trials, run_key

__all__ = ["Arm", "Result", "Trial", "made_fair", "make_arms", "make_trials", "run_key", "summarise"]
