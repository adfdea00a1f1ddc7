"""Response probabilities and mean decision times, by integrating a kernel's density."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from emcpy.arrays import Floats
from emcpy.models.evaluation import evaluate
from emcpy.models.kernel import DENSITY, Kernel

# The trapezoidal rule on log time, from 6 µs to 6 hours.
_STEP = 0.025
_TIMES = np.exp(np.arange(-12.0, 10.0, _STEP))
_CHUNK = 512
# A shortfall in total probability that the solver and the rule could not explain.
_UNFINISHED = 0.02


def expectations(
    kernel: Kernel, values: Floats, cost: Callable[[Floats], ArrayLike] | None
) -> tuple[Floats, Floats, Floats]:
    """Both responses' probabilities [..., response], the mean time and the mean cost.

    `values` is [..., 1, parameter]. Decisions that outlast the last time end there, unanswered.
    """
    costs = np.broadcast_to(0.0 if cost is None else cost(_TIMES), _TIMES.shape)
    functions = np.column_stack([np.ones_like(_TIMES), _TIMES, costs])
    cells, inverse = np.unique(values.reshape(-1, values.shape[-1]), axis=0, return_inverse=True)
    means = np.empty((len(cells), 2, 3))
    for first in range(0, len(cells), _CHUNK):
        chunk = cells[first : first + _CHUNK, None, None, None]
        logs = evaluate(kernel, DENSITY, _TIMES, np.arange(2)[:, None], chunk)[0]
        means[first : first + _CHUNK] = (np.exp(logs) * (_TIMES * _STEP)) @ functions
    means = means[inverse].reshape(*values.shape[:-2], 2, 3)
    left = 1.0 - means[..., 0].sum(axis=-1, keepdims=True)
    totals = means.sum(axis=-2) + np.where(left > _UNFINISHED, left, 0.0) * functions[-1]
    return means[..., 0], totals[..., 1], totals[..., 2]
