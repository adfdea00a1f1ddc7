import numpy as np
import pytest
from scipy import stats

from emcpy.studies.ranks import thinned_ranks
from emcpy.studies.uniformity import POINTS, band, ecdf_counts, p_values


@pytest.mark.parametrize(("n", "level"), [(20, 0.2), (200, 0.05), (200, 0.01)])
def test_uniform_samples_leave_the_band_as_often_as_stated(n, level):
    counts = ecdf_counts(np.random.default_rng(1).random((n, 10_000)))
    lower, upper = band(n, level)
    share = ((counts < lower) | (counts > upper)).any(axis=1).mean()
    assert share == pytest.approx(level, abs=3 * np.sqrt(level / 10_000) + 0.05 * level)


def test_p_values_agree_with_the_band():
    values = np.random.default_rng(2).random((60, 150)) ** 1.3
    counts, (lower, upper) = ecdf_counts(values), band(60, 0.05)
    outside = ((counts < lower) | (counts > upper)).any(axis=1)
    assert 20 < outside.sum() < 130
    np.testing.assert_array_equal(p_values(values) <= 0.05, outside)


def test_extreme_p_values_are_exact():
    # Only all values in the first interval, or all in the last, are this extreme.
    assert p_values(np.full((30, 1), 0.001))[0] == pytest.approx(
        2 * POINTS[0] ** 30, rel=1e-8, abs=0
    )


def test_ranks_among_correlated_draws_are_uniform():
    rng, phi = np.random.default_rng(3), 0.9
    draws = rng.standard_normal((2, 800, 1500))
    for t in range(1, 800):
        draws[:, t] = phi * draws[:, t - 1] + np.sqrt(1 - phi**2) * draws[:, t]
    ranks = thinned_ranks(draws, rng.standard_normal(1500), rng)
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_ties_and_few_draws_give_uniform_ranks():
    rng = np.random.default_rng(4)
    draws, true = rng.integers(3, size=(1, 5, 3000)) * 1.0, rng.integers(3, size=3000)
    assert stats.kstest(thinned_ranks(draws, true, rng), "uniform").pvalue > 0.01


def test_a_frozen_chain_gives_extreme_ranks():
    rng = np.random.default_rng(5)
    ranks = thinned_ranks(np.zeros((2, 500, 100)), rng.standard_normal(100), rng)
    assert (np.abs(ranks - 0.5) > 0.48).all()
