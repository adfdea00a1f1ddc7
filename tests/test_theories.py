import json

import numpy as np
import pandas as pd
import pytest

import emcpy as emc
from emcpy import theories
from tests.reference import reference_design_without_data, reference_spec

FORMS = ["equations", "matrices"]
MECHANISMS = {
    theories.pmdc: ["inhibition", "proactive"],
    theories.automation: ["excitation", "inhibition", "advice"],
    theories.unified: ["excitation", "inhibition", "advice", "pm_inhibition", "proactive"],
}


def pmdc_names():
    names = {"v_SlRPMR": "pm_rate", "v_SlRinh": "inhibition", "v_SlRfa": "false_alarm"}
    for short, quantity in {"qual": "quality", "urg": "urgency"}.items():
        for s, block in [(s, block) for s in "nw" for block in ("C", "PM")]:
            names[f"v_SlR{short}{s}{block}"] = f"{quantity}_stim{s.upper()}:cond{block}"
    return names


def unified_names():
    names = {"v_SlRfa": "false_alarm"}
    for block in ("control", "PM"):
        names[f"v_SlRexc{block}"] = f"excitation_PM{block}"
        names[f"v_SlRinh{block}"] = f"inhibition_PM{block}"
        for s, r in ("CC", "CN", "NC", "NN"):
            rate = "match_rate" if s == r else "mismatch_rate"
            names[f"v_SlR{s.lower()}{r}{block}"] = f"{rate}_stim{s}:PM{block}"
    for aid in ("auto", "manual"):
        names[f"v_SlRpminh{aid}"] = f"pm_inhibition_AM{aid}"
        names[f"v_SlRpmrate{aid}"] = f"pm_rate_AM{aid}"
        names |= {f"B_BlR{r}{aid}": f"caution_lR{r}:AM{aid}" for r in "CNP"}
        names |= {f"B_BlRpro{r}{aid}": f"proactive_lR{r}:AM{aid}" for r in "CN"}
    return names


def translated(values, theory, form):
    """The reference's values under our names."""
    names = {"pmdc": pmdc_names, "unified": unified_names}[theory]()
    if form == "matrices":
        names = {old: old[:2] + new for old, new in names.items()}
    return {names.get(name, name): value for name, value in values.items()}


def any_values(design):
    values = np.random.default_rng(1).uniform(0.1, 0.9, len(design.sampled_pars))
    return dict(zip(design.sampled_pars, values, strict=True)) | {"t0": -2.0}


