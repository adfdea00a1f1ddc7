"""A hierarchical posterior by plain importance sampling, with SciPy's densities for the prior.

The fit's draws only shape the proposals, so these answers hold even if its sampler is wrong. The
estimate of the marginal likelihood is unbiased.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp


class Answer(NamedTuple):
    log_ml: float  # not divided by the prior mass inside the bounds
    mean_deviance: float
    ess: float


def importance_sample(fit, n_groups=6000, n_each=20_000):
    rng = np.random.default_rng(0)
    mu, covariance, log_weight = _groups(fit, rng, n_groups)
    precision = np.linalg.inv(covariance)
    pull = (precision @ mu[..., None])[..., 0]
    constant = -(np.sum(pull * mu, axis=1) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    natural = np.column_stack([constant, pull, -precision.reshape(n_groups, -1) / 2])
    deviance = np.zeros(n_groups)
    for s in range(len(fit.subjects)):
        alpha, log_q = _propose(rng, fit.draws.alpha[:, :, s], n_each, df=6)
        own = fit.problem.likelihood.rows(np.full(n_each, s), alpha, bounded=True)[0]
        alpha, own, log_q = (x[np.isfinite(own)] for x in (alpha, own, log_q))
        top = np.max(own - log_q)
        squares = (alpha[:, :, None] * alpha[:, None]).reshape(len(alpha), -1)
        features = np.column_stack([np.ones(len(alpha)), alpha, squares]).T
        for rows in np.array_split(np.arange(n_groups), 30):
            weights = np.exp(natural[rows] @ features + (own - log_q - top)) + 1e-300
            log_weight[rows] += np.log(weights.sum(axis=1) / n_each) + top
            deviance[rows] += -2 * weights @ own / weights.sum(axis=1)
    shares = np.exp(log_weight - logsumexp(log_weight))
    return Answer(
        logsumexp(log_weight) - np.log(n_groups), shares @ deviance, 1 / (shares @ shares)
    )


def _propose(rng, draws, n, df):
    flat = draws.reshape(-1, draws.shape[-1])
    proposal = stats.multivariate_t(flat.mean(axis=0), np.cov(flat.T), df)
    points = proposal.rvs(n, rng)
    return points, proposal.logpdf(points)


def _groups(fit, rng, n):
    """Means and covariances, with the log of their prior density over their proposal's."""
    prior, p = fit.prior, len(fit.parameters)
    # Covariance = inv(T) D inv(T)', whose regressions T and log variances D are nearly normal.
    below, root = np.tril_indices(p, -1), np.linalg.cholesky(fit.draws.covariance)
    sd = np.diagonal(root, axis1=-2, axis2=-1)
    slopes = (np.linalg.inv(root) * sd[..., None])[..., *below]
    points, log_q = _propose(rng, np.concatenate([fit.draws.mu, np.log(sd), slopes], -1), n, df=20)
    mu, log_sd, unit = points[:, :p], points[:, p : 2 * p], np.tile(np.eye(p), (n, 1, 1))
    unit[:, *below] = points[:, 2 * p :]
    root = np.linalg.inv(unit) * np.exp(log_sd)[:, None]
    covariance = root @ root.mT
    log_jacobian = p * np.log(2) + 2 * log_sd @ np.arange(p, 0, -1)

    rate = prior.group_sd_scale**-2
    diagonal = np.diagonal(np.linalg.inv(covariance), axis1=1, axis2=2)
    conditional = stats.invgamma((prior.df + p) / 2, scale=prior.df * diagonal + rate)
    auxiliary = conditional.rvs(random_state=rng)
    log_prior = stats.multivariate_normal(prior.mean, prior.cov).logpdf(mu)
    log_prior += stats.invgamma(0.5, scale=rate).logpdf(auxiliary).sum(axis=1)
    log_prior += [
        stats.invwishart.logpdf(own, prior.df + p - 1, np.diag(2 * prior.df / a))
        for own, a in zip(covariance, auxiliary, strict=True)
    ]
    log_q += conditional.logpdf(auxiliary).sum(axis=1)
    return mu, covariance, log_prior + log_jacobian - log_q
