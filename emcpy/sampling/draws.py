"""Posterior draws as bare arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from emcpy.arrays import Floats


@dataclass(frozen=True)
class Draws:
    """Every array starts with [chain, draw], and is on the sampled scale."""

    mu: Floats  # [..., coefficient]; without a population, the average over subjects
    # If groups have their own, an axis for them comes before the parameters.
    covariance: Floats | None  # [..., parameter, parameter]; None without a population
    alpha: Floats  # [..., subject, parameter]
    log_likelihood: Floats  # [..., subject]
    loadings: Floats | None = None  # [..., parameter, factor], each draw in its own rotation

    @property
    def n_chains(self) -> int:
        return self.alpha.shape[0]

    @property
    def n_draws(self) -> int:
        """Per chain."""
        return self.alpha.shape[1]

    @property
    def sigma(self) -> Floats | None:
        if self.covariance is None:
            return None
        return np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))

    @property
    def corr(self) -> Floats | None:
        if (sigma := self.sigma) is None:
            return None
        # A parameter that all subjects share counts as uncorrelated.
        scale = np.where(sigma > 0, sigma, 1.0)
        corr = self.covariance / (scale[..., :, None] * scale[..., None, :])
        return corr + (sigma == 0)[..., None] * np.eye(sigma.shape[-1])

    def apply(self, change: Callable[[Floats], Floats]) -> Self:
        """The same change to every array, such as a slice."""
        arrays = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(None if array is None else change(array) for array in arrays))  # type: ignore[arg-type]

    def spaced(self, n: int) -> Self:
        """`n` evenly spaced draws from all chains, as one chain. They repeat if too few."""
        index = ((np.arange(n) + 0.5) * self.n_chains * self.n_draws / n).astype(int)
        return self.apply(lambda array: array[np.divmod(index, self.n_draws)][None])

    @classmethod
    def join(cls, parts: Sequence[Self], axis: int) -> Self:
        """Side by side as chains (axis 0), or one after another (axis 1)."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(None if c[0] is None else np.concatenate(c, axis) for c in columns))  # type: ignore[arg-type]
