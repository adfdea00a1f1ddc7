"""PyTensor's common scalar operations on lanes. Booleans and integers are held as doubles."""

import math

from emcpy.numerics import elementary
from emcpy.numerics.elementary import exp
from emcpy.numerics.jit import inline
from emcpy.numerics.normal import mills
from emcpy.numerics.simd import Vec, rint, where

#: Source code by the name of an operation's class.
VARIADIC = {"Add": " + ", "Mul": " * "}
SOURCE = {
    "Sub": "{0} - {1}",
    "TrueDiv": "{0} / {1}",
    "Neg": "-{0}",
    "Abs": "abs({0})",
    "Reciprocal": "1.0 / {0}",
    "Sqr": "{0} * {0}",
    "Sqrt": "sqrt({0})",
    "Pow": "power({0}, {1})",
    "Exp": "exp({0})",
    "Expm1": "expm1({0})",
    "Log": "log({0})",
    "Log1p": "log1p({0})",
    "Log1mexp": "where({0} < -1.0, log1p(-exp({0})), log(-expm1({0})))",
    "Softplus": "maximum({0}, 0.0) + log1p(exp(-abs({0})))",
    "Sigmoid": "1.0 / (1.0 + exp(-{0}))",
    "Erfc": "erfc({0})",
    "Erfcx": "erfcx({0})",
    "Maximum": "maximum({0}, {1})",
    "Minimum": "minimum({0}, {1})",
    "Switch": "where({0} == 0.0, {2}, {1})",
    "Second": "{1}",
    "Identity": "{0}",
    "LT": "where({0} < {1}, 1.0, 0.0)",
    "LE": "where({0} <= {1}, 1.0, 0.0)",
    "GT": "where({0} > {1}, 1.0, 0.0)",
    "GE": "where({0} >= {1}, 1.0, 0.0)",
    "EQ": "where({0} == {1}, 1.0, 0.0)",
    "NEQ": "where({0} == {1}, 0.0, 1.0)",
    "IsInf": "where(abs({0}) == inf, 1.0, 0.0)",
    "IsNan": "where({0} == {0}, 0.0, 1.0)",
}
#: Operations that are this simple only when their result has the given type.
TYPED_SOURCE = {
    ("Cast", "float64"): "{0}",
    ("AND", "bool"): "{0} * {1}",
    ("OR", "bool"): "maximum({0}, {1})",
    ("Invert", "bool"): "1.0 - {0}",
}

_ROOT_2 = math.sqrt(2.0)
_ROOT_2_OVER_PI = math.sqrt(2.0 / math.pi)


@inline
def log(x: Vec) -> Vec:
    """-inf below 0, so that a probability which rounding has made negative counts as 0."""
    return where(x == math.inf, x, elementary.log(x))


@inline
def log1p(x: Vec) -> Vec:
    rounded = 1.0 + x
    return log(rounded) + where(abs(x) < 0.5, (x - (rounded - 1.0)) / rounded, 0.0)


@inline
def expm1(x: Vec) -> Vec:
    power = exp(x)
    return power - 1.0 + where(abs(x) < 0.5, (x - log(power)) * power, 0.0)


@inline
def power(x: Vec, y: Vec) -> Vec:
    size = where(y == 0.0, 1.0, exp(y * log(abs(x))))
    signed = where(rint(0.5 * y) == 0.5 * y, size, where(rint(y) == y, -size, math.nan))
    return where(x < 0.0, signed, size)


@inline
def erfc(x: Vec) -> Vec:
    tail = exp(-x * x) * _upper_erfcx(x)
    return where(x < 0.0, 2.0 - tail, tail)


@inline
def erfcx(x: Vec) -> Vec:
    return where(x < 0.0, 2.0 * exp(x * x) - _upper_erfcx(x), _upper_erfcx(x))


@inline
def _upper_erfcx(x: Vec) -> Vec:
    return _ROOT_2_OVER_PI * mills(_ROOT_2 * abs(x))


@inline
def finite(x: Vec) -> Vec:
    """Zero in place of NaN and infinities."""
    return where(abs(x) < math.inf, x, 0.0)
