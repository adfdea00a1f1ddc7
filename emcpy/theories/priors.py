"""The paper's priors on group means."""

import math

from emcpy.design import Design
from emcpy.errors import DesignError
from emcpy.population.prior import Prior

_RATE_SD = 2.0
_PMDC_RATES = {"quality": 2.0, "urgency": 2.0, "pm_rate": 2.0, "false_alarm": 0.0}
_PMDC_INHIBITION = 0.1
_ADVICE_RATES = {
    "match_rate": 1.0,
    "mismatch_rate": 0.0,
    "excitation": 0.0,
    "inhibition": 0.0,
    "pm_inhibition": 0.0,
    "pm_rate": 1.0,
    "false_alarm": 0.0,
}


def prior(design: Design) -> Prior:
    """The paper's prior for one of these theories. It also serves that design's sub-models.

    Group means have an SD of 2 for whatever adds to a rate, and 1 for the rest. The automation
    model and the bounded unified model take the unified model's numbers, on the sampled scale.

    Args:
        design: From `pmdc`, `automation` or `unified`, in either form.
    """
    if not isinstance(design, Design):
        raise DesignError(f"Give a design, such as theories.pmdc(), not {design!r}.")
    if _coefficients(design, "urgency"):
        is_log = any(
            design.pre_transforms[name].name == "exp"
            for name in _coefficients(design, "inhibition")
        )
        inhibition = math.log(_PMDC_INHIBITION) if is_log else _PMDC_INHIBITION
        rates, others = _PMDC_RATES | {"inhibition": inhibition}, {"A": 0.2, "t0": 0.2}
    elif _coefficients(design, "match_rate"):
        rates, others = _ADVICE_RATES, {"t0": 0.4}
    else:
        raise DesignError("This design is none of the paper's theories. Give it an emc.Prior.")
    means = {name: x for quantity, x in rates.items() for name in _coefficients(design, quantity)}
    logs = {name: math.log(x) for name, x in others.items() if name in design.sampled_pars}
    return Prior(mean=means | logs, sd=dict.fromkeys(means, _RATE_SD))


def _coefficients(design: Design, quantity: str) -> list[str]:
    """In the matrix form, names start with the parameter's."""
    return [name for name in design.sampled_pars if name.removeprefix("v_").startswith(quantity)]
