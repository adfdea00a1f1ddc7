"""The first-passage density from one start point, averaged over drift in closed form.

It is the density without drift, times a factor that holds all dependence on drift. The first has
two series: a sum over mirror images of the start point, which converges quickly at small times,
and a sine series, which does at large times.
"""

import math

from emcpy.models.ddm.process import Dual, Process
from emcpy.numerics.elementary import exp
from emcpy.numerics.jit import inline
from emcpy.numerics.simd import Vec, any_lane, minimum, polynomial, splat, sqrt, where

# Where the series change over. Both are good to 1e-13 here, so the join is smooth.
_LARGE_TIME = 0.35
#: The decay rate of the slowest sine term.
DECAY = math.pi**2 / 2

_SINE = tuple((-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(10))


@inline
def half_turn(start: Vec) -> tuple[Vec, Vec]:
    """The sine and cosine of `pi * start`, for a start in [0, 1]."""
    near, off_centre = minimum(start, 1.0 - start), 0.5 - start
    return (
        near * polynomial(near * near, _SINE),
        off_centre * polynomial(off_centre * off_centre, _SINE),
    )


@inline
def sine_series(q: Vec, sine: Vec, cosine: Vec) -> tuple[Vec, Vec, Vec]:
    """The sum of k q^(k² - 1) sin(k pi start), where q = exp(-DECAY time).

    Also gives the partials by time and by start of q times that sum, divided by q.
    """
    q3 = q * q * q
    q8 = q3 * q3 * (q * q)
    q15 = q8 * q3 * (q3 * q)
    twice = 2.0 * cosine
    sine2, cosine2 = twice * sine, twice * cosine - 1.0
    sine3, cosine3 = twice * sine2 - sine, twice * cosine2 - cosine
    sine4, cosine4 = twice * sine3 - sine2, twice * cosine3 - cosine2
    return (
        sine + q3 * (2.0 * sine2) + q8 * (3.0 * sine3) + q15 * (4.0 * sine4),
        -DECAY * (sine + q3 * (8.0 * sine2) + q8 * (27.0 * sine3) + q15 * (64.0 * sine4)),
        math.pi * (cosine + q3 * (4.0 * cosine2) + q8 * (9.0 * cosine3) + q15 * (16.0 * cosine4)),
    )


@inline
def _image_series(start: Vec, rate: Vec, far: Vec) -> tuple[Vec, Vec, Vec]:
    """The sum of x exp((start² - x²) / (2 time)) over the five nearest images x = start + 2k.

    `rate` is 1 / time and `far` is the exponential for k = -1. Partials are as for `sine_series`.
    """
    near = exp(-2.0 * (1.0 + start) * rate)
    both = far * near
    weights = (far, near, both * far * far, both * near * near)
    shifts = (-2.0, 2.0, -4.0, 4.0)
    sum0, sum1, sum2, sum3 = splat(1.0), start, start * start, start * start * start
    for k in range(4):
        image = start + shifts[k]
        square = image * image
        sum0 += weights[k]
        sum1 += weights[k] * image
        sum2 += weights[k] * square
        sum3 += weights[k] * (square * image)
    return sum1, rate * (0.5 * rate * sum3 - 1.5 * sum1), sum0 - rate * sum2


@inline
def drift_factor(process: Process, start: Vec, time: Vec, shrink: Vec) -> Dual:
    """The drift factor is exp(value) sqrt(shrink), where shrink = 1 / (1 + variance * time).

    The partials are those of the whole factor's logarithm.
    """
    drift, variance = process.drift, process.variance
    pull = variance * start - drift
    position = (start + drift * time) * shrink
    by_start = pull * shrink
    return Dual(
        0.5 * (by_start * start - drift * position),
        -0.5 * (by_start * by_start + variance * shrink),
        -position,
        0.5 * (position * position - time * shrink),
        by_start,
        splat(0.0),
    )


@inline
def point_density(
    process: Process, start: Vec, turn: tuple[Vec, Vec], time: Vec
) -> tuple[Vec, Vec, Dual]:
    """The density at a positive time as (scale, exponent, the density's Dual over the density).

    `turn` is `half_turn(start)`, which callers can reuse across times.
    """
    widening = 1.0 + process.variance * time
    inverse = 1.0 / (time * widening)
    rate, shrink = inverse * widening, inverse * time
    small = time < _LARGE_TIME
    # Each lane uses one series, so the two can share an exponential.
    ratio = exp(where(small, -2.0 * (1.0 - start) * rate, -DECAY * time))
    total, by_time, by_start = sine_series(ratio, turn[0], turn[1])
    if any_lane(small):
        images = _image_series(start, rate, ratio)
        total = where(small, images[0], total)
        by_time = where(small, images[1], by_time)
        by_start = where(small, images[2], by_start)

    factor = drift_factor(process, start, time, shrink)
    # The nearest image's exponent and the factor's can all but cancel, so they go in as one square.
    position = start + process.drift * time
    exponent = where(small, -0.5 * position * position * inverse, factor.value - DECAY * time)
    front = sqrt(shrink * where(small, rate * rate * rate * (0.5 / math.pi), math.pi**2))
    # Rounding can leave nothing of the sum when the start all but touches a boundary.
    vanishes = total < 1e-200
    per_total = where(vanishes, 0.0, 1.0 / total)
    relative = Dual(
        splat(1.0),
        factor.time + by_time * per_total,
        factor.drift,
        factor.variance,
        factor.start + by_start * per_total,
        factor.reach,
    )
    return where(vanishes, 0.0, front * total), exponent, relative
