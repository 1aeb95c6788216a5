"""The report of `train`, `update` and `evaluate`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from longleaf.evaluation.class_verdicts import RELIABLE, advise
from longleaf.evaluation.metrics import fewest_to_show
from longleaf.report.confusions import PicturedConfusion
from longleaf.report.page import write_page

_SHARES_ANSWERED = (0.25, 0.5, 0.75, 0.9, 1)


def write_score_report(
    path: Path, metrics: Mapping[str, Any], confusions: Sequence[PicturedConfusion], *, title: str, note: str = ""
) -> None:
    skipped = defaultdict(list)
    for row in metrics["skipped"]:
        skipped[row["reason"]].append(row)
    write_page(
        path,
        "scores.html",
        title=title,
        note=note,
        m=metrics,
        advice=advise(metrics["per_class"]),
        reliable=RELIABLE,
        fewest_to_rely=fewest_to_show(RELIABLE),
        mixed_up_with=_mixed_up_with(metrics["confusions"]),
        confusions=confusions,
        surest=_surest(metrics["trust"]["answered"]) if metrics["trust"] else [],
        curve_plots=_curve_plots(metrics) if metrics.get("curve") else [],
        skipped=sorted(skipped.items(), key=lambda group: -len(group[1])),
    )


def _mixed_up_with(confusions: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """For a class, the one that it is most often confused with, either way. A single mistake shows nothing."""
    others: dict[str, str] = {}
    for pair in confusions:
        if pair["count"] > 1:
            others.setdefault(pair["label"], pair["predicted"])
            others.setdefault(pair["predicted"], pair["label"])
    return others


def _surest(answered: Sequence[Mapping[str, float]]) -> list[Mapping[str, float]]:
    """A few points of the curve, for a table."""
    nearest = (min(answered, key=lambda point: abs(point["share"] - share)) for share in _SHARES_ANSWERED)
    return list({point["support"]: point for point in nearest}.values())


def _curve_plots(metrics: Mapping[str, Any]) -> list[str]:
    from longleaf.report.plots import learning_curves, plot_uri  # Matplotlib alone takes longer than the report

    return [plot_uri(figure) for figure in learning_curves({"": metrics["curve"]}, {"": metrics["fold_changes"]})]
