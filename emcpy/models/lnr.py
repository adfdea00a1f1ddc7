"""The log-normal race."""

import numpy as np

from emcpy.arrays import Floats
from emcpy.models.base import POSITIVE, T0, Parameter, Race


class LNR(Race):
    """The log-normal race (Heathcote and Love, 2012).

    The logarithm of each accumulator's finishing time is Normal(m, s). The response comes `t0`
    seconds later.
    """

    parameters = (Parameter("m"), Parameter("s", "exp", 1.0, POSITIVE), T0)

    def decision_times(self, rng: np.random.Generator, **values: Floats) -> Floats:
        return rng.lognormal(values["m"], values["s"])
