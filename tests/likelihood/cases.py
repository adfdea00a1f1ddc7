"""A design for each kind of model, with values on the sampled scale."""

from functools import cache

import numpy as np
import pytensor.tensor as pt

import emcpy as emc

# The races have two accumulators where N is 2 and three where it is 3, each with its own t0.
_RACE = {"t0": np.log(0.2), "t0_lRb": 0.4, "t0_lRc": -0.2}
_RATES = ["v ~ lR", "t0 ~ lR", "B ~ N", "A ~ 1"]
_DDM = {"v": -0.4, "v_N3": 1.0, "a": 0.3, "t0": np.log(0.2), "Z": 0.2}
_CASES = {
    "LBA": (_RATES, {**_RACE, "v": 2.5, "v_lRb": 0.5, "v_lRc": -0.6, "B": 0, "B_N3": 0.2, "A": -1}),
    "RDM": (_RATES, {**_RACE, "v": 0.6, "v_lRb": 0.3, "v_lRc": -0.6, "B": 0, "B_N3": 0.2, "A": -1}),
    "LNR": (
        ["m ~ lR", "t0 ~ lR", "s ~ N"],
        {**_RACE, "m": -0.5, "m_lRb": -0.3, "m_lRc": 0.4, "s": -0.5, "s_N3": 0.2},
    ),
    "exponential race": (
        ["rate ~ lR", "t0 ~ lR"],
        {**_RACE, "rate": 0.2, "rate_lRb": 0.3, "rate_lRc": -0.5},
    ),
    "DDM": (["v ~ N", "Z ~ 1"], _DDM),
    "full DDM": (
        ["v ~ N", "Z ~ 1", "sv ~ 1", "SZ ~ 1", "st0 ~ 1"],
        {**_DDM, "sv": -0.3, "SZ": -0.5, "st0": np.log(0.1)},
    ),
    "custom model": (["p ~ N"], {"p": -0.3, "p_N3": 0.7, "rate": 1.0, "t0": np.log(0.2)}),
}
MODELS = list(_CASES)

#: Every time at which a density of these cases jumps or sets out.
ONSETS = [0.2 * np.exp(-0.2), 0.2, 0.2 * np.exp(0.4), 0.3]


@cache
def model(name):
    if name == "exponential race":
        return emc.CustomRace(
            {"rate": "exp"}, lambda t, rate: pt.log(rate) - rate * t, lambda t, rate: -rate * t
        )
    if name == "custom model":

        def chance(response, p):
            return pt.log(p if response else 1 - p)

        return emc.CustomModel(
            {"p": "pnorm", "rate": "exp"},
            lambda t, response, p, rate: chance(response, p) + pt.log(rate**2 * t) - rate * t,
            lambda t, response, p, rate: chance(response, p) + pt.log1p(rate * t) - rate * t,
        )
    return getattr(emc, name.split()[-1])()


def case(name, **options):
    """The design, and its values."""
    formulas, values = _CASES[name]
    layout = {"responses": ["a", "b"]}
    if model(name).is_race:
        layout = {"responses": ["a", "b", "c"], "functions": {"RACE": "N"}}
    design = emc.Design(model(name), formulas, factors={"N": [2, 3]}, **layout, **options)
    values = {"pGuess": -1.2, "pGuess_N3": 0.3, "pLapse": -1.5, **values}
    return design, {name: values[name] for name in design.sampled_pars}


def as_array(values):
    return np.array([list(values.values())], float)


def finite_differences(function, point, step=1e-5):
    """The slopes of a function of [subject, parameter] that gives [subject]."""
    shifts = step * np.eye(point.shape[-1])
    return np.column_stack([function(point + h) - function(point - h) for h in shifts]) / (2 * step)
