import numpy as np
import pytest
from scipy import stats

from emcpy.plots import statistics


def test_quantiles_match_numpy_and_skip_what_has_no_time():
    rng, probs = np.random.default_rng(1), np.array([0, 0.1, 0.5, 0.9, 1])
    group, rt = rng.integers(-1, 300, 3000), rng.lognormal(size=3000)
    rt[::7] = np.nan
    found = statistics.quantiles(group, rt, 301, probs, fewest=5)
    for g in range(301):
        times = rt[(group == g) & ~np.isnan(rt)]
        expected = np.quantile(times, probs) if len(times) >= 5 else np.full(5, np.nan)
        np.testing.assert_allclose(found[g], expected)


@pytest.mark.filterwarnings("error")
def test_infinite_times_are_the_slowest():
    rt = np.array([1, np.inf, 2, np.inf, 3])
    found = statistics.quantiles(np.zeros(5, int), rt, 1, np.array([0.25, 0.5, 0.9]))
    assert found.tolist() == [[2, 3, np.inf]]


def test_an_interval_needs_half_of_the_draws():
    draws = np.tile(np.arange(101.0)[:, None], 3)
    draws[61:, 1] = draws[41:, 2] = np.nan
    expected = [[50, 30, np.nan], [5, 3, np.nan], [95, 57, np.nan]]
    np.testing.assert_allclose(statistics.interval(draws, 0.9), expected)


def test_bins_by_speed_are_equally_full():
    group = np.array([0, 0, 0, 0, 0, 1, -1])
    rt = np.array([4, 1, np.nan, 3, 2, 1, 9])
    time, score = statistics.means_by_speed(group, rt, np.array([1.0, 0, 1, 1, 1, 1, 1]), 2, 2)
    np.testing.assert_array_equal(time, [[1.5, 3.5], [np.nan] * 2])
    np.testing.assert_array_equal(score, [[0.5, 1], [np.nan] * 2])


@pytest.mark.parametrize("law", [stats.norm(), stats.halfnorm(), stats.uniform()])
def test_a_density_is_right_up_to_a_bound(law):
    draws = law.rvs(200_000, random_state=1)
    points, heights = statistics.density(draws, -2, 2, prior=draws)
    np.testing.assert_allclose(heights, law.pdf(points), atol=0.06)
