"""Simulation from a kernel alone. `values` is [trial, parameter], and its `t0` must be 0."""

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.errors import DesignError
from emcpy.models.accumulator import EARLIEST
from emcpy.models.evaluation import evaluate
from emcpy.models.kernel import DENSITY, SURVIVOR, Kernel

_LOG_RANGE = 25.0
_HALVINGS = 34  # leaves a relative error of 3e-9
# The edges of the table's cells, in log seconds: 0.3% apart, from 1 µs to 6 hours.
_EDGES = np.linspace(-14.0, 10.0, 8001)
_MASS_TOLERANCE = 0.01


def invert_survivor(kernel: Kernel, values: Floats, response: Ints | int, level: Floats) -> Floats:
    """The time at which the log-survivor falls to `level`, or infinity if it never does."""

    def unfinished(log_time: Floats) -> Bools:
        return evaluate(kernel, SURVIVOR, np.exp(log_time), response, values[:, None])[0] > level

    log_time = np.zeros(len(level))
    for step in _LOG_RANGE * 0.5 ** np.arange(1, _HALVINGS + 1):
        log_time += np.where(unfinished(log_time), step, -step)
    return np.where(log_time > _LOG_RANGE - 1e-6, np.inf, np.exp(log_time))


def draw_by_survivor(
    kernel: Kernel, rng: np.random.Generator, values: Floats, n_responses: int
) -> tuple[Floats, Ints]:
    """Draw a response from the defective survivors at time 0, and invert its survivor."""
    responses = np.arange(n_responses)[:, None]
    log_chance = evaluate(kernel, SURVIVOR, EARLIEST, responses, values[:, None])[0]
    _check_mass(np.exp(log_chance).sum(axis=0))
    response = np.argmax(log_chance + rng.gumbel(size=log_chance.shape), axis=0)
    level = log_chance[response, np.arange(len(values))] - rng.standard_exponential(len(values))
    return invert_survivor(kernel, values, response, level), response


def draw_by_density(
    kernel: Kernel, rng: np.random.Generator, values: Floats, n_responses: int
) -> tuple[Floats, Ints]:
    """Invert a table of the integrated density, made once for each distinct set of values."""
    width = _EDGES[1] - _EDGES[0]
    middles = np.exp(_EDGES[:-1] + width / 2)
    responses = np.arange(n_responses)[:, None]
    distinct, group, counts = np.unique(values, axis=0, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(counts)[:-1])
    cell = np.empty(len(values), dtype=np.int64)
    for row, trials in zip(distinct, members, strict=False):
        density = np.exp(evaluate(kernel, DENSITY, middles, responses, row[None])[0])
        mass = np.cumsum(density * middles * width)
        _check_mass(mass[-1:])
        cell[trials] = np.searchsorted(mass, mass[-1] * rng.random(len(trials)), side="right")
    response, step = np.divmod(cell, len(middles))
    return np.exp(_EDGES[step] + width * rng.random(len(step))), response


def _check_mass(total: Floats) -> None:
    wrong = total[~(np.abs(total - 1) < _MASS_TOLERANCE)]
    if wrong.size:
        raise DesignError(
            f"The model's responses have a total probability of {wrong[0]:.4g}, not 1, so it "
            "cannot be simulated numerically. Check its expressions, or give it `simulate=`."
        )
