import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from tests.design import bandit

PLAIN = {"v": 1, "t0": -1.5}


@pytest.fixture(scope="module")
def data():
    return bandit.trials(3, 30).assign(R="left", rt=0.6)


def thresholds(data, lines, values=None, **options):
    design = emc.Design(
        emc.RDM(), lines, data, responses=["left", "right"], match="S == lR", **options
    )
    return design.trial_pars(data, PLAIN | (values or {})).B.to_numpy().reshape(-1, 2)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ("linear(count(), 2, x)", lambda n: 2 + 0.3 * n),
        ("exponential(count(), 2, 1, x)", lambda n: 1 + np.exp(-np.exp(0.3) * n)),
        ("power(count(), start=2, end=1, rate=x)", lambda n: 1 + (1 + n) ** -np.exp(0.3)),
        ("polynomial(count(), 2, x, 0, 0.1)", lambda n: 2 + 0.3 * n + 0.1 * n**3),
    ],
)
def test_curves_over_trials(data, curve, expected):
    found = thresholds(data, [f"B = {curve}", "x ~ 1"], {"x": 0.3})
    np.testing.assert_allclose(found.T, [expected(data.trial)] * 2)


def test_counts_are_of_earlier_trials(data):
    def earlier(event, *by):
        return event.groupby([data.subjects, *by]).cumsum() - event

    def counted(call):
        return thresholds(data, [f"B = 1 + {call}"]) - 1

    left, always = data.S == "left", data.trial >= 0
    np.testing.assert_array_equal(counted("count(S == 'left')")[:, 1], earlier(left))
    np.testing.assert_array_equal(counted("count(lM)").T, [earlier(left), earlier(~left)])
    # Blocks run 0, 1, 0. A reset starts the third afresh, and `by` takes it up again.
    np.testing.assert_array_equal(counted("count(reset=block)")[:, 0], data.trial % 10)
    np.testing.assert_array_equal(counted("count(by=block)")[:, 0], earlier(always, data.block))
    pair = earlier(always, data.left.str.lower())
    np.testing.assert_array_equal(counted(f"count(by={bandit.SYMBOL})").T, [pair, pair])


def test_order_may_take_several_columns(data):
    nested = data.assign(part=data.trial // 10, within=data.trial % 10)[::-1]
    found = thresholds(nested, ["B = 1 + count()"], order=["part", "within"])
    np.testing.assert_array_equal(found[:, 0], 1 + nested.trial)


def test_a_count_is_a_covariate_to_mapped_pars_and_to_bounds(data):
    lines = ["B = linear(n, 1, slope)", "n = count()", "slope ~ 1"]
    design = emc.Design(emc.RDM(), lines, data, responses=["left", "right"])
    table = design.mapped_pars(PLAIN | {"slope": 0.1}, at={"n": [0, 10]})
    assert table[["n", "B"]].drop_duplicates().to_numpy().tolist() == [[0, 1], [10, 2]]
    with pytest.raises(emc.DesignError, match="outside its bounds"):
        design.simulate(PLAIN | {"slope": -0.1}, data=data)
    assert design.draw_subjects(PLAIN | {"slope": 0}, n=50, seed=1).slope.min() > -1 / 29


def test_a_design_without_data_keeps_what_only_later_trials_need(data):
    lines = ["B = exponential(count(), 2, last, rate)", "last ~ 1", "rate ~ 1"]
    design = emc.Design(emc.RDM(), lines, factors={"S": ["left", "right"]}, responses=["l", "r"])
    assert {"last", "rate"} <= set(design.sampled_pars)
    trials = pd.DataFrame({"subjects": np.arange(2000).repeat(2), "S": "left"})
    rt = design.simulate(PLAIN | {"last": 0.5, "rate": 3}, data=trials, seed=1).rt
    for position, threshold in enumerate([2, 0.5]):
        race = emc.RDM().random(20_000, seed=2, v=[np.e] * 2, B=threshold, t0=np.exp(-1.5))[0]
        assert rt[position::2].mean() == pytest.approx(race.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("model", "line", "message"),
    [
        (emc.RDM(), "B ~ count(lM)", "belong in equations"),
        (emc.RDM(), "B = exponential(count(), 1)", r"exponential\(n, start, end, rate\)"),
        (emc.RDM(), "B = 1 + count(gappy > 0)", "'gappy' is missing"),
        (emc.DDM(), "a = 1 + count(lM)", "not a race"),
    ],
)
def test_mistakes_are_refused(data, model, line, message):
    data = data.assign(gappy=data.trial.where(data.trial != 3))
    with pytest.raises(emc.EmcpyError, match=message):
        emc.Design(model, [line], data, responses=["left", "right"], match="S == lR")
