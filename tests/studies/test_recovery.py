import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.studies.experiment import Experiment
from tests.studies.setting import DESIGN, MEANS, QUICK, allow_unconverged

pytestmark = allow_unconverged


@pytest.fixture(scope="module")
def recovery():
    # The subjects' labels sort in another order as text.
    size = {"n_subjects": 11, "n_trials": 150, "replicates": 6}
    return emc.parameter_recovery(DESIGN, truth=MEANS, sd={"t0": 0.1}, **size, **QUICK)


def true_values(design, n_subjects, *source):
    experiment = Experiment.checked(design, None, n_subjects, 1, {}, *source)
    return experiment.simulate(np.random.default_rng(1))[0]


def test_many_trials_recover_the_subjects(recovery):
    table = recovery.table.loc["alpha"]
    assert (table.r > 0.75).all() and (table.coverage > 0.8).all()
    assert (table.bias.abs() < 0.04).all()


def test_the_table_summarises_the_estimates(recovery):
    rows = recovery.estimates.query("variable == 'sigma' and parameter == 't0'")
    np.testing.assert_allclose(rows.true, [0.1] * 6)
    found = recovery.table.loc["sigma"].loc["t0"]
    assert found.bias == pytest.approx(rows["mean"].mean() - 0.1)
    assert found.rmse == pytest.approx(np.linalg.norm(rows["mean"] - 0.1) / np.sqrt(6))
    assert found.coverage == np.mean((rows.lower < 0.1) & (rows.upper > 0.1))
    assert np.isnan(found.r)


def test_differences_between_replicates_do_not_pass_for_individual_differences():
    truth = emc.Prior(mean=MEANS, sd={"m": 0.6, "*": 0.1}, group_sd_scale=0.005)
    size = {"n_subjects": 8, "n_trials": 20, "replicates": 8}
    r = emc.parameter_recovery(DESIGN, truth=truth, **size, **QUICK).table.r
    assert r["mu", "m"] > 0.9 and r["alpha", "m"] < 0.6


def test_plots_show_the_estimates(recovery):
    [ax] = recovery.plot(parameters="t0").axes
    rows = recovery.estimates.query("variable == 'alpha' and parameter == 't0'")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), rows[["true", "mean"]])
    means = recovery.estimates.query("variable == 'mu' and parameter == 'm'")["mean"]
    np.testing.assert_array_equal(recovery.plot("mu").axes[0].lines[0].get_ydata(), sorted(means))
    with pytest.raises(emc.EmcpyError, match="Did you mean 'sigma'"):
        recovery.plot("sigmas")


def test_one_subject_on_given_trials():
    trials = pd.DataFrame({"S": ["left", "right"] * 200})
    result = emc.parameter_recovery(DESIGN, trials, truth=MEANS, replicates=8, **QUICK)
    assert set(result.estimates.variable) == {"alpha"}
    assert result.table.r["alpha", "m_lMTRUE"] > 0.7


def test_a_sub_model_takes_its_parents_population():
    corr = pd.DataFrame([[0.5, 0.3]], ["m"], ["m_lMTRUE", "t0"])
    source = MEANS, {"m": 0.3, "m_lMTRUE": 0.5, "t0": 0.1}, corr
    truth = true_values(DESIGN.without("m_lMTRUE"), 4000, *source)
    np.testing.assert_allclose(truth.covariance, [[0.09, 0.009], [0.009, 0.01]])
    np.testing.assert_allclose(np.cov(truth.alpha.T), truth.covariance, rtol=0.15)
    np.testing.assert_allclose(truth.alpha.mean(axis=0), [MEANS["m"], MEANS["t0"]], atol=0.02)


def test_a_fit_supplies_populations_by_name():
    data = DESIGN.simulate(DESIGN.draw_subjects(MEANS, n=5, seed=1), 30, seed=1)
    fit = emc.fit(DESIGN, data, **QUICK)
    truth = true_values(DESIGN.without("m_lMTRUE"), 200, fit)
    [draw, *_] = np.flatnonzero((fit.draws.mu[0][:, [0, 2]] == truth.mu).all(axis=1))
    np.testing.assert_allclose(truth.covariance, fit.draws.covariance[0, draw][::2, ::2])
    assert (np.exp(truth.alpha[:, 1]) > 0.15).all()
