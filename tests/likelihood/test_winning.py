"""A race's chance of one winner, which is the likelihood of a no-go trial."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

import emcpy as emc
from emcpy.likelihood.likelihood import Likelihood
from tests.likelihood.cases import model

OMISSION = pd.DataFrame({"subjects": "1", "R": [None], "rt": np.nan})


def chance_of_first(race, n=2):
    """Gives the chance and its log's slopes, from values as [row, parameter, accumulator]."""
    names = race.parameter_names
    design = emc.Design(
        race,
        [f"{name} ~ 0 + lR" for name in names],
        responses=list(range(n)),
        transform=dict.fromkeys(names, "identity"),
        nogo=0,
    )
    likelihood = Likelihood(design.bind(OMISSION))

    def chance(values):
        rows = np.reshape(values, (len(values), -1))
        logs, slopes = likelihood.rows(np.zeros(len(rows), int), rows, gradient=True)
        return np.exp(logs), slopes.reshape(np.shape(values))

    return chance


def test_narrow_and_heavy_tailed_lognormals_match_the_closed_form():
    rng = np.random.default_rng(0)
    s = 10 ** rng.uniform(-3, 0.7, (2000, 2))
    spread, z = np.hypot(*s.T), rng.uniform(-5, 5, 2000)
    m = rng.normal(-1, 1.5, (2000, 1)) + np.outer(z * spread, [-0.5, 0.5])
    found, slopes = chance_of_first(emc.LNR())(np.stack([m, s, np.full_like(m, 0.2)], axis=1))
    np.testing.assert_allclose(found, stats.norm.cdf(z), rtol=1e-6, atol=1e-11)
    np.testing.assert_allclose(slopes[:, 0, 1] * spread * found, stats.norm.pdf(z), atol=1e-6)


def test_a_later_onset_matches_quadrature():
    rng = np.random.default_rng(1)
    values = rng.uniform([[-2], [0.05], [0.1]], [[0.5], [2], [0.8]], (25, 3, 3))
    for found, (m, s, t0) in zip(chance_of_first(emc.LNR(), 3)(values)[0], values, strict=True):

        def wins(z, m=m, s=s, t0=t0):
            time = t0[0] + np.exp(m[0] + s[0] * z)
            with np.errstate(divide="ignore"):
                rivals = (m[1:] - np.log(np.maximum(time - t0[1:], 0))) / s[1:]
            return stats.norm.pdf(z) * stats.norm.cdf(rivals).prod()

        expected = integrate.quad(wins, -8, 8, epsabs=1e-10, limit=200)[0]
        assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("race", [emc.LBA(), emc.RDM(), emc.LNR()], ids=lambda race: race.name)
def test_the_winners_chances_sum_to_one_over_wide_ranges(race):
    rng = np.random.default_rng(2)
    values = 10 ** rng.uniform(-2, 1, (500, len(race.parameters), 3))
    if race.name != "RDM":
        values[:, 0] *= rng.choice([-0.3, 1], (500, 3))
    chance = chance_of_first(race, 3)
    total = sum(chance(np.roll(values, k, axis=-1))[0] for k in range(3))
    np.testing.assert_allclose(total, 1, atol=1e-6)


def test_a_density_that_jumps_at_its_onset_has_the_right_slope():
    found, slopes = chance_of_first(model("exponential race"))([[[2.0, 3.0], [0.5, 0.2]]])
    assert found.item() == pytest.approx(np.exp(-3 * 0.3) * 2 / 5, rel=1e-8)
    np.testing.assert_allclose(slopes[0], [[1 / 2 - 1 / 5, -0.3 - 1 / 5], [-3, 3]], rtol=1e-7)


def test_a_density_that_is_infinite_at_its_onset():
    weibull = emc.CustomRace(
        {"rate": "exp"},
        lambda t, rate: pt.log(0.5 * rate / pt.sqrt(t)) - rate * pt.sqrt(t),
        lambda t, rate: -rate * pt.sqrt(t),
    )
    assert chance_of_first(weibull)([[[2.0, 3.0], [0.2, 0.2]]])[0].item() == pytest.approx(0.4)
