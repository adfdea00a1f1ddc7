"""A design with its data and prior, and all that is derived from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from emcpy.design import Design
from emcpy.design.joint import Frames, JointDesign, stacked
from emcpy.errors import DesignError, EmcpyError, suggestion
from emcpy.likelihood.likelihood import Likelihood
from emcpy.likelihood.trials import Trials
from emcpy.population.normal import NormalPopulation
from emcpy.population.prior import Prior, ResolvedPrior
from emcpy.sampling.posterior import Posterior

type Designs = Design | JointDesign | Mapping[str, Design]
type Data = pd.DataFrame | Frames

POPULATIONS = ("full", "diagonal", "single")


@dataclass(frozen=True, eq=False)
class Problem:
    design: Any  # a Design, or a JointDesign, which has the part of its interface that spans tasks
    data: pd.DataFrame
    prior: ResolvedPrior
    structure: str  # of the population
    #: Each task's trials, if the design is joint. `data` then has them all, end to end.
    frames: Frames | None = field(default=None, kw_only=True)
    #: The task's name, if this is only one task of a joint problem.
    task: str | None = field(default=None, kw_only=True)

    @classmethod
    def checked(cls, design: Designs, data: Data, prior: Prior | None, population: str) -> Self:
        """The problem that a user's arguments pose, if it can be fitted."""
        design = JointDesign(design) if isinstance(design, Mapping) else design
        if not isinstance(design, Design | JointDesign):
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
        if isinstance(design, JointDesign):
            if population == "single":
                raise DesignError(
                    "Tasks are joined by the population that they share. Without one, as in "
                    'emc.optimize or with population="single", fit each task by itself.'
                )
            data = stacked(frames := design.copies(data))
        else:
            # A copy, so that later edits to the user's frame cannot change what was fitted.
            data, frames = data.copy() if isinstance(data, pd.DataFrame) else data, None
        problem = cls(design, data, resolved, population, frames=frames)
        problem.design.check_identified(problem.trials)
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Problem, **{x.name: getattr(self, x.name) for x in fields(self)}), ()

    def for_task(self, task: str) -> Self:
        """One task of a joint problem, under its own names."""
        assert self.frames is not None
        own, design = self.design.columns(task), self.design.tasks[task]
        if task not in self._tasks:
            prior = replace(
                self.prior,
                names=tuple(design.sampled_pars),
                mean=self.prior.mean[own],
                cov=self.prior.cov[own, own],
                group_sd_scale=self.prior.group_sd_scale[own],
            )
            self._tasks[task] = replace(
                self, design=design, data=self.frames[task], prior=prior, frames=None, task=task
            )
        return self._tasks[task]

    def require_whole(self, what: str) -> None:
        """Refuse what would be wrong without the other tasks."""
        if self.task is not None:
            raise EmcpyError(
                f"{what} needs the whole joint fit, not fit.task({self.task!r}). There, the "
                f"task's parameters have names such as '{self.task}_{self.prior.names[0]}'."
            )

    @cached_property
    def _tasks(self) -> dict[str, Self]:
        return {}

    @cached_property
    def trials(self) -> Trials:
        return self.design.bind(self.frames or self.data)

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
        self.require_whole("Further sampling, as for a marginal likelihood,")
        return Posterior(self.likelihood, self.prior, self.population)
