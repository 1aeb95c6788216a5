"""The report of `train` and `evaluate`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection import Collection
from longleaf.evaluation import most_in_need
from longleaf.report.page import photo_uris, write_page
from longleaf.report.plots import by_class, learning_curves, plot_uri, trust_curves


def write_score_report(
    path: Path,
    metrics: Mapping[str, Any],
    collection: Collection,
    predictions: np.ndarray,
    *,
    title: str,
    note: str = "",
) -> None:
    classes = metrics["per_class"]
    names = sorted(classes, key=lambda name: classes[name]["train_photos"])
    series = {label: [classes[name][label.lower()] for name in names] for label in ("F1", "Precision", "Recall")}
    curve, trust = metrics.get("curve"), metrics["trust"]
    pairs = [
        pair | _examples(collection, predictions, pair["label"], pair["predicted"])
        for pair in metrics["confusions"][:5]
    ]
    write_page(
        path,
        "scores.html",
        title=title,
        note=note,
        m=metrics,
        names=names,
        largest=classes[names[-1]]["train_photos"],
        in_need=most_in_need(classes),
        class_plot=plot_uri(by_class(names, series)) if metrics["support"] else "",
        curve_plot=plot_uri(learning_curves({"": curve}, {"": metrics["fold_changes"]})) if curve else "",
        trust_plot=plot_uri(trust_curves(trust["reliability"], trust["answered"])) if trust else "",
        pairs=pairs,
        uris=photo_uris(photo for pair in pairs for photo in pair["mistaken"] + pair["real"]),
        reasons=Counter(row["reason"] for row in metrics["skipped"]).most_common(),
    )


def _examples(collection: Collection, predictions: np.ndarray, label: str, predicted: str) -> dict[str, list[str]]:
    mistaken = collection.paths[(collection.labels == label) & (predictions == predicted)]
    real = collection.paths[(collection.labels == predicted) & collection.usable]
    return {"mistaken": mistaken[:4].tolist(), "real": real[:2].tolist()}
