import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emcpy as emc
from emcpy.likelihood.likelihood import Likelihood
from tests.design import bandit
from tests.design.bandit import RACE, SYMBOL, VALUES, values_by_loop

RATE = stats.norm.cdf(VALUES["rate"])
TWO_RATES = f"delta(reward, rate, loss, start=first, by={SYMBOL}, reset=block)"
MORE = {"loss": 0.3, "first": 0.4}
DIFFUSION = ["v = weight * (of(Q, 'right') - of(Q, 'left'))", "weight ~ 1", "rate ~ 1"]


@pytest.fixture(scope="module")
def data():
    frame, rng = bandit.trials(3, 30), np.random.default_rng(1)
    reward = rng.choice([0, 1, np.nan], 90, p=[0.45, 0.45, 0.1])
    return frame.assign(
        R=rng.choice(["left", "right"], 90), rt=rng.uniform(0.4, 1, 90), reward=reward
    )


def learnt(design, data, values=VALUES):
    return design.trial_pars(data, values)["Q"].to_numpy().reshape(len(data), -1)


def two_rates(data, **options):
    return bandit.design(data, TWO_RATES, [*RACE, "loss ~ 1", "first ~ 1"], **options)


def test_the_likelihood_is_a_wald_race_on_the_learnt_values(data):
    q = values_by_loop(data, RATE)
    v, threshold = np.exp(0.9) + 2 * (q - q[:, ::-1]), np.exp(0.4)
    wald = stats.invgauss(1 / (v * threshold), scale=threshold**2)
    time = data[["rt"]].to_numpy() - np.exp(-1.6)
    won = data[["R"]].to_numpy() == ["left", "right"]
    expected = np.where(won, wald.logpdf(time), wald.logsf(time)).sum(axis=1)
    np.testing.assert_allclose(bandit.design(data).log_likelihood(data, VALUES), expected, 1e-7)


def test_two_rates_a_start_and_resets(data):
    expected = values_by_loop(data, RATE, stats.norm.cdf(0.3), 0.4, "block")
    np.testing.assert_allclose(learnt(two_rates(data), data, VALUES | MORE), expected)


def test_the_gradient_runs_through_the_recursion(data):
    design = two_rates(data)
    likelihood = Likelihood(design.bind(data))
    point = np.tile([(VALUES | MORE)[name] for name in design.sampled_pars], (3, 1))
    steps = 1e-6 * np.eye(point.shape[1])[:, None]
    slopes = (likelihood.by_subject(point + steps) - likelihood.by_subject(point - steps)) / 2e-6
    np.testing.assert_allclose(likelihood.gradient(point)[1], slopes.T, rtol=1e-5, atol=1e-6)


def test_a_named_order_makes_row_order_irrelevant(data):
    shuffled = data.sample(frac=1, random_state=0)
    expected = bandit.design(data).log_likelihood(data, VALUES)
    found = bandit.design(shuffled, order="trial").log_likelihood(shuffled, VALUES)
    np.testing.assert_allclose(found.sort_index(), expected)
    np.testing.assert_allclose(
        learnt(bandit.design(data), shuffled), values_by_loop(shuffled, RATE)
    )


def test_a_diffusion_learns_a_value_for_each_response(data):
    design = bandit.design(data, lines=DIFFUSION, model=emc.DDM(), transform={})
    q, values = values_by_loop(data, RATE), {"weight": 2, "rate": -0.8, "a": 0, "t0": -1.6}
    expected = emc.DDM().logpdf(
        data.rt, (data.R == "right").astype(int), v=2 * (q[:, 1] - q[:, 0]), a=1, t0=np.exp(-1.6)
    )
    np.testing.assert_allclose(design.log_likelihood(data, values), expected)
    np.testing.assert_allclose(learnt(design, data, values), q)


def test_every_response_can_learn_and_values_can_feed_thresholds():
    data = pd.DataFrame({"subjects": 1, "S": ["left", "left", "right", "left"], "R": "left"})
    lines = ["B = 2 - Q", "v ~ lM"]
    design = bandit.design(data, "delta(lM, 0.5, update='all')", lines, transform={}, feedback={})
    values = {"v": 0, "v_lMTRUE": 1, "t0": -1}
    expected = [[0, 0], [0.5, 0], [0.75, 0], [0.375, 0.5]]
    np.testing.assert_allclose(2 - design.trial_pars(data, values).B, np.ravel(expected))
    assert design.simulate(values, data=data, seed=1).rt.notna().all()


def test_one_rule_may_stand_in_two_equations(data):
    rule = f"delta(reward, rate, by={SYMBOL})"
    design = bandit.design(data, rule, [*RACE, f"B = 1 + {rule}"])
    table = design.trial_pars(data, {k: x for k, x in VALUES.items() if k != "B"})
    np.testing.assert_allclose(table.B - 1, values_by_loop(data, RATE).ravel(), atol=1e-12)
    np.testing.assert_allclose(table.B - 1, table.Q, atol=1e-12)


def test_a_learnt_parameter_stops_at_its_bound(data):
    design, values = bandit.design(data), VALUES | {"weight": 50.0}
    assert design.trial_pars(data, values).v.min() == pytest.approx(1e-4)
    assert np.isfinite(design.log_likelihood(data, values)).all()
    assert np.isfinite(design.simulate(values, data=data, seed=1).rt).all()
    assert "held above 0" in repr(design)


