"""The diffusion decision model, with variability in drift, start point and non-decision time."""

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.models.base import POSITIVE, T0, UNIT, Model, Parameter


class DDM(Model):
    """The diffusion decision model."""

    parameters = (
        Parameter("v", emc2_bounds=(-20.0, 20.0)),
        Parameter("a", "exp", support=POSITIVE, emc2_bounds=(0.0, 10.0)),
        Parameter("sv", "exp", default=0.0, support=POSITIVE, emc2_bounds=(0.01, 10.0)),
        T0,
        Parameter("st0", "exp", default=0.0, support=POSITIVE, emc2_bounds=(0.0, 0.5)),
        Parameter("s", "exp", default=1.0, support=POSITIVE),
        Parameter("Z", "pnorm", default=0.5, support=UNIT, emc2_bounds=(0.01, 0.99)),
        Parameter("SZ", "pnorm", default=0.0, support=UNIT, emc2_bounds=(0.01, 0.99)),
    )
    n_responses = 2
    evidence_units = ("v", "a", "sv", "s")

    def draw(self, rng: np.random.Generator, values: Floats, racing: Bools) -> tuple[Floats, Ints]:
        raise NotImplementedError
