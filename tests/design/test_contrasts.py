import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.design import contrast_matrix

DIFFERENCE = pd.DataFrame({"d": [-0.5, 0.5]}, index=[False, True])


def rates(design, values):
    return design.mapped_pars(values | {"B": 0, "t0": -1})


@pytest.mark.parametrize(
    ("coding", "names", "columns"),
    [
        ("treatment", "bc", [[0, 1, 0], [0, 0, 1]]),
        ("sum", "12", [[1, 0, -1], [0, 1, -1]]),
        ("Helmert", "12", [[-1, 1, 0], [-1, -1, 2]]),
        ("contr.anova", "12", [[-0.5, 0.5, 0], [-0.25, -0.25, 0.5]]),
        ("increasing", "23", [[0, 1, 1], [0, 0, 1]]),
        ("decreasing", "23", [[1, 1, 0], [1, 0, 0]]),
        # From eigen(diag(3) - 1/3) in R.
        ("bayes", "12", [[0, -0.7071068, 0.7071068], [0.8164966, -0.4082483, -0.4082483]]),
    ],
)
def test_named_codings(coding, names, columns):
    matrix = contrast_matrix(coding, ["a", "b", "c"])
    assert list(matrix.columns) == list(names)
    np.testing.assert_allclose(matrix.T, columns, atol=1e-7)


@pytest.mark.parametrize("n", [2, 4, 7])
def test_bayes_is_an_orthonormal_basis_of_differences(n):
    matrix = contrast_matrix("bayes", range(n)).to_numpy()
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(n) - 1 / n, atol=1e-14)
    assert n > 2 or matrix[0, 0] < 0


@pytest.mark.parametrize(
    "contrasts",
    [
        {"v": {"lM": DIFFERENCE}},
        {"v": {"lM": DIFFERENCE.iloc[::-1]}},
        {"lM": DIFFERENCE.set_axis(["FALSE", "TRUE"])},
        {"lM": DIFFERENCE.set_axis(["False", "True"])},
        {"lM": DIFFERENCE["d"]},
        {"lM": {"d": "match - mismatch"}},
        {"lM": "sum", "v": {"lM": {"d": "TRUE - FALSE"}}},
    ],
)
def test_one_contrast_in_many_forms(lba, contrasts):
    cells = rates(lba("v ~ lM", contrasts=contrasts), {"v": 1, "v_lMd": 3})
    np.testing.assert_allclose(cells.v, np.where(cells.lM, 2.5, -0.5))


def test_an_array_is_in_level_order(lba):
    cells = rates(lba("v ~ E", contrasts={"E": [-1, 2]}), {"v": 0, "v_E1": 1})
    np.testing.assert_allclose(cells.v, np.where(cells.E == "speed", -1, 2))


def test_a_full_set_of_hypotheses_replaces_the_cell_means(lba):
    hypotheses = {"quality": "match - mismatch", "urgency": "match + mismatch"}
    design = lba("v ~ 0 + lM", contrasts={"v": {"lM": hypotheses}})
    cells = rates(design, {"v_lMquality": 1.957, "v_lMurgency": 2.1318})
    np.testing.assert_allclose(cells.v, np.where(cells.lM, 2.0444, 0.0874))


def test_hypotheses_need_not_be_orthogonal():
    matrix = contrast_matrix({"ab": "b - a", "bc": "c - b"}, ["a", "b", "c"])
    np.testing.assert_allclose(np.diff(matrix @ [0.3, 0.7]), [0.3, 0.7])


def test_a_contrast_indexed_by_several_factors(lba):
    rows = [(True, "speed"), (False, "speed"), (False, "accuracy"), (True, "accuracy")]
    index = pd.MultiIndex.from_tuples(rows, names=["lM", "E"])
    matrix = pd.DataFrame({"base": 1, "gain": [1, 0, -2, 3]}, index=index)
    design = lba("v ~ 0 + theory", contrasts={"v": {"theory": matrix}})
    cells = rates(design, {"v_theorybase": 10, "v_theorygain": 1})
    assert cells.groupby(["lM", "E"]).v.first()[rows].tolist() == [11, 10, 8, 13]
    with pytest.raises(emc.DesignError, match=r"E=accuracy.*lM=TRUE.*no such row"):
        lba("v ~ 0 + theory", contrasts={"v": {"theory": matrix.iloc[:3]}})


def test_cell_means_ignore_a_contrast_and_say_so(lba):
    with pytest.warns(emc.EmcpyWarning, match="contrast is not used"):
        design = lba("v ~ 0 + lM", contrasts={"v": {"lM": DIFFERENCE}})
    assert design.sampled_pars[:2] == ["v_lMFALSE", "v_lMTRUE"]


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ({"E": "helmet"}, "Did you mean 'helmert'"),
        ({"v": {"e": "sum"}}, "Did you mean 'E'"),
        ({"vv": {"E": "sum"}}, "Did you mean 'v'"),
        ({"E": [1, 2, 3]}, "has 3 rows"),
        ({"E": [1, np.nan]}, "finite numbers"),
        ({"E": pd.DataFrame({"d": [1, 2]})}, "matched by label"),
        ({"E": pd.DataFrame({"d": [1, 2]}, index=["speed", "acuracy"])}, "E=accuracy"),
        ({"x": "sum"}, "holds numbers"),
        ({"E": {"d": "speed * accuracy"}}, "weighted sum"),
        ({"E": {"d": "speed"}}, "must all be differences"),
        ({"E": {"d": "speed - accuracy", "e": "accuracy - speed"}}, "follows from"),
    ],
)
def test_mistakes_are_named(lba, contrasts, message):
    with pytest.raises(emc.DesignError, match=message):
        lba("v ~ E + x", contrasts=contrasts)
