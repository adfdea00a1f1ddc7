"""What a model declares: its parameters, a kernel and a simulator."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.models.kernel import Kernel

type Interval = tuple[float, float]

REAL: Interval = (-math.inf, math.inf)
POSITIVE: Interval = (0.0, math.inf)
UNIT: Interval = (0.0, 1.0)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model. All numbers are on the natural scale.

    Attributes:
        name: The name that formulas use.
        transform: "identity", "exp" or "pnorm", from the sampled scale to the natural one.
        default: Its value when it has no formula. Without a default it gets `~ 1`.
        support: Its mathematical range.
        bounds: Default bounds, where they are narrower than the support.
        emc2_bounds: The bounds under `bounds="emc2"`, where they are narrower still.
        allows_zero: Whether exactly 0 is valid although it ends the support. A default always is.
    """

    name: str
    transform: str = "identity"
    default: float | None = None
    support: Interval = REAL
    bounds: Interval = REAL
    emc2_bounds: Interval = REAL
    allows_zero: bool = False

    def admits(self, values: Floats) -> Bools:
        """Which of the values lie in the support."""
        inside = (values > self.support[0]) & (values < self.support[1])
        return inside | (values == self.default) | (self.allows_zero & (values == 0))


T0 = Parameter("t0", "exp", support=POSITIVE, bounds=(0.05, math.inf), allows_zero=True)
START_RANGE = Parameter("A", "exp", 0.0, POSITIVE, emc2_bounds=(1e-4, math.inf))


class Model(ABC):
    """A joint distribution of choice and response time. Every model has a `t0` that shifts it."""

    parameters: tuple[Parameter, ...]
    kernel: Kernel
    #: A race has a set of parameters per response. Other models have one set for all responses.
    is_race: bool = False
    #: The number of responses, where the model fixes it.
    n_responses: int | None = None
    #: Parameters in units of evidence: multiplying them all by one number changes nothing.
    evidence_units: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @abstractmethod
    def draw(self, rng: np.random.Generator, values: Floats, racing: Bools) -> tuple[Floats, Ints]:
        """Simulate one (rt, response) per trial.

        `values` is [trial, accumulator, parameter] and `racing` is [trial, accumulator]. A model
        that is not a race has one accumulator. Values that are not racing may be anything.
        """


class Race(Model):
    """Independent accumulators, one per response. The first to finish gives the response."""

    is_race = True

    @abstractmethod
    def decision_times(self, rng: np.random.Generator, **values: Floats) -> Floats:
        """Simulate the time after `t0` at which each accumulator finishes.

        `values` holds a vector for each of the other parameters.
        """

    def draw(self, rng: np.random.Generator, values: Floats, racing: Bools) -> tuple[Floats, Ints]:
        named = dict(zip(self.parameter_names, values[racing].T, strict=True))
        finish = np.full(racing.shape, np.inf)
        finish[racing] = named.pop("t0") + self.decision_times(rng, **named)
        return finish.min(axis=1), finish.argmin(axis=1)
