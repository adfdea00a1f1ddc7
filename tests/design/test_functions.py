import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import emcpy as emc


def through_json(design, **options):
    text = json.dumps(design.to_dict(), allow_nan=False, sort_keys=True)
    return emc.Design.from_dict(json.loads(text), **options)


def is_right(d):
    return d.lR == "right"


@pytest.mark.parametrize(
    "match",
    [
        lambda d: d.lR == d.S,
        lambda d: d.apply(lambda row: row["S"] == row["lR"], axis=1),
        lambda d: [s == r for s, r in zip(d["S"], d["lR"], strict=True)],
        {"S": {"left": "left", "right": "right"}},
    ],
)
def test_every_form_of_match_agrees(lba, trials, match):
    data = trials.assign(S=pd.Categorical(trials.S, ["right", "left"]))
    cells = lba("v ~ lM", data=data, match=match).mapped_pars()
    assert list(cells.columns[:3]) == ["S", "lR", "lM"]
    np.testing.assert_array_equal(cells.lM, cells.S.astype(str) == cells.lR.astype(str))


def test_functions_may_read_each_other_in_any_order(lba):
    functions = {"sign": lambda d: 2.0 * d.lM - 1, "cue": {"S": {"left": "right", "right": "left"}}}
    cells = lba("v ~ 0 + sign", match=lambda d: d.cue == d.lR, functions=functions).mapped_pars()
    np.testing.assert_array_equal(cells.v == "v_sign", cells.S.astype(str) != cells.lR.astype(str))


def test_a_categorical_result_keeps_its_order(lba):
    size = lambda d: pd.cut(d.x, [0, 1, 9], labels=["small", "big"])  # noqa: E731
    assert "v_sizebig" in lba("v ~ size", functions={"size": size}).sampled_pars


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda d: d.rt > 1, "failed with AttributeError"),
        (lambda d: d.x.shift(2), "row by row"),
        (lambda d: d.x - d.x.mean(), "row by row"),
        (lambda d: [1, 2], "one value per row"),
        (lambda d: d.E.map({"speed": 1.0}), "no value where E=accuracy"),
        (3, "must be an expression"),
    ],
)
def test_bad_functions(lba, function, message):
    with pytest.raises(emc.EmcpyError, match=message):
        lba("v ~ f", functions={"f": function})


@pytest.mark.parametrize(
    "travel", [through_json, lambda design: pickle.loads(pickle.dumps(design))]
)
def test_a_design_with_lambdas_travels(lba, trials, values_for, travel):
    design = lba(
        *("v = q + gain * y", "q ~ lM + poly(x, 2) + side", "gain ~ 0 + lR", "t0 ~ E", "B ~ E"),
        match=lambda d: d.lR == d.S,
        functions={"y": lambda d: np.sqrt(d.x) * (d.lR == "left"), "side": is_right},
        contrasts={"E": {"slowing": "accuracy - speed"}},
        constants={"A": -np.inf},
        levels={"S": ["right", "left"]},
        bounds={"t0": (0.1, np.inf)},
    ).without("B_E*")
    loaded, values = travel(design), values_for(design)
    assert repr(loaded) == repr(design)
    assert loaded.removed_pars == ["B_Eslowing"]
    assert loaded.log_likelihood(trials, values).equals(design.log_likelihood(trials, values))
    assert loaded.mapped_pars(values).equals(design.mapped_pars(values))
    assert loaded.simulate(values, data=trials, seed=1).equals(
        design.simulate(values, data=trials, seed=1)
    )
    assert loaded.bind(trials).bounds.parameter == design.bind(trials).bounds.parameter
    assert loaded.without("q_lMTRUE").sampled_pars == design.without("q_lMTRUE").sampled_pars
    with pytest.raises(emc.DataError, match="never saw x=7"):
        loaded.bind(trials.assign(x=7.0))
    assert len(copy.deepcopy(design).bind(trials.assign(x=7.0)).rt) == len(trials)


def test_a_custom_model_must_be_given_again(trials):
    class Mine(emc.LNR):
        pass

    design = emc.Design(Mine(), "m ~ E", trials)
    with pytest.raises(emc.DesignError, match="custom model 'Mine'"):
        through_json(design)
    assert through_json(design, model=Mine()).sampled_pars == design.sampled_pars
