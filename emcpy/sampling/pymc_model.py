"""A problem as a PyMC model, with the same log joint as the blocked sampler's."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from emcpy.arrays import Floats, Ints
from emcpy.design import Design
from emcpy.likelihood.likelihood import Likelihood
from emcpy.likelihood.op import SymbolicLikelihood
from emcpy.population.normal import NormalPopulation
from emcpy.population.prior import Prior, ResolvedPrior
from emcpy.sampling.posterior import Posterior
from emcpy.sampling.problem import Data, Designs, Problem
from emcpy.sampling.starts import find_start
from emcpy.sampling.unbounded import Unbounded


def to_pymc(
    design: Designs, data: Data, prior: Prior | None = None, *, population: str = "full"
) -> pm.Model:
    """The model that `emc.fit` samples, as a PyMC model to extend or to sample yourself.

    Args:
        design: The model and its formulas.
        data: The trials.
        prior: Priors on the group means and covariance.
        population: "full", "diagonal" or "single", as for `emc.fit`.

    Returns:
        A model with `mu`, `sigma`, `corr` and `alpha`, on the sampled scale. Without a population,
        `mu` is the average of `alpha`, and there is no `sigma` or `corr`.
    """
    return build_model(Problem.checked(design, data, prior, population).posterior)


def pymc_likelihood(design: Design, data: pd.DataFrame) -> SymbolicLikelihood:
    """The likelihood alone, for a PyMC model with a population of your own.

    Returns:
        An object whose `by_subject(alpha)` and `by_trial(alpha)` are differentiable PyTensor
        variables. `alpha` has a row for each of its `subjects` and a column for each of its
        `parameters`.
    """
    return SymbolicLikelihood(Likelihood(design.bind(data)))


def build_model(posterior: Posterior) -> pm.Model:
    _, covariance, start = first_draw(posterior, np.random.default_rng(0))
    prior, names = posterior.prior, list(posterior.prior.names)
    subjects = list(posterior.likelihood.trials.subjects)
    coords = {"parameter": names, "other_parameter": names, "subject": subjects}
    with pm.Model(coords=coords) as model:
        mean, root = pt.as_tensor(prior.mean), pt.as_tensor(_root(prior.cov))
        if posterior.population:
            mean = _group_means(prior)
            root = _huang_wand(posterior.population)
        alpha = _normal(
            "alpha",
            mean,
            root,
            shape=start.shape,
            dims=("subject", "parameter"),
            support_point=lambda *_: pt.constant(start),
            default_transform=Unbounded(posterior, start, covariance),
        )
        if not posterior.population:
            pm.Deterministic("mu", alpha.mean(axis=0), dims="parameter")
        # It is -inf outside the bounds, which truncates the joint prior once.
        pm.Potential("likelihood", SymbolicLikelihood(posterior.likelihood).by_subject(alpha))
    return model


def first_draw(posterior: Posterior, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Group means, their covariance and the subjects, to start from."""
    alpha, sd = find_start(posterior, rng)
    spread = np.minimum(alpha.std(axis=0) + 0.3 * sd, sd)
    return np.median(alpha, axis=0), np.diag(spread**2), alpha


def free_values(
    model: pm.Model, posterior: Posterior, mu: Floats, covariance: Floats | None, alpha: Floats
) -> Floats:
    """A draw as the model's unconstrained values, end to end, with typical auxiliaries."""
    transform = model.rvs_to_transforms[model["alpha"]]
    parts = [transform.forward(alpha).eval(mode="FAST_COMPILE").ravel()]
    if (population := posterior.population) and covariance is not None:
        prior, root = posterior.prior, _root(covariance)
        rate = prior.df * np.sum(root**2, axis=1) + prior.group_sd_scale**-2
        auxiliary = 2 * rate / (prior.df + population.same_block.sum(axis=1))
        links = (root / np.diag(root)[:, None])[_pairs(population)]
        parts = [mu, np.log(auxiliary), 2 * np.log(np.diag(root)), links, *parts]
    return np.concatenate(parts)


def _root(covariance: Floats) -> Floats:
    return np.linalg.cholesky(np.linalg.inv(covariance))


def _pairs(population: NormalPopulation) -> tuple[Ints, ...]:
    return np.nonzero(np.tril(population.same_block, -1))


def _group_means(prior: ResolvedPrior) -> TensorVariable:
    if np.count_nonzero(prior.cov) == len(prior.cov):
        return pm.Normal("mu", prior.mean, prior.sd, dims="parameter")
    return pm.MvNormal("mu", prior.mean, prior.cov, dims="parameter")


def _huang_wand(population: NormalPopulation) -> TensorVariable:
    """The Cholesky factor of a Wishart precision, by Bartlett's decomposition.

    Unlike `pm.Wishart`, that allows fractional degrees of freedom and independent blocks. Each row
    is taken relative to its diagonal, so that only the diagonal depends on a parameter's scale.
    """
    prior, (row, column) = population.prior, _pairs(population)
    n, dims = len(prior.names), ("parameter", "other_parameter")
    auxiliary = pm.InverseGamma("auxiliary", 0.5, prior.group_sd_scale**-2, dims="parameter")
    degrees = prior.df + np.bincount(column, minlength=n)
    pivot = pm.Gamma("precision_pivot", degrees / 2, prior.df / auxiliary, dims="parameter")
    unit = pt.constant(np.eye(n))
    if len(row):
        spread = pt.sqrt(auxiliary / (2 * prior.df * pivot))
        unit = unit[row, column].set(pm.Normal("precision_link", 0, spread[row], shape=len(row)))
    root = pt.sqrt(pivot)[:, None] * unit
    inverse = pt.linalg.solve_triangular(root, pt.eye(n), lower=True)
    covariance = inverse.T @ inverse
    sigma = pm.Deterministic("sigma", pt.sqrt(pt.diagonal(covariance)), dims="parameter")
    pm.Deterministic("corr", covariance / pt.outer(sigma, sigma), dims=dims)
    return root


def _normal(name: str, mean: Any, root: Any, **options: Any) -> TensorVariable:
    """A normal with precision `root @ root.T`, which `pm.MvNormal` would factorise again."""
    return pm.CustomDist(
        name,
        mean,
        root,
        dist=_normal_draw,
        logp=_normal_logp,
        signature="(p),(p,p)->(p)",
        **options,
    )


def _normal_draw(mean: Any, root: Any, size: Any) -> TensorVariable:
    return pm.MvNormal.dist(mean, tau=root @ root.mT, size=size)


def _normal_logp(value: Any, mean: Any, root: Any) -> TensorVariable:
    root = root.reshape(root.shape[-2:])
    standard = (value - mean) @ root
    return pt.sum(pt.log(pt.diagonal(root)) - (standard**2 + np.log(2 * np.pi)) / 2, axis=-1)
