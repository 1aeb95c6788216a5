"""The scores of a run or an evaluation, as lines for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from longleaf.errors import aligned, counted, in_points
from longleaf.evaluation.class_verdicts import advice_lines
from longleaf.report.page import percent
from longleaf.report.run_report import must_find_lines


def summary(metrics: Mapping[str, Any]) -> Iterator[str]:
    yield f"On {counted(metrics['support'], 'unseen ' + metrics.get('unit', 'photo'))}, with 95% intervals:"
    for title, key in (("Macro-F1", "macro_f1"), ("Accuracy", "accuracy")):
        low, high = metrics[f"{key}_interval"]
        yield f"  {title}  {metrics[key]:.1%}  ({low:.1%} to {high:.1%})"
    for rank, row in metrics["ranks"].items():
        yield f"  The {rank} is right for {row['accuracy']:.1%}."
    if metrics.get("scored_on") == "cross-validation":
        yield "Each was named by a fit that left it and its relatives out. The saved model has learned from them all."
    yield from _trust(metrics)
    yield from advice_lines(metrics["per_class"])
    if "top1" in metrics:
        yield "Top-1 {top1:.1%}, top-3 {top3:.1%}, top-5 {top5:.1%}, mean reciprocal rank {mrr:.3f}.".format(**metrics)
    if must_find := metrics.get("must_find"):
        yield from must_find_lines(must_find, metrics["unit"])
    if against := metrics.get("against"):
        yield f"Against the other model, whose macro-F1 is {against['scores']['macro_f1']:.1%}, in points:"
        titles = {"macro_f1": "Macro-F1", "accuracy": "Accuracy", "few_f1": "Few-photo F1"}
        yield from aligned((titles[name], in_points(gap)) for name, gap in against["differences"].items())


def _trust(metrics: Mapping[str, Any]) -> Iterator[str]:
    if trust := metrics["trust"]:
        if ok := trust["statuses"].get("ok"):
            weighted = "With every class counted the same, " * trust["classes_even"]
            yield f"{weighted}{ok['share']:.0%} of answers are ok, and {percent(ok['accuracy'])} of those are right."
        coverage = percent(trust["coverage"], trust["wanted_coverage"])
        yield f"The candidates hold the truth for {coverage}. {trust['note']}".rstrip()
    if metrics["strangers_ok"] is not None:
        passing = max(metrics["strangers_ok"], 0.01)  # none of a few strangers does not mean never
        yield f"Of the photos of a species that it never learned, about {passing:.0%} would pass as ok."
