"""The diffusion decision model, with variability in drift, start point and non-decision time."""

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.models.base import POSITIVE, T0, UNIT, Model, Parameter
from emcpy.models.ddm.kernel import ddm_kernel
from emcpy.models.ddm.simulate import first_passages


class DDM(Model):
    """The diffusion decision model of a choice between two responses.

    Evidence starts between boundaries at 0 and `a`, and drifts with noise until it reaches one.
    The first response level (index 0) is the lower boundary, and the second is the upper.

    | Parameter | Meaning | Range | Transform | If it has no formula |
    |---|---|---|---|---|
    | `v` | Mean drift rate, positive towards the upper boundary | any | identity | `~ 1` |
    | `a` | Separation of the boundaries | > 0 | exp | `~ 1` |
    | `sv` | SD of the drift rate, which is normal across trials | ≥ 0 | exp | 0 |
    | `t0` | Shortest non-decision time, in seconds | ≥ 0 | exp | `~ 1` |
    | `st0` | Non-decision time is uniform from `t0` to `t0 + st0` | ≥ 0 | exp | 0 |
    | `s` | SD of the noise over one second | > 0 | exp | 1 |
    | `Z` | Mean start point, as a fraction of `a` | (0, 1) | pnorm | 0.5 |
    | `SZ` | The start is uniform on `Z ± SZ * min(Z, 1 - Z)` | [0, 1) | pnorm | 0 |

    Drift points to a response, not to the correct one. With responses such as left and right, let
    it depend on the stimulus, as in `v ~ 0 + S`.

    The density uses a small-time or a large-time series, with drift variability in closed form.
    The integral over start points is exact at small times and a short quadrature at large ones.
    That over non-decision time is a quadrature fitted to each trial's leading edge. The log-density
    is good to 1e-10 without `SZ` and `st0`, and to 1e-5 with them. A variability that is fixed at 0
    costs nothing. Simulation is exact, with no time step.

    Example:
        ```python
        import emcpy as emc

        values = dict(v=1.0, a=1.5, t0=0.3, sv=0.8, SZ=0.3, st0=0.1)
        rt, response = emc.DDM().random(1000, seed=1, **values)
        emc.DDM().logpdf(rt, response, **values)
        ```
    """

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
    kernel = ddm_kernel
    n_responses = 2
    evidence_units = ("v", "a", "sv", "s")

    def draw(self, rng: np.random.Generator, values: Floats, racing: Bools) -> tuple[Floats, Ints]:
        v, a, sv, t0, st0, s, z, sz = values[:, 0].T
        n = len(values)
        drift = (v + sv * rng.standard_normal(n)) * a / s**2
        start = z + sz * np.minimum(z, 1 - z) * rng.uniform(-1, 1, n)
        time, response = first_passages(rng, drift, start)
        return t0 + st0 * rng.random(n) + time * (a / s) ** 2, response
