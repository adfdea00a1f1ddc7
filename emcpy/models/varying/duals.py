"""Numbers that carry their partial derivatives, one parameter to a lane, and columns of them."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from emcpy.numerics.jit import OPTIONS, inline
from emcpy.numerics.simd import LANES, Pointer, Vec, advance, load, splat, store

#: A column holds this many values side by side, and then a block of partials for each.
ROWS = 520
COLUMN = ROWS * (1 + LANES)


class _Dual(NamedTuple):
    value: float
    slope: Vec


# Compiled code gives it arithmetic, where mypy cannot follow.
type Dual = Any
dual: Callable[[float, Vec], Dual] = _Dual


def _define(symbol: Any, both: Any, left: Any, right: Any) -> None:
    """Give an operator its rules for two duals, and for a dual on the left or the right only."""
    rules = {(True, True): both, (True, False): left, (False, True): right}

    @overload(symbol, jit_options={**OPTIONS, "forceinline": True})
    def choose(x, y):  # type: ignore[no-untyped-def]
        return rules.get(tuple(getattr(z, "instance_class", None) is _Dual for z in (x, y)))


_define(
    operator.add,
    lambda x, y: dual(x.value + y.value, x.slope + y.slope),
    lambda x, y: dual(x.value + y, x.slope),
    lambda x, y: dual(x + y.value, y.slope),
)
_define(
    operator.sub,
    lambda x, y: dual(x.value - y.value, x.slope - y.slope),
    lambda x, y: dual(x.value - y, x.slope),
    lambda x, y: dual(x - y.value, -y.slope),
)
_define(
    operator.mul,
    lambda x, y: dual(x.value * y.value, x.slope * y.value + y.slope * x.value),
    lambda x, y: dual(x.value * y, x.slope * y),
    lambda x, y: dual(x * y.value, y.slope * x),
)


@inline
def constant(value: float) -> Dual:
    return dual(value, splat(0.0))


@inline
def reciprocal(x: Dual) -> Dual:
    inverse = 1.0 / x.value
    return dual(inverse, x.slope * inverse * -inverse)


@inline
def exp(x: Dual) -> Dual:
    value = math.exp(x.value)
    return dual(value, x.slope * value)


@inline
def log(x: Dual) -> Dual:
    return dual(math.log(x.value), x.slope * (1.0 / x.value))


@inline
def logistic(x: Dual) -> Dual:
    value = 1.0 / (1.0 + math.exp(-x.value))
    return dual(value, x.slope * (value * (1.0 - value)))


@inline
def column(memory: Pointer, index: int) -> Pointer:
    return advance(memory, index * COLUMN)


@inline
def slopes(entries: Pointer) -> Pointer:
    return advance(entries, ROWS)


@inline
def get(entries: Pointer, row: int) -> Dual:
    return dual(entries[row], load(slopes(entries), row))


@inline
def put(entries: Pointer, row: int, x: Dual) -> None:
    entries[row] = x.value
    store(slopes(entries), row, x.slope)
