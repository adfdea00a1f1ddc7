"""The probability that one accumulator wins a race within a window of time, with its gradient.

The integral runs in panels of log time from each accumulator's `t0`, so it follows leading edges
and heavy tails alike. The chance that a race ends within a panel is known exactly, from the
survivors at its ends. A panel is halved until its nodes reproduce that, so no peak is missed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from emcpy.arrays import Floats, Ints
from emcpy.likelihood.kernels import Kernels, partial_at, track_of
from emcpy.models.kernel import DENSITY, SURVIVOR
from emcpy.models.race import Track, run_race
from emcpy.numerics.elementary import exp
from emcpy.numerics.jit import inline, internal
from emcpy.numerics.simd import LANES, lane_sum, load, pointer, splat, store, where

# A panel is two blocks of lanes: Gauss nodes, between ends that have no weight.
_DEPTH = 2
_PLACES = _DEPTH * LANES
_GAUSS = np.polynomial.legendre.leggauss(_PLACES - 2)
_NODES = np.r_[0.0, (_GAUSS[0] + 1) / 2, 1.0]
_WEIGHTS = np.r_[0.0, _GAUSS[1] / 2, 0.0]

_FIRST, _LAST = -70.0, 100.0  # log seconds after an onset
_NARROWEST = 1e-9
_RELATIVE = 2e-9  # a panel's tolerance, as a share of the result so far
_NEGLIGIBLE = 1e-12  # as a share of the races still running when the window opens
_PATIENCE = 100  # halvings, after which a kernel's own error is to blame and the tolerance grows


class Contests(NamedTuple):
    """The windows to integrate over. Those of subject `s` begin at `start[s]`."""

    start: Ints
    low: Floats
    high: Floats
    n_racing: Ints
    parameter_slot: Ints  # [contest, accumulator, parameter], the winner first
    slot: Ints  # where the probability goes
    task: Ints


class Workspace(NamedTuple):
    time: Floats  # [place]
    weight: Floats  # [place]
    values: Floats  # [accumulator, parameter], of the contest at hand
    slopes: Floats  # [contest of one subject, accumulator, parameter]


def new_workspace(contests: Contests) -> Workspace:
    shape, most = contests.parameter_slot.shape[1:], np.diff(contests.start).max()
    return Workspace(
        np.zeros(_PLACES), np.zeros(_PLACES), np.zeros(shape), np.zeros((most, *shape))
    )


class _Race(NamedTuple):
    kernel: Any
    n_racing: int
    track: Track
    work: Workspace
    row: int  # of `work.slopes`, or -1 for no gradient


@internal
def settle(
    kernels: Kernels,
    contests: Contests,
    subject: int,
    gradient: bool,
    value: Floats,
    track: Track,
    work: Workspace,
) -> None:
    """Put each of a subject's probabilities in its slot of `value`, and keep their slopes."""
    first = contests.start[subject]
    for i in range(first, contests.start[subject + 1]):
        for k in range(contests.n_racing[i]):
            for p in range(work.values.shape[1]):
                work.values[k, p] = value[contests.parameter_slot[i, k, p]]
                work.slopes[i - first, k, p] = 0.0
        kernel, row = kernels[contests.task[i]], i - first if gradient else -1
        race = _Race(kernel, contests.n_racing[i], track_of(kernel, track), work, row)
        value[contests.slot[i]] = _probability(race, contests.low[i], contests.high[i])


@internal
def pass_back(contests: Contests, subject: int, adjoint: Floats, work: Workspace) -> None:
    """Pass the adjoints of the probabilities that `settle` found on to their parameters."""
    first = contests.start[subject]
    for i in range(first, contests.start[subject + 1]):
        pull = adjoint[contests.slot[i]]
        if pull != 0.0:
            for k in range(contests.n_racing[i]):
                for p in range(work.values.shape[1]):
                    adjoint[contests.parameter_slot[i, k, p]] += pull * work.slopes[i - first, k, p]


@inline
def _probability(race: _Race, low: float, high: float) -> float:
    values, t0 = race.work.values, race.kernel.t0
    total, begin = 0.0, max(low, values[0, t0])
    while begin < high:
        onset, end = values[0, t0], high
        for k in range(1, race.n_racing):
            if values[k, t0] <= begin:
                onset = max(onset, values[k, t0])
            elif values[k, t0] < end:
                end = values[k, t0]
        _count_from(race, onset)
        total += _march(race, math.log(begin - onset), math.log(end - onset))
        begin = end
    if race.row >= 0:
        # The density may jump at the winner's t0, so its slope cannot be integrated. But to delay
        # every accumulator is only to move the window.
        _count_from(race, 0.0)
        slope = _density_at(race, low) - _density_at(race, high)
        for k in range(1, race.n_racing):
            slope -= race.work.slopes[race.row, k, t0]
        race.work.slopes[race.row, 0, t0] = slope
    return total


