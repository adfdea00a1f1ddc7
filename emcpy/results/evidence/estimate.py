"""A fit's log marginal likelihood, put together from bridges."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral

import numpy as np

from emcpy.errors import ConvergenceWarning, EmcpyError, warn
from emcpy.population.density import AnchoredPopulation, States, moments
from emcpy.results.evidence.bridge import Bridge, variance_of_means
from emcpy.results.evidence.ladder import N_CHAINS, Walkers, descend, tuned_chain
from emcpy.results.evidence.subjects import Normal, bridge_subjects
from emcpy.results.quantities import truncated_prior
from emcpy.results.record import FitRecord
from emcpy.sampling.draws import Draws

DEFAULT_DRAWS = 1000
_LEAST_DRAWS = 200
# With fewer draws than this where two distributions overlap, a bridge's error cannot be judged.
_LEAST_SHARED_DRAWS = 10


@dataclass(frozen=True)
class MarginalLikelihood:
    """The log probability density of the data under a model and its prior.

    Attributes:
        log_ml: The estimate, with the prior divided by its mass inside the bounds.
        mc_error: Its Monte Carlo standard error.
        log_ml_unnormalised: The estimate without that division, as EMC2 reports it.
        mc_error_unnormalised: Its Monte Carlo standard error.
    """

    log_ml: float
    mc_error: float
    log_ml_unnormalised: float
    mc_error_unnormalised: float


def marginal_likelihood(
    fit: FitRecord, *, draws: int = DEFAULT_DRAWS, seed: int | None = None
) -> MarginalLikelihood:
    """Estimate the log marginal likelihood by bridge sampling.

    Args:
        fit: A converged fit.
        draws: New draws for each bridge. Four times as many roughly halve the error, until the
            fit's own draws limit it.
        seed: The default is the fit's seed.

    Raises:
        EmcpyError: If the draws are too few for an estimate whose error can be trusted.
    """
    if not fit.converged:
        warn("The fit has not converged, so do not report this estimate.", ConvergenceWarning)
    return bridge_sample(fit, draws, seed)


def bridge_sample(fit: FitRecord, draws: int, seed: int | None) -> MarginalLikelihood:
    if not (isinstance(draws, Integral) and draws >= _LEAST_DRAWS):
        raise EmcpyError(
            f"Bridge sampling needs a whole number of at least {_LEAST_DRAWS} draws, not {draws!r}."
        )
    fit.problem.require_whole("The marginal likelihood")
    if fit.problem.population and not fit.problem.population.is_exchangeable:
        raise EmcpyError(
            "There is no marginal likelihood for a population with formulas, factors, `sd_by` or "
            "shared parameters: the bridges need all subjects to have one mean and one Huang–Wand "
            "covariance. Test a coefficient with fit.hypothesis, or compare by DIC or LOO."
        )
    needed = max(_LEAST_DRAWS, 10 * len(fit.parameters))
    if fit.draws.n_chains * fit.draws.n_draws < needed:
        raise EmcpyError(
            f"The marginal likelihood needs a fit with at least {needed} draws in all. "
            "Use fit.extend()."
        )
    rng = np.random.default_rng([fit.seed if seed is None else seed, 1])
    estimate = _unpooled if fit.problem.population is None else _hierarchical
    bridges, variance = estimate(fit, rng, draws)
    if not all(b.overlap * draws >= _LEAST_SHARED_DRAWS for b in bridges):
        raise EmcpyError(
            "Bridge sampling found too little overlap with this posterior to give a marginal "
            "likelihood that can be trusted. Check that the fit has converged, and use more draws."
        )
    total = sum(b.log_ratio for b in bridges)
    prior = truncated_prior(fit.problem)
    log_mass, mass_error = prior.log_mass(rng, mc_error=max(np.sqrt(variance) / 4, 0.005))
    return MarginalLikelihood(
        float(total - log_mass),
        float(np.sqrt(variance + mass_error**2)),
        float(total),
        float(np.sqrt(variance)),
    )


def _unpooled(fit: FitRecord, rng: np.random.Generator, n: int) -> tuple[list[Bridge], float]:
    # A proposal fitted to the draws that it is bridged to would bias the estimate downwards.
    half = fit.draws.n_draws // 2
    training, kept = fit.draws.alpha[:, :half], fit.draws.apply(lambda x: x[:, half:])
    prior = Normal(fit.prior.mean, np.linalg.inv(fit.prior.cov))
    bridges = bridge_subjects(
        fit.problem.posterior, rng, prior, training, kept.alpha, kept.log_likelihood, n
    )
    variance = sum(variance_of_means([b.top_influence]) for b in bridges)
    return bridges, variance + _proposal_variance(bridges)


def _hierarchical(fit: FitRecord, rng: np.random.Generator, n: int) -> tuple[list[Bridge], float]:
    """The subjects' marginal likelihoods given one population, times the gain from freeing it."""
    draws = _thinned(fit.draws, 2 * n)
    assert fit.problem.population is not None and draws.covariance is not None
    anchored = AnchoredPopulation.at_centre(
        fit.problem.population, len(fit.subjects), draws.mu, draws.covariance
    )
    tuned = tuned_chain(fit, rng)
    fixed = Walkers(fit, tuned, rng).at_anchor(anchored, n // N_CHAINS)
    prior = Normal(anchored.mean, np.linalg.inv(anchored.covariance))
    subjects = bridge_subjects(fit.problem.posterior, rng, prior, fit.draws.alpha, *fixed, n)

    auxiliary = anchored.draw_auxiliary(rng, np.linalg.inv(draws.covariance))
    states = States(*moments(draws.alpha), draws.mu, auxiliary)
    rungs = descend(Walkers(fit, tuned, rng), rng, anchored, states, fixed.alpha, n // N_CHAINS)

    # Each set of draws serves the bridges on both sides of it, so their errors are correlated.
    between = [above.bottom_influence + below.top_influence for above, below in pairwise(rungs)]
    at_anchor = sum((b.top_influence for b in subjects), rungs[-1].bottom_influence)
    stretches = ([rungs[0].top_influence], between, [at_anchor])
    variance = sum(variance_of_means(series) for series in stretches if series)
    return [*subjects, *rungs], variance + _proposal_variance(subjects)


def _thinned(draws: Draws, n: int) -> Draws:
    step = max(1, draws.n_chains * draws.n_draws // n)
    return draws.apply(lambda array: array[:, ::step])


def _proposal_variance(bridges: list[Bridge]) -> float:
    return sum(float(b.bottom_influence.var()) / b.bottom_influence.size for b in bridges)
