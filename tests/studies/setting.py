"""A small experiment whose fits are quick. Short chains never count as converged."""

import numpy as np
import pytest

import emcpy as emc

DESIGN = emc.Design(
    emc.LNR(),
    ["m ~ lM", "t0 ~ 1"],
    factors={"S": ["left", "right"]},
    responses=["left", "right"],
    match="S == lR",
    constants={"s": np.log(0.5)},
    bounds={"t0": (0.15, None)},
)
MEANS = {"m": -0.4, "m_lMTRUE": -0.6, "t0": np.log(0.25)}
#: The bound on t0 cuts off about half of this.
PRIOR = emc.Prior(mean={**MEANS, "t0": np.log(0.17)}, sd=0.25, group_sd_scale=0.15)
QUICK = {"chains": 1, "draws": 100, "seed": 1, "progress": False}

allow_unconverged = pytest.mark.filterwarnings("ignore::emcpy.errors.ConvergenceWarning")
