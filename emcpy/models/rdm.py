"""The racing diffusion model."""

import math

import numpy as np

from emcpy.arrays import Floats
from emcpy.models.base import POSITIVE, START_RANGE, T0, Parameter, Race


class RDM(Race):
    """The racing diffusion model (Tillman, Van Zandt and Logan, 2020).

    Each accumulator is a diffusion with drift `v` and standard deviation `s` per root second, which
    starts U(B, B + A) below its threshold. The response comes `t0` seconds after it arrives.
    """

    parameters = (
        Parameter("v", "exp", support=POSITIVE, emc2_bounds=(1e-3, math.inf), allows_zero=True),
        Parameter("B", "exp", support=POSITIVE),
        START_RANGE,
        T0,
        Parameter("s", "exp", 1.0, POSITIVE),
    )
    evidence_units = ("v", "B", "A", "s")

    def decision_times(self, rng: np.random.Generator, **values: Floats) -> Floats:
        # Michael, Schucany and Haas (1976), in a form that neither cancels nor divides by v.
        v, n = values["v"] / values["s"], len(values["v"])
        distance = (values["B"] + values["A"] * rng.random(n)) / values["s"]
        z = np.abs(rng.standard_normal(n))
        times = (2 * distance / (z + np.sqrt(z**2 + 4 * v * distance))) ** 2
        late = rng.random(n) * (distance + v * times) > distance
        times[late] = (distance[late] / v[late]) ** 2 / times[late]
        return times
