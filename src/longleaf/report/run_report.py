"""The parts of a run's or an evaluation's report that every kind of model shares."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from longleaf.collection import PixelCache
from longleaf.collection.table import one_of
from longleaf.errors import TrainingError, aligned, counted
from longleaf.evaluation.class_verdicts import FEWEST_OTHERS, RELIABLE, advise, weaknesses
from longleaf.evaluation.held_up import YARDSTICKS, class_rows
from longleaf.evaluation.metrics import fewest_to_show
from longleaf.evaluation.results import ChangedPhoto, ClassScores
from longleaf.evaluation.unseen import Scored
from longleaf.report.opening import as_shown, opening
from longleaf.report.page import PICTURE_SIDE, percent, picture_uri, write_page

_MOST_PAIRS = 5
_PICTURES_A_SIDE = 3
_MOST_CHANGED = 12  # for the better, and for the worse
_MOST_TRIED = 30  # of a class's photos, where many are gone


def write_run_report(path: Path, template: str, scored: Scored, **context: Any) -> None:
    """`template` extends `run.html`, and `context` has its `title` and `note`."""
    metrics, skipped, plots = scored.metrics, defaultdict(list), []
    for row in metrics["skipped"]:
        skipped[row["reason"]].append(row)
    if metrics.get("curve"):
        from longleaf.report.plots import learning_curves, plot_uri  # Matplotlib alone takes longer than the report

        plots = [plot_uri(plot) for plot in learning_curves({"": metrics["curve"]}, {"": metrics["fold_changes"]})]
    if "held_up" in metrics:
        context |= _of_an_evaluation(scored)
    commonest_first = sorted(skipped.items(), key=lambda group: -len(group[1]))
    write_page(path, template, m=metrics, curve_plots=plots, skipped=commonest_first, **context)


def class_advice(per_class: Mapping[str, ClassScores]) -> dict[str, Any]:
    """The context of `advice.html` and `classes.html`."""
    return {
        "advice": advise(per_class),
        "weaknesses": weaknesses,
        "reliable": RELIABLE,
        "fewest_to_rely": fewest_to_show(RELIABLE),
        "fewest_others": FEWEST_OTHERS,
    }


def _of_an_evaluation(scored: Scored) -> dict[str, Any]:
    """The context of `opening.html`, `then_and_now.html` and `changed.html`."""
    metrics = scored.metrics
    rows = [(name, row) for name, row in class_rows(metrics).items() if "earlier" in row]
    changed = metrics.get("against", {}).get("changed", [])
    return {
        "opening": list(opening(metrics)),
        "yardsticks": {key: YARDSTICKS[key] for key in metrics["held_up"]["scores"]},
        "as_shown": as_shown,
        "then_and_now": sorted(rows, key=lambda pair: pair[1]["change"] != "worse"),
        "gains": _pictured_changes(scored, [photo for photo in changed if photo["is_better"]]),
        "losses": _pictured_changes(scored, [photo for photo in changed if not photo["is_better"]]),
    }


def _pictured_changes(scored: Scored, changed: list[ChangedPhoto]) -> dict[str, Any]:
    """Their `count`, and some `photos`. Each sort of change comes once before any repeats."""
    table = pd.DataFrame(changed, columns=list(ChangedPhoto.__annotations__))
    repeats = table.groupby(["label", "this", "other"]).cumcount()
    shown = [changed[place] for place in repeats.sort_values(kind="stable").index[:_MOST_CHANGED]]
    rows = np.flatnonzero(one_of(scored.collection.paths, {photo["path"] for photo in shown}))
    uris = _pictures(scored.pixels, rows, _MOST_CHANGED)
    return {"count": len(changed), "photos": [photo | {"uri": uris.get(photo["path"])} for photo in shown]}


def pictured_confusions(scored: Scored) -> Iterator[dict[str, Any]]:
    """The commonest mistakes, each with photos that were `mistaken`, and some of the other class `to_compare`."""
    labels = scored.collection.labels
    for pair in scored.metrics.get("confusions", ())[:_MOST_PAIRS]:
        given_that_name = scored.predictions == pair["predicted"]
        mistaken = np.flatnonzero((labels == pair["label"]) & given_that_name)
        real = np.flatnonzero((labels == pair["predicted"]) & scored.collection.usable)
        real = real[np.argsort(~given_that_name[real], kind="stable")]  # those that it recognised first
        yield pair | {"mistaken": _pictures(scored.pixels, mistaken), "to_compare": _pictures(scored.pixels, real)}


def _pictures(pixels: PixelCache, rows: np.ndarray, most: int = _PICTURES_A_SIDE) -> dict[str, str]:
    """Data URIs by path. They come from the cache, since decoding large photos would take most of an update's time."""
    pictures: dict[str, str] = {}
    for row in rows[:_MOST_TRIED]:
        with suppress(TrainingError):  # the photo is neither cached nor on disk any more
            views = pixels.pixels(row)
            image = Image.fromarray(views[len(views) // 2])
            image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            pictures[pixels.paths[row]] = picture_uri(image)
        if len(pictures) == most:
            break
    return pictures


def comparison_lines(metrics: Mapping[str, Any], titles: Mapping[str, str]) -> Iterator[str]:
    """What `--must-find` and `--against` add to the terminal's summary. `titles` are those of the scores."""
    if must_find := metrics.get("must_find"):
        yield from must_find_lines(must_find, metrics["unit"])
    if against := metrics.get("against"):
        yield "This model less the other:"
        words = "{difference:+.3f} ({interval[0]:+.3f} to {interval[1]:+.3f}) {verdict:<6}"
        yield from aligned((titles[name], words.format(**gap)) for name, gap in against["differences"].items())


def must_find_lines(scores: Mapping[str, Any], unit: str) -> Iterator[str]:
    if scores["support"]:
        aim = scores["wanted_recall"]
        found, low, high = (percent(share, aim) for share in (scores["found"], *scores["found_interval"]))
        yield (
            f"Must find: flagged {found} ({low} to {high}) of {counted(scores['support'], unit)} "
            f"of those classes, and missed {scores['missed']:,}. The aim was {100 * aim:g}%."
        )
    else:
        yield f"Must find: not measured, for want of a new {unit} of those classes."
    if scores["cleared"] is not None:
        flagged, cleared = scores["flagged"], scores["cleared"]
        yield f"A person must look at {flagged:.1%} of all. Of the other classes, {cleared:.1%} are cleared."
    if scores["note"]:
        yield scores["note"]
