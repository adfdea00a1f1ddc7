import numba
import numpy as np

from emcpy.numerics.elementary import exp, log
from emcpy.numerics.simd import LANES, load, store


@numba.njit
def exp_and_log(x):
    out = np.empty((2, len(x)))
    for block in range(len(x) // LANES):
        store(out[0], block, exp(load(x, block)))
        store(out[1], block, log(load(x, block)))
    return out


def test_exp_and_log_match_numpy():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-700, 700, 8000), rng.normal(0, 1e-3, 8000)])
    np.testing.assert_allclose(exp_and_log(x)[0], np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(exp_and_log(np.exp(x))[1], np.log(np.exp(x)), rtol=1e-15)


def test_edges():
    x = np.array([-np.inf, -800, 0, 1, 800, np.inf, np.nan, np.nan])
    exps, logs = exp_and_log(x)
    np.testing.assert_allclose(exps, [0, 0, 1, np.e, np.inf, np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(logs[[2, 3, 6]], [-np.inf, 0, np.nan])
