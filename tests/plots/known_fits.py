"""Fits whose draws are chosen rather than sampled, so that their predictions are known."""

import numpy as np
import pandas as pd

import emcpy as emc
from emcpy.sampling.draws import Draws
from emcpy.sampling.problem import Problem

#: Log-normal racers, with the matching one faster.
MEAN = {"m": -0.3, "m_lMTRUE": -0.6, "m_Ehard": 0.3, "s": np.log(0.5), "t0": np.log(0.2)}
SUBJECTS = ["s10", "s2", "s1"]


def lnr_design(formulas=("m ~ lM + E", "s ~ 1", "t0 ~ 1"), levels=("easy", "hard"), **options):
    factors = {"S": ["left", "right"], "E": list(levels)}
    options = {"match": "S == lR", **options}
    return emc.Design(emc.LNR(), formulas, factors=factors, responses=factors["S"], **options)


def true_values(t0=(0.2, 0.2, 0.2)):
    return pd.DataFrame(MEAN, index=SUBJECTS).assign(t0=np.log(t0))


def known_fit(design=None, values=None, n_trials=50, noise=1e-6, covariance=None, data=None):
    """Two chains of 200 draws, scattered by `noise` about each subject's values."""
    design, values = design or lnr_design(), true_values() if values is None else values
    if data is None:
        data = design.simulate(values, n_trials, seed=1).astype({"subjects": str})
    problem = Problem.checked(design, data, None, "full")
    centre = values.loc[list(problem.trials.subjects), design.sampled_pars].to_numpy()
    rng = np.random.default_rng(2)
    alpha = centre + noise * rng.standard_normal((2, 200, *centre.shape))
    size = centre.shape[1]
    covariance = 0.01 * np.eye(size) if covariance is None else covariance
    spread = covariance * rng.uniform(0.999, 1.001, (2, 200, 1, 1)) if len(centre) > 1 else None
    draws = Draws(alpha.mean(axis=2), spread, alpha, np.zeros(alpha.shape[:3]))
    fit = emc.Fit(problem, draws, "blocked", seed=1)
    fit.diagnostics = fit.diagnostics.assign(ok=True)
    return fit