def test_mapped_pars_shows_the_start_or_given_values(data):
    design = bandit.design(data)
    np.testing.assert_allclose(design.mapped_pars(VALUES).v, np.exp(0.9))
    table = design.mapped_pars(VALUES, at={"Q": {"left": 0.8, "right": 0.3}})
    assert table.Q.tolist() == [0.8, 0.3]
    np.testing.assert_allclose(table.v, np.exp(0.9) + np.array([1, -1]))


def test_without_the_rate_nothing_is_learnt(data):
    null = bandit.design(data).without("rate")
    assert null.sampled_pars == ["base", "B", "t0"] and not null.learns
    plain = emc.Design(emc.RDM(), [], data).log_likelihood(data, {"v": 0.9, "B": 0.4, "t0": -1.6})
    np.testing.assert_allclose(null.log_likelihood(data, VALUES), plain)


def test_a_stored_design_learns_and_simulates_alike(data):
    design, values = two_rates(data, order="trial"), VALUES | MORE
    stored = emc.Design.from_dict(json.loads(json.dumps(design.to_dict())))
    for copy in (stored, pickle.loads(pickle.dumps(design))):
        assert copy.log_likelihood(data[::-1], values).sum() == pytest.approx(
            design.log_likelihood(data, values).sum()
        )
        pd.testing.assert_frame_equal(
            *(x.simulate(values, data=data, seed=1) for x in (copy, design))
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"deadline": 0.7}, {"truncation": (0.4, 1)}, {"model": emc.LNR()}],
    ids=["plain", "deadline", "truncation", "LNR"],
)
def test_simulated_learners_follow_their_own_feedback(options):
    """The score has mean zero only if simulation and likelihood describe one process."""
    trials, lines = bandit.trials(300, 24), [*RACE, "loss ~ 1", "first ~ 1"]
    values = VALUES | MORE
    if "model" in options:
        lines[0] = "m = -base / 3 - weight * (2 * Q - total(Q))"
        del values["B"]
    design = bandit.design(trials, TWO_RATES, lines, **options)
    data = design.simulate(values, data=trials, seed=1)
    point = np.tile([values[name] for name in design.sampled_pars], (300, 1))
    score = Likelihood(design.bind(data)).gradient(point)[1]
    assert (np.abs(score.mean(axis=0)) < 3.5 * stats.sem(score)).all()
    chance = data.p_left.where(data.R == "left", data.p_right)
    paid = data.reward.groupby(chance).mean()
    np.testing.assert_allclose(paid, paid.index, atol=0.05)
    assert (data.reward.isna() == data.R.isna()).all()


def test_withholding_is_a_choice_that_teaches():
    trials = bandit.trials(2, 30)
    design = bandit.design(trials, nogo="right", deadline=3.0)
    data = design.simulate(VALUES, data=trials, seed=1)
    assert data.R.isna().any() and data.reward.notna().all()
    named = data.assign(R=data.R.fillna("right"))
    np.testing.assert_allclose(learnt(design, data), values_by_loop(named, RATE))


def test_feedback_reads_the_choice_its_time_and_earlier_feedback(data):
    feedback = {"points": "where(block == 1, NA, 10 * lM - (rt > 0.6))", "reward": "points / 10"}
    found = bandit.design(data, feedback=feedback).simulate(VALUES, data=data, seed=1)
    expected = ((found.S == found.R) - 0.1 * (found.rt > 0.6)).where(found.block == 0)
    np.testing.assert_allclose(found.reward, expected)


def test_simulation_needs_to_be_told_how_feedback_arises(data):
    design = bandit.design(data, feedback=None)
    with pytest.raises(emc.DesignError, match=r"learns from 'reward'.*feedback="):
        design.simulate(VALUES, data=data)
    kept = design.update(feedback={"reward": "reward"}).simulate(VALUES, data=data, seed=1)
    np.testing.assert_array_equal(kept.reward, data.reward)
    with pytest.raises(emc.DesignError, match="order they come in"):
        design.simulate(VALUES, n_trials=10)


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ("delta(rewrd, rate)", {}, "'rewrd' is not a column.*reward"),
        ("delta(reward)", {}, "missing a required argument: 'rate'"),
        ("delta(reward, rate, by='left')", {}, "without quotes"),
        ("delta(reward, 2 * rate)", {}, "name of a quantity"),
        ("delta(reward, rate, 1.5)", {}, "from 0 to 1"),
        ("delta(base * reward, rate)", {}, "'base' is a parameter or quantity"),
        ("delta(R == S, rate)", {}, "what the model predicts"),
        ("delta(reward, rate, reset=lM)", {}, "whole trials"),
        ("delta(reward, rate, update='both')", {}, "'chosen' or 'all'"),
        ("delta(count(), rate)", {}, "inside each other"),
        ("delta(reward, rate) + count(reward > 0)", {}, "only in the outcome"),
        ("delta(reward, rate)", {"order": "block"}, "does not settle the order"),
        ("delta(reward, rate)", {"order": "left"}, "no order in time"),
        ("delta(reward, rate)", {"feedback": {"reward": len}}, "as an expression"),
        ("delta(reward, rate)", {"feedback": {"reward": "p_lft"}}, "not a column"),
        ("delta(reward, rate)", {"deadline": 2.0, "late": "censor"}, "hides a late choice"),
        ("delta(reward, rate)", {"model": emc.DDM()}, r"Pick them out with of\(\)"),
        ("of(delta(reward, rate), 'up')", {}, "needs one response"),
        ("delta(lM, rate, by=S, update='all')", {}, "different outcomes"),
    ],
)
def test_mistakes_are_refused(data, rule, options, message):
    with pytest.raises(emc.EmcpyError, match=message):
        bandit.design(data, rule, **options).bind(data)
