import numpy as np
import pandas as pd
import pytest

import emcpy as emc


def first_set_to(data, column, value, n=2):
    return data.assign(**{column: data[column].astype(object).mask(data.index < n, value)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(rt=d.rt * 1000), "milliseconds in 360 trials"),
        (lambda d: d.assign(rt=d.rt.mask(d.subjects == "s2", d.rt * 1e3)), "milliseconds in 120"),
        (lambda d: first_set_to(d, "rt", 0), "zero or negative in 2 trials"),
        (lambda d: first_set_to(d, "rt", -999), "zero or negative.*'-999'"),
        (lambda d: first_set_to(d, "rt", 999), "code for no response"),
        (lambda d: first_set_to(d, "rt", 9.999), "code for no response"),
        (lambda d: first_set_to(d, "rt", np.nan, 3), "missing in 3 trials"),
        (lambda d: first_set_to(d, "rt", np.inf), "missing in 2 trials"),
        (lambda d: first_set_to(d, "rt", "0,5"), "'rt' must hold numbers"),
        (lambda d: d.assign(rt=pd.to_timedelta(d.rt, unit="s")), "must be numbers"),
        (lambda d: first_set_to(d, "R", None, 1), r"missing in 1 trial \(at index 0\)"),
        (lambda d: first_set_to(d, "R", "Left"), "'Left' in 2 rows.*Did you mean 'left'"),
        (lambda d: first_set_to(d, "E", "neutral"), "'E' has 'neutral'"),
        (lambda d: first_set_to(d, "E", None), "'E' is missing"),
        (lambda d: first_set_to(d, "x", np.nan), "'x' is missing"),
        (lambda d: first_set_to(d, "subjects", None), "'subjects' is missing"),
        (lambda d: first_set_to(d, "subjects", "S1"), "both 's1' and 'S1'"),
        (lambda d: d.rename(columns={"subjects": "subject"}), "Did you mean 'subject'"),
        (lambda d: d.rename(columns={"rt": "RT"}), "Did you mean 'RT'"),
        (lambda d: d.rename(columns={"x": "E"}), "more than one column"),
        (lambda d: d.iloc[:0], "no trials"),
        (lambda d: d.to_dict(), "must be a pandas DataFrame"),
    ],
)
def test_bad_trials_are_stopped(lba, trials, spoil, message):
    with pytest.raises(emc.DataError, match=message):
        lba("v ~ E + x").bind(spoil(trials))


def test_a_slow_outlier_is_not_a_code(lba, trials):
    assert lba().bind(first_set_to(trials, "rt", 412.37)).rt[0] == 412.37


@pytest.mark.parametrize(("column", "twin"), [("S", "Left"), ("S", "left "), ("R", "LEFT")])
def test_two_spellings_of_a_level(lba, trials, column, twin):
    with pytest.raises(emc.DataError, match="differ only in case or spaces"):
        lba(data=first_set_to(trials, column, twin))


def test_declared_levels_may_differ_only_in_case(lba, trials):
    data = trials.assign(f=np.where(trials.x > 1, "t", "T"))
    assert "v_fT" in lba("v ~ f", data=data, levels={"f": ["t", "T"]}).sampled_pars


def test_numbers_as_text_are_not_a_factor(lba, trials):
    with pytest.raises(emc.DataError, match="numbers as text"):
        lba("v ~ x", data=trials.astype({"x": str}))


def test_a_winner_that_is_not_racing(lba, trials):
    with pytest.raises(emc.DataError, match="not racing: 'right' where E=speed"):
        lba(active="lR == 'left' or E == 'accuracy'").bind(trials)


def test_a_cell_in_which_nothing_races(lba):
    with pytest.raises(emc.DataError, match="No accumulator races where E=speed"):
        lba(active="E == 'accuracy'")


@pytest.mark.parametrize(
    ("match", "message"),
    [
        ("E == lR", "never true"),
        (lambda d: d.lR == d.E, "never true"),
        ("x", "must be true or false"),
        ("S == R", "what the model predicts"),
        ({"S": {"left": "left"}}, "no entry for 'right'"),
        ({"S": {"left": "left", "right": "rihgt"}}, "Did you mean 'right'"),
    ],
)
def test_a_wrong_match(lba, match, message):
    with pytest.raises(emc.DesignError, match=message):
        lba("v ~ lM", match=match)


def test_a_match_that_fails_for_one_spelling(lba, trials):
    with pytest.raises(emc.DesignError, match="never true for 'Right'"):
        lba(data=trials.replace({"S": {"right": "Right"}}))


def test_responses_match_their_labels_whatever_the_type(trials):
    data = trials.assign(R=(trials.R == "right").astype(float))
    bound = emc.Design(emc.DDM(), data=data, responses=["1", "0"]).bind(data)
    np.testing.assert_array_equal(bound.response, data.R == 0)


def test_a_numbered_condition_shows_in_the_printout(lba, trials):
    design = lba("v ~ block", data=trials.assign(block=np.resize([1, 2, 3], len(trials))))
    assert "used as a number, with only the values 1, 2, 3" in repr(design)


def test_html_keeps_text_as_text(lba, trials):
    design = lba("v ~ f", data=trials.assign(f=np.where(trials.x > 1, "<b>", "&")))
    assert "v_f&lt;b&gt;" in design._repr_html_()
    assert "<b>" not in design._repr_html_()


@pytest.mark.parametrize(
    ("formula", "factors", "n_responses", "message"),
    [
        ("v ~ 1", {}, 101, "101 responses"),
        ("v ~ a", {"a": range(20_000)}, 2, "20,000 levels"),
        ("v ~ a:b", {"a": range(900), "b": range(900)}, 2, "810,000 coefficients"),
        ("v ~ a + b + c + d + e", dict.fromkeys("abcde", range(99)), 2, "combinations"),
    ],
)
def test_size_limits(formula, factors, n_responses, message):
    with pytest.raises(emc.DesignError, match=message):
        emc.Design(emc.LBA(), formula, factors=factors, responses=range(n_responses))
