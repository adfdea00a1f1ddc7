import json

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.graph.tape import Program
from tests.reference import FIXTURES

R = json.loads((FIXTURES / "model_matrices.json").read_text())


def rate_matrix(design, data):
    trials = design.simulator(data).trials
    slopes = Program(trials.values["v"][:, 0]).jacobian(np.zeros((1, len(design.sampled_pars))))
    return slopes[trials.cell]


def check_against_r(case):
    data = pd.DataFrame(R["data"]).assign(subjects=1)
    design = emc.Design(
        emc.LBA(),
        f"v ~ {case['formula']}",
        data,
        responses=["no", "yes"],
        contrasts=dict.fromkeys("abc", case["coding"]),
        constants={"B": 0, "t0": -2},
    )
    names = ["v" if name == "(Intercept)" else f"v_{name}" for name in case["names"]]
    assert design.sampled_pars == names
    np.testing.assert_allclose(rate_matrix(design, data).T, case["columns"], atol=1e-9)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['formula']} {case['coding']}")
def test_names_and_columns_are_those_of_r(case):
    check_against_r(case)


def test_text_levels_sort_as_in_r(lba, trials):
    levels = ["_x", "10", "9", "a", "a b", "a_b", "a.b", "ab", "control", "PM", "z"]
    data = trials.assign(f=np.resize(levels[::-1], len(trials)))
    assert lba("v ~ f", data=data).factors["f"] == levels


@pytest.mark.parametrize("dtype", ["string", "object", "str", "category"])
def test_any_text_column_is_a_factor_even_if_called_c_or_i(lba, trials, dtype):
    data = trials.assign(C=trials.S.astype(dtype), I=trials.x > 1)
    design = lba("v ~ C + I + I(x^2)", data=data)
    assert design.sampled_pars[:4] == ["v", "v_Cright", "v_ITRUE", "v_I(x^2)"]


def test_awkward_names_go_in_backticks(lba, trials):
    design = lba("v ~ `the cue`:`x-1`", data=trials.rename(columns={"E": "the cue", "x": "x-1"}))
    assert design.sampled_pars[1:3] == ["v_the cuespeed:x-1", "v_the cueaccuracy:x-1"]


def test_scale_is_learnt_on_trials_and_replayed(lba, trials):
    design = lba("v ~ 0 + scale(x)")
    expected = (trials.x - trials.x.mean()) / trials.x.std()
    np.testing.assert_allclose(rate_matrix(design, trials.iloc[:5])[:, 0], expected[:5])


def test_levels_make_numbers_a_factor(lba, trials):
    data = trials.assign(n=np.resize([1.0, 2.0, 10.0], len(trials)))
    assert "v_n" in lba("v ~ n", data=data).sampled_pars
    assert lba("v ~ n", data=data, levels={"n": [10, 2, 1]}).sampled_pars[1:3] == ["v_n2", "v_n1"]


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["v ~ Ee"], "'Ee' is not a column. Did you mean 'E'"),
        (["vv ~ E"], "'vv' is not a parameter.*Did you mean 'v'"),
        (["v ~ E", "v ~ S"], "defined twice"),
        (["v ~ R"], "what the model predicts"),
        (["v ~ E + (1 | subjects)"], "varies by subject already"),
        (["v ~ E +"], "Cannot read"),
        (["v ~"], "nothing on its right"),
        (["v ~ log(x"], "never closed"),
        (["v ~ 2 * x"], r"inside I\(\)"),
        (["v ~ factor(x)"], "levels="),
        (["v ~ log(x - 1)"], "not finite"),
        (["v ~ open('f')"], "no function 'open'"),
        (["v E"], "Write a formula"),
        (["v ~ " + "*".join(f"f{i}" for i in range(40))], "too many terms"),
        (["v ~ (" + "+".join(f"f{i}" for i in range(40)) + ")^30"], "too many terms"),
    ],
)
def test_mistakes_are_named(lba, formulas, message):
    with pytest.raises(emc.DesignError, match=message):
        lba(*formulas)
