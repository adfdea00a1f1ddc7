"""The normal Huang–Wand population's density of the subjects, with the covariance integrated out.

The population can be anchored: given `weight` imaginary subjects with a fixed mean and covariance.
A weight of 0 leaves the prior as it is, and a large one pins the population to the anchor.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from emcpy.arrays import Floats
from emcpy.population.normal import GroupValues, NormalPopulation


class States(NamedTuple):
    """Draws, reduced to what the population's density depends on. All start with [chain, draw]."""

    average: Floats  # of the subjects
    scatter: Floats  # of the subjects about their average
    mu: Floats
    auxiliary: Floats


def moments(alpha: Floats) -> tuple[Floats, Floats]:
    """The average and scatter matrix of [..., subject, parameter]."""
    average = alpha.mean(axis=-2)
    offsets = alpha - average[..., None, :]
    return average, offsets.mT @ offsets


def log_normal(offsets: Floats, precision: Floats) -> Floats:
    """The log density of a multivariate normal at these offsets from its mean."""
    distance = np.sum((offsets[..., None, :] @ precision)[..., 0, :] * offsets, axis=-1)
    return (np.linalg.slogdet(precision / (2 * np.pi))[1] - distance) / 2


@dataclass(frozen=True)
class AnchoredPopulation:
    population: NormalPopulation
    n_subjects: int
    mean: Floats
    covariance: Floats
    weight: float = 0.0

    @classmethod
    def at_centre(
        cls, population: NormalPopulation, n_subjects: int, mu: Floats, covariance: Floats
    ) -> Self:
        """Anchored amid these draws. Averaging logarithms keeps skewed variances typical."""
        sizes, axes = np.linalg.eigh(covariance)
        logs = axes * np.log(sizes)[..., None, :] @ axes.mT
        sizes, axes = np.linalg.eigh(np.mean(logs, axis=(0, 1)))
        centre = axes * np.exp(sizes) @ axes.T * population.same_block
        return cls(population, n_subjects, mu.mean(axis=(0, 1)), centre)

    def log_density(self, states: States) -> Floats:
        """Of the subjects, mu and the log auxiliaries. It is normalised if `weight` is 0."""
        prior, count = self.population.prior, self.n_subjects + self.weight
        df = self._wishart_df
        rank = np.tril(self.population.same_block, -1).sum(axis=1)
        gammas = sum(math.lgamma((k + count) / 2) - math.lgamma(k / 2) for k in df - rank)
        root = np.diagonal(np.linalg.cholesky(self._scale(states)), axis1=-2, axis2=-1)
        subjects = df / 2 * np.log(2 * prior.df / states.auxiliary) - (df + count) * np.log(root)
        ratio = 1 / (prior.group_sd_scale**2 * states.auxiliary)
        auxiliaries = np.log(ratio / np.pi) / 2 - ratio
        return (
            np.sum(subjects + auxiliaries - count / 2 * np.log(np.pi), axis=-1)
            + gammas
            + log_normal(states.mu - prior.mean, self.population.mu_precision)
        )

    def log_density_at_anchor(self, states: States) -> Floats:
        """Of the subjects, if the population were exactly the anchor."""
        precision = np.linalg.inv(self.covariance)
        spread = np.sum(precision * states.scatter, axis=(-2, -1))
        return self.n_subjects * log_normal(states.average - self.mean, precision) - spread / 2

    def expected_precision(self, states: States) -> Floats:
        count = self._wishart_df + self.n_subjects + self.weight
        return count * np.linalg.inv(self._scale(states))

    def mu_given(self, average: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The conditional mean and precision of mu."""
        prior_precision = self.population.mu_precision
        total = prior_precision + (self.n_subjects + self.weight) * precision
        pull = precision @ (self.n_subjects * average + self.weight * self.mean)[..., None]
        pull += (prior_precision @ self.population.prior.mean)[:, None]
        return np.linalg.solve(total, pull)[..., 0], total

    def auxiliary_scale(self, precision: Floats) -> Floats:
        prior = self.population.prior
        return prior.df * np.diagonal(precision, axis1=-2, axis2=-1) + prior.group_sd_scale**-2

    def draw_auxiliary(self, rng: np.random.Generator, precision: Floats) -> Floats:
        scale = self.auxiliary_scale(precision)
        return scale / rng.standard_gamma((self._wishart_df + 1) / 2, scale.shape)

    def update(self, rng: np.random.Generator, values: GroupValues, alpha: Floats) -> GroupValues:
        """A Gibbs sweep. Every array may have leading axes."""
        states = States(*moments(alpha), values.mu, values.auxiliary)
        earlier = np.tril(self.population.same_block, -1)
        df = self._wishart_df + self.n_subjects + self.weight - earlier.sum(axis=1)
        bartlett = rng.standard_normal(states.scatter.shape) * earlier
        bartlett += np.sqrt(rng.chisquare(df, values.mu.shape))[..., None] * np.eye(len(df))
        root = np.linalg.solve(np.linalg.cholesky(self._scale(states)).mT, bartlett)
        precision = root @ root.mT
        mu = draw_normal(rng, *self.mu_given(states.average, precision))
        return GroupValues(mu, precision, self.draw_auxiliary(rng, precision))

    @property
    def _wishart_df(self) -> Floats:
        return self.population.prior.df + self.population.same_block.sum(axis=1) - 1

    def _scale(self, states: States) -> Floats:
        """The scale matrix of the covariance's conditional inverse Wishart."""
        own, imagined = states.average - states.mu, self.mean - states.mu
        scale = states.scatter + self.n_subjects * own[..., None] * own[..., None, :]
        scale += self.weight * (self.covariance + imagined[..., None] * imagined[..., None, :])
        diagonal = 2 * self.population.prior.df / states.auxiliary
        return scale * self.population.same_block + diagonal[..., None] * np.eye(len(self.mean))


def draw_normal(rng: np.random.Generator, mean: Floats, precision: Floats) -> Floats:
    noise = rng.standard_normal((*mean.shape, 1))
    return mean + np.linalg.solve(np.linalg.cholesky(precision).mT, noise)[..., 0]
