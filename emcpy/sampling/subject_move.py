"""Hamiltonian Monte Carlo for each subject, given the population.

The metric is the subject's likelihood curvature plus the population's current precision, so it
follows the population as that tightens or loosens. Trajectories follow a surrogate likelihood, and
the exact one decides whether to accept.
"""

import math
from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats, Ints
from emcpy.likelihood.evaluate import EXACT, Plan, Scratch, evaluate
from emcpy.numerics.jit import compiled, inline
from emcpy.numerics.linalg import add_multiple, dot, factorise, solve_lower, solve_upper
from emcpy.sampling.coordinates import Coordinates
from emcpy.sampling.trajectory import fly, plan_trajectory

N_UNIFORMS = 4
# A subject that strays where its surrogate is poor would stick there without some exact moves.
_EXACT_SHARE = 0.03


class SubjectTuning(NamedTuple):
    power: Floats  # [coordinate]: this chain's own, learnt in warm-up
    reference: Floats  # [subject, coordinate]: the y at which z has unit slope
    curvature: Floats  # [subject, coordinate, coordinate], of the likelihood in z
    step: Floats
    level: Ints  # of the surrogate


class _Work(NamedTuple):
    factor: Floats
    origin: Floats  # z at the start
    position: Floats  # since the start, in units where the metric is the identity
    force: Floats
    alpha: Floats
    offset: Floats  # of y from the population's mean
    slope: Floats  # dy/dz
    nothing: Floats


@compiled
def move_subjects(
    plan: Plan,
    scratch: Scratch,
    coordinates: Coordinates,
    tuning: SubjectTuning,
    subjects: Ints,
    mean: Floats,
    precision: Floats,
    momenta: Floats,
    uniforms: Floats,
    alpha: Floats,
    log_likelihood: Floats,
    errors: Floats,
) -> None:
    """Update `alpha` and `log_likelihood` in place. `mean` and `precision` are over y.

    `errors[s]` gets the integrator's and the surrogate's parts of the log acceptance ratio.
    """
    n, walled = alpha.shape[1], coordinates.walled
    rows = np.zeros((6, n))
    work = _Work(
        np.zeros((n, n)), rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], np.zeros(0)
    )
    normals, low, high = np.zeros((len(walled), n)), np.zeros(len(walled)), np.zeros(len(walled))
    for s in subjects:
        reference, momentum = tuning.reference[s], momenta[s]
        for i in range(n):
            y = dot(coordinates.basis[i], alpha[s])
            work.origin[i] = _straighten(y - reference[i], coordinates.power[i])
            work.position[i] = 0.0
            for j in range(i, n):
                work.factor[i, j] = tuning.curvature[s, i, j] + precision[i, j]
        factorise(work.factor)
        _place_walls(coordinates, reference, work, normals, low, high)

        level = EXACT if uniforms[s, 0] < _EXACT_SHARE else tuning.level[s]
        size, n_steps = plan_trajectory(tuning.step[s], uniforms[s, 1], uniforms[s, 2])
        before = after = first = surrogate = 0.0
        for step in range(n_steps + 1):
            if step and not fly(work.position, momentum, size, normals, low, high):
                after = math.nan
                break
            rest = _locate(coordinates, reference, mean[s], work)
            surrogate = evaluate(plan, scratch, s, level, work.alpha, False, True, work.nothing)
            rest += _find_force(coordinates, precision, scratch.slots.adjoint, work)
            if step == 0:
                before, first = surrogate + rest - 0.5 * dot(momentum, momentum), surrogate
            add_multiple(momentum, size if 0 < step < n_steps else 0.5 * size, work.force)
            after = surrogate + rest - 0.5 * dot(momentum, momentum)
            if not math.isfinite(after):
                break

        errors[s, 0], errors[s, 1] = -math.inf, 0.0
        if math.isfinite(after):
            exact = evaluate(plan, scratch, s, EXACT, work.alpha, True, False, work.nothing)
            errors[s, 0] = after - before
            errors[s, 1] = (exact - surrogate) - (log_likelihood[s] - first)
            if np.log(uniforms[s, 3]) < errors[s, 0] + errors[s, 1]:
                log_likelihood[s] = exact
                for i in range(n):
                    alpha[s, i] = work.alpha[i]


@inline
def _straighten(y: float, power: float) -> float:
    return math.exp(power * y) / power if power else y


@inline
def _place_walls(
    coordinates: Coordinates,
    reference: Floats,
    work: _Work,
    normals: Floats,
    low: Floats,
    high: Floats,
) -> None:
    for k in range(len(normals)):
        j = coordinates.walled[k]
        for i in range(len(reference)):
            normals[k, i] = i == j
        solve_lower(work.factor, normals[k])
        power = coordinates.power[j]
        low[k] = _straighten(coordinates.lower[j] - reference[j], power) - work.origin[j]
        high[k] = _straighten(coordinates.upper[j] - reference[j], power) - work.origin[j]


@inline
def _locate(coordinates: Coordinates, reference: Floats, mean: Floats, work: _Work) -> float:
    """Fill in alpha, offset and slope at the current position. Returns the log Jacobian."""
    y, log_jacobian = work.offset, 0.0
    for i in range(len(y)):
        y[i] = work.position[i]
    solve_upper(work.factor, y)
    for i in range(len(y)):
        z, power = work.origin[i] + y[i], coordinates.power[i]
        y[i], work.slope[i] = reference[i] + z, 1.0
        if power:
            logarithm = np.log(power * z)
            y[i], work.slope[i] = reference[i] + logarithm / power, 1.0 / (power * z)
            log_jacobian -= logarithm
    for i in range(len(y)):
        work.alpha[i] = dot(coordinates.inverse[i], y)
    add_multiple(work.offset, -1.0, mean)
    return log_jacobian


@inline
def _find_force(
    coordinates: Coordinates, precision: Floats, gradient: Floats, work: _Work
) -> float:
    """Fill in the force, given the likelihood's gradient. Returns the population's log-density."""
    force, log_density = work.force, 0.0
    for i in range(len(force)):
        force[i] = -dot(precision[i], work.offset)
        log_density += 0.5 * force[i] * work.offset[i]
    for i in range(len(force)):
        add_multiple(force, gradient[i], coordinates.inverse[i])
    for i in range(len(force)):
        force[i] = (force[i] - coordinates.power[i]) * work.slope[i]
    solve_lower(work.factor, force)
    return log_density
