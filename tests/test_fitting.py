"""`emc.fit` as users call it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.sampling import run
from tests.reference import reference_design

MEANS = {"v": 1.0, "v_lMTRUE": 1.6, "B": -0.2, "B_Eb": 0.3, "t0": -1.4}


def fit(design, data, **options):
    return emc.fit(design, data, seed=1, progress=False, **options)


@pytest.fixture(scope="module")
def design():
    factors = {"S": ["l", "r"], "E": ["a", "b"]}
    return emc.Design(
        emc.LBA(), ["v ~ lM", "B ~ E"], factors=factors, responses=["l", "r"], match="S == lR"
    )


@pytest.fixture(scope="module")
def data(design):
    return design.simulate(design.draw_subjects(MEANS, n=5, seed=1), n_trials=25, seed=1)


def test_awkward_subjects_converge_and_keep_their_labels(design):
    labels = ["s10", "s2", "s1", "007"]
    truth = pd.DataFrame([MEANS] * 4, labels).assign(
        B=[-0.9, 0.6, 0.0, 0.0], t0=[-2.8, -1.4, -1.4, -1.4]
    )
    data = design.simulate(truth, n_trials=60, seed=2)
    no_errors = (data.subjects == "s1") & (data.S.astype(str) != data.R.astype(str))
    empty_cell = (data.subjects == "007") & (data.E == "b")
    data = data[~no_errors & ~empty_cell]
    data.loc[data.index[data.subjects == "s2"][0], "rt"] = 0.12
    result = fit(design, data)
    assert result.converged
    thresholds = result.idata.posterior["alpha"].sel(parameter="B").mean(["chain", "draw"])
    assert (
        thresholds.sel(subject="s10") < thresholds.sel(subject="007") < thresholds.sel(subject="s2")
    )
    assert result.floored_trials().rt.tolist() == [0.12]
    assert result.at_bounds().to_numpy().tolist() == [["t0", 0.05, "s10"]]


@pytest.mark.filterwarnings("ignore::emcpy.ConvergenceWarning")
def test_the_order_of_rows_does_not_change_the_draws(design, data):
    first, second = (
        fit(design, rows, draws=30, chains=2)
        for rows in (data, data.sample(frac=1, random_state=1))
    )
    np.testing.assert_array_equal(first.draws.alpha, second.draws.alpha)


def test_one_subject_and_one_chain(design, data):
    result = fit(design, data[data.subjects == "1"], chains=1)
    assert result.converged
    assert set(result.idata.posterior.data_vars) == {"mu", "alpha"}


def test_one_parameter(design, data):
    fixed = design.update(constants={name: MEANS[name] for name in MEANS if name != "B"})
    result = fit(fixed, data)
    assert result.converged
    assert result.draws.mu.mean() == pytest.approx(MEANS["B"], abs=0.4)


def test_nothing_to_fit_is_an_error(design, data):
    with pytest.raises(emc.DesignError, match="nothing to fit"):
        fit(design.update(constants=MEANS), data)


@pytest.mark.filterwarnings("ignore::emcpy.ConvergenceWarning")
def test_bounds_that_put_the_trials_on_the_floor_are_reported(design, data):
    with pytest.warns(emc.EmcpyWarning, match="most trials of subjects '1', '2'.*no likelihood"):
        fit(design.update(bounds={"t0": (3, None)}), data, draws=10, chains=1)


def test_a_tight_prior_is_used(design, data):
    result = fit(
        design,
        data.groupby("subjects").sample(8, random_state=1),
        prior=emc.Prior({"v": 3}, {"v": 0.01}),
    )
    assert result.converged
    assert result.draws.mu[..., 0].mean() == pytest.approx(3, abs=0.005)
    assert result.draws.mu[..., 0].std() == pytest.approx(0.01, rel=0.1)


def test_random_slopes_and_t0_converge():
    design = emc.Design(emc.DDM(), ["v ~ x", "t0 ~ 1"], covariates=["x"], responses=[0, 1])
    truth = design.draw_subjects({"v": 1, "v_x": 0.5, "a": 0.3, "t0": -1.2}, n=30, seed=1)
    x = np.random.default_rng(1).normal(size=3000)
    data = design.simulate(
        truth, data=pd.DataFrame({"subjects": truth.index.repeat(100), "x": x}), seed=1
    )
    result = fit(design, data)
    assert result.converged
    errors = (result.draws.mu.mean(axis=(0, 1)) - truth.mean()) / result.draws.mu.std(axis=(0, 1))
    assert errors.abs().max() < 3


def test_the_cap_gives_a_warning_that_names_parameters(design, data, monkeypatch):
    monkeypatch.setattr("emcpy.fitting.FIRST_DRAWS", 40)
    monkeypatch.setattr(run, "MAX_SWEEPS", 40)
    with pytest.warns(emc.ConvergenceWarning, match=r"(?s)not converged.*\(group mean\): R-hat"):
        assert not fit(design, data).converged


def test_a_default_fit_loads_no_slow_library():
    script = """
import sys, emcpy as emc
design = emc.Design(emc.LNR(), "m ~ 1", responses=["a", "b"], factors={"S": ["a", "b"]})
data = design.simulate(design.draw_subjects({"m": -1, "t0": -1}, n=3), 20)
emc.fit(design, data, draws=10, chains=1).summary()
print(*{"pymc", "pytensor", "arviz", "matplotlib", "scipy.stats", "xarray"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    "name", ["forstmann_lba", "forstmann_rdm", "forstmann_lnr", "forstmann_ddm", "cavanagh_ddm"]
)
def test_group_means_agree_with_emc2(name, shared):
    reference = json.loads((shared / "reference" / "posteriors.json").read_text())[name]
    design, data = reference_design(name, shared, bounds="emc2")
    if reference["rounded"]:
        data["rt"] = np.floor(data.rt / (1 / 60)) * (1 / 60)
    result = fit(design, data)
    theirs = pd.DataFrame(reference["mu"]).T
    ours = pd.Series(result.draws.mu.mean(axis=(0, 1)), result.parameters)
    distance = ((ours - theirs["mean"]) / theirs["sd"]).abs().max()
    print(f"{name}: at most {distance:.2f} posterior SDs from EMC2")
    assert result.converged
    assert distance < 0.25


@pytest.mark.study
def test_a_threshold_that_varies_with_eeg_converges(shared):
    design, data = reference_design("cavanagh_ddm", shared)
    assert fit(design.update("a ~ conf * theta"), data).converged


@pytest.mark.study
def test_the_full_ddm_converges_on_lexical_decisions(shared):
    data = pd.read_csv(shared / "data" / "wagenmakers2008_speed_acc.csv")
    data = data[~data.censor].rename(columns={"response": "R"})
    formulas = [
        "v ~ 0 + frequency",
        "a ~ condition",
        "t0 ~ 1",
        "Z ~ 1",
        "sv ~ 1",
        "SZ ~ 1",
        "st0 ~ 1",
    ]
    assert fit(emc.Design(emc.DDM(), formulas, data=data), data).converged
