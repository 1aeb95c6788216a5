"""The parts of a run's or an evaluation's report that every kind of model shares."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from longleaf.report.page import write_page


def write_run_report(path: Path, template: str, metrics: Mapping[str, Any], **context: Any) -> None:
    """`template` extends `run.html`, and `context` has its `title` and `note`."""
    skipped, plots = defaultdict(list), []
    for row in metrics["skipped"]:
        skipped[row["reason"]].append(row)
    if metrics.get("curve"):
        from longleaf.report.plots import learning_curves, plot_uri  # Matplotlib alone takes longer than the report

        plots = [plot_uri(plot) for plot in learning_curves({"": metrics["curve"]}, {"": metrics["fold_changes"]})]
    commonest_first = sorted(skipped.items(), key=lambda group: -len(group[1]))
    write_page(path, template, m=metrics, curve_plots=plots, skipped=commonest_first, **context)
