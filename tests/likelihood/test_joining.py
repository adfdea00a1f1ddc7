"""One plan for several tasks gives what their own plans give."""

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.likelihood.likelihood import Likelihood
from tests.likelihood.cases import case, finite_differences
from tests.small_study import scipy_log_likelihood, small_data, small_design

pytestmark = pytest.mark.filterwarnings("ignore:The design has a deadline")

GUESSES = emc.Contaminant((0.1, 1.5), guess="~ N")
PEOPLE = [["s2", "s10", "s1"], ["s1", "s3"], ["s10", "s3", "s2"], ["s1", "s2"]]


def collapsing(form):
    design = emc.Design(
        emc.CollapsingDDM(form), "v ~ N", factors={"N": [2, 3]}, responses=["a", "b"]
    )
    return design, {"v": 0.5, "v_N3": -1.0, "a": 0.5, "tau": 0.7, "t0": -1.6}


def practice():
    formulas = ["m = exponential(count(), first, last, rate)", "first ~ lR", "last ~ 1", "rate ~ 1"]
    design = emc.Design(emc.LNR(), formulas, factors={"N": [2, 3]}, responses=["a", "b"])
    return design, {"first": 0.2, "first_lRb": -0.3, "last": -0.6, "rate": -3.0, "t0": -1.6}


CASES = {
    "dynamics": lambda: [case("DDM"), practice(), case("LBA")],
    "plain": lambda: [case("LNR"), case("full DDM"), case("LBA"), case("DDM")],
    "recorded": lambda: [
        case("LNR", nogo="b", deadline=0.8),
        case("DDM", truncation=(0.3, 1.5), contaminant=GUESSES),
        case("RDM", nogo="a"),
        case("LBA"),
    ],
    "memories": lambda: [collapsing("linear"), case("LBA"), collapsing("exponential")],
}


@pytest.fixture(params=CASES, scope="module")
def setting(request):
    cases = dict(zip("abcd", CASES[request.param](), strict=False))
    joint = emc.JointDesign({task: design for task, (design, _) in cases.items()})
    means = {f"{task}_{k}": x for task, (_, own) in cases.items() for k, x in own.items()}
    values = joint.draw_subjects(means, 0.05, n=4, seed=1).set_axis(["s1", "s2", "s3", "s10"])
    trials = pd.DataFrame({"subjects": values.index.repeat(300), "N": [2, 3] * 600})
    simulated = joint.simulate(values, seed=1, data=dict.fromkeys(cases, trials))
    data = {
        task: frame[frame.subjects.isin(people)].sample(frac=1, random_state=1)
        for (task, frame), people in zip(simulated.items(), PEOPLE, strict=False)
    }
    likelihood = Likelihood(joint.bind(data), surrogates=True)
    return joint, data, values.loc[list(likelihood.trials.subjects)], likelihood


def test_each_trial_has_its_own_tasks_likelihood(setting):
    joint, data, values, likelihood = setting
    expected = pd.concat(
        design.log_likelihood(
            data[task], values.filter(regex=f"^{task}_").rename(columns=lambda name: name[2:])
        )
        for task, design in joint.tasks.items()
    ).to_numpy()
    np.testing.assert_allclose(likelihood.pointwise(values), expected, rtol=1e-10, atol=1e-10)
    sums = pd.Series(expected).groupby(np.concatenate([x.subjects for x in data.values()])).sum()
    np.testing.assert_allclose(likelihood.by_subject(values), sums[values.index])


def test_gradients_are_right_and_zero_for_a_missed_task(setting):
    _, _, values, likelihood = setting
    gradient = likelihood.gradient(values)[1]
    expected = finite_differences(likelihood.by_subject, values.to_numpy())
    np.testing.assert_allclose(gradient, expected, rtol=2e-3, atol=2e-2)
    assert not gradient[values.index.get_loc("s3"), values.columns.str.startswith("a_")].any()


def test_surrogates_stay_close(setting):
    _, _, values, likelihood = setting
    rough = likelihood.rows(likelihood.subjects, values, np.full(4, 2))[0]
    assert (likelihood.plan.trial_list[2] != likelihood.plan.trial_list[0]).all()
    np.testing.assert_allclose(rough, likelihood.by_subject(values), atol=0.1)


def test_against_scipy_with_a_person_missing():
    first, second = small_data(3), small_data(4).query("subjects != 's0'")
    trials = emc.JointDesign({"a": small_design(), "b": small_design()}).bind(
        {"b": second, "a": first}
    )
    alpha = np.random.default_rng(0).normal([-0.3, -0.6, -0.7, -1.9] * 2, 0.1, (4, 8))
    expected = [
        scipy_log_likelihood(first, alpha[:3, :4]),
        scipy_log_likelihood(second, alpha[1:, 4:]),
    ]
    np.testing.assert_allclose(Likelihood(trials).pointwise(alpha), np.concatenate(expected), 1e-8)


def test_a_covariates_bound_follows_its_person():
    data = small_data(3).assign(x=lambda d: 1.0 * (d.subjects == "s2") * (d.index % 4))
    sloped = small_design(covariates=["x"]).update("t0 ~ x")
    joint = emc.JointDesign({"a": small_design(), "b": sloped})
    likelihood = Likelihood(joint.bind({"a": data, "b": data[data.subjects != "s0"]}))
    alpha = np.tile([-0.3, -0.6, -0.7, -1.9] * 2 + [-1.0], (3, 1))
    assert np.isfinite(likelihood.by_subject(alpha, bounded=True)).tolist() == [True, True, False]
