"""The upper tail of the standard normal, relative to its density φ, so that it never underflows."""

import math

from emcpy.numerics.jit import inline
from emcpy.numerics.simd import Vec, polynomial

ROOT_TWO_PI = math.sqrt(2 * math.pi)

# With u = 1 / (z + c), Mills' ratio is u + c u² + u³ W(1 - 2 c u). These are the coefficients of W,
# interpolated at 20 Chebyshev nodes. The first two terms stay apart so that `1 - z * ratio` can be
# expanded without cancelling.
_C = 4.5
_W = (
    33.463953142240854,
    -22.568038312508758,
    12.046300937893033,
    -4.736483664953928,
    1.0955077651973977,
    0.05037046496523547,
    -0.1372174844904052,
    0.03027162038611794,
    0.011424187528742072,
    -0.006127204780969754,
    -0.0009293598490352495,
    0.0010318467533258632,
    0.00010196855256331366,
    -0.00017638342586313779,
    -1.9411544357871128e-05,
    3.0469541809155683e-05,
    4.155494671832321e-06,
    -4.656533966497501e-06,
    -5.195862300686579e-07,
    4.391196317278809e-07,
)


@inline
def mills(z: Vec) -> Vec:
    """Φ(-z) / φ(z) for z from 0 to infinity, with relative error below 1e-14."""
    return mills_and_loss(z)[0]


@inline
def mills_and_loss(z: Vec) -> tuple[Vec, Vec]:
    """Mills' ratio, and `1 - z * mills(z)` with relative error below 1e-12.

    The second is minus the derivative of the first. Times φ(z), it is the normal loss function:
    the integral of Φ(-x) from z to infinity.
    """
    u = 1.0 / (z + _C)
    w = polynomial(1.0 - (2 * _C) * u, _W)
    square = u * u
    return u + square * (_C + u * w), square * (_C * _C - (1.0 - _C * u) * w)
