import ctypes
import json
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import ndtr

from emcpy.models.ddm import DDM
from emcpy.models.evaluation import evaluate
from emcpy.models.kernel import DENSITY, SURVIVOR
from emcpy.numerics.simd import LANES
from tests.models.exact_ddm import exact_log, panels

MODEL = DDM()
LOWER, UPPER = 0, 1
DEFAULTS = dict(v=1.0, a=1.5, sv=0.0, t0=0.0, st0=0.0, s=1.0, Z=0.5, SZ=0.0)

queries = pytest.mark.parametrize("query", [DENSITY, SURVIVOR], ids=["density", "tail"])
variabilities = pytest.mark.parametrize(
    "varying",
    [
        {},
        {"sv": 1.1},
        {"SZ": 0.6},
        {"st0": 0.2},
        {"sv": 1.1, "SZ": 0.6},
        {"sv": 1.1, "SZ": 0.6, "st0": 0.2},
        {"sv": 0.01, "SZ": 1e-3, "st0": 1e-4},
    ],
    ids=str,
)


def row(**values):
    return np.array([(DEFAULTS | values)[name] for name in MODEL.parameter_names])


def biased(**values):
    return row(v=0.9, a=1.2, t0=0.2, s=0.9, Z=0.4, **values)


def run(query, rt, response, values):
    """Log values and their partials, for parameters along the last axis."""
    logs, partials = evaluate(MODEL.kernel, query, rt, response, values[..., None, :], True)
    return logs, partials[..., 0, :]


