"""A design matrix or a contrast, as a table of colours."""

import numpy as np
import pandas as pd

from emcpy.design import Design
from emcpy.design.columns import Covariate, distinct, take
from emcpy.errors import DesignError, suggestion
from emcpy.expressions import label
from emcpy.plots import canvas
from emcpy.plots.canvas import Figure
from emcpy.plots.comparison import design_of
from emcpy.plots.text import number, text_width
from emcpy.results.record import FitRecord


def plot_contrasts(
    design: Design | FitRecord | pd.DataFrame, parameter: str | None = None
) -> Figure:
    """Plot the weight of each coefficient in each cell.

    Args:
        design: A design or a fit. Or a contrast, as a DataFrame with a row per level.
        parameter: The model parameter or quantity whose formula to show.
    """
    if not isinstance(design, pd.DataFrame):
        table = design_matrix(design_of(design), parameter)
    else:
        table = design.astype(float)
    weights = table.to_numpy()
    texts = np.where(weights == 0, "", np.vectorize(number)(weights))
    cell = (max(text_width(list(texts.ravel())) + 0.12, 0.26), 0.2)
    cell = cell if max(table.shape) > 8 else (max(cell[0], 0.5), 0.35)
    limit = np.nanmax(np.abs(weights), initial=0.0) or 1.0
    figure, ax = canvas.heat_map(table, texts, cell, 2 * limit)
    ax.xaxis.tick_top()
    ax.set_ylabel(", ".join(map(str, filter(None, table.index.names))), fontsize=canvas.TEXT_SIZE)
    return canvas.finished(figure)


def design_matrix(design: Design, parameter: str | None) -> pd.DataFrame:
    """A formula's matrix over the cells that race, with a continuous covariate at two values."""
    binder = design._binder
    mapping = binder.mapping
    if parameter not in mapping.matrices:
        hint = suggestion(parameter or "", mapping.matrices)
        raise DesignError(f"Name a parameter that has a formula, not {parameter!r}. {hint}")
    matrix = mapping.matrices[parameter]
    at = {
        name: np.round(kind.typical) + np.arange(2)
        for name, kind in binder.layout.columns.items()
        if isinstance(kind, Covariate) and not kind.values
    }
    cells = binder.layout.grid(binder.columns, at).racing_rows()
    inputs = {name: cells[name] for name in matrix.inputs}
    example = distinct(inputs.values(), len(cells["lR"]))[1]
    rows = take(inputs, example)
    constants = mapping.theory.constants
    names = [
        f"{name} = {constants[name]:g}"
        if name in constants
        else name + " (left out)" * (name not in mapping.sampled)
        for name in matrix.names
    ]
    labels = [", ".join(label(x[i]) for x in rows.values()) for i in range(len(example))]
    index = pd.Index([text or "Every cell" for text in labels], name=", ".join(rows))
    table = pd.DataFrame(dict(zip(names, matrix.columns(rows, len(example)), strict=True)), index)
    return table[np.isfinite(table).all(axis=1)]
