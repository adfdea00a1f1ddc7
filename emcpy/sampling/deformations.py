"""Linear changes to the spread of the subjects, which the population's covariance follows.

Each is a group of transformations on which the covariance's prior is normal. Whatever shapes one
must itself be unchanged by it, or the move back would differ from the move out.
"""

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.population.spread import Deformation, Spread, SpreadValues


def stretch(
    spread: Spread, values: SpreadValues, residuals: Floats, curvature: Floats, chosen: Ints
) -> Deformation:
    """Scale the chosen parameters' SDs. A subject's others follow its likelihood's ridge."""
    n, own = residuals.shape[1], residuals[:, None, chosen]
    following = _following(curvature, values.precision, chosen, spread.shared) * own
    held = (values.precision @ following).reshape(-1, len(chosen))
    scale_precision = spread.scale_precision(values)[chosen]

    def apply(change: Floats) -> SpreadValues:
        factor = np.ones(n)
        factor[chosen] += change
        return spread.scaled(values, factor)

    return Deformation(
        following + np.eye(n)[:, chosen] * own,
        -residuals.ravel() @ held - scale_precision,
        following.reshape(-1, len(chosen)).T @ held + np.diag(scale_precision),
        apply,
    )


def ridges(curvature: Floats, precision: Floats, shared: Bools) -> Floats:
    """Row `j`: how all parameters change with parameter `j`, for the average subject."""
    average, n = curvature.mean(axis=0, keepdims=True), len(precision)
    others = [_following(average, precision, np.array([j]), shared)[0, :, 0] for j in range(n)]
    return np.eye(n) + others


def _following(curvature: Floats, precision: Floats, chosen: Ints, shared: Bools) -> Floats:
    """[subject, parameter, chosen]: the others' response to a unit change, and 0 for the chosen."""
    others = 1.0 - shared
    others[chosen] = 0.0
    stiffness = (curvature + precision) * np.outer(others, others) + np.diag(1.0 - others)
    return -np.linalg.solve(stiffness, curvature[:, :, chosen] * others[:, None])
