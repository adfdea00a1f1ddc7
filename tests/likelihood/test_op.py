import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.optimize import approx_fprime

import emcpy as emc
from tests.small_study import scipy_log_likelihood, small_data, small_design

# PyTensor only warns when it falls back to object mode.
pytestmark = pytest.mark.filterwarnings("error:.*object mode")

# Rounding makes ties, which share a place in the plan but not a weight.
DATA = small_data(3, 40).round({"rt": 1}).sample(frac=1, random_state=0).sort_values("subjects")
ALPHA = np.array([-0.3, -0.6, -0.7, -1.6]) + np.random.default_rng(0).normal(0, 0.1, (3, 4))
LIKELIHOOD = emc.pymc_likelihood(small_design(), DATA)


def reference(alpha, weights):
    return weights @ scipy_log_likelihood(DATA, alpha.reshape(ALPHA.shape))


def compiled(by, mode="NUMBA"):
    alpha, weights = pt.dmatrix(), pt.dvector()
    values = by(alpha)
    return pytensor.function(
        [alpha, weights], [values, pt.grad(values @ weights, alpha)], mode=mode
    )


@pytest.mark.parametrize("mode", ["NUMBA", "FAST_COMPILE"])
def test_trials_and_their_weighted_gradient_match_scipy(mode):
    weights = np.random.default_rng(1).normal(size=len(DATA))
    values, gradient = compiled(LIKELIHOOD.by_trial, mode)(np.asfortranarray(ALPHA), weights)
    np.testing.assert_allclose(values, scipy_log_likelihood(DATA, ALPHA), atol=1e-8)
    expected = approx_fprime(ALPHA.ravel(), reference, 1e-7, weights)
    np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-4, atol=1e-4)


def test_subjects_and_their_gradient_match_scipy_also_after_pickling():
    function, weights = compiled(LIKELIHOOD.by_subject), np.array([1.0, -2.0, 0.5])
    totals = scipy_log_likelihood(DATA, ALPHA).reshape(3, -1).sum(axis=1)
    expected = approx_fprime(ALPHA.ravel(), reference, 1e-7, weights.repeat(40))
    for copy in (function, pickle.loads(pickle.dumps(function))):
        values, gradient = copy(ALPHA, weights)
        np.testing.assert_allclose(values, totals, atol=1e-7)
        np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-4, atol=1e-4)


def test_a_subject_outside_the_bounds_is_impossible():
    alpha = ALPHA.copy()
    alpha[1, 3] = np.log(0.04)
    for by, n in [(LIKELIHOOD.by_subject, 3), (LIKELIHOOD.by_trial, 120)]:
        values, gradient = compiled(by)(alpha, np.ones(n))
        assert np.isneginf(values).reshape(3, -1).mean(axis=1).tolist() == [0, 1, 0]
        assert np.isfinite(gradient).all()


def test_values_of_the_wrong_shape_are_refused():
    with pytest.raises(emc.EmcpyError, match=r"row for each subject.*\(3, 4\)"):
        LIKELIHOOD.by_subject(ALPHA.T)
    with pytest.raises(ValueError, match="row for each subject"):
        compiled(LIKELIHOOD.by_subject)(ALPHA[:2], np.ones(3))


def test_threads_do_not_share_working_memory():
    function = compiled(LIKELIHOOD.by_trial)
    graph, weights = function.vm.jit_fn, np.arange(120.0)

    @numba.njit(nogil=True)
    def spread(alpha, weights, expected):
        worst = 0.0
        for _ in range(3000):
            worst = max(worst, np.abs(graph(alpha, weights)[1] - expected).max())
        return worst

    cases = [(ALPHA - i / 20, weights + i) for i in range(4)]
    cases = [(*case, function(*case)[1].copy()) for case in cases]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: spread(*case), cases)) == [0.0] * 4


SCRIPT = """
import sys
import numpy as np, pytensor, pytensor.tensor as pt, emcpy as emc
from tests.small_study import scipy_log_likelihood, small_data, small_design
data, alpha = small_data(3, int(sys.argv[1])), pt.dmatrix()
total = emc.pymc_likelihood(small_design(), data).by_subject(alpha).sum()
function, values = pytensor.function([alpha], total, mode="NUMBA"), np.full((3, 4), -1.5)
np.testing.assert_allclose(function(values), scipy_log_likelihood(data, values).sum())
print(sum(function.vm.jit_fn.stats.cache_hits.values()))
"""


def test_a_graph_cached_by_another_process_reads_this_ones_data(tmp_path):
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path},cxx="}
    options = {"env": environment, "cwd": Path(__file__).parents[2], "text": True}
    hits = [
        subprocess.check_output([sys.executable, "-c", SCRIPT, n_trials], **options).strip()
        for n_trials in ("20", "30")
    ]
    assert hits == ["0", "1"]


def test_weights_leave_the_normalising_of_truncated_trials_alone():
    design = small_design(
        truncation=(0.25, DATA.rt.max() + 0.1),
        contaminant=emc.Contaminant(window=(0, 3), guess=0.05),
    )
    weights = np.random.default_rng(1).normal(size=len(DATA))

    def total(alpha):
        values = pd.DataFrame(alpha.reshape(3, 4), ["s0", "s1", "s2"], design.sampled_pars)
        return weights @ design.log_likelihood(DATA, values)

    values, gradient = compiled(emc.pymc_likelihood(design, DATA).by_trial)(ALPHA, weights)
    assert weights @ values == pytest.approx(total(ALPHA))
    expected = approx_fprime(ALPHA.ravel(), total, 1e-7)
    np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-4, atol=1e-4)
