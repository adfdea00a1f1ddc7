"""A design with its data and prior, and all that is derived from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from emcpy.design import Design
from emcpy.errors import DesignError, suggestion
from emcpy.likelihood.likelihood import Likelihood
from emcpy.likelihood.trials import MappedTrials
from emcpy.population.normal import NormalPopulation
from emcpy.population.prior import Prior, ResolvedPrior
from emcpy.sampling.posterior import Posterior

POPULATIONS = ("full", "diagonal", "single")


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design
    data: pd.DataFrame
    prior: ResolvedPrior
    structure: str  # of the population

    @classmethod
    def checked(
        cls, design: Design, data: pd.DataFrame, prior: Prior | None, population: str
    ) -> Self:
        """The problem that a user's arguments pose, if it can be fitted."""
        if not isinstance(design, Design):
            raise DesignError(
                f"The first argument must be an emc.Design, not {type(design).__name__}."
            )
        if not isinstance(prior, Prior | None):
            raise DesignError(f"`prior` must be an emc.Prior, not {type(prior).__name__}.")
        if population not in POPULATIONS:
            raise DesignError(
                f"Unknown population {population!r}. {suggestion(population, POPULATIONS)}"
            )
        resolved = (prior or Prior()).resolve(design.sampled_pars, design.removed_pars)
        # A copy, so that later edits to the user's frame cannot change what was fitted.
        problem = cls(
            design, data.copy() if isinstance(data, pd.DataFrame) else data, resolved, population
        )
        design.check_identified(problem.trials)
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.design, self.data, self.prior, self.structure)

    @cached_property
    def trials(self) -> MappedTrials:
        return self.design.bind(self.data)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.trials, surrogates=True)

    @cached_property
    def population(self) -> NormalPopulation | None:
        """None for one subject, or with no pooling."""
        n_subjects, n = len(self.trials.subjects), len(self.prior.names)
        if n_subjects == 1 or self.structure == "single":
            return None
        block = np.arange(n) if self.structure == "diagonal" else np.zeros(n, int)
        return NormalPopulation(self.prior, block, n_subjects)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.likelihood, self.prior, self.population)
