import numpy as np
import pytest
from scipy import stats

import emcpy as emc

VALUES = dict(v=[2, 1], B=1, t0=0.2)


def test_arguments_broadcast_with_the_accumulator_last():
    rt, response = np.linspace(0.4, 1, 3)[:, None, None], np.array([[0], [1]])
    m = np.random.default_rng(0).normal(size=(5, 2))
    found = emc.LNR().logpdf(rt, response, m=m, s=[0.5, 0.7], t0=0.2)
    first, second = (stats.lognorm(s, 0.2, np.exp(x)) for s, x in zip([0.5, 0.7], m.T, strict=True))
    wins = [first.logpdf(rt) + second.logsf(rt), second.logpdf(rt) + first.logsf(rt)]
    np.testing.assert_allclose(found, np.concatenate(wins, axis=1))


def test_scalars_and_empty_arrays():
    assert isinstance(emc.LBA().logpdf(0.5, 0, **VALUES), float)
    assert emc.LBA().logpdf([], [], **VALUES).shape == (0,)
    assert [len(x) for x in emc.LBA().random(0, **VALUES)] == [0, 0]


def test_omitted_parameters_take_their_defaults():
    assert emc.LBA().logpdf(0.5, 1, **VALUES) == emc.LBA().logpdf(0.5, 1, sv=1, A=0, **VALUES)
    assert emc.RDM().logpdf(0.5, 1, **VALUES) == emc.RDM().logpdf(0.5, 1, s=1, A=0, **VALUES)


def test_random_is_seeded_and_takes_values_by_trial():
    m = np.tile([[-9, 0], [0, -9]], (50, 1))
    rt, response = emc.LNR().random(100, seed=3, m=m, s=0.1, t0=0.2)
    np.testing.assert_array_equal(response, [0, 1] * 50)
    np.testing.assert_array_equal(rt, emc.LNR().random(100, seed=3, m=m, s=0.1, t0=0.2)[0])


def test_only_racing_accumulators_are_drawn():
    values = np.tile([[-9.0, np.nan, 0.2], [0, 1, 0.2]], (20, 1, 1))
    racing = np.tile([False, True], (20, 1))
    rt, response = emc.LNR().draw(np.random.default_rng(0), values, racing)
    assert (response == 1).all()
    assert (rt > 0.2).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(b=1), "no parameter 'b'. Did you mean 'B'"),
        (dict(B=-1), "B must lie in .* -1"),
        (dict(sv=0), "sv must lie in"),
        (dict(v=[1, np.nan]), "v must lie in .* nan"),
        (dict(A=np.inf), "A must lie in"),
        (dict(B="high"), "B must be a number"),
        (dict(B=[1, 2, 3]), r"v \(2,\), B \(3,\)"),
    ],
)
def test_bad_parameters_are_named(change, message):
    with pytest.raises(emc.DesignError, match=message):
        emc.LBA().logpdf(0.5, 0, **VALUES | change)
    with pytest.raises(emc.DesignError, match=message):
        emc.LBA().random(5, **VALUES | change)


@pytest.mark.parametrize(
    ("rt", "response", "message"),
    [
        (0.5, 2, "from 0 to 1, not 2"),
        (0.5, -1, "not -1"),
        (0.5, 0.5, "not 0.5"),
        (0.5, np.nan, "not nan"),
        (0.5, "left", "not labels"),
        (np.nan, 0, "missing"),
        ([0.5, 0.6, 0.7], [0, 1], r"rt \(3,\), response \(2,\)"),
    ],
)
def test_bad_trials_are_named(rt, response, message):
    with pytest.raises(emc.EmcpyError, match=message):
        emc.LBA().logpdf(rt, response, **VALUES)


def test_missing_parameters_and_wrong_counts():
    with pytest.raises(emc.DesignError, match="needs a value for 'B', 't0'"):
        emc.LBA().logpdf(0.5, 0, v=1)
    with pytest.raises(emc.DesignError, match="n is 4"):
        emc.LBA().random(4, v=np.ones((3, 2)), B=1, t0=0.2)
    with pytest.raises(emc.DesignError, match="number of trials"):
        emc.LBA().random(-1, **VALUES)
