"""A design's arguments about responses: their forms, their errors, and how they are kept."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy import Contaminant, DataError, DesignError

TASK = {"factors": {"E": ["fast", "slow"]}, "responses": ["a", "b"]}
VALUES = {"m": -0.5, "m_Eslow": 0.3, "t0": np.log(0.2)}


def design(formulas=("m ~ E",), **options):
    return emc.Design(emc.LNR(), formulas, **TASK | options)


def trials(*outcomes):
    frame = pd.DataFrame(outcomes, columns=["R", "rt"]).astype({"rt": float})
    return frame.assign(subjects="s", E="fast")


@pytest.mark.parametrize(
    "deadline",
    [
        "limit",
        "limit_ms / 1000",
        "0.6 if E == 'fast' else 1e999",
        {"E": {"fast": 0.6, "slow": np.inf}},
        lambda d: np.where(d.E == "fast", 0.6, np.inf),
    ],
)
def test_every_form_of_a_time_gives_each_trial_its_own(deadline):
    data = design(deadline={"E": {"fast": 0.6, "slow": np.inf}}).simulate(VALUES, 50, seed=1)
    data["limit"] = np.where(data.E == "fast", 0.6, np.inf)
    data["limit_ms"] = 1000 * data.limit
    fast, slow = (part for _, part in data.groupby("E"))
    expected = [
        design(deadline=0.6).log_likelihood(fast, VALUES),
        design().log_likelihood(slow, VALUES),
    ]
    made = emc.Design(emc.LNR(), "m ~ E", data, deadline=deadline)
    for each in (made, emc.Design.from_dict(json.loads(json.dumps(made.to_dict())))):
        np.testing.assert_allclose(each.log_likelihood(data, VALUES), pd.concat(expected))


def test_censoring_equals_blanking_the_late_responses():
    data = design().simulate(VALUES, 50, seed=2)
    blanked = data.assign(R=data.R.where(data.rt <= 0.8), rt=data.rt.where(data.rt <= 0.8))
    pd.testing.assert_series_equal(
        design(deadline=0.8, late="censor").log_likelihood(data, VALUES),
        design(deadline=0.8).log_likelihood(blanked, VALUES),
    )


def test_the_ways_to_write_a_withheld_response_agree():
    data = trials((None, None), ("a", None), (None, 1.0), ("a", 1.0))
    made = design(nogo="a", deadline=1, match={"E": {"fast": "a", "slow": "b"}})
    assert made.log_likelihood(data, VALUES).nunique() == 1
    assert made.accuracy(data).all()


@pytest.mark.parametrize(
    ("options", "outcome", "message"),
    [
        ({}, (None, None), r"(?s)missing in 2 trials.*deadline=.*nogo=.*lapse=.*truncation="),
        ({"truncation": (0.2, 2)}, (None, None), "missing in 2 trials"),
        ({"contaminant": Contaminant((0, 2))}, (None, None), "missing in 2 trials"),
        ({"deadline": 2}, ("a", None), r"(?s)known response is missing in 2 trials.*missing_rt="),
        ({"deadline": 2}, (None, 0.7), "although there is a time"),
        ({"deadline": 1}, ("a", 1.2), 'after the deadline in 2 trials.*late="censor"'),
        ({"truncation": (0.3, None)}, ("a", 0.25), "outside the truncation window in 2 trials"),
        ({"truncation": (None, 1)}, ("a", 1.25), "outside the truncation window in 2 trials"),
        ({"nogo": "a"}, ("a", 0.7), "never observed, but it has a time in 2 trials"),
        ({"deadline": {"E": {"fast": np.inf, "slow": 1}}}, (None, None), "cannot explain"),
        ({"deadline": 1, "missing_rt": "late"}, (None, None), "cannot explain"),
        ({"deadline": "1500 * (E == 'fast')"}, (None, None), "not milliseconds"),
        ({"deadline": {"E": {"fast": None, "slow": 1}}}, (None, None), "a time from 0 up"),
    ],
)
def test_outcomes_that_the_design_cannot_give_are_refused(options, outcome, message):
    with pytest.raises(DataError, match=message):
        design(**options).bind(trials(("b", 0.5), outcome, outcome))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": 1500}, "not milliseconds"),
        ({"deadline": 0}, "later than 0"),
        ({"deadline": np.nan}, "a time from 0 up"),
        ({"deadline": [1, 2]}, "must be seconds, a column or an expression"),
        ({"deadline": "limit"}, "'limit' is not a column"),
        ({"deadline": "1 + (lR == 'a')"}, "cannot depend on lR"),
        ({"truncation": 2}, r"must be \(first, last\)"),
        ({"truncation": (2, 1)}, "upper limit must be later"),
        ({"truncation": (1, 2), "deadline": 0.5}, "deadline must be later"),
        ({"late": "censor"}, "needs a deadline"),
        ({"late": "censored", "deadline": 1}, "Did you mean 'censor'"),
        ({"missing_rt": "late"}, "needs a deadline"),
        ({"nogo": "A"}, "Did you mean 'a'"),
        ({"contaminant": 0.05}, "emc.Contaminant"),
        ({"contaminant": Contaminant(guess=0.05)}, "window="),
        ({"contaminant": Contaminant((0, None))}, "finite end"),
        ({"contaminant": Contaminant((0, 2), 5)}, "probability below 1"),
        ({"contaminant": Contaminant((0, 2), "~ lR")}, "cannot depend on lR"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(DesignError, match=message):
        design(**options)


def test_a_model_without_a_survivor_takes_only_contaminants():
    model = emc.CustomModel({"m": "identity"}, lambda t, response, m: m - t)
    emc.Design(model, responses=["a", "b"], contaminant=Contaminant((0, 2), lapse=0.1))
    with pytest.raises(DesignError, match="logsf"):
        emc.Design(model, responses=["a", "b"], deadline=1)


def test_a_deadline_that_no_trial_missed_points_to_truncation():
    with pytest.warns(emc.EmcpyWarning, match="truncation="):
        design(deadline=1).bind(trials(("a", 0.5)))


def test_a_window_that_is_never_reached_cannot_be_simulated():
    with pytest.raises(DesignError, match="truncation window"):
        design(truncation=(None, 0.1)).simulate(VALUES, 1, seed=1)


def test_a_contaminants_probability_is_a_parameter_like_any_other():
    full = design(["m ~ E", "pGuess ~ E"], contaminant=Contaminant((0, 2), lapse=0.1))
    assert full.sampled_pars == ["m", "m_Eslow", "pGuess", "pGuess_Eslow", "t0"]
    assert full.update("pLapse ~ 1").sampled_pars.count("pLapse") == 1
    data = design().simulate(VALUES, 20, seed=3)
    full.check_identified(data)
    np.testing.assert_allclose(
        full.without("pGuess").log_likelihood(data, VALUES),
        design().log_likelihood(data, VALUES) + np.log(0.9),
    )


def test_options_are_printed_stored_and_kept_by_variants():
    made = design(
        deadline="1 if E == 'fast' else 1.5",
        late="censor",
        truncation=(0.25, None),
        contaminant=Contaminant((0, 2), 0.05, 0.02),
        nogo="a",
        missing_rt="unknown",
    )
    for text in ("else 1.5", "censored", "0.25 s", "0 s to 2 s", "a is never", "unknown time"):
        assert text in repr(made)
    data = made.simulate(VALUES, 50, seed=4)
    for other in (
        emc.Design.from_dict(json.loads(json.dumps(made.to_dict(), allow_nan=False))),
        pickle.loads(pickle.dumps(made)),
        made.update("m ~ 1").update("m ~ E"),
        made.update("t0 ~ E").without("t0_Eslow"),
    ):
        pd.testing.assert_frame_equal(other.simulate(VALUES, 50, seed=4), data)
        np.testing.assert_allclose(
            other.log_likelihood(data, VALUES), made.log_likelihood(data, VALUES)
        )
