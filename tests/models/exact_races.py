"""One accumulator's density and survivor in their textbook forms, for mpmath to evaluate.

These forms cancel badly, so they need many digits.
"""

import mpmath as mp
from mpmath import ncdf, npdf

from emcpy.models.kernel import DENSITY


def lba(query, rt, v, sv, B, A, t0):
    t = rt - t0
    z0, z1, z2 = -v / sv, (B / t - v) / sv, ((B + A) / t - v) / sv
    # Φ(z) less a constant, from whichever tail is small.
    side = -1 if (z1 if query == DENSITY else z0) > 0 else 1
    p0, p1, p2 = (side * ncdf(side * z) for z in (z0, z1, z2))
    if query == DENSITY and A == 0:
        value = B * npdf(z1) / (sv * t**2)
    elif query == DENSITY:
        value = (v * (p2 - p1) + sv * (npdf(z1) - npdf(z2))) / A
    elif A == 0:
        value = p1 - p0
    else:
        value = (z2 * p2 + npdf(z2) - z1 * p1 - npdf(z1)) * t * sv / A - p0
    return value / ncdf(-z0)


def rdm(query, rt, v, B, A, t0, s):
    t, v, B, A = rt - t0, v / s, B / s, A / s
    root = mp.sqrt(t)
    if query == DENSITY:
        return lba(DENSITY, t, v, 1 / root, B, A, 0) * ncdf(v * root)

    def z(x):
        return x / root - v * root

    def image(x):
        return mp.exp(2 * v * x) * ncdf(-x / root - v * root)

    def antiderivative(x):
        return root * (z(x) * ncdf(z(x)) + npdf(z(x))) - (image(x) + ncdf(z(x))) / (2 * v)

    if A == 0:
        return ncdf(z(B)) - image(B)
    return (antiderivative(B + A) - antiderivative(B)) / A


def lnr(query, rt, m, s, t0):
    z = (mp.log(rt - t0) - m) / s
    return npdf(z) / (s * (rt - t0)) if query == DENSITY else ncdf(-z)


def log_and_partials(function, query, rt, values):
    """The logarithm, and its forward differences in each parameter."""
    with mp.workdps(150):
        rt, values, step = mp.mpf(rt), [mp.mpf(x) for x in values], mp.mpf(10) ** -45
        log = mp.log(function(query, rt, *values))
        moved = [[x + step * (i == p) for i, x in enumerate(values)] for p in range(len(values))]
        partials = [(mp.log(function(query, rt, *point)) - log) / step for point in moved]
        return float(log), [float(x) for x in partials]
