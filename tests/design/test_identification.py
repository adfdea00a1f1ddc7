import ast

import numpy as np
import pytest

import emcpy as emc


def suggested_fix(design, data, message):
    """The constants that the error offers, once they are seen to work."""
    with pytest.raises(emc.DesignError, match=message) as error:
        design.check_identified(design.bind(data))
    constants = ast.literal_eval(str(error.value).partition("constants=")[2].rstrip("."))
    design.update(constants=constants).check_identified(data)
    return constants


def test_an_empty_cell(lba, trials):
    for stimulus, message in (("left", "No trial depends"), ("right", "told apart")):
        data = trials[(trials.E == "speed") | (stimulus == trials.S)]
        assert suggested_fix(lba("v ~ E * S"), data, message) == {"v_Eaccuracy:Sright": 0}


def test_one_subjects_empty_cell_is_fine_only_in_a_group(lba, trials):
    data = trials[(trials.E == "speed") | (trials.subjects != "s1")]
    lba("B ~ E").check_identified(data)
    assert suggested_fix(lba("B ~ E"), data[data.subjects == "s1"], "No trial") == {
        "B_Eaccuracy": 0
    }


@pytest.mark.parametrize(
    ("formulas", "options", "fix"),
    [
        (["sv ~ lM", "v ~ lM", "A ~ 1"], {}, {"sv": 0}),
        (["sv ~ 1"], {"transform": {"sv": "identity"}}, {"sv": 1}),
        (["sv ~ E", "v ~ E", "B ~ E"], {"constants": {"sv": 0}}, {"sv_Eaccuracy": 0}),
        (["sv ~ lR", "v ~ lR", "B ~ lR"], {"constants": {"sv": 0}}, {"sv_lRright": 0}),
    ],
)
def test_no_fixed_scale(lba, trials, formulas, options, fix):
    assert suggested_fix(lba(*formulas, **options), trials, "scale of evidence") == fix


def test_the_diffusions_scale(trials):
    design = emc.Design(emc.DDM(), ["v ~ S", "s ~ 1", "sv ~ 1"], trials)
    assert suggested_fix(design, trials, "scale of evidence") == {"s": 0}


def test_a_product_of_free_quantities(lba, trials):
    design = lba("v = a * b", "a ~ 1", "b ~ 1")
    with pytest.raises(emc.DesignError, match="'b' cannot be told apart from 'a'") as error:
        design.check_identified(trials)
    assert 'constants={"b": 1}' in str(error.value)


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["sv ~ 1"], {"constants": {"B": 0}}),
        (["sv ~ E", "v ~ E", "B ~ E", "A ~ 1"], {"constants": {"sv": 0}}),
        (["B ~ I(x * 1e4)", "v ~ I(x * 1e-7)"], {}),
        (["v = a * exp(-b * x * 500) + maximum(c - 2, x)", "a ~ 1", "b ~ 1", "c ~ 1"], {}),
        (["v = a * log(b - x)", "a ~ 1", "b ~ 1"], {}),
    ],
)
def test_identified_designs_pass(lba, trials, formulas, options):
    assert lba(*formulas, **options).check_identified(trials) is None


@pytest.mark.parametrize("formula", ["v ~ group", "v ~ 0 + group", "v ~ lM:group", "v ~ age"])
def test_a_between_subject_column(lba, trials, formula):
    is_old = trials.subjects == "s1"
    data = trials.assign(group=np.where(is_old, "old", "young"), age=20.0 + 50 * is_old)
    with pytest.raises(emc.DesignError, match="varies only between subjects"):
        lba(formula, data=data).check_identified(data)
