"""The probability of reaching 0 later than a given time, when neither drift nor start varies."""

import math

from emcpy.models.ddm.process import Dual, Process
from emcpy.models.ddm.series import DECAY, half_turn
from emcpy.numerics.elementary import exp
from emcpy.numerics.jit import inline
from emcpy.numerics.simd import Vec, any_lane, polynomial, splat, where

#: Before this time, the terms of the sine series can cancel to fewer than ten digits.
LATE = 0.05

_SINHC = tuple(1.0 / math.factorial(2 * n + 1) for n in range(7))
_SINHC_SLOPE = tuple((2 * n + 2) / math.factorial(2 * n + 3) for n in range(7))


@inline
def late_tail(process: Process, time: Vec) -> tuple[Vec, Dual]:
    """The sine series integrated term by term, as (level, the tail in units of exp(level))."""
    drift, start = process.drift, process.start
    sine, cosine = half_turn(start)
    twice = 2.0 * cosine
    q = exp(-DECAY * time)
    weight, ratio = splat(math.pi), q * q * q
    last_sine, last_cosine = splat(0.0), splat(1.0)
    value = density = by_rate = by_start = splat(0.0)
    k = 1.0
    while any_lane(weight > 1e-18):
        weight = where(weight > 1e-18, weight, 0.0)
        duration = 1.0 / (0.5 * drift * drift + DECAY * k * k)
        term = k * weight * sine
        density += term
        value += term * duration
        by_rate -= term * duration * duration
        by_start += math.pi * k * k * weight * cosine * duration
        last_sine, sine = sine, twice * sine - last_sine
        last_cosine, cosine = cosine, twice * cosine - last_cosine
        weight, ratio, k = weight * ratio, ratio * q * q, k + 1.0
    position = start + drift * time
    level = -0.5 * drift * (start + position) - DECAY * time
    zero = splat(0.0)
    by_drift = drift * by_rate - position * value
    return level, Dual(value, -density, by_drift, zero, by_start - drift * value, zero)


@inline
def _damped_sinhc(x: Vec) -> tuple[Vec, Vec]:
    """exp(-x) sinh(x) / x for x >= 0, and the derivative of its logarithm."""
    damping, small = exp(-x), x < 0.3
    series = polynomial(x * x, _SINHC)
    rest = 1.0 - damping * damping
    slope = where(
        small, x * polynomial(x * x, _SINHC_SLOPE) / series, (2.0 - rest) / rest - 1.0 / x
    )
    return where(small, damping * series, 0.5 * rest / x), slope - 1.0


@inline
def response_probability(process: Process) -> tuple[Vec, Dual]:
    """exp(-drift start) sinh(drift (1 - start)) / sinh(drift), in the form of `late_tail`."""
    drift, start = process.drift, process.start
    speed, rest = abs(drift), 1.0 - start
    above, above_slope = _damped_sinhc(speed * rest)
    below, below_slope = _damped_sinhc(speed)
    value = rest * above / below
    by_drift = where(drift < 0.0, -1.0, 1.0) * (rest * above_slope - below_slope - start) - start
    by_start = -value * (drift + speed + speed * above_slope) - above / below
    zero = splat(0.0)
    return -start * (drift + speed), Dual(value, zero, value * by_drift, zero, by_start, zero)
