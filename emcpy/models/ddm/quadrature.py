"""Gauss–Lobatto rules on [0, 1], arranged so that each lane can use a rule of its own size.

These rules include both ends of the interval, and the integrand there gives the derivatives of an
integral by its limits for free.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from emcpy.arrays import Floats
from emcpy.numerics.jit import inline
from emcpy.numerics.simd import LANES, Vec, rint

MAX_NODES = 32


def lobatto(n: int) -> tuple[Floats, Floats]:
    """Nodes and weights. One node gives the midpoint rule."""
    if n == 1:
        return np.array([0.5]), np.array([1.0])
    # The nodes are the eigenvalues of Legendre's Jacobi matrix, altered to put two of them at ±1.
    k = np.arange(1.0, n)
    squares = np.where(k < n - 1, k**2 / (4 * k**2 - 1), k / (2 * k - 1))
    nodes, vectors = np.linalg.eigh(np.diag(np.sqrt(squares), -1))
    return (nodes - nodes[0]) / (nodes[-1] - nodes[0]), vectors[0] ** 2


# The rule with n nodes starts at index n (n - 1) / 2.
_NODES, _WEIGHTS = np.hstack([lobatto(n) for n in range(1, MAX_NODES + 1)])


@intrinsic
def _gather(typing: Any, table: Any, indices: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = context.make_array(table)(context, builder, arguments[0]).data
        lanes = arguments[1]
        for lane in map(ir.IntType(32), range(LANES)):
            index = builder.extract_element(arguments[1], lane)
            index = context.cast(builder, index, types.float64, types.intp)
            lanes = builder.insert_element(lanes, builder.load(builder.gep(memory, [index])), lane)
        return lanes

    return indices(table, indices), generate


@inline
def node_and_weight(n: Vec, j: Vec) -> tuple[Vec, Vec]:
    """Entry j of the rule with n nodes. Every lane must have 0 <= j < n <= MAX_NODES."""
    index = 0.5 * n * (n - 1.0) + j
    return _gather(_NODES, index), _gather(_WEIGHTS, index)


@inline
def round_up(x: Vec) -> Vec:
    """A whole number in [x, x + 1]."""
    return rint(x + 0.5)