def by_position(design, values):
    return dict(zip(design.sampled_pars, values.values(), strict=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("theory", ["pmdc", "unified"])
def test_each_subject_has_emc2s_log_likelihood(theory, form, shared):
    spec = reference_spec(theory)
    data = pd.read_csv(shared / "data" / spec["data"])
    design = getattr(theories, theory)(data, form=form)
    pointwise = design.log_likelihood(data, translated(spec["values"], theory, form))
    ours = pointwise.groupby(data.subjects.astype(str)).sum()
    assert ours.to_dict() == pytest.approx(spec["log_likelihood"], rel=1e-6)
    design.check_identified(data)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("theory", ["pmdc", "unified"])
def test_the_papers_matrices_give_the_same_log_likelihood(theory, form):
    values, design = reference_spec(theory)["values"], getattr(theories, theory)(form=form)
    ours = translated(values, theory, form)
    data = design.simulate(ours, 5, seed=1)
    # The paper's matrices have no rates for a target in a control block.
    block = data.cond if theory == "pmdc" else data.PM
    data = data[(block == "PM") | ~data.S.isin(["p", "pc", "pn"])]
    expected = reference_design_without_data(theory).log_likelihood(data, values)
    np.testing.assert_allclose(design.log_likelihood(data, ours), expected)


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("theory", MECHANISMS)
def test_both_forms_agree_and_so_do_their_sub_models(theory, bounded):
    equations, matrices = (theory(bounded=bounded, form=form) for form in FORMS)
    data = equations.simulate(any_values(equations), 3, seed=1)
    pairs = [(equations, matrices)]
    pairs += [(equations.without(x), matrices.without(x)) for x in MECHANISMS[theory]]
    for one, other in pairs:
        values = any_values(one)
        np.testing.assert_allclose(
            one.log_likelihood(data, values), other.log_likelihood(data, by_position(other, values))
        )


def test_the_numbers_of_parameters():
    assert [len(theory().sampled_pars) for theory in MECHANISMS] == [19, 13, 30]
    sizes = [len(theories.unified().without(x).sampled_pars) for x in MECHANISMS[theories.unified]]
    assert sizes == [28, 28, 26, 28, 26]
    rival = theories.pmdc().without("proactive")
    assert rival.sampled_pars == theories.pmdc().update("B ~ lR").sampled_pars


@pytest.mark.parametrize("form", FORMS)
def test_advice_excites_its_accumulator_and_inhibits_the_other(form):
    design = theories.automation(form=form)
    values = by_position(design, dict(enumerate([2, 3, 0.5, 0.7, 0.1, 0.4, 0, 0, 0, 0, 0, -2, 0])))
    v = design.mapped_pars(values).set_index(["AM", "fail", "S", "lR"]).v.sort_index()
    assert v["manual", "AI"].tolist() == pytest.approx([2, 0.5, 0.7, 3])
    assert v["auto", "AC"].tolist() == pytest.approx([2.1, 0.1, 0.3, 3.1])
    assert v["auto", "AI"].tolist() == pytest.approx([1.6, 0.6, 0.8, 2.6])


@pytest.mark.parametrize("form", FORMS)
def test_without_a_bounded_inhibition_a_target_leaves_the_word_rates_alone(form):
    design = theories.pmdc(form=form).without("inhibition")
    cells = design.mapped_pars(any_values(design)).query("cond == 'PM' and lR != 'P'")
    assert cells.query("S == 'p'").v.tolist() == cells.query("S == 'w'").v.tolist()


def test_the_bounded_variant_exponentiates_six_parameters():
    free, bounded = theories.unified(), theories.unified(bounded=True)
    values = any_values(free)
    logs = {name: np.log(x) for name, x in values.items() if "itation" in name or "inhib" in name}
    assert len(logs) == 6
    np.testing.assert_allclose(bounded.mapped_pars(values | logs).v, free.mapped_pars(values).v)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("with_data", [False, True])
def test_any_column_and_level_names_give_the_same_model(form, with_data):
    standard = theories.unified()
    values = any_values(standard)
    data = standard.simulate(values, 3, seed=1)
    levels = {
        "S": {"cc": "z's", "nn": "{a}", "pc": 'a "b"', "pn": "d e"},
        "R": {"C": 7, "N": 2, "P": 1},
        "PM": {"control": 1, "PM": 0},
        "AM": {"auto": True, "manual": False},
        "fail": {"AC": "yes", "AI": "no"},
    }
    columns = {"S": "stim", "PM": "block type", "AM": "aided", "fail": "is"}
    own = data.assign(**{c: data[c].astype(object).map(x) for c, x in levels.items()})
    own = own.rename(columns=columns).assign(target="not the theory's")
    design = theories.unified(
        own if with_data else None,
        stimulus="stim",
        answers={"z's": 7, "{a}": 2, 'a "b"': 7, "d e": 2},
        targets=['a "b"', "d e"],
        pm_response=1,
        block="block type",
        control_level=1,
        pm_level=0,
        aid="aided",
        aided_level=True,
        manual_level=False,
        advice="is",
        right_level="yes",
        wrong_level="no",
        form=form,
    )
    design = emc.Design.from_dict(json.loads(json.dumps(design.to_dict())))
    np.testing.assert_allclose(
        design.log_likelihood(own, by_position(design, values)),
        standard.log_likelihood(data, values),
    )


def test_pmdc_finds_its_thresholds_under_other_names():
    design = theories.pmdc(
        answers={"red": "left", "blue": "right", "star": "left"},
        targets="star",
        pm_response="a key",
        block="block type",
        control_level="without",
        pm_level="[with]",
    )
    assert len(design.sampled_pars) == 19
    assert design.without("proactive").removed_pars == [
        "B_block type[with]",
        "B_block type[with]:lRright",
    ]


def test_manual_trials_may_have_no_advice_but_aided_ones_must():
    standard = theories.automation()
    values = any_values(standard)
    data = standard.simulate(values, 3, seed=1)
    own = data.assign(fail=data.fail.astype(str).where(data.AM == "auto", "none"))
    np.testing.assert_allclose(
        theories.automation(own).log_likelihood(own, values), standard.log_likelihood(data, values)
    )
    with pytest.raises(emc.DataError, match=r"'fail' holds 'none'.*right_level"):
        theories.automation(own.assign(fail="none"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"block": "Cond"}, r"no column 'Cond'.*block=.*Did you mean 'cond'"),
        ({"pm_level": "pm"}, r"'cond' holds 'PM'.*pm_level"),
        ({"answers": {"n": "N", "p": "W"}}, r"'S' holds 'w'.*answers"),
        ({"answers": {"n": "N", "w": "W", "p": "P"}}, "ongoing task's two responses"),
        ({"pm_response": "W"}, "holds the PM response"),
        ({"targets": ["P"]}, "Did you mean 'p'"),
        ({"targets": []}, "`targets` must name"),
        ({"block": "S"}, "another role"),
        ({"form": "matrix"}, "Did you mean 'matrices'"),
    ],
)
def test_mistakes_are_named(arguments, message):
    data = theories.pmdc().simulate(any_values(theories.pmdc()), 2, seed=1)
    with pytest.raises(emc.EmcpyError, match=message):
        theories.pmdc(data, **arguments)


def resolved(design, prior):
    found = prior.resolve(design.sampled_pars, design.removed_pars)
    return pd.DataFrame({"mean": found.mean, "sd": found.sd}, found.names)


@pytest.mark.parametrize("form", FORMS)
def test_the_unified_prior_is_the_papers(form):
    design = theories.unified(form=form)
    prior = theories.prior(design)
    for column, values in reference_spec("unified")["prior"].items():
        expected = translated(values, "unified", form)
        assert resolved(design, prior)[column].to_dict() == pytest.approx(expected, abs=1e-6)
    smaller = design.without("advice")
    pd.testing.assert_frame_equal(
        resolved(smaller, prior), resolved(design, prior).loc[smaller.sampled_pars]
    )


@pytest.mark.parametrize(("bounded", "inhibition"), [(True, np.log(0.1)), (False, 0.1)])
def test_the_pmdc_prior_is_the_papers(bounded, inhibition):
    design = theories.pmdc(bounded=bounded)
    prior = resolved(design, theories.prior(design))
    means = [*[2] * 8, inhibition, 2, 0, *[0] * 5, np.log(0.2), np.log(0.2), 0]
    assert prior["mean"].tolist() == pytest.approx(means)
    assert prior["sd"].tolist() == [2] * 11 + [1] * 8


def test_another_design_has_no_prior_from_the_paper():
    design = emc.Design(emc.LBA(), factors={"S": ["a", "b"]}, responses=["a", "b"])
    with pytest.raises(emc.DesignError, match="none of the paper's theories"):
        theories.prior(design)
