"""One small experiment, and a population of each kind for it."""

import numpy as np
import pandas as pd
from scipy import stats

import emcpy as emc

T0_BOUND = 0.2
DESIGN = emc.Design(
    emc.LNR(), ["m ~ lM", "s ~ 1", "t0 ~ 1"], factors={"S": ["a", "b"]}, responses=["a", "b"],
    match="S == lR", bounds={"t0": (T0_BOUND, None)},
)  # fmt: skip
MEAN = {"m": -0.5, "m_lMTRUE": -0.8, "s": -0.6, "t0": -1.2}
LEVELS = {"dx": ["control", "patient"]}
PEOPLE = pd.DataFrame(
    {"subjects": list("abcde"), "age": [-1, 0.5, 2, 0, 1], "dx": np.resize(LEVELS["dx"], 5)}
)
STRUCTURES = {
    "formulas": {"formulas": ["m ~ dx", "t0 ~ age"]},
    "blocks": {"blocks": [["m", "t0"]]},
    "groups": {"sd_by": "dx"},
    "factors": {"factors": 1},
    "shared": {"shared": "t0", "formulas": ["t0 ~ age"]},
    "shared beside factors": {"shared": "s", "factors": 1},
}


def small_study(n_trials=30):
    values = DESIGN.draw_subjects(MEAN, sd=0.15, n=5, seed=1).set_axis(PEOPLE.subjects)
    return DESIGN.simulate(values, n_trials, seed=1).astype({"subjects": str}).merge(PEOPLE)


def prior_by_rejection(options, prior, n=60_000):
    """The truncated prior, written out with SciPy: its draws, and its mass."""
    rng, df, names = np.random.default_rng(0), prior.df, DESIGN.sampled_pars
    patient = (PEOPLE.dx == "patient").to_numpy()
    n_groups = 1 + ("sd_by" in options)
    shape = (n, n_groups, 4)
    auxiliary = stats.invgamma(0.5, scale=prior.group_sd_scale**-2).rvs(shape, rng)
    core = np.eye(4) / rng.chisquare(df, (*shape, 1))
    if "factors" in options:
        loadings = rng.standard_normal((*shape, 1))
        core = np.sqrt(core) @ (loadings @ loadings.mT + np.eye(4)) @ np.sqrt(core)
    else:
        together = options.get("blocks", [names])[0]
        block = np.array([names.index(x) for x in together if x != options.get("shared")])
        wishart = stats.invwishart(df + len(block) - 1, np.eye(len(block))).rvs(shape[:2], rng)
        core[..., block[:, None], block] = wishart.reshape(n, n_groups, len(block), -1)
    scale = np.sqrt(2 * df / auxiliary) * (np.array(names) != options.get("shared"))
    root = np.linalg.cholesky(core) * scale[..., None]
    mu = rng.multivariate_normal(prior.mean, prior.cov, n)
    b = dict(zip(prior.names, mu.T[..., None], strict=True))
    m, t0 = (
        b["m"] + b.get("m_dxpatient", 0) * patient,
        b["t0"] + b.get("t0_age", 0) * PEOPLE.age.values,
    )
    alpha = np.stack(np.broadcast_arrays(m, b["m_lMTRUE"], b["s"], t0), axis=-1)
    alpha = alpha + np.matvec(root[:, patient * (n_groups - 1)], rng.standard_normal((n, 5, 4)))
    inside = (alpha[..., 3] > np.log(T0_BOUND)).all(axis=1)
    covariance = root @ root.mT if n_groups > 1 else (root @ root.mT)[:, 0]
    return (mu[inside], covariance[inside], alpha[inside]), inside.mean()


def features(mu, covariance, alpha):
    """Quantities with light tails, along the first axis."""
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1)) + 1e-9
    corr = (covariance / sd[..., None] / sd[..., None, :])[..., *np.triu_indices(4, 1)]
    gaps = np.tanh(alpha[..., 1:3, :] - alpha[..., :1, :])
    parts = [mu, mu**2, mu[..., :1] * mu, np.log(sd), np.log(sd) ** 2, corr, corr**2]
    parts += [np.tanh(alpha[..., :2, :]), gaps**2, gaps[..., :1] * gaps[..., 1:]]
    flat = [part.reshape(*mu.shape[:-1], -1) for part in parts]
    return np.moveaxis(np.concatenate(flat, axis=-1), -1, 0)
