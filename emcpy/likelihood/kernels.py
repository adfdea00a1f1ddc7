"""The kernel of each task, and the working memory that they share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emcpy.likelihood.trials import MappedTrials
from emcpy.models.race import MAX_DEPTH, Track, new_track
from emcpy.numerics.jit import inline

#: A record for each task, so that the compiled code is the same for any number of them.
type Kernels = np.ndarray

_FIELDS = [
    "address",
    "n_parameters",  # the kernel's own; tracks and slots are as wide as the widest kernel
    "t0",  # its place among those
    "mixed",  # whether the trials have a `Mixture`
    "row",  # where its part of `Track.scale`, and so its memory, begins
]


def list_kernels(tasks: Sequence[MappedTrials]) -> Kernels:
    records = [
        (
            task.model.kernel.address,
            len(task.model.parameters),
            task.model.parameter_names.index("t0"),
            task.mixture is not None,
            row,
        )
        for task, row in zip(tasks, np.cumsum([0, *map(_n_rows, tasks[:-1])]), strict=True)
    ]
    return np.array(records, [(name, np.int64) for name in _FIELDS])


def shared_track(tasks: Sequence[MappedTrials], kernels: Kernels) -> Track:
    """A track that any of the kernels can run on."""
    scale = new_track(sum(map(_n_rows, tasks)), 0).scale
    for task, row in zip(tasks, kernels["row"], strict=True):
        own = new_track(1, 0, task.model.kernel.memory).scale.ravel()
        scale[row:].ravel()[: len(own)] = own
    widest = np.max([task.parameters.shape[1:] for task in tasks], axis=0)
    return new_track(*widest)._replace(scale=scale)


def _n_rows(task: MappedTrials) -> int:
    return task.parameters.shape[1] + -(-task.model.kernel.memory.blocks // MAX_DEPTH)


@inline
def track_of(kernel: Any, track: Track) -> Track:
    return Track(track.parameters, track.scale[kernel.row :], track.exponent, track.partials)


@inline
def partial_at(kernel: Any, track: Track, accumulator: int, depth: int, parameter: int) -> int:
    """The block of `track.partials` that holds a partial derivative."""
    first = accumulator * MAX_DEPTH * track.parameters.shape[1]
    return first + depth * kernel.n_parameters + parameter
