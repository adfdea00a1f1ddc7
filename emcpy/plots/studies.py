"""Plots of simulation studies: calibration, recovery and power."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from emcpy.arrays import Floats
from emcpy.plots import canvas
from emcpy.plots.canvas import Axes, Figure
from emcpy.plots.estimates import draw_against_truth
from emcpy.plots.statistics import Interval
from emcpy.plots.text import number, text_width

_BAND = "#e3e3e3"
_INSIDE: dict[str, Any] = {"color": canvas.BLUE, "linewidth": 0.8}
_OUTSIDE: dict[str, Any] = {"color": canvas.ORANGE, "linewidth": 1.2, "zorder": 3}
# More intervals than this in one panel would hide each other.
_MOST_POINTS = 150


class RankCurves(NamedTuple):
    """ECDFs of ranks, and their band, each minus the uniform CDF."""

    differences: pd.DataFrame  # a row per kind and name, and a column per point
    ok: pd.Series
    lower: Floats
    upper: Floats
    prob: float


def plot_ranks(studies: Mapping[str, RankCurves]) -> Figure:
    """A row of panels for each study, and a column for each kind of quantity."""
    kinds = list(dict.fromkeys(kind for x in studies.values() for kind, _ in x.differences.index))
    figure, axes = canvas.panels(len(kinds), (1.75, 1.6), rows_each=len(studies))
    for row, (name, curves) in zip(axes.T, studies.items(), strict=True):
        for ax, kind in zip(row, kinds, strict=True):
            _draw_ranks(ax, curves, kind)
            ax.tick_params(labelleft=ax is row[0])
        canvas.label_edges(row, y=f"{name}\nECDF − uniform".strip())
    canvas.same_scale(axes.ravel(), "y")
    canvas.titles(axes[:, 0], [kind[0].upper() + kind[1:] for kind in kinds])
    canvas.label_edges(axes.ravel(), x="Rank of the true value")
    prob = next(iter(studies.values())).prob
    band = {"color": _BAND, "linewidth": 7, "solid_capstyle": "butt"}
    key = [(f"{100 * prob:g}% simultaneous band", band), ("One quantity", _INSIDE)]
    if not all(curves.ok.all() for curves in studies.values()):
        key.append(("One that leaves the band", _OUTSIDE))
    canvas.legend(figure, key)
    return canvas.finished(figure)


def _draw_ranks(ax: Axes, curves: RankCurves, kind: str) -> None:
    points = np.r_[0, curves.differences.columns, 1]
    ax.fill_between(points, np.pad(curves.lower, 1), np.pad(curves.upper, 1), color=_BAND, lw=0)
    own = curves.differences.index.get_level_values(0) == kind
    faintness = min(1.0, 1.6 / np.sqrt(max(own.sum(), 1)))
    for gaps, ok in zip(curves.differences.to_numpy()[own], curves.ok[own], strict=True):
        ax.plot(points, np.pad(gaps, 1), **(_INSIDE | {"alpha": faintness} if ok else _OUTSIDE))
    ax.axhline(0, **canvas.GUIDE)
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])


def plot_estimates(
    estimates: pd.DataFrame, table: pd.DataFrame, meaning: str, prob: float
) -> Figure:
    """A panel for each parameter in `table`, titled with its `r` and `coverage`."""
    figure, axes = canvas.panels(len(table), (2.1, 2.05))
    texts, is_fixed, n = [], table.r.isna().all(), 0
    for ax, (name, accuracy) in zip(axes[:, 0], table.iterrows(), strict=True):
        own = estimates[estimates.parameter == name]
        n, shown = (
            len(own),
            own.iloc[np.unique(np.linspace(0, len(own) - 1, _MOST_POINTS, dtype=int))],
        )
        estimate = Interval(*shown[["mean", "lower", "upper"]].to_numpy().T)
        (_draw_replicates if is_fixed else draw_against_truth)(ax, shown.true.to_numpy(), estimate)
        r = "" if np.isnan(accuracy.r) else f"r = {number(accuracy.r, '.2f')}, "
        texts.append(f"{name}\n{r}{accuracy.coverage:.0%} covered")
    canvas.titles(axes[:, 0], texts)
    x = "Estimates, in order" if is_fixed else f"True {meaning}"
    canvas.label_edges(axes[:, 0], x, f"Estimate, {100 * prob:g}% interval")
    if is_fixed:
        canvas.legend(figure, [(f"True {meaning}", _OUTSIDE)])
    if n > _MOST_POINTS:
        canvas.footnote(figure, f"{_MOST_POINTS} of {n:,} are drawn. The titles describe all.")
    return canvas.finished(figure)


def _draw_replicates(ax: Axes, true: Floats, estimate: Interval) -> None:
    """Against a true value that never varies, intervals would lie on top of each other."""
    order, place = np.argsort(estimate.centre), np.arange(len(true))
    mean, lower, upper = (part[order] for part in estimate)
    ax.vlines(place, lower, upper, color=canvas.BLUE, linewidth=0.8, alpha=0.45)
    ax.plot(place, mean, **canvas.model_dots(canvas.BLUE))
    ax.hlines(true[order], place - 0.5, place + 0.5, **_OUTSIDE)
    ax.set_xticks([])


def plot_confusion(shares: pd.DataFrame, criterion: str) -> Figure:
    """The share of each true design's data sets that each design wins."""
    texts = shares.map("{:.0%}".format).to_numpy()
    width = float(np.clip(text_width(list(map(str, shares.columns))) + 0.1, 0.9, 1.4))
    # Negative values are the blue half of the scale.
    figure, ax = canvas.heat_map(-shares, texts, (width, 0.6), limit=1.0)
    ax.set_xlabel(f"Chosen by {criterion}", fontsize=canvas.TEXT_SIZE)
    ax.set_ylabel("True design", fontsize=canvas.TEXT_SIZE)
    return canvas.finished(figure)


def plot_power(table: pd.DataFrame) -> Figure:
    """Power against subjects, with a line for each number of trials, or else against trials."""
    rows = table.reset_index()
    x, by, x_label, unit = "subjects", "trials_each", "Subjects", "trials each"
    if rows.subjects.nunique() == 1:
        x, by, x_label, unit = by, x, "Trials per subject", "subjects"
    effects, lines = list(rows.effect.unique()), sorted(rows[by].unique())
    styles = [
        canvas.model_dots(colour, canvas.marker(i)) | {"linestyle": "-", "linewidth": 1, "ms": 5}
        for i, colour in enumerate(canvas.colours(len(lines)))
    ]
    figure, axes = canvas.panels(len(effects), (3.0, 2.4))
    # Lines are set slightly apart, so that their limits can be told from each other.
    apart = 0.012 * np.ptp(rows[x]) * (np.arange(len(lines)) - (len(lines) - 1) / 2)
    for ax, effect in zip(axes[:, 0], effects, strict=True):
        for line, style, offset in zip(lines, styles, apart, strict=True):
            own = rows[(rows.effect == effect) & (rows[by] == line)]
            ax.vlines(own[x] + offset, own.lower, own.upper, color=style["color"], linewidth=0.8)
            ax.plot(own[x] + offset, own.power, **style)
        ax.axhline(0.8, **canvas.GUIDE)
        ax.set(ylim=(-0.03, 1.03), xticks=rows[x].unique())
    canvas.titles(axes[:, 0], effects)
    canvas.label_edges(axes[:, 0], x_label, "Power, with 95% limits")
    canvas.legend(figure, [(f"{n:,} {unit}", s) for n, s in zip(lines, styles, strict=True)])
    return canvas.finished(figure)