@inline
def _count_from(race: _Race, origin: float) -> None:
    """Load the parameters with the clock's zero at `origin`, so that short times stay exact."""
    values = race.work.values
    for k in range(race.n_racing):
        for p in range(values.shape[1]):
            shifted = values[k, p] - (origin if p == race.kernel.t0 else 0.0)
            store(race.track.parameters, k * values.shape[1] + p, splat(shifted))


@internal
def _run(race: _Race, query: int, gradient: bool, depth: int) -> None:
    time = pointer(race.work.time, 0)
    run_race(race.kernel.address, query, gradient, race.n_racing, depth, time, time, race.track)


@inline
def _density_at(race: _Race, time: float) -> float:
    store(race.work.time, 0, splat(time))
    _run(race, DENSITY, False, 1)
    return race.track.scale[0, 0, 0] * math.exp(race.track.exponent[0, 0, 0])


@inline
def _march(race: _Race, first: float, last: float) -> float:
    """The integral between two log times."""
    position, last = max(first, _FIRST), min(last, _LAST)
    total, width, negligible, halvings, slack = 0.0, math.inf, -1.0, 0, 1.0
    while position < last:
        # Panels narrow towards a second, which is near where races usually end.
        end = min(position + min(width, max(2.0, 0.8 * abs(position))), last)
        width = end - position
        before, after, ending, won = _survey(race, position, width)
        if negligible < 0.0:
            negligible = _NEGLIGIBLE * before
        error = abs(ending - (before - after))
        tolerance = slack * (_RELATIVE * (total + abs(won)) + negligible + 1e-300)
        if error > tolerance:
            width, halvings = max(0.5 * width, _NARROWEST), halvings + 1
            slack *= 1.2 if halvings > _PATIENCE else 1.0
            continue
        if won != 0.0:
            total += _panel(race)
        if not after > negligible:
            break
        position, width = end, width * (2.0 if error < 1e-2 * tolerance else 1.1)
    return total


@inline
def _survey(race: _Race, position: float, width: float) -> tuple[float, float, float, float]:
    """Lay out a panel: the survivor at its ends, and by its nodes, all wins and the first's."""
    track, work, kernel = race.track, race.work, race.kernel
    for place in range(_PLACES):
        work.time[place] = position + width * _NODES[place]
        work.weight[place] = width * _WEIGHTS[place]
    for i in range(_DEPTH):
        store(work.time, i, exp(load(work.time, i)))
        store(work.weight, i, load(work.weight, i) * load(work.time, i))
    _run(race, SURVIVOR, True, _DEPTH)
    ending = won = splat(0.0)
    for i in range(_DEPTH):
        survivor = load(track.scale, i) * exp(load(track.exponent, i))
        store(track.scale, i, survivor)
        for k in range(race.n_racing):
            # A log survivor's slope by its own t0 is its hazard.
            hazard = load(track.partials, partial_at(kernel, track, k, i, kernel.t0))
            wins = where(survivor > 0.0, load(work.weight, i) * survivor * hazard, 0.0)
            ending += wins
            if k == 0:
                won += wins
    before, after = track.scale[0, 0, 0], track.scale[0, _DEPTH - 1, LANES - 1]
    return before, after, lane_sum(ending), lane_sum(won)


@inline
def _panel(race: _Race) -> float:
    """The winner's share of the panel just surveyed. Adds to the slopes."""
    track, work, kernel = race.track, race.work, race.kernel
    _run(race, DENSITY, race.row >= 0, _DEPTH)
    total = splat(0.0)
    for i in range(_DEPTH):
        terms = load(work.weight, i) * load(track.scale, i) * exp(load(track.exponent, i))
        total += terms
        for k in range(race.n_racing if race.row >= 0 else 0):
            for p in range(kernel.n_parameters):
                partial = load(track.partials, partial_at(kernel, track, k, i, p))
                work.slopes[race.row, k, p] += lane_sum(where(terms > 0.0, terms * partial, 0.0))
    return lane_sum(total)
