"""`Fit`: a record of draws, with every conclusion that can be drawn from it as a method."""

from pathlib import Path
from typing import Any

from emcpy import plots
from emcpy.results import credible, edges, hypothesis, mapped, overview, prediction, report, summary
from emcpy.results.evidence.estimate import marginal_likelihood
from emcpy.results.loo import loo
from emcpy.results.record import FitRecord


class Fit(FitRecord):
    """The result of `emc.fit`."""

    __repr__ = overview.as_text
    _repr_html_ = overview.as_html
    tidy_draws = summary.tidy_draws
    summary = summary.summary
    mapped_pars = mapped.mapped_pars
    credible = credible.credible
    hypothesis = hypothesis.hypothesis
    table = report.table
    methods = report.methods
    as_prior = report.as_prior
    floored_trials = edges.floored_trials
    at_bounds = edges.at_bounds
    predict = prediction.predict
    plot_fit = plots.plot_fit
    plot_cdf = plots.plot_cdf
    plot_density = plots.plot_density
    plot_delta = plots.plot_delta
    plot_conditional_accuracy = plots.plot_conditional_accuracy
    plot_correlations = plots.plot_correlations
    plot_recovery = plots.plot_recovery
    plot_prior = plots.plot_prior
    plot_effects = plots.plot_effects
    plot_hypothesis = plots.plot_hypothesis
    loo = loo
    marginal_likelihood = marginal_likelihood

    def extend(self, draws: int | None = None, **options: Any) -> "Fit":
        """A new fit whose chains carry on from these, for `draws` more each, or twice as long.

        `options` are `cores`, `executor` and `progress`, as for `emc.fit`.
        """
        from emcpy.fitting import extend

        return extend(self, draws, **options)

    def save(self, path: str | Path) -> None:
        """Write the fit to one netCDF file, for `emc.load` or ArviZ. It replaces any file there."""
        from emcpy.storage.fits import save

        save(self, path)
