"""Simultaneous bands for the ECDF of uniform values (Säilynoja, Bürkner & Vehtari, 2022).

The ECDF is read at evenly spaced points. Its count at each is binomial, and a band keeps each count
out of tails of the same mass. The chance of leaving the band anywhere is computed exactly.
"""

import numpy as np

from emcpy.arrays import Bools, Floats, Ints

POINTS = np.linspace(0, 1, 51)[1:-1]
# Mirror-image counts have equal tails, which rounding must not tell apart.
_JUST_OVER = 1 + 1e-9


def ecdf_counts(values: Floats) -> Ints:
    """[replicate, quantity] gives [quantity, point]."""
    return np.sum(values[..., None] <= POINTS, axis=0)


def p_values(values: Floats) -> Floats:
    """For each column, the chance that uniform values would go as far into a tail at any point."""
    tails = _tails(len(values))
    smallest = tails[np.arange(len(POINTS)), ecdf_counts(values)].min(axis=1)
    return np.array([_chance_of_leaving(tails > tail * _JUST_OVER) for tail in smallest])


def band(n: int, level: float) -> tuple[Ints, Ints]:
    """The least and most counts at each point, for `n` values whose p is above `level`."""
    tails = _tails(n)
    # The chance of leaving is at least that at one point, and at most the sum over points.
    candidates = np.unique(tails[(tails <= level) & (tails > level / (2 * len(POINTS)))])
    allowed, low, high = tails > level / (2 * len(POINTS)), 0, len(candidates)
    while low < high:
        middle = (low + high) // 2
        trial = tails > candidates[middle] * _JUST_OVER
        if _chance_of_leaving(trial) <= level:
            allowed, low = trial, middle + 1
        else:
            high = middle
    return allowed.argmax(axis=1), n - allowed[:, ::-1].argmax(axis=1)


def _tails(n: int) -> Floats:
    """[point, count]: the chance of this count or one further out on its side."""
    from scipy import stats

    count, point = np.arange(n + 1), POINTS[:, None]
    return np.minimum(stats.binom.cdf(count, n, point), stats.binom.sf(count - 1, n, point))


def _chance_of_leaving(allowed: Bools) -> float:
    """Uniform values are a Poisson process, given its total. This sums over the first exit."""
    from scipy import stats

    n = allowed.shape[1] - 1
    count = np.arange(n + 1)
    step = np.trim_zeros(stats.poisson.pmf(count, n * POINTS[0]), "b")
    to_total = stats.poisson.pmf(n - count, n * (1 - POINTS[:, None])) / stats.poisson.pmf(n, n)
    inside, chance = 1.0 * (count == 0), 0.0
    for permitted, ending in zip(allowed, to_total, strict=True):
        reached = np.convolve(inside, step)[: n + 1]
        chance += reached[~permitted] @ ending[~permitted]
        inside = reached * permitted
    return min(float(chance), 1.0)
