"""Stabilising and differentiating a user's expression."""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import rewrite_graph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.math import All

# PyTensor's own annotations omit the attributes that its graphs have in practice.
type Variable = Any
type Apply = Any


def with_gradient(logs: list[Variable], response: Variable, inputs: list[Variable]) -> Variable:
    """The expression for the given response, followed by its partial derivatives."""
    # Choosing after differentiating keeps one response's NaN out of another's gradient.
    outputs, *others = (_differentiate(log, inputs) for log in logs)
    for index, other in enumerate(others, start=1):
        chosen = pt.eq(response, index)
        outputs = [pt.where(chosen, x, y) for x, y in zip(other, outputs, strict=True)]
    stages = ("canonicalize", "stabilize", "specialize", "merge2")
    return rewrite_graph(outputs, stages, exclude=("cxx_only",), clone=True)


def _differentiate(log: Variable, inputs: list[Variable]) -> list[Variable]:
    log = rewrite_graph(log, (), dfs_rewriter(_check_to_nan), clone=True)
    log = rewrite_graph(log, ("canonicalize",), dfs_rewriter(_split_log_erfc), clone=True)
    log = rewrite_graph(log, ("stabilize",), clone=True)
    slopes: Variable = pt.grad(log, inputs, disconnected_inputs="ignore")
    return [log, *slopes]


@node_rewriter([CheckAndRaise])
def _check_to_nan(fgraph: Any, node: Apply) -> list[Variable]:
    """A kernel cannot raise, so a failed check, such as PyMC's densities hold, gives NaN."""
    value, *pending = node.inputs
    while pending:
        condition = pending.pop()
        if condition.owner and isinstance(condition.owner.op, ScalarFromTensor | All | MakeVector):
            pending.extend(condition.owner.inputs)
        else:
            value = pt.where(pt.all(condition) if condition.ndim else condition, value, math.nan)
    return [value.astype(node.outputs[0].dtype)]


@node_rewriter([pt.log])
def _split_log_erfc(fgraph: Any, node: Apply) -> list[Variable] | None:
    """Keep the log of a normal tail, `log(c * erfc(x))`, from underflowing."""
    (product,) = node.inputs
    factors = product.owner.inputs if _is(product, pt.mul) else [product]
    tails = [factor.owner.inputs[0] for factor in factors if _is(factor, pt.erfc)]
    if not tails:
        return None
    log = pt.log(pt.mul(np.float64(1), *(factor for factor in factors if not _is(factor, pt.erfc))))
    for x in tails:
        # erfc(|x|) is erfcx(|x|) exp(-x²), and erfc(-|x|) is 2 less that.
        size = pt.where(x < 0, -x, x)
        scaled = pt.erfcx(size)
        log += pt.where(x < 0, pt.log(2 - scaled * pt.exp(-(x**2))), pt.log(scaled) - x**2)
    return [log.astype(node.outputs[0].dtype)]


def _is(variable: Variable, op: Any) -> bool:
    return variable.owner is not None and variable.owner.op == op
