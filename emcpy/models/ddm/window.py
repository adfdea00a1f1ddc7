"""Integrals of the first-passage density over a window of time.

The density can rise from nothing in a sliver of the window, which a fixed rule would miss. So the
window is first trimmed to where a Gaussian envelope says that the density matters. It is then
integrated in log time, with as many nodes as its length and the envelope's changes call for.
A lane's result does not depend on what the other lanes hold.
"""

import math
from typing import NamedTuple

from emcpy.models.ddm.process import EARLIEST, LATEST, Dual, Process, add, nothing
from emcpy.models.ddm.quadrature import MAX_NODES, node_and_weight, round_up
from emcpy.models.ddm.series import DECAY
from emcpy.models.ddm.start_range import mean_density
from emcpy.numerics.elementary import exp, log
from emcpy.numerics.jit import inline, internal
from emcpy.numerics.simd import Mask, Vec, any_lane, maximum, minimum, splat, sqrt, where

# Below exp(-_HOPELESS), rounding in the exponent spoils the density, which then counts as zero.
_HOPELESS = 1e9
_MOST_NODES = 2000.0


class Precision(NamedTuple):
    cut: float  # how far the log envelope falls before the window is trimmed
    nodes: float  # multiplies the number of nodes


class Integral(NamedTuple):
    """Everything but `level` is in units of exp(level)."""

    level: Vec
    total: Dual
    at_low: Vec  # the density at the ends, without the ramp
    at_high: Vec


class _Plan(NamedTuple):
    """A trimmed window, split into panels that each span `step` in log time."""

    low: Vec
    high: Vec
    level: Vec
    step: Vec
    n_panels: Vec
    n_nodes: Vec  # in each panel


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
    """Enough for a relative error of 3e-6, over a window whose `length` is in log time.

    The constants are the smallest that sufficed on 50,000 random windows of every shape.
    """
    rise = maximum(_barrier(process, low) - least, 0.0)
    fall = maximum(_barrier(process, high) - least, 0.0)
    # Strong drift makes a plateau of a range of starts, with a sharp edge at each end.
    far = process.start + process.reach
    sharpness = maximum(-process.drift, 0.0) * far / (1.0 + process.variance * low)
    shape = 3.6 * (rise + fall + DECAY * (high - low)) + 16.0 * sqrt(rise * fall)
    extent = length * (2.3 + 1.4 * process.reach / process.start) + 1.9 * sharpness
    return 2.0 + sqrt(shape + length * extent + 4.0 * sqrt(length))


@inline
def is_instant(process: Process, time: Vec, width: Vec) -> Mask:
    """Whether the density is as good as linear over a window that ends at `time`."""
    far = process.start + process.reach
    slope = far * far + time * (1.0 + time * (process.drift * process.drift + DECAY))
    return (width * slope <= 1e-4 * time * time) | (width < 1e-13 * time)


@inline
def _plan(process: Process, low: Vec, high: Vec, instant: Mask, precision: Precision) -> _Plan:
    wanted = (high > EARLIEST) & (low < LATEST) & (instant | (low < high))
    middle, extended = 0.5 * (low + high), wanted & ~instant
    low = where(extended, maximum(low, EARLIEST**2), where(wanted, middle, 1.0))
    high = where(extended, minimum(high, LATEST**2), low)
    if any_lane(extended):
        first, last = _trim(process, low, high, precision.cut)
        low, high = where(extended, first, low), where(extended, last, high)
    least = _least_barrier(process, low, high)
    level = -least - DECAY * low
    wanted = wanted & (least < _HOPELESS) & (low <= high)
    length, n_nodes, n_panels = splat(0.0), splat(1.0), splat(1.0)
    if any_lane(extended):
        length = where(extended & wanted, log(high / low), 0.0)
        needed = precision.nodes * _nodes_needed(process, low, high, length, least)
        # Written so that a NaN also becomes a size that the table has.
        needed = where(extended, where(needed < _MOST_NODES, needed, _MOST_NODES), 0.5)
        n_panels = round_up(needed * (1.0 / MAX_NODES))
        n_nodes = minimum(round_up(needed / n_panels), MAX_NODES)
    level, step = where(wanted, level, 0.0), length / n_panels
    return _Plan(low, high, level, step, where(wanted, n_panels, 0.0), n_nodes)


@inline
def _node(plan: _Plan, panel: Vec, j: Vec) -> tuple[Vec, Vec]:
    """Going back in time leaves the lanes that need many nodes to the cheap, early times."""
    node, weight = node_and_weight(plan.n_nodes, j)
    time = plan.high * exp(-plan.step * (panel + node))
    return time, weight * plan.step * time


@internal
def integrate(
    process: Process, low: Vec, high: Vec, instant: Mask, ramp: bool, precision: Precision
) -> Integral:
    """Integrate the density from `low` to `high`, times `time - low` if `ramp`.

    Lanes marked `instant` get the density at the midpoint instead. Limits may be negative or
    infinite, and an empty window gives zero.
    """
    plan = _plan(process, low, high, instant, precision)
    total = nothing()
    at_low = at_high = panel = j = splat(0.0)
    upcoming = _node(plan, panel, j)
    while any_lane(panel < plan.n_panels):
        active, first = panel < plan.n_panels, panel + j == 0.0
        time, weight = upcoming
        finished = j + 1.0 == plan.n_nodes
        panel, j = where(finished, panel + 1.0, panel), where(finished, 0.0, j + 1.0)
        # Finding the next node now lets the processor overlap it with this one's density.
        upcoming = _node(plan, panel, j)
        density = mean_density(process, time, plan.level, active)
        if ramp:
            weight *= time - low
        total = add(total, where(active, where(instant, 1.0, weight), 0.0), density)
        at_high = where(first, density.value, at_high)
        at_low = where(active, density.value, at_low)
    at_low, at_high = where(plan.low > low, 0.0, at_low), where(plan.high < high, 0.0, at_high)
    return Integral(plan.level, total, at_low, at_high)
