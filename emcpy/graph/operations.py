"""What a node can compute, with its derivatives."""

import math

import numpy as np

from emcpy.arrays import Floats
from emcpy.numerics.jit import compiled, inline

# Leaves, then operations on `left` and `right`. SCALE is number * left, and ADD is
# left + number * right. An operation of one operand has it on both sides.
PARAMETER, INPUT, CONSTANT = range(3)
ADD, SCALE, EXP, MULTIPLY, DIVIDE, POWER, LOG, PNORM, LOGISTIC, MAXIMUM = range(3, 13)


@inline
def operate(operation: int, x: float, y: float, number: float) -> tuple[float, float, float]:
    """A node's value, and its derivatives by the left and the right operand."""
    if operation == ADD:
        return x + number * y, 1.0, number
    if operation == EXP:
        value = math.exp(x)
        return value, value, 0.0
    if operation == SCALE:
        return number * x, number, 0.0
    if operation == CONSTANT:
        return number, 0.0, 0.0
    if operation == MULTIPLY:
        return x * y, y, x
    if operation == DIVIDE:
        return x / y, 1.0 / y, -x / (y * y)
    if operation == POWER:
        value = x**y
        return value, y * x ** (y - 1.0), value * math.log(x) if x > 0.0 else 0.0
    if operation == LOG:
        return np.log(x), 1.0 / x, 0.0
    if operation == PNORM:
        slope = math.exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi)
        return 0.5 * math.erfc(-x / math.sqrt(2.0)), slope, 0.0
    if operation == LOGISTIC:
        value = 1.0 / (1.0 + math.exp(-x))
        return value, value * (1.0 - value), 0.0
    return (y, 0.0, 1.0) if x < y else (x, 1.0, 0.0)


@compiled
def fold(operation: int, x: Floats, y: Floats) -> Floats:
    """The values of an operation on constants."""
    values = np.empty(len(x))
    for i in range(len(x)):
        values[i] = operate(operation, x[i], y[i], 1.0)[0]
    return values
