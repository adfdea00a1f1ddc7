import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import emcpy as emc
from tests.small_study import scipy_log_likelihood, small_data, small_design

DATA = small_data(n_subjects=3, n_trials=300)
START = np.array([-0.3, -0.6, -0.7, -2.0])


def scipy_optimum(data, penalty=lambda x: 0.0, complete=lambda x: x, start=START):
    """The estimates, the height and standard errors, with no derivatives but differences."""
    data = data.assign(subjects="all")

    def loss(x):
        return penalty(x) - scipy_log_likelihood(data, complete(x)[None]).sum()

    options = {"xatol": 1e-7, "fatol": 1e-9, "maxiter": 5000, "maxfev": 5000}
    x = optimize.minimize(loss, start, method="Nelder-Mead", options=options).x
    steps = 1e-4 * np.eye(len(x))
    hessian = [
        [loss(x + a + b) - loss(x + a - b) - loss(x - a + b) + loss(x - a - b) for a in steps]
        for b in steps
    ]
    return x, -loss(x), np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-8)))


@pytest.fixture(scope="module")
def each():
    return emc.optimize(small_design(), DATA, seed=1)


def test_each_subject_matches_scipy(each):
    assert each.converged
    for subject, own in DATA.groupby("subjects"):
        values, height, errors = scipy_optimum(own)
        np.testing.assert_allclose(each.values.loc[subject], values, atol=1e-4)
        np.testing.assert_allclose(each.standard_errors.loc[subject], errors, rtol=1e-3)
        assert each.by_subject.log_likelihood[subject] == pytest.approx(height, abs=1e-6)
    total = small_design().log_likelihood(DATA, each.values).sum()
    assert each.log_likelihood == pytest.approx(total)
    assert each.aic == pytest.approx(2 * 12 - 2 * total)
    assert each.bic == pytest.approx(12 * np.log(300) - 2 * total)


def test_pooled_matches_scipy_and_compares_with_unpooled(each):
    pooled = emc.optimize(small_design(), DATA.sample(frac=1, random_state=0), pooled=True, seed=1)
    values, height, errors = scipy_optimum(DATA)
    np.testing.assert_allclose(pooled.summary(), np.column_stack([values, errors]), atol=1e-4)
    table = emc.compare({"pooled": pooled, "each": each})
    assert table.BIC["pooled"] == pytest.approx(4 * np.log(900) - 2 * height)
    assert list(table.dAIC) == pytest.approx([pooled.aic - each.aic, 0])
    assert list(table.n_parameters) == [4, 12]


def test_pooling_allows_effects_between_subjects():
    data = DATA.assign(group=np.where(DATA.subjects == "s0", "a", "b"))
    formulas = ["m ~ lM * group", "s ~ group", "t0 ~ group"]
    design = emc.Design(emc.LNR(), formulas, data=data, match="S == lR")
    expected = sum(scipy_optimum(own)[1] for _, own in data.groupby("group"))
    found = emc.optimize(design, data, pooled=True, seed=1)
    assert found.log_likelihood == pytest.approx(expected, abs=1e-5)


def test_map_matches_scipy():
    data, prior = DATA[DATA.subjects == "s1"], emc.Prior(mean={"t0": -2.0}, sd=0.1)
    found = emc.optimize(small_design(), data, prior=prior, seed=1)
    values, _, errors = scipy_optimum(
        data, lambda x: -stats.norm.logpdf(x, [0, 0, 0, -2], 0.1).sum()
    )
    np.testing.assert_allclose(found.values, values, atol=1e-4)
    np.testing.assert_allclose(found.standard_errors, errors, rtol=1e-3)
    assert found.log_likelihood == pytest.approx(
        scipy_log_likelihood(data, values[None]).sum(), abs=1e-3
    )
    assert "by MAP" in repr(found)


def test_an_optimum_on_a_bound_is_exact_and_marked():
    data = DATA[DATA.subjects == "s0"]
    found = emc.optimize(small_design(bounds={"t0": (0.05, 0.1)}), data, seed=1)
    values, height, errors = scipy_optimum(
        data, complete=lambda x: np.r_[x, np.log(0.1)], start=START[:3]
    )
    assert found.log_likelihood == pytest.approx(height, abs=1e-4)
    np.testing.assert_allclose(found.values, [*values, np.log(0.1)], atol=1e-4)
    np.testing.assert_allclose(found.standard_errors, [*errors, np.nan], rtol=1e-3)
    assert found.converged
    assert list(found.by_subject.at_bounds) == ["t0"]


def test_a_bound_on_a_covariate_effect_is_followed():
    data = DATA[DATA.subjects == "s0"].assign(x=np.linspace(-1, 2, 300))
    design = emc.Design(
        emc.LNR(), ["m ~ lM", "s ~ 1", "t0 ~ x"], data, match="S == lR", bounds={"t0": (0.05, 0.1)}
    )
    # Every trial's t0 presses on the bound, which leaves no room for a slope.
    height = scipy_optimum(data, complete=lambda x: np.r_[x, np.log(0.1)], start=START[:3])[1]
    assert emc.optimize(design, data, seed=1).log_likelihood == pytest.approx(height, abs=1e-4)


def test_the_optimum_beyond_a_fast_guess_is_found():
    data = small_data(n_subjects=1, n_trials=3000)
    data.loc[0, "rt"] = 0.06
    found = emc.optimize(small_design(), data, seed=1)
    assert found.log_likelihood == pytest.approx(scipy_optimum(data)[1], abs=1e-4)
    assert list(found.by_subject.n_floored) == [1]


def test_an_empty_cell_gives_an_infinite_error_and_a_warning():
    data = DATA.assign(E=np.where((DATA.index % 4 < 2) | (DATA.subjects == "s1"), "a", "b"))
    design = emc.Design(emc.LNR(), ["m ~ lM + E", "s ~ 1", "t0 ~ 1"], data, match="S == lR")
    with pytest.warns(emc.EmcpyWarning, match="For 's1'.*'m_Eb'"):
        errors = emc.optimize(design, data, seed=1).summary().se
    assert list(errors.index[~np.isfinite(errors)]) == [("s1", "m_Eb")]


@pytest.mark.parametrize(
    ("model", "formulas", "truth"),
    [
        (emc.LBA, ["v ~ lM"], {"v": 1, "v_lMTRUE": 1.5, "B": 0, "t0": -1.4}),
        (emc.RDM, ["v ~ lM"], {"v": 0, "v_lMTRUE": 1, "B": 0, "t0": -1.4}),
        (emc.DDM, ["v ~ 0 + S"], {"v_Sleft": -1, "v_Sright": 1.5, "a": 0.3, "t0": -1.2}),
    ],
)
def test_every_model_recovers_its_values(model, formulas, truth):
    sides = ["left", "right"]
    design = emc.Design(model(), formulas, factors={"S": sides}, responses=sides, match="S == lR")
    found = emc.optimize(design, design.simulate(truth, n_trials=2000, seed=1), seed=1)
    assert (np.abs(found.values - pd.Series(truth)) < 4 * found.standard_errors).all()
    assert found.standard_errors.max() < 0.15


def test_a_seed_repeats(each):
    pd.testing.assert_frame_equal(emc.optimize(small_design(), DATA, seed=1).values, each.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restarts": 0}, "restarts"),
        ({"pooled": "no"}, "True or False"),
        ({"seed": -1}, "seed"),
        ({"prior": {"t0": 1}, "pooled": True}, "emc.Prior"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(emc.EmcpyError, match=message):
        emc.optimize(small_design(), DATA, **options)
