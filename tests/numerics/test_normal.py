import mpmath as mp
import numba
import numpy as np

from emcpy.numerics.normal import mills, mills_and_loss
from emcpy.numerics.simd import LANES, load, store


@numba.njit
def ratio_and_loss(z):
    out = np.empty((2, len(z)))
    for block in range(len(z) // LANES):
        store(out[0], block, mills(load(z, block)))
        store(out[1], block, mills_and_loss(load(z, block))[1])
    return out


def test_matches_mpmath_far_into_the_tail():
    z = np.concatenate([np.linspace(0, 12, 400), np.geomspace(12, 1e12, 160)])
    with mp.workdps(100):
        exact = [mp.ncdf(-x) / mp.npdf(x) for x in z]
        exact_loss = [1 - x * r for x, r in zip(z, exact, strict=True)]
    ratio, loss = ratio_and_loss(z)
    np.testing.assert_allclose(ratio, np.array(exact, dtype=float), rtol=1e-14)
    np.testing.assert_allclose(loss, np.array(exact_loss, dtype=float), rtol=1e-12)


def test_infinity_and_nan():
    ratio, loss = ratio_and_loss(np.array([np.inf, np.nan, 1e300, 1e100] * 2))
    np.testing.assert_allclose(ratio[:4], [0, np.nan, 1e-300, 1e-100], rtol=1e-14)
    np.testing.assert_allclose(loss[:4], [0, np.nan, 0, 1e-200], rtol=1e-12)
