"""A Hamiltonian move of the population together with all its subjects.

Where the data say little about each subject, or a bound holds them all, the population and the
subjects pin each other, and alternating between them barely moves. This move shifts every group
mean, and stretches a few parameters' SDs, with the subjects carried along. A subject's other
parameters follow its likelihood's ridge. All of that is linear, and the priors on it are normal:
under Huang–Wand, `auxiliary ** -0.5` is a half-normal scale factor.
"""

from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats, Ints
from emcpy.population.normal import GroupValues, NormalPopulation
from emcpy.sampling.posterior import Posterior, Subjects
from emcpy.sampling.trajectory import fly, plan_trajectory


class GroupTuning(NamedTuple):
    curvature: Floats  # [subject, parameter, parameter], of the likelihood
    weakness: Floats  # [parameter]: how much each needs stretching
    step: Floats  # one number
    rate: Floats  # one number: the share of sweeps that make the move


class _Frame(NamedTuple):
    """The move's variables, in units where its metric is the identity."""

    to_changes: Floats  # gives the shifts, then the stretches
    to_alpha: Floats  # [subject * parameter, variable]
    prior_force: Floats  # at the start
    prior_precision: Floats


def move_group(
    posterior: Posterior,
    rng: np.random.Generator,
    tuning: GroupTuning,
    levels: Ints,
    group: GroupValues,
    subjects: Subjects,
) -> tuple[GroupValues, Subjects, float]:
    """The new state, and the integrator's part of the log acceptance ratio."""
    assert posterior.population
    alpha, n = subjects.alpha, len(group.mu)
    stretched = _choose(rng, tuning.weakness)
    frame = _build_frame(posterior.population, tuning.curvature, stretched, group, alpha)
    walls = _walls(posterior, frame, alpha)
    jitter, length, threshold = rng.random(3)
    size, n_steps = plan_trajectory(tuning.step[0], jitter, length)
    momentum = rng.standard_normal(len(frame.prior_force))
    position, moved = np.zeros_like(momentum), alpha
    ratio = momentum @ momentum / 2
    for step in range(n_steps + 1):
        if step:
            if not fly(position, momentum, size, *walls):
                return group, subjects, -np.inf
            moved = alpha + (frame.to_alpha @ position).reshape(alpha.shape)
        totals, gradients = posterior.evaluate(moved, levels, gradient=True)
        if step == 0:
            first = totals.sum()
        pull = frame.prior_force - frame.prior_precision @ position
        momentum += (size if 0 < step < n_steps else size / 2) * (
            gradients.ravel() @ frame.to_alpha + pull
        )
    ratio += (frame.prior_force + pull) @ position / 2 - momentum @ momentum / 2
    integrator_ratio = ratio + totals.sum() - first
    if not np.isfinite(integrator_ratio):
        return group, subjects, -np.inf
    exact = posterior.evaluate(moved)[0]
    if np.log(threshold) < ratio + exact.sum() - subjects.log_likelihood.sum():
        changes, stretch = frame.to_changes @ position, np.ones(n)
        stretch[stretched] += changes[n:]
        precision = group.precision / np.outer(stretch, stretch)
        group = GroupValues(group.mu + changes[:n], precision, group.auxiliary / stretch**2)
        subjects = Subjects(moved, exact)
    return group, subjects, integrator_ratio


def _choose(rng: np.random.Generator, weakness: Floats) -> Ints:
    """A few parameters, the weak ones more often. The rest stay free to follow the ridge."""
    count = 1 + int(rng.random() * max(2.0, len(weakness) / 3))
    return np.argsort(rng.standard_exponential(len(weakness)) / weakness)[:count]


def _build_frame(
    population: NormalPopulation,
    curvature: Floats,
    stretched: Ints,
    group: GroupValues,
    alpha: Floats,
) -> _Frame:
    (n_subjects, n), k = alpha.shape, len(stretched)
    residuals = alpha - group.mu
    spread = residuals[:, None, stretched]
    # Only terms that the move leaves unchanged may shape it: the stretched block is masked out.
    others = np.ones(n)
    others[stretched] = 0.0
    stiffness = (curvature + group.precision) * np.outer(others, others) + np.diag(1.0 - others)
    following = -np.linalg.solve(stiffness, curvature[:, :, stretched] * others[:, None]) * spread

    basis = np.empty((n_subjects, n, n + k))
    basis[:, :, :n] = np.eye(n)
    basis[:, :, n:] = following + np.eye(n)[:, stretched] * spread
    to_alpha = basis.reshape(-1, n + k)

    held = (group.precision @ following).reshape(-1, k)
    scale_precision = 2.0 / (group.auxiliary * population.prior.group_sd_scale**2)[stretched]
    precision, force = np.zeros((n + k, n + k)), np.empty(n + k)
    precision[:n, :n] = population.mu_precision
    precision[n:, n:] = following.reshape(-1, k).T @ held + np.diag(scale_precision)
    force[:n] = population.mu_precision @ (population.prior.mean - group.mu)
    force[n:] = -residuals.ravel() @ held - scale_precision

    metric = precision + to_alpha.T @ (curvature @ basis).reshape(-1, n + k)
    whiten = np.linalg.inv(np.linalg.cholesky(metric)).T
    return _Frame(whiten.copy(), to_alpha @ whiten, force @ whiten, whiten.T @ precision @ whiten)


def _walls(posterior: Posterior, frame: _Frame, alpha: Floats) -> tuple[Floats, Floats, Floats]:
    coordinates = posterior.coordinates
    rows = coordinates.basis[coordinates.walled]
    normals = (rows @ frame.to_alpha.reshape(*alpha.shape, -1)).reshape(-1, len(frame.prior_force))
    y = alpha @ rows.T
    low, high = coordinates.lower[coordinates.walled] - y, coordinates.upper[coordinates.walled] - y
    return normals, low.ravel(), high.ravel()
