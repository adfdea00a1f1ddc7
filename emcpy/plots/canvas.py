"""What all plots share: panels, colours, marks and labels. Only this file imports Matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emcpy.arrays import Floats
from emcpy.errors import EmcpyError
from emcpy.plots.text import row_label, text_width, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any

# Okabe and Ito's palette, without the yellow that is faint on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<>"
BLUE, ORANGE = _COLOURS[:2]
INK, GREY = "#1a1a1a", "#8c8c8c"
TEXT_SIZE, SMALL_SIZE = 9, 8
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": ":", "zorder": 0}
_LINE = 0.16
_MAX_PANELS = 300
_WIDE = 30


def colours(n: int) -> list[Any]:
    """Colours that stay distinct under colour blindness."""
    import matplotlib

    if n <= len(_COLOURS):
        return list(_COLOURS[:n])
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, n)))


def marker(i: int) -> str:
    return _MARKERS[i % len(_MARKERS)]


def data_dots(colour: Any = INK, shape: str = "o") -> dict[str, Any]:
    """Data are open marks."""
    return {"color": colour, "marker": shape, "mfc": "white", "ms": 4.5, "mew": 0.9, "zorder": 3}


def model_dots(colour: Any = INK, shape: str = "o") -> dict[str, Any]:
    """Estimates and predictions are filled marks."""
    return {"color": colour, "marker": shape, "ms": 3.5, "mew": 0, "linestyle": "none"}


def panels(
    n: int, size: tuple[float, float], *, rows_each: int = 1, max_width: float = 9.0
) -> tuple[Figure, Any]:
    """A figure with `n` stacks of panels, wrapped into rows, and its axes as [stack, row].

    `size` is one panel's width and height in inches.
    """
    import matplotlib.pyplot as plt

    if n * rows_each > _MAX_PANELS:
        raise EmcpyError(
            f"This plot would have {n * rows_each:,} panels, and the limit is {_MAX_PANELS}. "
            "Plot a part at a time."
        )
    most = max(
        int(max_width / size[0]), math.ceil(math.sqrt(n * rows_each * size[1] / size[0] / 2))
    )
    n_bands = math.ceil(n / most)
    n_columns = math.ceil(n / n_bands)
    inches = (max(n_columns * size[0] + 0.5, 4.0), n_bands * rows_each * size[1] + 0.55)
    figure = plt.figure(figsize=inches, layout="constrained")
    grid = figure.add_gridspec(n_bands * rows_each, n_columns)
    axes = np.empty((n, rows_each), object)
    for i, row in np.ndindex(n, rows_each):
        band, place = divmod(i, n_columns)
        axes[i, row] = _plain(figure.add_subplot(grid[band * rows_each + row, place]))
    return figure, axes


def column(heights: Sequence[float], width: float) -> tuple[Figure, list[Axes]]:
    """A figure with one panel above another. Sizes are in inches, without labels' heights."""
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(width, sum(heights) + 0.6 * len(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    return figure, [_plain(figure.add_subplot(grid[i])) for i in range(len(heights))]


def same_scale(axes: Sequence[Axes], which: str, may_be_log: bool = False) -> None:
    """Give panels the limits that hold all their contents, on the "x" or "y" axis."""
    corners = np.array([getattr(ax.dataLim, f"interval{which}") for ax in axes])
    if (corners := corners[np.isfinite(corners)]).size:
        low, high = corners.min(), corners.max()
        margin = 0.06 * (high - low) or 0.05
        for ax in axes:
            if may_be_log and needs_log(low, high):
                log_axis(ax, which, low / 1.3, high * 1.3)
            else:
                ax.set(**{f"{which}lim": (low - margin, high + margin)})


def label_edges(axes: Sequence[Axes], x: str | None = None, y: str | None = None) -> None:
    """Name the x axis of each column's last panel, and the y axis of each row's first."""
    last = {_place(ax).colspan.start: ax for ax in axes}
    for ax in axes:
        if x and ax in last.values():
            ax.set_xlabel(wrap(x, _inches(ax)[0]), fontsize=TEXT_SIZE)
        if y and _place(ax).is_first_col():
            ax.set_ylabel(wrap(y, _inches(ax)[1]), fontsize=TEXT_SIZE)


def titles(axes: Sequence[Axes], texts: Sequence[str]) -> None:
    """Title panels, and make room for those that take several lines."""
    extra: dict[int, int] = {}
    for ax, text in zip(axes, texts, strict=True):
        ax.set_title(wrap(text, 0.93 * _inches(ax)[0]), fontsize=TEXT_SIZE)
        row = _place(ax).rowspan.start
        extra[row] = max(extra.get(row, 0), ax.get_title().count("\n"))
    grow(axes[0].figure, _LINE * sum(extra.values()))


def name_columns(ax: Axes, labels: Sequence[str]) -> float:
    """Put labels at x = 0, 1, ..., slanted if they would collide. Returns their height."""
    ax.set_xlim(-0.5, len(labels) - 0.5)
    room = _inches(ax)[0] / len(labels)
    if max(text_width(text.split() or [""]) for text in labels) <= room:
        texts = [wrap(text, room) for text in labels]
        ax.set_xticks(range(len(labels)), texts)
        return _LINE * max(text.count("\n") + 1 for text in texts)
    texts = [text.replace("\n", ", ") for text in labels]
    texts = [wrap(text, 1.6) for text in texts] if room > 0.4 else texts
    angle = 45 if room > 0.17 else 90
    ax.set_xticks(range(len(labels)), texts, rotation=angle, rotation_mode="anchor", ha="right")
    return text_width(texts) * math.sin(math.radians(angle))


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Put labels at y = 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def needs_log(low: float, high: float) -> bool:
    """Whether a linear axis would squash the smaller of some positive values, as a prior's."""
    return bool(0 < _WIDE * low < high)


def log_axis(ax: Axes, which: str, low: float, high: float) -> None:
    """A logarithmic "x" or "y" axis between two limits, labelled with plain numbers."""
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set(**{f"{which}scale": "log"})
    ax.set(**{f"{which}lim": (low, high)})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=(1, 3) if high < 500 * low else (1,), numticks=7))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, entries: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    """A key above the panels. Each entry is a label and a line's properties."""
    from matplotlib.lines import Line2D

    room = figure.get_figwidth()
    labels = [wrap(text, room - 0.7) for text, _ in entries]
    in_one_row = sum(text_width([text]) + 0.45 for text in labels) <= room
    n_columns = len(labels) if in_one_row else max(int(room / (text_width(labels) + 0.45)), 1)
    n_lines = sum(text.count("\n") + 1 for text in labels)
    grow(figure, _LINE * math.ceil(n_lines / n_columns))
    figure.legend(
        [Line2D([], [], **style) for _, style in entries],
        labels,
        loc="outside upper center",
        ncols=n_columns,
        frameon=False,
        fontsize=SMALL_SIZE,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def footnote(figure: Figure, text: str) -> None:
    figure.supxlabel(text, x=0.99, ha="right", fontsize=SMALL_SIZE)


def grow(figure: Any, inches: float) -> None:
    """Add height for labels, which would otherwise take it from the panels."""
    figure.set_figheight(figure.get_figheight() + inches)


def intervals(labels: Sequence[str], values: Iterable[Floats], meaning: str) -> tuple[Figure, Axes]:
    """A row for each centre, lower and upper limit."""
    texts, rows = [wrap(text, 3.2) for text in labels], range(len(labels))
    row_inches = 0.1 + 0.13 * (1 + max(text.count("\n") for text in texts))
    figure, [ax] = column([row_inches * (len(rows) + 1)], 3.8 + text_width(texts))
    centre, lower, upper = values
    ax.hlines(rows, lower, upper, color=BLUE, linewidth=1.4)
    ax.plot(centre, rows, "o", color=BLUE, markersize=4)
    name_rows(ax, texts)
    ax.grid(axis="y", color="#ececec", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_xlabel(wrap(meaning, 3.4), fontsize=TEXT_SIZE)
    return figure, ax


def heat_map(
    table: pd.DataFrame, texts: Any, cell: tuple[float, float], limit: float, scale: str = ""
) -> tuple[Figure, Axes]:
    """Signed values as colours, each with its text.

    `cell` is a cell's width and height in inches, and `scale` names a colour bar if one is wanted.
    """
    rows, columns = ([row_label(name) for name in axis] for axis in table.axes)
    values, width, height = table.to_numpy(), cell[0] * len(columns), cell[1] * len(rows)
    is_upright = text_width(columns) > cell[0]
    figure, [ax] = column(
        [max(height, 1.0 * bool(scale)) + text_width(columns) * is_upright],
        width + text_width(rows) + (1.4 if scale else 0.6),
    )
    edges = (np.arange(len(axis) + 1) - 0.5 for axis in (columns, rows))
    mesh = ax.pcolormesh(*edges, values, cmap="RdBu_r", clim=(-limit, limit), ec="white", lw=0.5)
    for i, j in np.argwhere(~np.isnan(values) & (texts != "")):
        colour = "white" if abs(values[i, j]) > 0.6 * limit else INK
        style: dict[str, Any] = {"color": colour, "fontsize": SMALL_SIZE, "in_layout": False}
        ax.text(j, i, texts[i, j], ha="center", va="center_baseline", **style)
    name_rows(ax, rows)
    ax.set_xticks(range(len(columns)), columns, rotation=90 * is_upright)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if scale:
        bar = figure.colorbar(mesh, shrink=min(1, 2 / height), ticks=np.linspace(-limit, limit, 5))
        bar.ax.tick_params(labelsize=SMALL_SIZE)
        bar.set_label(scale, fontsize=TEXT_SIZE)
    return figure, ax


def finished(figure: Figure) -> Figure:
    """The figure, in which users' text stays text: a pair of `$` would start mathematics."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if "$" in text.get_text():
            text.set_parse_math(False)
    return figure


def _plain(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL_SIZE, length=2.5)
    ax.locator_params(nbins=5, min_n_ticks=3)
    return ax


def _place(ax: Axes) -> Any:
    return ax.get_subplotspec()


def _inches(ax: Axes) -> Any:
    """The room for a panel, before the layout is fitted."""
    figure: Any = ax.figure
    grid: Any = ax.get_gridspec()
    return (figure.get_size_inches() - 0.5) / (grid.ncols, grid.nrows) - 0.25
