"""`exp` and `log` on lanes, without the library calls that would work one lane at a time."""

import math

from emcpy.numerics.jit import inline
from emcpy.numerics.simd import (
    Vec,
    binary_exponent,
    maximum,
    minimum,
    polynomial,
    power_of_two,
    rint,
    where,
)

_LOG_2 = math.log(2.0)
# log 2 in two parts, the first so short that its whole multiples are exact.
_LOG_2_HIGH = 0.693145751953125
_LOG_2_LOW = 1.4286068203094173e-06
_ROOT_2 = math.sqrt(2.0)
_SMALLEST = 2.0**-1022
_LARGEST = 2.0**1022
_EXP_SERIES = tuple(1.0 / math.factorial(n) for n in range(13))
_ATANH_SERIES = tuple(2.0 / (2 * n + 1) for n in range(10))


@inline
def exp(x: Vec) -> Vec:
    """Relative error below 1e-15. Gives 0 below about -708.7, and infinity above 709.4."""
    x = minimum(maximum(x, -709.0), 710.0)
    n = rint(x * (1.0 / _LOG_2))
    return polynomial(x - n * _LOG_2_HIGH - n * _LOG_2_LOW, _EXP_SERIES) * power_of_two(n)


@inline
def log(x: Vec) -> Vec:
    """Relative error below 1e-15. Gives -inf for anything below the smallest normal number."""
    n = binary_exponent(minimum(x * _ROOT_2, _LARGEST))
    mantissa = x * power_of_two(-n)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = n * _LOG_2 + ratio * polynomial(ratio * ratio, _ATANH_SERIES)
    return where(x < _SMALLEST, -math.inf, value)
