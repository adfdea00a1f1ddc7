"""A kernel applied to plain arrays, one trial to a lane."""

import math

import numpy as np
from numpy.typing import ArrayLike

from emcpy.arrays import Floats, Ints
from emcpy.models.kernel import Kernel
from emcpy.models.race import Track, new_track, run_race
from emcpy.numerics.jit import compiled
from emcpy.numerics.simd import LANES, pointer


def evaluate(
    kernel: Kernel,
    query: int,
    rt: ArrayLike,
    response: ArrayLike,
    values: Floats,
    gradient: bool = False,
) -> tuple[Floats, Floats]:
    """The log-density or log-survivor of each trial, and its partials if `gradient`.

    `values` and the partials are [..., accumulator, parameter], and the leading axes broadcast with
    `rt` and `response`. The survivor of a race is the chance that no accumulator has finished.
    Nothing is checked.
    """
    table = np.array(values, dtype=float, order="C").reshape(-1, *values.shape[-2:])
    rows = np.arange(len(table)).reshape(values.shape[:-2])
    rt, response, rows = np.broadcast_arrays(rt, response, rows)
    logs = np.empty(rt.shape)
    partials = np.empty((*(rt.shape if gradient else (0,)), *table.shape[1:]))
    _evaluate(
        kernel.address,
        query,
        rt.astype(float).ravel(),
        response.astype(np.int64).ravel(),
        rows.flatten(),
        table,
        new_track(table.shape[1], table.shape[2], kernel.memory),
        logs.reshape(-1),
        partials.reshape(-1, *table.shape[1:]),
    )
    return logs[()], partials


@compiled
def _evaluate(
    kernel: int,
    query: int,
    rt: Floats,
    response: Ints,
    rows: Ints,
    table: Floats,
    track: Track,
    logs: Floats,
    partials: Floats,
) -> None:
    _, n_racing, n_parameters = table.shape
    gradient = len(partials) > 0
    inputs = np.empty((2, LANES))
    for first in range(0, len(rt), LANES):
        for lane in range(LANES):
            trial = min(first + lane, len(rt) - 1)
            inputs[0, lane] = rt[trial]
            inputs[1, lane] = response[trial]
            for k in range(n_racing):
                accumulator = (response[trial] + k) % n_racing
                for p in range(n_parameters):
                    track.parameters[k, p, lane] = table[rows[trial], accumulator, p]
        time, choice = pointer(inputs, 0), pointer(inputs, 1)
        run_race(kernel, query, gradient, n_racing, 1, time, choice, track)
        for lane in range(min(LANES, len(rt) - first)):
            trial = first + lane
            logs[trial] = math.log(track.scale[0, 0, lane]) + track.exponent[0, 0, lane]
            for k in range(n_racing if gradient else 0):
                accumulator = (response[trial] + k) % n_racing
                for p in range(n_parameters):
                    partials[trial, accumulator, p] = track.partials[k, 0, p, lane]
