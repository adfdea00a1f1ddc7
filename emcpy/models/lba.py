"""The linear ballistic accumulator."""

import numpy as np

from emcpy.arrays import Floats
from emcpy.models.base import POSITIVE, START_RANGE, T0, Parameter, Race


class LBA(Race):
    """The linear ballistic accumulator (Brown and Heathcote, 2008).

    Each accumulator starts at a point drawn from U(0, A), and rises to the threshold B + A at a
    constant rate drawn from Normal(v, sv) truncated at 0. The response comes `t0` seconds later.
    """

    parameters = (
        Parameter("v"),
        Parameter("sv", "exp", 1.0, POSITIVE),
        Parameter("B", "exp", support=POSITIVE),
        START_RANGE,
        T0,
    )
    evidence_units = ("v", "sv", "B", "A")

    def decision_times(self, rng: np.random.Generator, **values: Floats) -> Floats:
        rate = values["sv"] * _normal_excess(rng, -values["v"] / values["sv"])
        return (values["B"] + values["A"] * rng.random(len(rate))) / rate


def _normal_excess(rng: np.random.Generator, limit: Floats) -> Floats:
    """Z - limit for a standard normal Z above the limit, by rejection (Robert, 1995)."""
    excess = rng.standard_normal(len(limit)) - limit
    pending = np.flatnonzero(excess <= 0)
    while len(pending):
        low = limit[pending]
        # In the tail, propose from the exponential that is accepted most often.
        shift = 2 / (np.hypot(low, 2) + np.abs(low))
        tail = rng.standard_exponential(len(low)) * shift
        tail_rejected = 2 * rng.standard_exponential(len(low)) < (tail - shift) ** 2
        body = rng.standard_normal(len(low)) - low
        excess[pending] = np.where(low > 0, tail, body)
        pending = pending[np.where(low > 0, tail_rejected, body <= 0)]
    return excess
