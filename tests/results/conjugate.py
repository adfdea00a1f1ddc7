"""Fits whose draws come from problems with known answers."""

import numpy as np
import pandas as pd
from scipy import integrate, stats

import emcpy as emc
from emcpy.population.normal import GroupValues
from emcpy.sampling.draws import Draws
from emcpy.sampling.problem import Problem


def problem(subjects, formulas=("m ~ E",), prior=None, population="full", **options):
    """An LNR whose trials only give the draws their labels. By default `t0` is fixed."""
    subjects = [f"s{i}" for i in range(subjects)] if isinstance(subjects, int) else subjects
    levels = [subjects, ["a", "b"], ["x", "y"], ["x", "y"]]
    data = pd.MultiIndex.from_product(levels, names=["subjects", "E", "S", "R"]).to_frame(False)
    if not any(formula.startswith("t0") for formula in formulas):
        options["constants"] = {"t0": np.log(0.2)}
    design = emc.Design(emc.LNR(), list(formulas), data.assign(rt=0.9), match="S == lR", **options)
    return Problem.checked(design, data.assign(rt=0.9), prior, population)


def as_fit(problem, alpha, mu=None, covariance=None):
    mu = alpha.mean(axis=2) if mu is None else mu
    return emc.Fit(problem, Draws(mu, covariance, alpha, np.zeros(alpha.shape[:3])), "blocked", 1)


def normal_fit(mean, sd, seed=1, draws=1000, **options):
    """One subject, with an independent normal posterior."""
    alpha = np.random.default_rng(seed).normal(mean, sd, (4, draws, 1, len(mean)))
    return as_fit(problem(1, **options), alpha)


def gibbs_fit(problem, observed, noise, seed=1, draws=1000):
    """The posterior when each subject's parameters are observed with normal noise."""
    rng, size, kept = np.random.default_rng(seed), observed.shape[1], []
    group, alpha = GroupValues(np.zeros(size), np.eye(size), np.ones(size)), observed
    for _ in range(100 + 4 * draws):
        group = problem.population.update(rng, group, alpha)
        cov = np.linalg.inv(group.precision + np.eye(size) / noise**2)
        mean = (observed / noise**2 + group.precision @ group.mu) @ cov
        alpha = mean + rng.standard_normal(mean.shape) @ np.linalg.cholesky(cov).T
        kept.append((alpha, group.mu, np.linalg.inv(group.precision)))
    arrays = map(np.array, zip(*kept[100:], strict=True))
    return as_fit(problem, *(x.reshape(4, draws, *x.shape[1:]) for x in arrays))


def exact_posterior(observed, noise):
    """The density of one independent parameter's group mean under the default prior."""
    sigma = np.geomspace(1e-4, 50, 600)
    weight = stats.t.pdf(sigma, 2, scale=0.3)

    def joint(mu):
        likelihood = stats.norm.pdf(observed[:, None], mu, np.hypot(sigma, noise)).prod(axis=0)
        return stats.norm.pdf(mu) * integrate.trapezoid(weight * likelihood * sigma, np.log(sigma))

    grid = observed.mean() + np.linspace(-1, 1, 401)
    total = integrate.trapezoid([joint(mu) for mu in grid], grid)
    return lambda mu: joint(mu) / total
