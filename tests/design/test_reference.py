import json

import numpy as np
import pytest

import emcpy as emc
from tests.reference import (
    DESIGN_NAMES,
    reference_design,
    reference_design_without_data,
    reference_spec,
)


@pytest.mark.parametrize("name", DESIGN_NAMES)
def test_names_are_those_of_emc2(name):
    design = reference_design_without_data(name)
    assert design.sampled_pars == list(reference_spec(name)["values"])


@pytest.mark.parametrize("name", DESIGN_NAMES)
def test_log_likelihoods_are_those_of_emc2(name, shared):
    spec = reference_spec(name)
    design, data = reference_design(name, shared)
    design.check_identified(design.bind(data))
    assert design.sampled_pars == list(spec["values"])
    for copy in (design, emc.Design.from_dict(json.loads(json.dumps(design.to_dict())))):
        totals = copy.log_likelihood(data, spec["values"]).groupby(data.subjects.astype(str)).sum()
        assert totals.to_dict() == pytest.approx(spec["log_likelihood"], abs=1e-3)


def test_quality_and_urgency_give_the_published_rate():
    values = reference_spec("pmdc")["values"] | {"v_SlRqualwC": 1.957, "v_SlRurgwC": 2.1318}
    cells = reference_design_without_data("pmdc").mapped_pars(values)
    assert cells.query("cond == 'C' and S == 'w' and lR == 'W'").v.item() == pytest.approx(2.0444)


def unified_as_equations(**source):
    return emc.Design(
        emc.LBA(),
        [
            "v = ongoing * (base + excitation * advised - inhibition * opposed"
            " - pm_inhibition * target)"
            " + (1 - ongoing) * (pm_rate * target + false_alarm * (1 - target))",
            *("base ~ 0 + stim:lR:PM", "excitation ~ 0 + PM", "inhibition ~ 0 + PM"),
            *("pm_inhibition ~ 0 + AM", "pm_rate ~ 0 + AM", "false_alarm ~ 1"),
            "B = exp(caution + proactive * ongoing * (PM == 'PM'))",
            *("caution ~ 0 + lR:AM", "proactive ~ 0 + lR:AM", "A ~ 1", "t0 ~ 1", "sv ~ lM"),
        ],
        match={"S": {"cc": "C", "nn": "N", "pc": "P", "pn": "P"}},
        functions={
            "advised": "AM == 'auto' and ongoing and (lR == stim) == (fail == 'AC')",
            "opposed": "AM == 'auto' and ongoing and not advised",
            "stim": "where(S in ('cc', 'pc'), 'C', 'N')",
            "ongoing": "lR != 'P'",
            "target": "S in ('pc', 'pn')",
        },
        active="ongoing or PM == 'PM'",
        constants={"sv": 0},
        **source,
    )


def test_the_unified_equations_are_the_unified_matrices(shared):
    spec = reference_spec("unified")
    matrices, data = reference_design("unified", shared)
    equations = unified_as_equations(data=data)
    new_name = {"v_SlRfa": "false_alarm", "A": "A", "t0": "t0", "sv_lMTRUE": "sv_lMTRUE"}
    for block in ("control", "PM"):
        new_name[f"v_SlRexc{block}"] = f"excitation_PM{block}"
        new_name[f"v_SlRinh{block}"] = f"inhibition_PM{block}"
        for s, r in ("CC", "CN", "NC", "NN"):
            new_name[f"v_SlR{s.lower()}{r}{block}"] = f"base_stim{s}:lR{r}:PM{block}"
    for aid in ("auto", "manual"):
        new_name[f"v_SlRpminh{aid}"] = f"pm_inhibition_AM{aid}"
        new_name[f"v_SlRpmrate{aid}"] = f"pm_rate_AM{aid}"
        new_name |= {f"B_BlR{r}{aid}": f"caution_lR{r}:AM{aid}" for r in "CNP"}
        new_name |= {f"B_BlRpro{r}{aid}": f"proactive_lR{r}:AM{aid}" for r in "CN"}
    values = {new_name[name]: value for name, value in spec["values"].items()}
    assert sorted(equations.sampled_pars) == sorted(values)
    np.testing.assert_allclose(
        equations.log_likelihood(data, values), matrices.log_likelihood(data, spec["values"])
    )
    equations.check_identified(data)


def test_without_data_the_same_cells_are_dropped():
    levels = reference_spec("unified")["levels"]
    design = unified_as_equations(responses=levels.pop("R"), factors=levels)
    assert len(design.sampled_pars) == 30
    assert "proactive_lRP:AMauto" in repr(design).partition("dropped")[2]
