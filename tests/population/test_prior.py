import numpy as np
import pandas as pd
import pytest

import emcpy as emc

NAMES = ["v", "v_lMd", "B", "t0"]


def test_a_name_beats_a_glob_and_a_number_applies_to_all():
    prior = emc.Prior(mean={"v_lMd": 3, "v*": 1, "t0": -1.6}, sd=2).resolve(NAMES)
    assert prior.mean.tolist() == [1, 3, 0, -1.6]
    np.testing.assert_array_equal(prior.cov, 4 * np.eye(4))
    assert (prior.group_sd_scale.tolist(), prior.df) == ([0.3] * 4, 2)


def test_a_covariance_is_matched_by_label():
    cov = pd.DataFrame([[0.5, 4.0], [1.0, 0.5]], index=["t0", "v"], columns=["v", "t0"])
    prior = emc.Prior(cov=cov, sd={"B": 3}).resolve(NAMES)
    expected = np.diag([1.0, 1, 9, 4])
    expected[0, 3] = expected[3, 0] = 0.5
    np.testing.assert_array_equal(prior.cov, expected)


def test_a_key_may_name_what_without_removed():
    assert not emc.Prior(mean={"B_E*": 1}).resolve(NAMES, removed=["B_Eneutral"]).mean.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mean": {"T0": 1}}, "'T0'.*Did you mean 't0'"),
        ({"sd": {"B_*": 1}}, "matches no sampled parameter"),
        ({"sd": {"v": 0}}, r"sd\['v'\] must be a positive number"),
        ({"mean": np.nan}, "finite number"),
        ({"mean": [1, 2, 3, 4]}, "finite number"),
        ({"df": -1}, "df must be a positive"),
        ({"cov": np.eye(3)}, "shape"),
        ({"cov": np.ones((4, 4)) - 0.5 * np.eye(4)}, "positive definite"),
        ({"cov": np.eye(4), "sd": {"B": 2}}, "both an `sd` and a `cov`"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(emc.DesignError, match=message):
        emc.Prior(**arguments).resolve(NAMES)
