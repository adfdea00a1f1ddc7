"""The diffusion in standard form, which every part of the kernel works in.

Evidence is measured in boundary separations, from the boundary that gives the response, and time in
units of (a / s)². That leaves unit noise between boundaries at 0 and 1.
"""

from typing import NamedTuple

from emcpy.numerics.jit import inline
from emcpy.numerics.simd import Mask, Vec, splat, where

#: Outside these times the density counts as zero, which keeps their powers in range.
EARLIEST = 1e-30
LATEST = 1e30


class Process(NamedTuple):
    drift: Vec  # mean drift, positive away from the boundary at 0
    variance: Vec  # of the drift across trials
    start: Vec
    reach: Vec  # start points are uniform within this distance of `start`


class Dual(NamedTuple):
    """A value with its partial derivatives by time and by each field of a `Process`."""

    value: Vec
    time: Vec
    drift: Vec
    variance: Vec
    start: Vec
    reach: Vec


@inline
def nothing() -> Dual:
    zero = splat(0.0)
    return Dual(zero, zero, zero, zero, zero, zero)


@inline
def add(total: Dual, weight: Vec, term: Dual) -> Dual:
    """`total + weight * term`, for a constant weight and a finite term."""
    return Dual(
        total.value + weight * term.value,
        total.time + weight * term.time,
        total.drift + weight * term.drift,
        total.variance + weight * term.variance,
        total.start + weight * term.start,
        total.reach + weight * term.reach,
    )


@inline
def merge(mask: Mask, yes: Dual, no: Dual) -> Dual:
    return Dual(
        where(mask, yes.value, no.value),
        where(mask, yes.time, no.time),
        where(mask, yes.drift, no.drift),
        where(mask, yes.variance, no.variance),
        where(mask, yes.start, no.start),
        where(mask, yes.reach, no.reach),
    )
