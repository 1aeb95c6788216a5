"""The plots of the reports and of `plan`: a figure by class, and learning curves."""

import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter, PercentFormatter, StrMethodFormatter

from longleaf.report.page import data_uri

COLOURS = ("#1b7837", "#e08214", "#4575b4", "#b2182b", "#762a83", "#35978f", "#8c510a", "#666666")
_WIDE = 9  # inches
_NARROW = 4.2  # fits a phone
_NAMES_AN_INCH = 4.5
_MOST_POINTS = 120
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a class name with `$` is text
    "svg.fonttype": "none",  # so that the browser's fonts draw names in any script
}
styled = mpl.rc_context(_STYLE)


@styled
def image_bytes(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format=kind, dpi=130)
    return buffer.getvalue()


def plot_uri(figure: Figure) -> str:
    return data_uri(image_bytes(figure, "svg"), "image/svg+xml")


@styled
def by_class(
    names: Sequence[str], series: Mapping[str, Sequence[float | None]], *, counts: bool = False, narrow: bool = False
) -> Figure:
    """A line for each series of shares, or of photo `counts`. `names` run from the rarest class to the commonest."""
    width = _NARROW if narrow else _WIDE
    is_named = len(names) <= _NAMES_AN_INCH * width
    figure = Figure(figsize=(width, 3.8 if is_named else 3), layout="constrained")
    axes = figure.subplots()
    # Thousands of classes become the means of neighbours.
    bins = np.array_split(np.arange(len(names)), min(len(names), _MOST_POINTS))
    places = [part.mean() + 1 for part in bins]
    for (label, values), marker in zip(series.items(), itertools.cycle("osD^v<>p")):
        known = np.array(values, float)
        means = [np.nan if np.isnan(known[part]).all() else np.nanmean(known[part]) for part in bins]
        axes.plot(places, means, marker=marker, markersize=4, linewidth=1.2, label=_shown(label, 40))
    if is_named:
        shown = [_shown(name, 18 if narrow else 26) for name in names]
        axes.set_xticks(places, shown, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xlabel("classes, from the rarest to the commonest")
    if counts:
        axes.set(yscale="log", ylabel="photos")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    else:
        _share_axis(axes)
    _legend(figure, axes, columns=1 if narrow else 3)
    return figure


@styled
def learning_curves(
    curves: Mapping[str, Sequence[Mapping[str, Any]]], fold_changes: Mapping[str, Sequence[int]]
) -> list[Figure]:
    """The score and the loss, each in a figure that fits a phone. An empty curve only uses up its colour."""
    figures = []
    for key, title in (("macro_f1", "Macro-F1 on validation photos"), ("loss", "Loss on training photos")):
        figure = Figure(figsize=(_NARROW, 3.2), layout="constrained")
        axes = figure.subplots()
        for (name, points), colour in zip(curves.items(), itertools.cycle(COLOURS)):
            if points:
                seen, values = (np.array([point[part] for point in points], float) for part in ("photos_seen", key))
                axes.plot(seen, values, color=colour, marker="o", markersize=3, label=_shown(name, 40))
                marks = fold_changes[name]
                axes.vlines(marks, 0, 1, colour, ":", transform=axes.get_xaxis_transform(), linewidth=0.6)
        axes.set(title=title, xlabel="photos seen", xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if key == "macro_f1":
            _share_axis(axes)
        if len(curves) > 1:
            _legend(figure, axes, columns=1)
        figures.append(figure)
    return figures


def _legend(figure: Figure, axes: Axes, *, columns: int) -> None:
    lines = axes.get_lines()
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside upper center", ncols=columns)


def _share_axis(axes: Axes) -> None:
    axes.set_ylim(-0.02, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _shown(name: str, most: int) -> str:
    name = "".join(char if char.isprintable() else "?" for char in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"
