import json
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy import integrate, stats

import emcpy as emc
from emcpy.models.evaluation import evaluate
from emcpy.models.kernel import DENSITY, SURVIVOR
from emcpy.models.race import MAX_DEPTH, new_track, run_race
from emcpy.numerics.simd import LANES, pointer
from tests.models import exact_races

REFERENCE = json.loads((Path(__file__).parents[1] / "fixtures/densities.json").read_text())
EXACT = {"LBA": exact_races.lba, "RDM": exact_races.rdm, "LNR": exact_races.lnr}
RACES = [
    (emc.LBA(), dict(v=[2.5, 1, -0.5], sv=[0.7, 1, 1.5], B=1, A=0.5, t0=[0.2, 0.3, 0.1])),
    (emc.LBA(), dict(v=[3, 2], B=[1.2, 0.8], t0=0.2)),
    (emc.LBA(), dict(v=[-40, -60], B=0.02, A=[0.03, 1e-6], t0=0.2)),
    (emc.RDM(), dict(v=[3, 1, 0.2], B=[1, 0.8, 0.3], A=[0.5, 0, 2], t0=[0.2, 0.3, 0.1], s=1.3)),
    (emc.RDM(), dict(v=[0, 1e-9, 0.01], B=1, A=[0.5, 1e-7, 0], t0=0.2)),
    (emc.LNR(), dict(m=[-1, -0.5, 0], s=[0.3, 1, 2], t0=[0.2, 0.3, 0.1])),
]

each_model = pytest.mark.parametrize("model", [emc.LBA(), emc.RDM(), emc.LNR()], ids=EXACT)
each_query = pytest.mark.parametrize("query", [DENSITY, SURVIVOR], ids=["density", "survivor"])
each_race = pytest.mark.parametrize(("model", "values"), RACES)


def stack(model, values):
    columns = (values.get(p.name, p.default) for p in model.parameters)
    return np.atleast_2d(np.stack(np.broadcast_arrays(*columns), axis=-1)).astype(float)


def single(model, query, rt, values):
    """The logarithm and its partials, for one accumulator per row of values."""
    log, partials = evaluate(model.kernel, query, rt, 0, values[..., None, :], gradient=True)
    return log, partials[..., 0, :]


def scattered(model, n, decades, seed):
    """Decision times and values spread over many orders of magnitude."""
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return 10 ** rng.uniform(low * decades, high * decades, n)

    values = {name: spread(-1, 0.5) for name in ("sv", "B", "s")}
    values["v"] = (
        spread(-2, 0.5) if model.name == "RDM" else spread(-1, 0.5) * rng.choice([-1, 1], n)
    )
    values["A"] = spread(-2, 0.5) * (rng.random(n) > 0.15)
    return spread(-1, 1.5), stack(model, {**values, "m": rng.normal(0, decades, n), "t0": 0})


@each_model
def test_reference_densities(model):
    rows = [row for row in REFERENCE if row["model"] == model.name]
    found = [model.logpdf(row["rt"], row["response"], **row["pars"]) for row in rows]
    assert len(rows) == 64
    np.testing.assert_allclose(found, [row["logpdf"] for row in rows], rtol=0, atol=1e-7)


@each_model
@each_query
@pytest.mark.parametrize("decades", [1, 4])
def test_values_and_partials_match_mpmath(model, query, decades):
    rt, values = scattered(model, 150, decades, seed=decades)
    logs, partials = single(model, query, rt, values)
    for t, row, log, slopes in zip(rt, values, logs, partials, strict=True):
        exact, exact_slopes = exact_races.log_and_partials(EXACT[model.name], query, t, row)
        assert log == pytest.approx(exact, rel=1e-9, abs=1e-8)
        # Slopes are compared per proportional change, as the sampler sees them.
        unit = np.where(np.array(model.parameter_names) == "t0", t, np.abs(row))
        size = max(1, np.abs(unit * exact_slopes).max())
        np.testing.assert_allclose(unit * slopes, unit * exact_slopes, rtol=0, atol=1e-5 * size)


