"""Fitting designs to data."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from emcpy.design import Design
from emcpy.errors import ConvergenceWarning, EmcpyError, warn
from emcpy.fitted import Fit
from emcpy.population.prior import Prior
from emcpy.results.record import FitRecord
from emcpy.sampling.convergence import describe_failure
from emcpy.sampling.options import Options
from emcpy.sampling.problem import Problem
from emcpy.sampling.progress import show_progress
from emcpy.sampling.run import FIRST_DRAWS, Run, complete
from emcpy.sampling.workers import chain_workers, run_all


def fit(
    design: Design,
    data: pd.DataFrame,
    *,
    prior: Prior | None = None,
    seed: int | None = None,
    population: str = "full",
    chains: int = 4,
    cores: int | None = None,
    draws: int | None = None,
    sampler: str = "blocked",
    checkpoint: str | Path | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Fit:
    """Sample the posterior of a design's parameters, for the group and for each subject.

    Args:
        design: The model and its formulas.
        data: One row per trial, with `subjects`, `R` and `rt` in seconds. Data from one subject get
            a non-hierarchical fit.
        prior: Priors on the group means and covariance.
        seed: The same seed gives the same draws, on any number of cores. `fit.seed` records it.
        population: "full" for correlated parameters, "diagonal" for independent ones, or "single"
            for no pooling.
        chains: The number of chains.
        cores: The number of threads. The default is all cores.
        draws: Draws per chain. By default, chains run until they have converged: R-hat at most 1.01
            and bulk ESS at least 400 for group means, and 1.05 and 200 for group SDs and subjects.
        sampler: "blocked", or "nuts" for nutpie on `emc.to_pymc(...)`, which is slower.
        checkpoint: A file that keeps the state of the run. If it exists, the run resumes from it.
        executor: A `concurrent.futures` executor or a Dask client to run the chains on.
        progress: Whether to show a progress bar.

    Returns:
        The fit. If it has not converged, `fit.converged` is False and a warning says why.
    """
    options = Options(seed, chains, cores, draws, sampler, checkpoint, executor, progress)
    return _reported(_fit(Problem.checked(design, data, prior, population), options))


def extend(
    fit: FitRecord,
    draws: int | None = None,
    *,
    cores: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Fit:
    """A new fit whose chains carry on from these, for `draws` more each. The default doubles them."""
    options = Options(cores=cores, draws=draws, executor=executor, progress=progress)
    if fit.run is None:
        raise EmcpyError(
            "Only the blocked sampler's chains can carry on. Fit again with more `draws`."
        )
    target = fit.draws.n_draws + (draws or fit.draws.n_draws)
    run = replace(fit.run, target=target, automatic=False, timing=dict(fit.run.timing))
    return _reported(_sample(fit.problem, run, options))


def fit_many(
    designs: Mapping[str, Design],
    data: pd.DataFrame,
    *,
    prior: Prior | None = None,
    population: str = "full",
    executor: Any = None,
    **options: Any,
) -> dict[str, Fit]:
    """Fit several designs to the same data.

    Args:
        designs: Designs by name.
        data: The trials.
        prior: One prior for all. It may name parameters that `without` removed from some.
        population: As for `emc.fit`.
        executor: A `concurrent.futures` executor or a Dask client, which gets one task per fit.
        **options: As for `emc.fit`. `checkpoint` is a folder, with one file for each name.

    Returns:
        The fits by name, as `emc.compare` takes them.
    """
    if not isinstance(designs, Mapping):
        raise EmcpyError(
            '`designs` must map names to designs, as in {"full": design, "null": smaller}.'
        )
    # A mistake in the last design should not wait for the others to be fitted.
    problems = {
        name: Problem.checked(design, data, prior, population) for name, design in designs.items()
    }
    common = Options(**options)
    if executor is not None:
        common = replace(common, cores=common.cores or 1, progress=False)
    calls = [partial(_fit, problem, common) for problem in problems.values()]
    results = zip(designs, run_all(executor, calls), strict=True)
    return {name: _reported(result, name) for name, result in results}


def _fit(problem: Problem, options: Options) -> Fit:
    seed = secrets.randbits(32) if options.seed is None else int(options.seed)
    run = Run(seed, options.chains, options.draws or FIRST_DRAWS, automatic=options.draws is None)
    return _sample(problem, run, options)


def _sample(problem: Problem, run: Run, options: Options) -> Fit:
    with show_progress(options.progress) as shown:
        posterior = problem.posterior
        workers = chain_workers(
            posterior, run.n_chains, options.cores, options.executor, shown.advance
        )
        with workers as on_chains:
            diagnostics = complete(run, posterior, on_chains, shown, lambda run: None)
    result = Fit(problem, run.draws, "blocked", run.seed, run, timing=run.timing)
    result.diagnostics = diagnostics
    return result


def _reported(result: Fit, name: str | None = None) -> Fit:
    if not result.converged:
        warn(
            ("" if name is None else f"{name}: ") + describe_failure(result.diagnostics),
            ConvergenceWarning,
        )
    return result
