"""Integrals of the first-passage density over a window of time.

The density can rise from nothing in a sliver of the window, which a fixed rule would miss. So the
window is first trimmed to where a Gaussian envelope says that the density matters. It is then
integrated in log time, with as many nodes as its length and the envelope's changes call for.
A lane's result does not depend on what the other lanes hold.
"""

import math
from typing import NamedTuple

from emcpy.models.ddm.process import Dual, Process, add, nothing
from emcpy.models.ddm.quadrature import MAX_NODES, node_and_weight, round_up
from emcpy.models.ddm.series import DECAY
from emcpy.models.ddm.start_range import mean_density
from emcpy.numerics.elementary import exp, log
from emcpy.numerics.jit import inline, internal
from emcpy.numerics.simd import Mask, Vec, any_lane, maximum, minimum, splat, sqrt, where

# Below exp(-_HOPELESS), rounding in the exponent spoils the density, which then counts as zero.
_HOPELESS = 1e9
_MAX_PANELS = 64.0


class Precision(NamedTuple):
    cut: float  # how far the log envelope falls before the window is trimmed
    nodes: float  # multiplies the number of nodes


class Integral(NamedTuple):
    """Everything but `level` is in units of exp(level)."""

    level: Vec
    total: Dual
    at_low: Vec  # the density at the ends, without the ramp
    at_high: Vec


@inline
def _barrier(process: Process, time: Vec) -> Vec:
    """Minus the log envelope without its decay: how unlikely free diffusion is to be at 0."""
    gap = maximum(abs(process.start + process.drift * time) - process.reach, 0.0)
    return 0.5 * gap * gap / (time * (1.0 + process.variance * time))


@inline
def _least_barrier(process: Process, low: Vec, high: Vec) -> Vec:
    near, drift = process.start - process.reach, process.drift
    speed = where(drift < 0.0, -drift, maximum(drift - 2.0 * near * process.variance, 0.0))
    return _barrier(process, minimum(maximum(near / speed, low), high))


@inline
def _crossing(process: Process, start: Vec, height: Vec) -> Vec:
    """The barrier from one start point first falls to `height` at start² over this."""
    excess = height - start * process.drift
    square = height * (height + 2.0 * start * (start * process.variance - process.drift))
    return excess + sqrt(maximum(square, 0.0))


@inline
def _trim(process: Process, low: Vec, high: Vec, cut: float) -> tuple[Vec, Vec]:
    near, drift = process.start - process.reach, process.drift
    typical = minimum(maximum(near / sqrt(drift * drift + 2.0 * DECAY), low), high)
    height = _barrier(process, typical) + DECAY * (typical - low) + cut
    first = near * near / _crossing(process, near, height)
    # Under variable drift the barrier levels off, and may never get back up to `height`.
    steepness = drift * drift - 2.0 * height * process.variance
    last = _crossing(process, where(drift < 0.0, process.start + process.reach, near), height)
    last = where(steepness > 0.0, last / steepness, math.inf)
    decayed = low + (height + 3.0 - _least_barrier(process, low, high)) * (1.0 / DECAY)
    return maximum(low, first), minimum(high, minimum(last, decayed))


@inline
def _nodes_needed(process: Process, low: Vec, high: Vec, length: Vec, least: Vec) -> Vec:
    """Enough for a relative error of about 1e-6. The constants are empirical."""
    change = _barrier(process, low) + _barrier(process, high) - 2.0 * least + DECAY * (high - low)
    # Strong drift makes a plateau of a range of starts, with a sharp edge at each end.
    far = process.start + process.reach
    sharpness = sqrt(abs(process.drift) * far / (1.0 + process.variance * low))
    return (
        2.6
        + 1.2 * sqrt(maximum(change, 0.0))
        + 1.5 * sqrt(length)
        + length * (0.7 + 0.6 * sharpness)
    )


@inline
def is_instant(process: Process, time: Vec, width: Vec) -> Mask:
    """Whether the density is as good as linear over a window that ends at `time`."""
    far = process.start + process.reach
    slope = far * far + time * (1.0 + time * (process.drift * process.drift + DECAY))
    return (width * slope <= 1e-4 * time * time) | (width < 1e-13 * time)


@internal
def integrate(
    process: Process, low: Vec, high: Vec, instant: Mask, ramp: bool, precision: Precision
) -> Integral:
    """Integrate the density from `low` to `high`, times `time - low` if `ramp`.

    Lanes marked `instant` get the density at the midpoint instead. Limits may be negative or
    infinite, and an empty window gives zero.
    """
    origin, end, middle = low, high, 0.5 * (low + high)
    wanted = (high > 1e-30) & (low < 1e30) & (instant | (low < high))
    low = where(wanted, where(instant, middle, maximum(low, 1e-40)), 1.0)
    high = where(wanted, where(instant, middle, minimum(high, 1e40)), 1.0)
    length, n_nodes, n_panels = splat(0.0), splat(1.0), splat(1.0)
    extended = wanted & ~instant
    if any_lane(extended):
        first, last = _trim(process, low, high, precision.cut)
        low, high = where(extended, first, low), where(extended, last, high)
    least = _least_barrier(process, low, high)
    level = -least - DECAY * low
    wanted = wanted & (level > -_HOPELESS)
    extended = wanted & extended & (low < high)
    if any_lane(extended):
        length = where(extended, log(high / low), 0.0)
        needed = precision.nodes * _nodes_needed(process, low, high, length, least)
        # This form also turns a NaN into a size that the table has.
        needed = where(
            needed < _MAX_PANELS * (MAX_NODES - 2), needed, _MAX_PANELS * (MAX_NODES - 2)
        )
        n_panels = where(extended, round_up(needed * (1.0 / (MAX_NODES - 1))), 1.0)
        n_nodes = where(extended, minimum(round_up(needed / n_panels), MAX_NODES), 1.0)

    step = length / n_panels
    total = nothing()
    at_low = at_high = panel = j = splat(0.0)
    # Going back from the end leaves the lanes that need many nodes to the cheap, early times.
    while any_lane(wanted & (panel < n_panels)):
        active = wanted & (panel < n_panels)
        node, weight = node_and_weight(n_nodes, j)
        time = high * exp(-step * (panel + node))
        density = mean_density(process, time, level, active)
        weight *= step * time * (time - origin if ramp else splat(1.0))
        total = add(total, where(active, where(instant, 1.0, weight), 0.0), density)
        at_high = where((panel == 0.0) & (j == 0.0), density.value, at_high)
        at_low = where(active, density.value, at_low)
        finished = j + 1.0 == n_nodes
        panel, j = where(finished, panel + 1.0, panel), where(finished, 0.0, j + 1.0)
    return Integral(
        where(wanted, level, 0.0),
        total,
        where(low > origin, 0.0, at_low),
        where(high < end, 0.0, at_high),
    )
