"""The report of `train`, `update` and `evaluate`, for a model of one name a photo."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from longleaf.evaluation.unseen import Scored
from longleaf.report.run_report import class_advice, pictured_confusions, write_run_report

_SHARES_ANSWERED = (0.25, 0.5, 0.75, 0.9, 1)


def write_report(path: Path, scored: Scored, *, title: str, note: str = "") -> None:
    metrics = scored.metrics
    write_run_report(
        path,
        "one_name/templates/scores.html",
        scored,
        title=title,
        note=note,
        **class_advice(metrics["per_class"]),
        confusions=list(pictured_confusions(scored)),
        surest=_surest(metrics["trust"]["answered"]) if metrics["trust"] else [],
    )


def _surest(answered: Sequence[Mapping[str, float]]) -> list[Mapping[str, float]]:
    """A few points of the curve, for a table."""
    nearest = (min(answered, key=lambda point: abs(point["share"] - share)) for share in _SHARES_ANSWERED)
    return list({point["support"]: point for point in nearest}.values())