@each_query
@pytest.mark.parametrize(
    ("model", "rt", "values"),
    [
        (emc.LBA(), 0.5, lambda x: [2, 1, 1, x, 0]),
        (emc.LBA(), 0.5, lambda x: [-3, 1, x, x, 0]),
        (emc.LBA(), 2.0, lambda x: [4, 1, x / 10, x, 0]),
        (emc.RDM(), 0.5, lambda x: [2, 1, x, 0, 1]),
        (emc.RDM(), 0.5, lambda x: [x, 1, 0.5, 0, 1]),
        (emc.RDM(), 0.5, lambda x: [x, 0.01, 0.01, 0, 1]),
        (emc.RDM(), 3.0, lambda x: [4, x, x, 0, 1]),
    ],
)
def test_no_seam_where_a_series_takes_over(model, query, rt, values):
    rows = np.array([values(x) for x in np.geomspace(1e-7, 0.1, 25)])
    exact = [exact_races.log_and_partials(EXACT[model.name], query, rt, row) for row in rows]
    logs, partials = single(model, query, rt, rows)
    np.testing.assert_allclose(logs, [log for log, _ in exact], rtol=0, atol=1e-8)
    np.testing.assert_allclose(partials, [slopes for _, slopes in exact], rtol=1e-5, atol=1e-6)


@each_model
@each_query
@pytest.mark.parametrize("decades", [2, 6, 12])
def test_wide_ranges_stay_finite(model, query, decades):
    log, partials = single(model, query, *scattered(model, 100_000, decades, seed=0))
    assert np.isfinite(log).all()
    assert np.isfinite(partials).all()
    assert query == DENSITY or log.max() < 1e-9


@each_race
@each_query
def test_race_gradient_matches_finite_differences(model, values, query):
    table = stack(model, values)
    rt, response = np.array([0.35, 0.6, 1.5])[:, None], np.arange(len(table))
    _, partials = evaluate(model.kernel, query, rt, response, table, gradient=True)
    for index in zip(*np.nonzero(np.abs(table) > 1e-3), strict=True):
        step = np.zeros_like(table)
        step[index] = 1e-5 * table[index]
        up, down = (
            evaluate(model.kernel, query, rt, response, table + x)[0] for x in (step, -step)
        )
        slope = (up - down) / (2 * step[index])
        np.testing.assert_allclose(partials[:, :, *index], slope, rtol=1e-5, atol=1e-6)


@each_race
def test_mass_is_one_and_the_simulator_agrees(model, values):
    table = stack(model, values)
    rt = 0.1 + np.geomspace(1e-7, 1e9, 200_001)
    density = np.exp(model.logpdf(rt, np.arange(len(table))[:, None], **values))
    cdf = integrate.cumulative_simpson(density, x=rt, initial=0)
    assert cdf[:, -1].sum() == pytest.approx(1, abs=1e-6)
    survivor = np.exp(evaluate(model.kernel, SURVIVOR, rt, 0, table)[0])
    np.testing.assert_allclose(survivor, 1 - cdf.sum(axis=0), atol=1e-6)

    times, response = model.random(100_000, seed=1, **values)
    # Laid end to end, the defective distributions turn each trial into one uniform number.
    stacked = cdf + np.r_[0, np.cumsum(cdf[:-1, -1])][:, None]
    uniform = np.choose(response, [np.interp(times, rt, curve) for curve in stacked])
    assert stats.kstest(uniform, "uniform").pvalue > 0.001


@each_race
def test_edges_of_time(model, values):
    table = stack(model, {**values, "t0": 0})[:, None]
    rt = np.array([-np.inf, -0.1, 0, 1e-300, 1e-40, 1e-6, 30, 1e40, 1e300, np.inf])
    density, density_partials = single(model, DENSITY, rt, table)
    survivor, survivor_partials = single(model, SURVIVOR, rt, table)
    assert np.isfinite([density_partials, survivor_partials]).all()
    assert (density[:, [0, 1, 2, -1]] == -np.inf).all()
    assert np.isfinite([density[:, 4:8], survivor[:, 4:8]]).all()
    assert (survivor[:, :3] == 0).all()
    assert (survivor_partials[:, :3] == 0).all()
    assert (survivor[:, -1] == -np.inf).all()


