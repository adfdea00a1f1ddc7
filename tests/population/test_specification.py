import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy.sampling.problem import Problem
from tests.population.structures import DESIGN, LEVELS, MEAN, PEOPLE, small_study

DATA = small_study(5)


def posed(*formulas, data=DATA, design=DESIGN, prior=None, **options):
    return Problem.checked(design, data, prior, emc.Population(formulas, **options))


def test_formulas_are_coded_and_named_as_a_designs_are():
    contrasts = {"dx": pd.DataFrame({"d": [0.5, -0.5]}, ["patient", "control"])}
    problem = posed("m ~ scale(age) * dx", data=DATA.iloc[:3:-1], contrasts=contrasts)
    assert problem.prior.names[:4] == ("m", "m_scale(age)", "m_dxd", "m_scale(age):dxd")
    # Each person counts once, however many trials they have.
    z, d = (PEOPLE.age - PEOPLE.age.mean()) / PEOPLE.age.std(), (PEOPLE.dx == "patient") - 0.5
    np.testing.assert_allclose(problem.people.values[:, 1:4], np.transpose([z, d, z * d]))
    assert posed("t0 ~ 0 + dx").prior.names[-2:] == ("t0_dxcontrol", "t0_dxpatient")


def test_a_glob_for_group_means_leaves_effects_centred_on_zero():
    given = emc.Prior(mean={"m*": 2, "t0_age": 0.1}, sd={"*_age": 0.2})
    prior = posed("m ~ age", "t0 ~ age", prior=given).prior
    assert prior.mean.tolist() == [2, 0, 2, 0, 0, 0.1]
    np.testing.assert_allclose(prior.sd, [1, 0.2, 1, 1, 1, 0.2])


def test_one_population_and_prior_serve_a_sub_model():
    options = {"prior": emc.Prior(sd={"m_lMTRUE_age": 0.2}), "blocks": [["m", "m_lMTRUE"]]}
    problem = posed("m_lMTRUE ~ age", design=DESIGN.without("m_lMTRUE"), **options)
    assert problem.prior.names == ("m", "s", "t0")


@pytest.mark.parametrize(
    "formulas, options, message",
    [
        (["m ~ S"], {}, "'S' varies within subject 'a'"),
        ([], {"sd_by": "S"}, "'S' varies within subject 'a'"),
        (["m ~ agee"], {}, "Did you mean 'age'"),
        (["m_lMTRU ~ age"], {}, "Did you mean 'm_lMTRUE'"),
        (["m = age"], {}, "is an equation"),
        (["m ~ 0"], {}, "has no coefficients"),
        (["m ~ age + I(2 * age)"], {}, "cannot identify"),
        (["m ~ log(age)"], {}, "not a number|log"),
        (["m ~ age"], {"data": DATA.assign(age=DATA.age.replace(2, np.nan))}, "missing"),
        (["m ~ age"], {"data": DATA.query("subjects == 'a'")}, "more than one subject"),
        (["m ~ age"], {"contrasts": {"dx": "sum"}}, "uses the contrast for 'dx'"),
        (["m ~ age"], {"levels": LEVELS}, "does not read"),
        ([], {"sd_by": "dx", "levels": {"dx": [*LEVELS["dx"], "x"]}}, "No subject has dx = 'x'"),
        ([], {"blocks": [["m*"], ["m", "s"]]}, "only one of the blocks"),
        ([], {"blocks": [["t00"]]}, "Did you mean 't0'"),
        ([], {"blocks": ["m", "s"]}, "list of lists"),
        ([], {"shared": "*"}, "Every parameter is shared"),
        ([], {"factors": 2}, "at most 1 factor,"),
        ([], {"factors": 0}, "at least 1"),
        ([], {"factors": 1, "sd_by": "dx"}, "cannot be combined"),
        ([], {"factors": 1, "covariance": "diagonal"}, "only one of"),
    ],
)
def test_mistakes_are_named(formulas, options, message):
    with pytest.raises(emc.EmcpyError, match=message):
        posed(*formulas, **options)


@pytest.mark.parametrize(
    "formula, advice",
    [
        ("m ~ lM + dx", ["m ~ dx"]),
        ("m ~ lM * dx", ["m ~ dx", "m_lMTRUE ~ dx"]),
        ("m ~ lM + scale(age)", ["m ~ scale(age)"]),
    ],
)
def test_a_between_subject_column_in_a_design_shows_the_formula_to_use(formula, advice):
    with pytest.raises(emc.DesignError) as error:
        emc.fit(DESIGN.update(formula, data=DATA), DATA)
    assert f"emc.Population(formulas={advice})" in str(error.value)


def test_simulated_people_have_the_stated_means_and_sds():
    population = emc.Population("m ~ age + dx", levels=LEVELS, sd_by="dx", shared="s")
    people, mean = population.people(4000), MEAN | {"m_age": 0.3, "m_dxpatient": -0.5}
    values = population.draw_subjects(
        DESIGN, people, mean, {"control": 0.1, "patient": 0.2}, seed=1
    )
    both = people.astype({"subjects": str}).join(values, on="subjects")
    residuals = (both.m - 0.3 * both.age).groupby(both.dx, observed=True)
    np.testing.assert_allclose(residuals.mean(), [-0.5, -1.0], atol=0.015)
    np.testing.assert_allclose(residuals.std(), [0.1, 0.2], rtol=0.05)
    assert (both.s == MEAN["s"]).all() and both.age.std() == pytest.approx(1, abs=0.01)
    with pytest.raises(emc.DesignError, match="no finite value for 'm_age'"):
        population.draw_subjects(DESIGN, 4, MEAN)
