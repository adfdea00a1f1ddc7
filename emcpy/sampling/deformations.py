"""Linear changes to the spread of the subjects, which the population's covariance follows.

Each is a group of transformations on which the Huang–Wand prior is normal. Whatever shapes one
must itself be unchanged by it, or the move back would differ from the move out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats, Ints
from emcpy.population.normal import GroupValues, NormalPopulation


class Deformation(NamedTuple):
    directions: Floats  # [subject, parameter, variable]: how alpha changes
    force: Floats  # of the log prior, at no change
    precision: Floats  # of the prior
    apply: Callable[[Floats], GroupValues]


def stretch(
    population: NormalPopulation, group: GroupValues, alpha: Floats, curvature: Floats, chosen: Ints
) -> Deformation:
    """Scale the chosen parameters' SDs. A subject's others follow its likelihood's ridge.

    `auxiliary ** -0.5` is a half-normal scale factor of the SD, and is scaled with it.
    """
    n, residuals = len(group.mu), alpha - group.mu
    spread = residuals[:, None, chosen]
    following = _following(curvature, group.precision, chosen) * spread
    held = (group.precision @ following).reshape(-1, len(chosen))
    scale_precision = 2.0 / (group.auxiliary * population.prior.group_sd_scale**2)[chosen]

    def apply(change: Floats) -> GroupValues:
        factor = np.ones(n)
        factor[chosen] += change
        precision = group.precision / np.outer(factor, factor)
        return GroupValues(group.mu, precision, group.auxiliary / factor**2)

    return Deformation(
        following + np.eye(n)[:, chosen] * spread,
        -residuals.ravel() @ held - scale_precision,
        following.reshape(-1, len(chosen)).T @ held + np.diag(scale_precision),
        apply,
    )


def shear(
    population: NormalPopulation, group: GroupValues, alpha: Floats, ridge: Floats, chosen: int
) -> Deformation:
    """Change how one parameter depends on the others, by moving the subjects along its `ridge`."""
    n, related = len(group.mu), population.same_block[chosen]
    ridge = ridge * related
    # Combinations of parameters that do not change along the ridge.
    invariants = (np.eye(n) - np.outer(np.arange(n) == chosen, ridge))[
        :, related & (np.arange(n) != chosen)
    ]
    weights = 2 * population.prior.df / group.auxiliary
    pull = group.precision @ ridge

    def apply(change: Floats) -> GroupValues:
        undo = np.eye(n) - np.outer(ridge, invariants @ change)
        return group._replace(precision=undo.T @ group.precision @ undo)

    return Deformation(
        ridge[:, None] * ((alpha - group.mu) @ invariants)[:, None, :],
        (weights * pull) @ invariants,
        (ridge @ pull) * (invariants.T * weights) @ invariants,
        apply,
    )


def ridges(curvature: Floats, precision: Floats) -> Floats:
    """Row `j`: how all parameters change with parameter `j`, for the average subject."""
    average, n = curvature.mean(axis=0, keepdims=True), len(precision)
    return np.eye(n) + [_following(average, precision, np.array([j]))[0, :, 0] for j in range(n)]


def _following(curvature: Floats, precision: Floats, chosen: Ints) -> Floats:
    """[subject, parameter, chosen]: the others' response to a unit change, and 0 for the chosen."""
    others = np.ones(len(precision))
    others[chosen] = 0.0
    stiffness = (curvature + precision) * np.outer(others, others) + np.diag(1.0 - others)
    return -np.linalg.solve(stiffness, curvature[:, :, chosen] * others[:, None])