@each_model
@each_query
def test_a_trial_does_not_depend_on_its_neighbours(model, query):
    rt, values = scattered(model, 400, 3, seed=2)
    together = single(model, query, rt, values)
    alone = [single(model, query, t, row) for t, row in zip(rt, values, strict=True)]
    np.testing.assert_array_equal(together[0], [log for log, _ in alone])
    moving = values != 0
    # Branches may fuse multiplications and additions differently, which moves the last bits.
    partials = np.array([slopes for _, slopes in alone])
    np.testing.assert_allclose(together[1][moving], partials[moving], rtol=1e-14)


@numba.njit
def run_deep(kernel, rt, track):
    run_race(
        kernel, DENSITY, True, len(track.scale), len(rt), pointer(rt, 0), pointer(rt, 0), track
    )


@each_race
def test_a_deep_run_equals_single_trials(model, values):
    table = stack(model, values)
    rt = np.random.default_rng(0).uniform(0.15, 2, (MAX_DEPTH, LANES))
    track = new_track(*table.shape)
    track.parameters[:] = table[..., None]
    run_deep(model.kernel.address, rt, track)
    log, partials = evaluate(model.kernel, DENSITY, rt, 0, table, gradient=True)
    np.testing.assert_allclose(track.scale[0] * np.exp(track.exponent[0]), np.exp(log), rtol=1e-12)
    np.testing.assert_allclose(track.partials.transpose(1, 3, 0, 2), partials, rtol=1e-12)


def test_lba_rates_are_truncated_one_by_one():
    log = emc.LBA().logpdf(100, 0, v=[3, 1], A=10, B=90, t0=0)
    assert np.exp(log) == pytest.approx(1.778724e-4, rel=1e-6)


def test_wald_tail_does_not_cancel():
    log, _ = single(emc.RDM(), SURVIVOR, 5, np.array([5, 1, 0, 0, 1]))
    assert log == pytest.approx(-63.48067, abs=1e-5)


@each_race
def test_an_accumulator_that_has_not_started_cannot_win(model, values):
    pair = dict(zip(model.parameter_names, stack(model, values)[:2].T, strict=True))
    pair["t0"] = np.array([0.2, 0.5])
    winner = {name: column[0] for name, column in pair.items()}
    assert model.logpdf(0.4, 0, **pair) == model.logpdf(0.4, 0, **winner) > -np.inf
    assert model.logpdf(0.4, 1, **pair) == -np.inf


def test_single_accumulators_match_scipy():
    t = np.linspace(0.05, 4, 30)
    wald = stats.invgauss(0.8**2 / (2 * 1.5), scale=(1.5 / 0.8) ** 2)
    np.testing.assert_allclose(emc.RDM().logpdf(t, 0, v=2, B=1.5, s=0.8, t0=0), wald.logpdf(t))
    lognormal = stats.lognorm(0.6, scale=np.exp(-0.4))
    np.testing.assert_allclose(emc.LNR().logpdf(t, 0, m=-0.4, s=0.6, t0=0), lognormal.logpdf(t))


def test_chance_of_missing_a_deadline():
    table = stack(emc.LNR(), dict(m=[-0.5, -0.5], s=0.5, t0=0.2))
    log, _ = evaluate(emc.LNR().kernel, SURVIVOR, 1, 0, table)
    assert np.exp(log) == pytest.approx(0.084035, abs=1e-6)


@each_race
def test_evidence_units_have_no_scale(model, values):
    named = dict(zip(model.parameter_names, stack(model, values).T, strict=True))
    scaled = named | {name: 3 * named[name] for name in model.evidence_units}
    assert model.logpdf(0.7, 1, **scaled) == pytest.approx(model.logpdf(0.7, 1, **named))
