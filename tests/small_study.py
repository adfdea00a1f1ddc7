"""A small experiment for the tests of how fits are run and stored."""

import numpy as np
import pandas as pd

import emcpy as emc

QUICK = {"chains": 2, "draws": 60, "seed": 3, "progress": False}


def small_data(n_subjects=4, n_trials=80):
    """Log-normal races, simulated here so that the data never change."""
    rng = np.random.default_rng(7)
    stimulus = np.tile([0, 1], n_subjects * n_trials // 2)
    offsets = rng.normal(0, [0.3, 0.3, 0.2, 0.2], (n_subjects, 4))
    m, gain, log_s, log_t0 = (np.array([-0.3, -0.6, -0.7, -1.4]) + offsets).repeat(n_trials, 0).T
    matches = np.arange(2)[:, None] == stimulus
    times = rng.lognormal(m + gain * matches, np.exp(log_s))
    sides = np.array(["left", "right"])
    columns = {
        "subjects": [f"s{s}" for s in range(n_subjects) for _ in range(n_trials)],
        "S": sides[stimulus],
        "R": sides[times.argmin(axis=0)],
        "rt": np.exp(log_t0) + times.min(axis=0),
    }
    return pd.DataFrame(columns)


def small_design(model=None, **options):
    arguments = {
        "factors": {"S": ["left", "right"]},
        "responses": ["left", "right"],
        "match": lambda d: d.lR == d.S,
    }
    return emc.Design(model or emc.LNR(), ["m ~ lM", "s ~ 1", "t0 ~ 1"], **arguments | options)


def custom_race():
    """The log-normal race again, from lambdas."""
    import pytensor.tensor as pt

    return emc.CustomRace(
        {"m": "identity", "s": "exp"},
        lambda t, m, s: -(((pt.log(t) - m) / s) ** 2) / 2 - pt.log(t * s * np.sqrt(2 * np.pi)),
        lambda t, m, s: pt.log(pt.erfc((pt.log(t) - m) / s / np.sqrt(2)) / 2),
    )


def scipy_log_likelihood(data, alpha):
    """By trial, for `alpha` [subject, (m, m_lMTRUE, s, t0)]."""
    from scipy import stats

    m, gain, log_s, log_t0 = alpha[pd.factorize(data.subjects)[0]].T
    correct, time = (data.S == data.R).to_numpy(), data.rt.to_numpy() - np.exp(log_t0)
    winner = stats.lognorm.logpdf(time, np.exp(log_s), scale=np.exp(m + gain * correct))
    loser = stats.lognorm.logsf(time, np.exp(log_s), scale=np.exp(m + gain * ~correct))
    return np.maximum(winner + loser, np.log(1e-10))


def assert_same_draws(fit, other):
    for name, draws in vars(fit.draws).items():
        np.testing.assert_array_equal(draws, getattr(other.draws, name), err_msg=name)