def wide_trials(seed, n):
    """Every mixture of variabilities, with starts by a boundary and times far into both tails."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), n))

    def either(*options):
        return np.choose(rng.integers(len(options), size=n), options)

    s, t0, edge = either(1.0, between(0.1, 3)), between(0.05, 0.5), between(1e-3, 0.2)
    columns = dict(
        v=s * either(rng.normal(0, 2, n), rng.uniform(-15, 15, n)),
        a=s * between(0.3, 5),
        sv=s * either(0.0, between(0.01, 6), between(0.5, 3)),
        t0=t0,
        st0=either(0.0, between(1e-9, 0.01), between(0.01, 1), between(0.05, 0.5)),
        s=s,
        Z=either(rng.uniform(0.2, 0.8, n), rng.uniform(0.2, 0.8, n), edge, 1 - edge),
        SZ=either(0.0, between(1e-9, 0.1), rng.random(n), rng.random(n), 1 - between(1e-5, 0.1)),
    )
    likely, _ = MODEL.random(n, seed=seed, **columns)
    rt = either(likely, likely, t0 + between(1e-4, 10))
    return rt, rng.integers(2, size=n), np.column_stack(list(columns.values()))


def test_reference_densities():
    cases = json.loads((Path(__file__).parents[1] / "fixtures/densities.json").read_text())
    cases = [case for case in cases if case["model"] == "DDM"]
    assert len(cases) == 64
    for case in cases:
        tolerance = 1e-5 if case["pars"]["SZ"] or case["pars"]["st0"] else 1e-7
        found = MODEL.logpdf(case["rt"], case["response"], **case["pars"])
        assert found == pytest.approx(case["logpdf"], abs=tolerance)


@pytest.mark.parametrize("z", [1e-4, 0.3, 0.5, 0.9999])
@pytest.mark.parametrize("t", [0.01, 0.1, 0.3499, 0.3501, 1.0, 8.0])
def test_both_series_match_the_theta_function(t, z):
    with mpmath.workdps(60):
        q = mpmath.exp(-(mpmath.pi**2) * t / 2)
        driftless = -mpmath.pi / 4 * mpmath.jtheta(3, mpmath.pi * z / 2, q, derivative=1)
        expected = float(mpmath.log(driftless) - 2 * z - 2 * t)
    found, _ = run(DENSITY, t, LOWER, row(v=2.0, a=1.0, Z=z))
    assert found == pytest.approx(expected, abs=1e-10)


def test_drift_variability_is_an_average_over_normal_drifts():
    def weighted(v):
        return stats.norm.pdf(v, 1.0, 1.5) * np.exp(run(DENSITY, 0.6, UPPER, row(v=v, Z=0.3))[0])

    expected, _ = integrate.quad(weighted, -14, 16, epsabs=1e-13)
    found, _ = run(DENSITY, 0.6, UPPER, row(sv=1.5, Z=0.3))
    assert found == pytest.approx(np.log(expected), abs=1e-10)


@queries
@pytest.mark.parametrize("n", [250, pytest.param(5000, marks=pytest.mark.study)])
def test_accuracy_over_wide_ranges(query, n):
    rt, response, values = wide_trials(1, n)
    trials = zip(rt, response, values, strict=True)
    expected = [exact_log(query == SURVIVOR, t, r, *v) for t, r, v in trials]
    found, _ = run(query, rt, response, values)
    assert_allclose(found, expected, rtol=1e-11, atol=1e-5 if query == DENSITY else 1e-7)


@queries
@variabilities
@pytest.mark.parametrize("response", [LOWER, UPPER])
def test_partials_match_finite_differences(query, varying, response):
    # These reach every series, and windows that do and do not hold the leading edge.
    times = [0.23, 0.27, 0.39, 0.5, 0.8, 1.0, 1.2, 4.0]
    rt = np.array([0.0, *times] if query == SURVIVOR else times)
    values = biased(**varying)
    _, partials = run(query, rt, response, values)
    for p in np.flatnonzero(values):
        step = 1e-6 * np.eye(len(values))[p]
        up, down = (run(query, rt, response, values + shift)[0] for shift in (step, -step))
        name = MODEL.parameter_names[p]
        assert_allclose(partials[:, p], (up - down) / 2e-6, rtol=2e-5, atol=2e-5, err_msg=name)


@queries
def test_partials_over_wide_ranges(query):
    rt, response, values = wide_trials(2, 2000)
    _, a, sv, t0, st0, s, z, sz = values.T
    # The density is steep in t0 and st0 wherever either end of the window is near time zero.
    room = np.minimum(np.minimum(rt - t0, abs(rt - t0 - st0)), 0.1)
    scales = [s, a, sv, room, np.minimum(st0, room), s, np.minimum(z, 1 - z), sz * (1 - sz)]
    _, partials = run(query, rt, response, values)
    for p, scale in enumerate(scales):
        step = 1e-4 * np.outer(scale, np.eye(len(scales))[p])
        up, down = (run(query, rt, response, values + shift)[0] for shift in (step, -step))
        assert_allclose(partials[:, p] * scale, (up - down) / 2e-4, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["v", "a", "t0", "st0", "SZ"])
def test_changes_of_method_leave_no_step(name):
    """Along a fine path, each change in the log-density is what the partials predict."""
    p = MODEL.parameter_names.index(name)
    ends = dict(v=(-6, 6), a=(0.4, 3), t0=(0, 0.85), st0=(1e-8, 1), SZ=(1e-8, 0.999))
    path = (np.geomspace if name in ("st0", "SZ") else np.linspace)(*ends[name], 50_000)
    values = np.tile(biased(sv=1.1, SZ=0.6, st0=0.2), (len(path), 1))
    values[:, p] = path
    logs, partials = run(DENSITY, 0.9, UPPER, values)
    predicted = np.diff(path) * (partials[1:, p] + partials[:-1, p]) / 2
    assert_allclose(np.diff(logs), predicted, rtol=0, atol=3e-6)


@variabilities
def test_density_integrates_to_the_tail_and_to_one(varying):
    values = biased(**varying)
    edges = np.concatenate([np.linspace(0.2, 0.6, 41), np.geomspace(0.6, 20, 30)[1:]])
    times, weights = panels(edges)
    total = 0.0
    for response in (LOWER, UPPER):
        mass = (weights * np.exp(run(DENSITY, times, response, values)[0])).reshape(-1, 8).sum(1)
        tail = np.exp(run(SURVIVOR, edges[:50], response, values)[0])
        assert_allclose(tail, np.cumsum(mass[::-1])[::-1][:50], rtol=2e-6)
        total += mass.sum()
    assert total == pytest.approx(1, abs=2e-6)


def test_response_probabilities_sum_to_one():
    _, _, values = wide_trials(3, 5000)
    values[:100, 0] = 0.0
    total = sum(np.exp(run(SURVIVOR, 0.0, response, values)[0]) for response in (LOWER, UPPER))
    assert_allclose(total, 1, rtol=0, atol=1e-7)


@variabilities
def test_ends_of_time(varying):
    values = biased(**varying)
    tails, _ = run(SURVIVOR, [-1.0, 0.0, 0.2, 0.2 + 1e-9, np.inf], UPPER, values)
    assert_allclose(tails[:4], exact_log(True, 0.0, UPPER, *values), rtol=0, atol=1e-8)
    assert tails[4] == -np.inf
    assert_array_equal(run(DENSITY, [0.0, 0.2, np.inf], UPPER, values)[0], -np.inf)


@queries
@pytest.mark.parametrize("decision_time", [-0.1, 0.0, 1e-6, 30.0, np.inf])
def test_partials_are_finite_at_awkward_times(query, decision_time):
    _, response, values = wide_trials(4, 2000)
    logs, partials = run(query, values[:, 3] + decision_time, response, values)
    assert np.isfinite(partials).all()
    possible = decision_time < np.inf and (query == SURVIVOR or decision_time > 0)
    assert np.isfinite(logs).all() if possible else (logs == -np.inf).all()


@queries
def test_wild_proposals_give_no_nan(query):
    rng = np.random.default_rng(5)
    sampled = rng.normal(0, 4, (20_000, 8))
    values = np.column_stack([5 * sampled[:, 0], np.exp(sampled[:, 1:6]), ndtr(sampled[:, 6:])])
    values[:, [2, 4, 7]] *= rng.random((len(values), 3)) < 0.7
    rt = values[:, 3] + rng.lognormal(-1, 3, len(values))
    logs, partials = run(query, rt, rng.integers(2, size=len(rt)), values)
    assert (logs < np.inf).all()
    assert np.isfinite(partials).all()


@queries
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_an_invalid_trial_leaves_its_neighbours_alone(query, bad):
    good = biased(sv=1.1, SZ=0.6, st0=0.2)
    values = np.tile(good, (16, 1))
    np.fill_diagonal(values[::2], bad)
    assert_array_equal(run(query, 0.5, UPPER, values)[0][1::2], run(query, 0.5, UPPER, good)[0])


@queries
def test_order_of_trials_does_not_matter(query):
    trials = wide_trials(6, 2000)
    order = np.random.default_rng(6).permutation(2000)
    shuffled, _ = run(query, *(column[order] for column in trials))
    assert_allclose(shuffled, run(query, *trials)[0][order], rtol=1e-13, atol=1e-13)


@queries
@variabilities
def test_many_times_to_a_lane(query, varying):
    rng = np.random.default_rng(9)
    times, response = rng.uniform(0.1, 2, (5, LANES)), rng.integers(2, size=LANES) * 1.0
    values = biased(**varying) * rng.uniform(0.8, 1.2, (LANES, 8))
    scale, exponent, partials = np.empty_like(times), np.empty_like(times), np.empty((5, 8, LANES))
    arrays = (times, response, values.T.copy(), scale, exponent, partials)
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3, *[ctypes.c_void_p] * 6)
    signature(MODEL.kernel.address)(query, 1, 5, *(array.ctypes.data for array in arrays))
    logs, expected = run(query, times, response, values)
    assert_allclose(scale * np.exp(exponent), np.exp(logs), rtol=1e-12)
    assert_allclose(partials.transpose(0, 2, 1), expected, rtol=1e-12)


@queries
@variabilities
@pytest.mark.parametrize("response", [LOWER, UPPER])
def test_no_drift_and_no_bias(query, varying, response):
    values = row(v=0.0, **varying)
    for rt in (0.05, 0.19, 2.0):
        expected = exact_log(query == SURVIVOR, rt, response, *values)
        assert run(query, rt, response, values)[0] == pytest.approx(expected, abs=3e-6)


def test_evidence_units_are_arbitrary():
    values = biased(sv=1.1, SZ=0.6, st0=0.2)
    scaled = np.where(np.isin(MODEL.parameter_names, MODEL.evidence_units), 0.1, 1) * values
    assert run(DENSITY, 0.5, UPPER, scaled)[0] == pytest.approx(run(DENSITY, 0.5, UPPER, values)[0])


def test_conventions():
    assert np.exp(run(SURVIVOR, 0.0, UPPER, row())[0]) == pytest.approx(0.81757, abs=5e-6)
    times, weights = panels(np.geomspace(1e-3, 30, 40))
    density = sum(np.exp(MODEL.logpdf(times, r, v=1, a=1.5, t0=0)) for r in (LOWER, UPPER))
    assert (weights * times) @ density == pytest.approx(0.47636, abs=5e-6)


@pytest.mark.parametrize(
    ("rt", "values"),
    [
        (0.0172, row(v=-63.0, a=1.0, st0=0.03, Z=0.2334, SZ=0.99977)),
        (0.0474, row(v=10.0, a=1.0, sv=18.0, st0=0.0441, Z=0.3558, SZ=0.99966)),
    ],
)
def test_plateau_from_fast_drift_and_a_wide_start_range(rt, values):
    expected = exact_log(False, rt, LOWER, *values)
    assert run(DENSITY, rt, LOWER, values)[0] == pytest.approx(expected, abs=3e-6)


def test_partial_by_start_in_each_series():
    _, partials = run(DENSITY, [0.05, 0.5, 2.0], UPPER, row(Z=0.3))
    assert_allclose(partials[:, 6], [28.57143, 1.19149, 0.78252], rtol=0, atol=5e-6)


@pytest.mark.parametrize(("z", "cdf"), [(0.9, 0.32923), (0.97, 0.11288), (0.99, 0.03914)])
def test_distribution_function_near_a_boundary(z, cdf):
    whole, late = np.exp(run(SURVIVOR, [0.0, 0.7], LOWER, row(a=1.0, v=-2.0, Z=z))[0])
    assert whole - late == pytest.approx(cdf, abs=5e-6)


def test_sharp_peak_inside_the_window():
    found = MODEL.logpdf(0.3, LOWER, a=0.5, v=0.5, Z=0.3, t0=0.14, st0=0.16)
    assert np.exp(found) == pytest.approx(3.91381, abs=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        row(),
        row(v=0.0, Z=0.3),
        row(v=-12.0, a=3.0, Z=0.9),
        row(v=3.0, Z=0.01),
        biased(sv=1.1, SZ=0.6, st0=0.2),
        biased(sv=4.0, SZ=0.99),
    ],
)
def test_simulator_matches_the_distribution(values):
    named = dict(zip(MODEL.parameter_names, values, strict=True))
    rt, response = MODEL.random(100_000, seed=7, **named)
    # Laying the two defective tails end to end maps the trials to a uniform distribution.
    lower_share = np.exp(run(SURVIVOR, 0.0, LOWER, values)[0])
    uniform = np.exp(run(SURVIVOR, rt, response, values)[0]) + response * lower_share
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3


def test_simulator_has_no_bias_in_a_million_trials():
    n = 1_000_000
    rt, response = MODEL.random(n, seed=8, v=1.0, a=1.5, t0=0.0, Z=0.3)
    upper = np.expm1(-2 * 0.45) / np.expm1(-2 * 1.5)
    assert response.mean() == pytest.approx(upper, abs=4 * response.std() / n**0.5)
    assert rt.mean() == pytest.approx(1.5 * upper - 0.45, abs=4 * rt.std() / n**0.5)
