"""Comparison on real data, against EMC2 3.5.0 and against plain importance sampling."""

import json
from functools import cache

import numpy as np
import pytest

import emcpy as emc
from tests.reference import reference_design
from tests.results.importance import importance_sample

pytestmark = pytest.mark.study

FORSTMANN = ["forstmann_lba", "forstmann_rdm", "forstmann_lnr"]


@cache
def fitted(name, shared):
    recorded = json.loads((shared / "reference" / "posteriors.json").read_text())[name]
    design, data = reference_design(name, shared, bounds="emc2")
    if recorded["rounded"]:
        data = data.assign(rt=np.floor(data.rt / (1 / 60)) * (1 / 60))
    return emc.fit(design, data, seed=1, progress=False), recorded


def differs(name, reason):
    return pytest.param(name, marks=pytest.mark.xfail(reason=reason))


@pytest.mark.parametrize("name", FORSTMANN)
def test_importance_sampling_agrees(name, shared):
    fit, _ = fitted(name, shared)
    known = importance_sample(fit)
    assert known.ess > 20
    assert fit.marginal_likelihood().log_ml_unnormalised == pytest.approx(known.log_ml, abs=1)
    mean_deviance = emc.compare({name: fit}).mean_deviance[name]
    assert mean_deviance == pytest.approx(known.mean_deviance, abs=2)


@pytest.mark.parametrize("name", [*FORSTMANN, "cavanagh_ddm"])
def test_best_deviance_is_emc2s(name, shared):
    fit, recorded = fitted(name, shared)
    row = emc.compare({name: fit}).loc[name]
    assert row.mean_deviance - row.pD == pytest.approx(
        3 * recorded["DIC"] - 2 * recorded["BPIC"], abs=5
    )


HIGHER = "EMC2's mean deviance is higher than importance sampling finds"


@pytest.mark.parametrize("name", [*(differs(name, HIGHER) for name in FORSTMANN), "cavanagh_ddm"])
def test_dic_and_bpic_are_emc2s(name, shared):
    fit, recorded = fitted(name, shared)
    row = emc.compare({name: fit}).loc[name]
    np.testing.assert_allclose([row.DIC, row.BPIC], [recorded["DIC"], recorded["BPIC"]], 0, 15)


LOWER = "EMC2's estimate is lower than importance sampling finds"


@pytest.mark.parametrize("name", [differs(FORSTMANN[0], LOWER), *FORSTMANN[1:]])
def test_marginal_likelihood_is_emc2s(name, shared):
    fit, recorded = fitted(name, shared)
    low, high = recorded["log_marginal_likelihood"]
    found = fit.marginal_likelihood()
    assert found.mc_error < 0.5
    assert low - 3 < found.log_ml_unnormalised < high + 3
