"""Every model under every way of recording responses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emcpy as emc
from emcpy.likelihood.likelihood import Likelihood
from tests.likelihood.cases import MODELS, ONSETS, as_array, case, finite_differences

BOTH = emc.Contaminant((0.1, 1.5), guess="~ N", lapse="~ 1")
OPTIONS = {
    "deadline": {"deadline": 0.8},
    "truncation": {"truncation": (0.35, 1.1)},
    "lower truncation": {"truncation": (0.35, None)},
    "guesses": {"contaminant": emc.Contaminant((0.1, 1.5), guess=0.05)},
    "guesses and lapses": {"contaminant": BOTH},
    "nogo": {"nogo": "a"},
    "nogo in some cells": {"nogo": "c", "deadline": 0.8},
    "late responses named": {"deadline": 0.8, "missing_rt": "late", "truncation": (0.35, None)},
    "trimmed before the deadline": {"deadline": 1.1, "truncation": (None, 0.8), "nogo": "b"},
    "all": {
        "deadline": "0.8 if N == 2 else 1.1",
        "truncation": (0.35, 1.3),
        "contaminant": BOTH,
        "nogo": "b",
        "late": "censor",
    },
    "all, named": {
        "deadline": 0.8,
        "truncation": (0.35, 1.3),
        "contaminant": BOTH,
        "nogo": "b",
        "late": "censor",
        "missing_rt": "late",
    },
}
EDGES = np.unique([1e-3, 0.1, *ONSETS, 0.35, 0.5, 0.65, 0.8, 1.1, 1.3, 1.5, 2.5, 5, 12, 30, 90])

pytestmark = pytest.mark.filterwarnings("ignore:The design has a deadline")


@pytest.fixture(params=[(m, o) for m in MODELS for o in OPTIONS], ids="-".join, scope="module")
def setting(request):
    name, option = request.param
    options = dict(OPTIONS[option])
    if options.get("nogo") == "c" and name in ("DDM", "full DDM", "custom model"):
        options["nogo"] = "b"
    return *case(name, **options), options


def outcome_probabilities(design, values, options, n):
    """The chance of all that can be recorded where N is `n`, by response and bin of EDGES."""
    deadline = options.get("deadline", np.inf)
    deadline = {2: 0.8, 3: 1.1}[n] if isinstance(deadline, str) else deadline
    low, high = options.get("truncation", (None, None))
    bins = np.flatnonzero((EDGES[:-1] >= (low or 0)) & (EDGES[1:] <= min(high or 99, deadline)))
    nodes, weights = np.polynomial.legendre.leggauss(48)
    widths = np.diff(EDGES)[bins, None] / 2
    timed = {"rt": (EDGES[bins, None] + widths * (nodes + 1)).ravel(), "bin": bins.repeat(48)}
    timed["weight"] = (widths * weights).ravel()
    untimed = {"rt": [np.nan], "bin": -1, "weight": 1.0}
    possible = design.responses[:n]
    seen = [response for response in possible if response != options.get("nogo")]
    parts = [{"R": response, **timed} for response in seen]
    names_late = options.get("missing_rt") == "late"
    if names_late:
        parts += [{"R": response, **untimed} for response in seen]
    lapses = "pLapse" in values
    if lapses or seen != possible or (np.isfinite(deadline) and not names_late):
        parts.append({"R": "none", **untimed})
    frame = pd.concat(map(pd.DataFrame, parts), ignore_index=True).assign(N=n, subjects="1")
    log = design.log_likelihood(frame.assign(R=frame.R.where(frame.R != "none")), values)
    return (np.exp(log) * frame.weight).groupby([frame.R, frame.bin]).sum()


def test_mass_is_one_and_the_simulator_follows_it(setting):
    design, values, options = setting
    size = 3_000 if design.model.name.startswith("Custom") else 30_000
    for n, trials in design.simulate(values, size, seed=1).groupby("N"):
        expected = outcome_probabilities(design, values, options, n)
        assert expected.sum() == pytest.approx(1, abs=2e-6)
        bins = np.where(trials.rt.isna(), -1, np.searchsorted(EDGES, trials.rt) - 1)
        counts = trials.groupby([trials.R.astype(object).fillna("none"), bins]).size()
        counts = counts.reindex(expected.index, fill_value=0)
        assert counts.sum() == size
        tails = [
            f(counts + k, size, expected) for f, k in ((stats.binom.cdf, 0), (stats.binom.sf, -1))
        ]
        assert np.min(tails) > 1e-6


def test_gradients_match_finite_differences(setting):
    design, values, _ = setting
    trials = design.simulate(pd.DataFrame([values] * 2, index=["x", "y"]), 40, seed=2)
    likelihood = Likelihood(design.bind(trials))
    point = as_array(values) + np.array([[-0.01], [-0.05]])
    expected = finite_differences(likelihood.by_subject, point)
    np.testing.assert_allclose(likelihood.gradient(point)[1], expected, rtol=2e-4, atol=2e-4)


def test_wide_ranges_give_no_nan_and_no_probability_above_one(setting):
    design, values, _ = setting
    trials = design.simulate(values, 25, seed=3)
    likelihood, rng = Likelihood(design.bind(trials)), np.random.default_rng(4)
    points = as_array(values) + rng.uniform(0, 2.5, (300, 1)) * rng.normal(size=(300, len(values)))
    totals, gradients = likelihood.rows(np.zeros(300, int), points, gradient=True)
    assert np.isfinite(totals).all() and np.isfinite(gradients).all()
    assert (likelihood.pointwise(points[:, None])[:, trials.rt.isna()] < 1e-6).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("option", ["guesses", "truncation", "all"])
def test_a_response_with_a_lost_time_has_that_responses_probability(name, option):
    design, values = case(name, **OPTIONS[option], missing_rt="unknown")
    expected = outcome_probabilities(design, values, OPTIONS[option], 3)
    expected = expected.groupby("R").sum().drop("none", errors="ignore")
    trials = pd.DataFrame({"subjects": "1", "N": 3, "R": expected.index, "rt": np.nan})
    np.testing.assert_allclose(np.exp(design.log_likelihood(trials, values)), expected, atol=2e-6)


def two_racers(**options):
    design = emc.Design(emc.LNR(), ["s ~ 1"], responses=["a", "b"], **options)
    return design, {"m": -0.5, "s": np.log(0.5), "t0": np.log(0.2)}


def likelihood_of(design, values, response, rt):
    trials = pd.DataFrame({"subjects": "1", "R": [response], "rt": [rt]})
    return np.exp(design.log_likelihood(trials, values).item())


@pytest.mark.parametrize(("guess", "expected"), [(0.0, 0.084035), (0.05, 0.127333)])
def test_omissions_keep_the_mass_of_guesses_beyond_the_deadline(guess, expected):
    design, values = two_racers(deadline=1, contaminant=emc.Contaminant((0, 20), guess))
    assert likelihood_of(design, values, None, np.nan) == pytest.approx(expected, abs=1e-6)


def test_the_mixture_is_floored_last():
    design, values = two_racers(contaminant=emc.Contaminant((0.1, 2.1), 0.05, lapse=0.2))
    assert likelihood_of(design, values, "a", 0.15) == pytest.approx(0.8 * 0.05 / 2 / 2)
    assert likelihood_of(design, values, "a", 0.05) == pytest.approx(1e-10)
    assert likelihood_of(design, values, None, np.nan) == pytest.approx(0.2)


def test_truncation_is_exact_far_into_the_upper_tail():
    design, values = two_racers(truncation=(20, 30))
    racer = stats.lognorm(0.5, 0.2, np.exp(-0.5))
    expected = racer.pdf(21) * racer.sf(21) / (racer.sf(20) ** 2 - racer.sf(30) ** 2)
    assert likelihood_of(design, values, "a", 21) == pytest.approx(expected, rel=1e-9)


def test_a_window_before_nearly_all_responses_makes_no_spurious_peak():
    design, values = two_racers(truncation=(0.3, 1.0))
    for m in np.linspace(0, 6, 40):
        racer = stats.lognorm(0.5, 0.2, np.exp(m))
        kept = np.diff([p * (2 - p) for p in racer.cdf([0.3, 1.0])]).item()
        exact = racer.pdf(0.99) * racer.sf(0.99) / kept
        found = likelihood_of(design, values | {"m": m}, "a", 0.99)
        assert found == pytest.approx(exact, rel=1e-6) if kept > 1e-6 else found < exact


def test_nogo_in_the_ddm_has_the_closed_form():
    design = emc.Design(emc.DDM(), responses=["hold", "go"], nogo="hold")
    values = {"v": 1.0, "a": np.log(1.5), "t0": -1.0}
    assert likelihood_of(design, values, None, np.nan) == pytest.approx(1 / (1 + np.exp(1.5)))
