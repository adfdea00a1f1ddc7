"""Arrays of differentiable scalars, which NumPy's operators combine into a graph.

Equal results share one node and constants fold, so a design costs what its distinct cells cost,
whether it was written as a contrast matrix or as an equation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

import emcpy.graph.operations as op
from emcpy.arrays import Bools, Floats, Ints

type Operand = Nodes | ArrayLike


class Graph:
    """Nodes in the order of their creation. The first are a subject's sampled parameters."""

    def __init__(self, n_parameters: int) -> None:
        self.n_parameters = n_parameters
        self.operation = np.full(n_parameters, op.PARAMETER, np.int8)
        self.left = np.zeros(n_parameters, np.int32)
        self.right = np.zeros(n_parameters, np.int32)
        self.number = np.zeros(n_parameters)

    def __len__(self) -> int:
        return len(self.operation)

    @property
    def parameters(self) -> Nodes:
        return Nodes(self, np.arange(self.n_parameters))

    def nodes(self, values: Operand) -> Nodes:
        """`values` as nodes of this graph: numbers become constants."""
        if isinstance(values, Nodes):
            return values
        numbers = np.asarray(values, float)
        return Nodes(self, self.append(op.CONSTANT, 0, 0, numbers.ravel()).reshape(numbers.shape))

    def inputs(self, n: int) -> Nodes:
        """New leaves whose values the likelihood supplies. The `number` of each is its id."""
        return Nodes(self, self.append(op.INPUT, 0, 0, len(self) + np.arange(n)))

    def append(self, operation: int, left: ArrayLike, right: ArrayLike, number: ArrayLike) -> Ints:
        """Add the distinct nodes among these, and return the id of each."""
        left, right, number = np.broadcast_arrays(left, right, np.asarray(number, float))
        if not len(left):
            return np.zeros(0, np.int64)
        operands = pd.factorize(left.astype(np.int64) << 32 | right)[0]
        numbers = pd.factorize(number, use_na_sentinel=False)[0]
        code, distinct = pd.factorize(operands << 32 | numbers)
        example = np.empty(len(distinct), np.int64)
        example[code] = np.arange(len(code))
        ids = code + len(self)
        self.operation = _extended(self.operation, np.full(len(example), operation))
        self.left = _extended(self.left, left[example])
        self.right = _extended(self.right, right[example])
        self.number = _extended(self.number, number[example])
        return ids


def _extended(array: np.ndarray, items: np.ndarray) -> np.ndarray:
    """A view of a buffer that doubles when full, so that a long recursion takes linear time."""
    size, buffer = len(array) + len(items), array.base
    if not isinstance(buffer, np.ndarray) or len(buffer) < size:
        buffer = np.empty(2 * size, array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = items
    return buffer[:size]


class Nodes(NDArrayOperatorsMixin):
    """An array of node ids. Arithmetic, indexing and the ufuncs in `_UFUNCS` work as in NumPy."""

    def __init__(self, graph: Graph, ids: ArrayLike) -> None:
        self.graph = graph
        self.ids: Ints = np.asarray(ids)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape

    @property
    def is_constant(self) -> Bools:
        return self.graph.operation[self.ids] == op.CONSTANT

    @property
    def constant(self) -> Floats:
        """The value of each constant node, and NaN for the others."""
        return np.where(self.is_constant, self.graph.number[self.ids], np.nan)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Nodes:
        return Nodes(self.graph, self.ids[index])

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Operand, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        return _UFUNCS[ufunc.__name__](*operands)


def where(condition: ArrayLike, yes: Operand, no: Operand) -> Nodes:
    """Choose between nodes by a condition on the data."""
    graph = _graph_of(yes, no)
    return Nodes(graph, np.where(condition, graph.nodes(yes).ids, graph.nodes(no).ids))


def pnorm(x: Nodes) -> Nodes:
    """The standard normal CDF."""
    return _apply(op.PNORM, x, x)


def logistic(x: Nodes) -> Nodes:
    return _apply(op.LOGISTIC, x, x)


def _graph_of(*operands: Operand) -> Graph:
    return next(operand.graph for operand in operands if isinstance(operand, Nodes))


def _apply(operation: int, x: Operand, y: Operand) -> Nodes:
    graph = _graph_of(x, y)
    left, right = np.broadcast_arrays(graph.nodes(x).ids, graph.nodes(y).ids)
    a, b = Nodes(graph, left.ravel()), Nodes(graph, right.ravel())
    ids = np.empty(left.size, np.int64)
    fixed = a.is_constant & b.is_constant
    if fixed.any():
        ids[fixed] = graph.nodes(op.fold(operation, a[fixed].constant, b[fixed].constant)).ids
    a, b = a[~fixed], b[~fixed]
    simplify = _SIMPLIFIERS.get(operation)
    ids[~fixed] = simplify(a, b) if simplify else graph.append(operation, a.ids, b.ids, 0.0)
    return Nodes(graph, ids.reshape(left.shape))


def _sum(a: Nodes, b: Nodes) -> Ints:
    graph = a.graph
    ids = np.where(a.constant == 0, b.ids, a.ids)
    both = (a.constant != 0) & (b.constant != 0)
    term = b.ids[both]
    scaled = graph.operation[term] == op.SCALE
    weight = np.where(scaled, graph.number[term], 1.0)
    ids[both] = graph.append(op.ADD, a.ids[both], np.where(scaled, graph.left[term], term), weight)
    return ids


def _product(a: Nodes, b: Nodes) -> Ints:
    graph = a.graph
    variable = np.where(a.is_constant, b.ids, a.ids)
    factor = Nodes(graph, np.where(a.is_constant, a.ids, b.ids))
    weight, general = factor.constant, ~factor.is_constant
    ids = np.where(weight == 0, factor.ids, variable)
    scaled = ~general & (weight != 0) & (weight != 1)
    ids[scaled] = graph.append(op.SCALE, variable[scaled], variable[scaled], weight[scaled])
    ids[general] = graph.append(op.MULTIPLY, a.ids[general], b.ids[general], 0.0)
    return ids


def _negative(x: Operand) -> Any:
    return np.multiply(x, -1.0)  # type: ignore[arg-type]


def _divide(x: Operand, y: Operand) -> Nodes:
    if isinstance(y, Nodes):
        return _apply(op.DIVIDE, x, y)
    return _apply(op.MULTIPLY, x, 1 / np.asarray(y, float))


_SIMPLIFIERS = {op.ADD: _sum, op.MULTIPLY: _product}
_UFUNCS: dict[str, Callable[..., Nodes]] = {
    "add": lambda x, y: _apply(op.ADD, x, y),
    "subtract": lambda x, y: _apply(op.ADD, x, _negative(y)),
    "multiply": lambda x, y: _apply(op.MULTIPLY, x, y),
    "divide": _divide,
    "negative": _negative,
    "positive": lambda x: x,
    "power": lambda x, y: _apply(op.POWER, x, y),
    "sqrt": lambda x: _apply(op.POWER, x, 0.5),
    "exp": lambda x: _apply(op.EXP, x, x),
    "log": lambda x: _apply(op.LOG, x, x),
    "tanh": lambda x: 2 * logistic(2 * x) - 1,
    "maximum": lambda x, y: _apply(op.MAXIMUM, x, y),
    "minimum": lambda x, y: -_apply(op.MAXIMUM, _negative(x), _negative(y)),
    "absolute": lambda x: _apply(op.MAXIMUM, x, -x),
}
