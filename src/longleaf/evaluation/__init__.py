"""Scores and their intervals, paired comparisons, and an audit's findings."""
