"""A normal population with the Huang–Wand prior, whose updates are all conjugate.

alpha[s] ~ Normal(mu, inv(precision))
mu ~ Normal(prior.mean, prior.cov)
precision ~ Wishart(df + P - 1, diag(auxiliary) / (2 df))
auxiliary[j] ~ InverseGamma(1/2, 1 / group_sd_scale[j]**2)
"""

from typing import NamedTuple

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.numerics.jit import compiled
from emcpy.numerics.linalg import add_multiple, dot, factorise, solve_lower, solve_upper
from emcpy.population.prior import ResolvedPrior

# The precision and its auxiliaries hold each other back, and repeating their draws costs little.
_REPEATS = 3


class GroupValues(NamedTuple):
    """One draw of the population's parameters."""

    mu: Floats
    precision: Floats
    auxiliary: Floats


class NormalPopulation:
    """Parameters with the same `block` number are correlated, and the others independent."""

    def __init__(self, prior: ResolvedPrior, block: Ints, n_subjects: int) -> None:
        self.prior = prior
        self.mu_precision = np.linalg.inv(prior.cov)
        self.same_block = block[:, None] == block
        self._shapes = np.tile(self._gamma_shapes(n_subjects), (_REPEATS, 1, 1))

    def _gamma_shapes(self, n_subjects: int) -> Floats:
        """Half the degrees of freedom of the Bartlett diagonal, and the auxiliaries' shapes."""
        size, earlier = self.same_block.sum(axis=1), np.tril(self.same_block, -1).sum(axis=1)
        wishart_df = self.prior.df + size - 1 + n_subjects
        return np.array([wishart_df - earlier, self.prior.df + size]) / 2

    def update(self, rng: np.random.Generator, values: GroupValues, alpha: Floats) -> GroupValues:
        """A Gibbs sweep, given the subjects. It starts with the precision, and ignores the old."""
        n = len(values.mu)
        new = GroupValues(values.mu.copy(), values.precision.copy(), values.auxiliary.copy())
        _gibbs(
            *new,
            alpha,
            self.prior.mean,
            self.mu_precision,
            self.prior.group_sd_scale,
            self.prior.df,
            self.same_block,
            rng.standard_normal((_REPEATS, n + 1, n)),
            rng.standard_gamma(self._shapes),
        )
        return new

    def accept_in_turn(
        self, values: GroupValues, alpha: Floats, subjects: Ints, proposals: Floats, surplus: Floats
    ) -> Bools:
        """Metropolis decisions on new values for some subjects, with the precision integrated out.

        A precision that was drawn without an outlier would never let one in. `surplus` is the rest
        of each log ratio, less the log of a uniform number.
        """
        residuals, proposed = alpha - values.mu, proposals - values.mu
        scale = residuals.T @ residuals + np.diag(2 * self.prior.df / values.auxiliary)
        powers = self.prior.df + self.same_block.sum(axis=1) - 1 + len(alpha)

        def log_density(scale: Floats) -> float:
            return -powers @ np.log(np.linalg.cholesky(scale * self.same_block).diagonal())

        accepted, current = np.zeros(len(subjects), bool), log_density(scale)
        for i, (old, new) in enumerate(zip(residuals[subjects], proposed, strict=True)):
            changed = scale + new[:, None] * new - old[:, None] * old
            if (density := log_density(changed)) + surplus[i] > current:
                accepted[i], scale, current = True, changed, density
        return accepted


@compiled
def _gibbs(
    mu: Floats,
    precision: Floats,
    auxiliary: Floats,
    alpha: Floats,
    mu_mean: Floats,
    mu_precision: Floats,
    scale: Floats,
    df: float,
    same_block: Floats,
    normals: Floats,
    gammas: Floats,
) -> None:
    n_subjects, n = alpha.shape
    factor, average, scatter = np.zeros((n, n)), np.zeros(n), np.zeros((n, n))
    for s in range(n_subjects):
        add_multiple(average, 1.0 / n_subjects, alpha[s])
    for s in range(n_subjects):
        for i in range(n):
            for j in range(i, n):
                scatter[i, j] += (alpha[s, i] - average[i]) * (alpha[s, j] - average[j])
    for repeat in range(len(normals)):
        for i in range(n):
            for j in range(i, n):
                offset = n_subjects * (average[i] - mu[i]) * (average[j] - mu[j])
                factor[i, j] = (scatter[i, j] + offset) * same_block[i, j]
            factor[i, i] += 2.0 * df / auxiliary[i]
        factorise(factor)
        for i in range(n):
            for j in range(n):
                precision[i, j] = 0.0
        # Bartlett's decomposition, one column at a time.
        for k in range(n):
            column = normals[repeat, k]
            for i in range(n):
                column[i] *= same_block[i, k] and i > k
            column[k] = np.sqrt(2.0 * gammas[repeat, 0, k])
            solve_upper(factor, column)
            for i in range(n):
                add_multiple(precision[i], column[i], column)

        for i in range(n):
            auxiliary[i] = (df * precision[i, i] + 1.0 / scale[i] ** 2) / gammas[repeat, 1, i]
            mu[i] = dot(mu_precision[i], mu_mean) + n_subjects * dot(precision[i], average)
            for j in range(i, n):
                factor[i, j] = mu_precision[i, j] + n_subjects * precision[i, j]
        factorise(factor)
        solve_lower(factor, mu)
        add_multiple(mu, 1.0, normals[repeat, n])
        solve_upper(factor, mu)
