"""A variable's draws as a flat list of quantities, with their labels."""

import numpy as np
import pandas as pd

from emcpy.arrays import Floats
from emcpy.likelihood.trials import Trials
from emcpy.population.normal import NormalPopulation
from emcpy.sampling.draws import Draws


def labelled(
    draws: Draws, variable: str, trials: Trials, population: NormalPopulation | None
) -> tuple[Floats, pd.Index]:
    """[chain, draw, entry] of "mu", "sigma", "corr" or "alpha", without entries that are fixed."""
    values, names = getattr(draws, variable), pd.Index(trials.sampled_pars, name="parameter")
    if variable == "mu":
        return values, pd.Index(population.prior.names, name="parameter") if population else names
    outer, index = pd.Index(trials.subjects, name="subject"), names
    if variable != "alpha":
        assert population is not None
        outer = pd.Index(population.groups, name="group")
        if variable == "sigma":
            values, index = values[..., ~population.shared], names[~population.shared]
        else:
            first, second = np.nonzero(np.triu(population.same_block, 1))
            pairs = [names[first], names[second].rename("other_parameter")]
            values, index = values[..., first, second], pd.MultiIndex.from_arrays(pairs)
    if len(outer):
        inner = index.to_frame(index=False)
        index = pd.MultiIndex.from_frame(outer.to_frame(index=False).merge(inner, how="cross"))
    return values.reshape(*draws.alpha.shape[:2], len(index)), index


def axes(
    trials: Trials, population: NormalPopulation | None
) -> tuple[dict[str, tuple[str, ...]], dict[str, list]]:
    """Each variable's dimensions after the chain and the draw, and the labels along those."""
    names = list(trials.sampled_pars)
    dims: dict[str, tuple[str, ...]] = {"mu": ("parameter",), "alpha": ("subject", "parameter")}
    coords: dict[str, list] = {"parameter": names, "subject": list(trials.subjects)}
    if population is None:
        return dims, coords
    each = ("group",) * bool(population.groups)
    dims |= {"sigma": (*each, "parameter"), "corr": (*each, "parameter", "other_parameter")}
    coords |= {"other_parameter": names} | dict.fromkeys(each, population.groups)
    if list(population.prior.names) != names:
        dims["mu"], coords["coefficient"] = ("coefficient",), list(population.prior.names)
    if k := population.spread.n_factors:
        dims["loadings"], coords["factor"] = ("parameter", "factor"), list(range(1, k + 1))
    return dims, coords
