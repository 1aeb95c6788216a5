"""The scores of a run or an evaluation, as lines for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from longleaf.errors import aligned, counted, in_points, listed
from longleaf.evaluation.class_verdicts import advise

_MOST_NAMES = 4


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
    yield from _verdict(metrics["per_class"])
    if "top1" in metrics:
        yield "Top-1 {top1:.1%}, top-3 {top3:.1%}, top-5 {top5:.1%}, mean reciprocal rank {mrr:.3f}.".format(**metrics)
    if must_find := metrics.get("must_find"):
        yield from _must_find(must_find, metrics["unit"])
    if against := metrics.get("against"):
        yield f"Against the other model, whose macro-F1 is {against['scores']['macro_f1']:.1%}, in points:"
        titles = {"macro_f1": "Macro-F1", "accuracy": "Accuracy", "few_f1": "Few-photo F1"}
        yield from aligned((titles[name], in_points(gap)) for name, gap in against["differences"].items())


def _trust(metrics: Mapping[str, Any]) -> Iterator[str]:
    if trust := metrics["trust"]:
        if ok := trust["statuses"].get("ok"):
            yield f"{ok['share']:.0%} of answers are ok, and {ok['accuracy']:.1%} of those are right."
        yield f"The candidates hold the truth for {trust['coverage']:.1%}. {trust['note']}".rstrip()
    if metrics["strangers_ok"] is not None:
        passing = max(metrics["strangers_ok"], 0.01)  # none of a few strangers does not mean never
        yield f"Of the photos of a species that it never learned, about {passing:.0%} would pass as ok."


def _verdict(per_class: Mapping[str, Any]) -> Iterator[str]:
    advice = advise(per_class)
    if advice.reliable:
        yield f"Rely on {counted(len(advice.reliable), 'class')}: {listed(advice.reliable, _MOST_NAMES)}."
    if advice.unreliable:
        yield f"Do not rely on {counted(len(advice.unreliable), 'class')}: {listed(advice.unreliable, _MOST_NAMES)}."
    if advice.to_photograph:
        undecided = f"{counted(len(advice.undecided), 'class')} cannot be judged yet. " if advice.undecided else ""
        yield f"{undecided}Photograph next: {listed(advice.to_photograph[:_MOST_NAMES])}."


def _must_find(scores: Mapping[str, Any], unit: str) -> Iterator[str]:
    if scores["support"]:
        low, high = scores["found_interval"]
        yield (
            f"Must find: flagged {scores['found']:.1%} ({low:.1%} to {high:.1%}) of {counted(scores['support'], unit)} "
            f"of those classes, and missed {scores['missed']:,}. The aim was {100 * scores['wanted_recall']:g}%."
        )
    else:
        yield f"Must find: not measured, for want of a new {unit} of those classes."
    if scores["cleared"] is not None:
        flagged, cleared = scores["flagged"], scores["cleared"]
        yield f"A person must look at {flagged:.1%} of all. Of the other classes, {cleared:.1%} are cleared."
    if scores["note"]:
        yield scores["note"]
