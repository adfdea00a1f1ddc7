"""Where the values that generate a simulated data set come from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from emcpy.arrays import Floats
from emcpy.design.bounds import BoundsCheck
from emcpy.design.values import DEFAULT_SD, draw_inside, spread
from emcpy.errors import DesignError, EmcpyError, listing
from emcpy.population.prior import Prior
from emcpy.results.prediction import Plan
from emcpy.results.quantities import truncated_prior
from emcpy.results.record import FitRecord

type Source = Mapping[str, float] | pd.Series | Prior | FitRecord | None


class Truth(NamedTuple):
    """One data set's values, on the sampled scale."""

    mu: Floats
    covariance: Floats | None
    alpha: Floats  # [subject, parameter]


@dataclass(frozen=True)
class FromPrior:
    """Everything is drawn afresh. Without a prior of its own, from the one that is fitted."""

    prior: Prior | None = None

    def draw(self, plan: Plan, rng: np.random.Generator) -> Truth:
        if self.prior is not None:
            names = plan.design.sampled_pars, plan.design.removed_pars
            plan = replace(plan, prior=self.prior.resolve(*names))
        mu, covariance, alpha = truncated_prior(plan).draw(1, rng)
        return Truth(mu[0], None if covariance is None else covariance[0], alpha[0])


@dataclass(frozen=True)
class FromPopulations:
    """New subjects come from one of these normal populations."""

    mu: Floats  # [population, parameter]
    root: Floats  # [population, parameter, parameter], such that the covariance is root.T @ root

    def draw(self, plan: Plan, rng: np.random.Generator) -> Truth:
        i, n = rng.integers(len(self.mu)), len(plan.trials.subjects)
        bounds = BoundsCheck(plan.design.all_bounds(plan.data), 1)
        alpha = draw_inside(self.mu[i], self.root[i], n, bounds, rng)
        return Truth(self.mu[i], self.root[i].T @ self.root[i], alpha)


def read_truth(plan: Plan, truth: Source, sd: Any, corr: Any) -> FromPrior | FromPopulations:
    """The source that a study's arguments of these names describe."""
    if isinstance(truth, Mapping | pd.Series):
        return _stated(plan, truth, DEFAULT_SD if sd is None else sd, corr)
    if sd is not None or corr is not None:
        raise EmcpyError("`sd` and `corr` go with a `truth` that is a dict of group means.")
    if isinstance(truth, Prior | None):
        return FromPrior(truth)
    if isinstance(truth, FitRecord):
        return _fitted(plan.design.sampled_pars, truth)
    raise EmcpyError(
        "`truth` must be a dict of group means, an emc.Prior or a fit, "
        f"not a {type(truth).__name__}."
    )


def _stated(plan: Plan, mean: Any, sd: Any, corr: Any) -> FromPopulations:
    # A sub-model takes the same `sd` and `corr` as the design that it came from.
    kept = plan.design.sampled_pars
    by_name = isinstance(sd, Mapping | pd.Series) or np.ndim(sd) == 0
    by_name &= isinstance(corr, pd.DataFrame) or np.ndim(corr) == 0
    root = spread(sd, corr, kept + plan.design.removed_pars * by_name)[: len(kept), : len(kept)]
    return FromPopulations(plan.design.read_values(mean).array, root[None])


def _fitted(names: list[str], fit: FitRecord) -> FromPopulations:
    if absent := [name for name in names if name not in fit.parameters]:
        raise DesignError(f"The fit given as `truth` has no {listing(absent)}.")
    draws, index = fit.draws.spaced(1000), [fit.parameters.index(name) for name in names]
    if draws.covariance is None:
        raise EmcpyError("A fit given as `truth` needs a population to draw new subjects from.")
    covariance = draws.covariance[0][:, index][:, :, index]
    return FromPopulations(draws.mu[0][:, index], np.linalg.cholesky(covariance).mT)
