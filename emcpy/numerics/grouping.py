"""Grouping equal rows, without sorting them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emcpy.arrays import Ints


def group_rows(columns: Iterable[NDArray]) -> tuple[Ints, Ints]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    group = np.zeros(1, np.int64)
    for column in columns:
        code, distinct = pd.factorize(column, use_na_sentinel=False)
        group = pd.factorize(group * len(distinct) + code)[0]
    first = np.empty(group.max(initial=-1) + 1, np.int64)
    first[group[::-1]] = np.arange(len(group))[::-1]
    return group, first


def segment_starts(*columns: NDArray) -> Ints:
    """Where each stretch of equal rows begins."""
    changes = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(np.r_[len(columns[0]) > 0, changes])


def positions_within(sizes: Ints) -> Ints:
    """0, 1, ..., size - 1 for each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
