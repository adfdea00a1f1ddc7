"""A problem as plain data, and how to tell whether another problem is the same one."""

import hashlib
from dataclasses import asdict
from typing import Any, NoReturn

import numpy as np

from emcpy.arrays import Floats
from emcpy.design import Design
from emcpy.errors import DesignError, listing
from emcpy.likelihood.trials import MappedTrials
from emcpy.models.base import Model, Parameter
from emcpy.population.prior import ResolvedPrior
from emcpy.sampling.problem import Problem
from emcpy.storage.frames import restore_frame, store_frame

_DECLARED = ("is_race", "n_responses", "evidence_units", "has_survivor")


class AbsentModel(Model):
    """What a custom model declared, which is enough for everything but its density."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self._name = stored["name"]
        self.parameters = tuple(Parameter(**_with_tuples(p)) for p in stored["parameters"])
        vars(self).update(_with_tuples({name: stored[name] for name in _DECLARED}))

    @property
    def name(self) -> str:
        return self._name

    def draw(self, *_: Any) -> NoReturn:
        raise DesignError(
            f"This needs the code of the custom model {self.name!r}, which a file does not hold. "
            "Build the design again, and open the fit with emc.load(path, design=design)."
        )

    kernel = property(draw)


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(x) if isinstance(x, list) else x for name, x in stored.items()}


def store_problem(problem: Problem) -> dict[str, Any]:
    model = problem.design.model
    declared = {name: getattr(model, name) for name in ("name", *_DECLARED)}
    return {
        "design": problem.design.to_dict(),
        "model": {**declared, "parameters": [asdict(p) for p in model.parameters]},
        "data": store_frame(problem.data),
        "prior": asdict(problem.prior),
        "population": problem.structure,
        "bounds": _bounds(problem.trials),
        "outcomes": _outcomes(problem.trials),
    }


def restore_problem(stored: dict[str, Any], design: Design | None) -> Problem:
    if design is None:
        model = None if stored["design"]["built_in"] else AbsentModel(stored["model"])
        design = Design.from_dict(stored["design"], model)
    prior = ResolvedPrior(**_with_tuples(stored["prior"]))
    return Problem(design, restore_frame(stored["data"]), prior, stored["population"])


def difference(
    problem: Problem, stored: dict[str, Any], alpha: Floats, log_likelihood: Floats
) -> str | None:
    """What the stored problem has that this one does not, judged by what the two compute.

    `log_likelihood` is the stored problem's, at the values `alpha` [point, subject, parameter].
    """
    names, model = stored["prior"]["names"], stored["model"]["name"]
    if problem.design.model.name != model:
        return f"another design, of the model {model!r}"
    if problem.design.sampled_pars != names:
        return f"another design, with the parameters {listing(names)}"
    if _outcomes(problem.trials) != stored["outcomes"]:
        return "other data: the subjects, responses or response times differ"
    if _bounds(problem.trials) != stored["bounds"]:
        return "another design, with other bounds"
    if problem.structure != stored["population"]:
        return f"population={stored['population']!r}"
    for name, value in asdict(problem.prior).items():
        if name != "names" and not np.allclose(value, stored["prior"][name], rtol=1e-12, atol=0):
            return f"another prior, with another `{name}`"
    found = problem.likelihood.by_subject(alpha)
    if not np.allclose(found, log_likelihood, rtol=1e-7, atol=1e-5):
        gap = np.abs(found - log_likelihood).max()
        return f"another design or other data: a subject's log-likelihood differs by {gap:.3g}"
    return None


def _bounds(trials: MappedTrials) -> list[list[Any]]:
    bounds = trials.bounds
    distinct = set(zip(bounds.parameter, bounds.lower.tolist(), bounds.upper.tolist(), strict=True))
    return sorted(map(list, distinct))


def _outcomes(trials: MappedTrials) -> str:
    digest = hashlib.sha256("\0".join(trials.subjects).encode())
    digest.update(np.nan_to_num([trials.subject, trials.response, trials.rt]).astype("<f8"))
    return digest.hexdigest()
