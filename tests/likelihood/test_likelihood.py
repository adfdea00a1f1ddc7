"""The likelihood of designs with no response options."""

import pickle

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.likelihood.evaluate import LOG_FLOOR
from emcpy.likelihood.likelihood import Likelihood
from tests.likelihood.cases import MODELS, as_array, case, finite_differences


@pytest.fixture(params=MODELS, scope="module")
def study(request):
    """A design, three subjects' values, and their shuffled trials, many of them tied."""
    design, values = case(request.param)
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(
        as_array(values) + rng.normal(0, 0.1, (3, len(values))), ["x", "y", "z"], list(values)
    )
    trials = design.simulate(subjects, 150, seed=1).sample(frac=0.9, random_state=2)
    return design, subjects, trials.assign(rt=np.ceil(trials.rt * 500) / 500)


def test_each_trial_has_the_models_density(study):
    design, subjects, trials = study
    found, model = design.log_likelihood(trials, subjects), design.model
    cells = design.mapped_pars(subjects)
    for (subject, n), own in trials.groupby(["subjects", "N"]):
        cell = cells[(cells.subjects == subject) & (n == cells.N)]
        values = {name: cell[name].to_numpy() for name in model.parameter_names}
        expected = model.logpdf(own.rt, own.R.cat.codes, **values)
        np.testing.assert_allclose(found[own.index], np.maximum(expected, LOG_FLOOR), atol=1e-11)


def test_totals_and_gradients_follow_the_trials_weights(study):
    design, subjects, trials = study
    bound, point = design.bind(trials), subjects.to_numpy()
    likelihood = Likelihood(bound)
    assert bound.mixture is None
    for weights in (None, np.random.default_rng(3).normal(size=len(trials))):

        def total(values, weights=weights):
            scale = 1.0 if weights is None else weights
            return np.bincount(bound.subject, likelihood.pointwise(values) * scale)

        totals, gradients = likelihood.gradient(point, weights)
        np.testing.assert_allclose(totals, total(point), rtol=1e-11)
        expected = finite_differences(total, point, 1e-6)
        np.testing.assert_allclose(gradients, expected, rtol=1e-4, atol=1e-3)


def test_weights_leave_probes_alone():
    design, values = case("LNR", deadline=0.8, truncation=(0.35, None), nogo="b")
    likelihood, point = Likelihood(design.bind(design.simulate(values, 30, 1))), as_array(values)
    weights = np.random.default_rng(0).normal(size=60)
    expected = finite_differences(lambda x: [likelihood.pointwise(x)] @ weights, point)
    np.testing.assert_allclose(likelihood.gradient(point, weights)[1], expected, atol=1e-5)


def test_the_order_of_rows_changes_nothing(study):
    design, subjects, trials = study
    first, second = (
        Likelihood(design.bind(rows)).gradient(subjects) for rows in (trials, trials.sort_index())
    )
    np.testing.assert_array_equal(first[0], second[0])
    np.testing.assert_array_equal(first[1], second[1])


def test_a_trial_on_the_floor_has_no_gradient(study):
    design, subjects, trials = study
    likelihood = Likelihood(design.bind(trials[trials.subjects == "x"][:5].assign(rt=0.01)))
    totals, gradients = likelihood.gradient(subjects[:1])
    assert totals.item() == pytest.approx(5 * np.log(1e-10))
    assert not gradients.any()


def test_spare_places_stay_finite_over_wide_ranges(study):
    design, subjects, trials = study
    likelihood = Likelihood(design.bind(trials[trials.subjects == "x"][:11]))
    points = subjects.to_numpy()[0] + np.random.default_rng(4).normal(
        0, 2, (500, subjects.shape[1])
    )
    for result in likelihood.rows(np.zeros(500, int), points, gradient=True):
        assert np.isfinite(result).all()


@pytest.mark.parametrize("name", ["LBA", "RDM", "LNR", "DDM"])
@pytest.mark.parametrize(
    "options",
    [{}, {"deadline": 1.0, "contaminant": emc.Contaminant((0, 2))}],
    ids=["plain", "mixed"],
)
def test_surrogates_are_smaller_and_close_to_exact(name, options):
    design, values = case(name, **options)
    likelihood = Likelihood(design.bind(design.simulate(values, 500, seed=5)), surrogates=True)
    runs, lists = likelihood.plan.runs, likelihood.plan.trial_list[:, 0]
    sizes = runs.first_block[runs.start[lists + 1]] - runs.first_block[runs.start[lists]]
    assert sizes[-1] < sizes[0] / 3
    levels = np.arange(likelihood.n_levels)
    totals, _ = likelihood.rows(0 * levels, as_array(values).repeat(len(levels), axis=0), levels)
    assert abs(totals[1] - totals[0]) < 0.01
    np.testing.assert_allclose(totals / 1000, totals[0] / 1000, atol=0.01)  # per trial


def test_bounds_apply_only_when_asked():
    design, values = case("DDM")
    likelihood = Likelihood(design.bind(design.simulate(values, 20, seed=6)))
    point = as_array(values | {"t0": np.log(0.04)})
    assert np.isfinite(likelihood.by_subject(point))
    assert likelihood.by_subject(point, bounded=True) == -np.inf


def test_a_pickled_likelihood_gives_the_same_values():
    design, values = case("RDM", deadline=0.8, nogo="a")
    likelihood = Likelihood(design.bind(design.simulate(values, 20, seed=7)))
    copy, point = pickle.loads(pickle.dumps(likelihood)), as_array(values)
    np.testing.assert_array_equal(copy.pointwise(point), likelihood.pointwise(point))
