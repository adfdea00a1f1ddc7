"""Means over a uniform start point, which the LBA and the RDM share.

In both, an accumulator's position at time t is normal. In units of its standard deviation, the
distance to threshold w is uniform on [near, near + width], and z = z0 + w is the threshold's
z-score, where z0 is the start's. A mean over w is a difference of antiderivatives, unless the range
is so narrow that the difference would cancel: then it comes from values and slopes at the two ends.
"""

from typing import NamedTuple

from emcpy.numerics.elementary import exp
from emcpy.numerics.jit import inline
from emcpy.numerics.normal import ROOT_TWO_PI, mills_and_loss
from emcpy.numerics.simd import Mask, Vec, any_lane, maximum, minimum, where

# Both ways of taking a mean have a relative error of about 1e-9 here, at worst.
_NARROW = 0.005


class Span(NamedTuple):
    """The start range at one time, in standard units."""

    z0: Vec
    near: Vec
    width: Vec
    per_width: Vec  # 1 / width


class End(NamedTuple):
    """The normal curve at one z. All but `z` are in units of φ at some reference point."""

    z: Vec
    height: Vec  # φ(z)
    tail: Vec  # Φ(z), less 1 where z >= 0
    loss: Vec  # the integral of `tail` from -infinity


class Mean(NamedTuple):
    """A mean over the start range, and its partial derivatives in the same units."""

    value: Vec
    by_z0: Vec
    by_near: Vec
    by_width: Vec


@inline
def end_at(z: Vec, height: Vec) -> End:
    ratio, loss = mills_and_loss(abs(z))
    return End(z, height, height * where(z < 0.0, ratio, -ratio), height * loss)


@inline
def relative_height(reference: Vec, offset: Vec) -> Vec:
    """φ(reference + offset) / φ(reference)."""
    return exp(offset * (-0.5 * offset - reference))


@inline
def is_narrow(span: Span) -> Mask:
    return span.width * maximum(abs(span.z0 + span.near), 1.0) < _NARROW


@inline
def share_above_zero(span: Span) -> Vec:
    """The part of a wide range in which z >= 0."""
    z1 = span.z0 + span.near
    return where(z1 < 0.0, maximum(z1 + span.width, 0.0) * span.per_width, 1.0)


@inline
def hermite_mean(width: Vec, first: Vec, last: Vec, first_slope: Vec, last_slope: Vec) -> Vec:
    """The mean of the cubic with these values and slopes at the ends of a range."""
    return 0.5 * (first + last) + width * (1 / 12) * (first_slope - last_slope)


@inline
def narrow_mean(width: Vec, first: tuple[Vec, ...], last: tuple[Vec, ...], by_z0: Vec) -> Mean:
    """A mean from a function and its first two derivatives at each end."""
    value = hermite_mean(width, first[0], last[0], first[1], last[1])
    by_near = hermite_mean(width, first[1], last[1], first[2], last[2])
    by_width = 0.15 * first[1] + 0.35 * last[1] + width * ((1 / 30) * first[2] - 0.05 * last[2])
    return Mean(value, by_z0, by_near, by_width)


@inline
def choose(mask: Mask, yes: Mean, no: Mean) -> Mean:
    return Mean(
        where(mask, yes.value, no.value),
        where(mask, yes.by_z0, no.by_z0),
        where(mask, yes.by_near, no.by_near),
        where(mask, yes.by_width, no.by_width),
    )


@inline
def crossing_rate(span: Span) -> tuple[Mean, Vec]:
    """The mean of w φ(z), in units of φ(max(z0, 0)) times exp of the second result.

    Divided by t, this is the density of the LBA (before truncation) and of the RDM alike.
    """
    z0, w1, width, per_width = span
    z1, w2 = z0 + w1, w1 + width
    # The reference is the highest point of the curve within the range.
    to_peak = minimum(maximum(-z1, 0.0), width)
    peak = z1 + to_peak
    exponent = -0.5 * (w1 + to_peak + minimum(z0, 0.0)) * (peak + maximum(z0, 0.0))
    if not any_lane(width > 0.0):
        slope = 1.0 - w1 * z1
        return Mean(w1, -w1 * z1, slope, 0.5 * slope), exponent

    one = end_at(z1, relative_height(peak, -to_peak))
    two = end_at(z1 + width, relative_height(peak, width - to_peak))
    step = where((one.z < 0.0) & (two.z >= 0.0), ROOT_TWO_PI, 0.0)
    value = (one.loss - two.loss + w2 * two.tail - w1 * one.tail - z0 * step) * per_width
    by_near = (w2 * two.height - w1 * one.height) * per_width
    by_z0 = by_near - (two.tail - one.tail + step) * per_width
    mean = Mean(value, by_z0, by_near, (w2 * two.height - value) * per_width)

    narrow = is_narrow(span)
    if any_lane(narrow):
        first, last = _rate_at(w1, one), _rate_at(w2, two)
        by_z0 = hermite_mean(width, first[3], last[3], first[4], last[4])
        mean = choose(narrow, narrow_mean(width, first, last, by_z0), mean)
    return mean, exponent


@inline
def _rate_at(w: Vec, end: End) -> tuple[Vec, ...]:
    """w φ(z) and two derivatives in w, then its derivative in z0 and that one's in w."""
    z, height = end.z, end.height
    slope = 1.0 - w * z
    mixed = -(w + z * slope) * height
    return w * height, slope * height, mixed - z * height, -w * z * height, mixed
