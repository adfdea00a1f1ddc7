"""Whole fits to data with censored, trimmed and missing responses."""

import numpy as np
import pandas as pd
import pytest

import emcpy as emc

pytestmark = pytest.mark.study


def test_censored_and_truncated_fits_recover_what_a_naive_fit_does_not():
    def design(**options):
        task = {"factors": {"S": ["a", "b"]}, "responses": ["a", "b"], "match": "S == lR"}
        return emc.Design(emc.RDM(), "v ~ lM", **task, **options)

    mean = {"v": 0.0, "v_lMTRUE": 0.9, "B": 0.2, "t0": np.log(0.25)}
    subjects = design().draw_subjects(mean, sd=0.1, n=12, seed=1)
    data = design().simulate(subjects, 400, seed=2)
    cut = data.rt.quantile(0.85)

    def errors(made, trials):
        """Of the subjects' average, in posterior SDs."""
        fit = emc.fit(made, trials, seed=3, progress=False)
        assert fit.converged
        average = fit.draws.alpha.mean(axis=2).reshape(-1, len(mean))
        return np.abs(average.mean(axis=0) - subjects.mean().to_numpy()) / average.std(axis=0)

    assert errors(design(deadline=cut, late="censor"), data).max() < 3
    assert errors(design(truncation=(None, cut)), data[data.rt <= cut]).max() < 3
    assert errors(design(), data[data.rt <= cut]).max() > 10


def test_three_choice_stroop_data_converge_with_their_missing_times(shared):
    data = pd.read_csv(shared / "data" / "bern2024_stroop_3choice.csv")
    # Five subjects have responses without times, and no time of theirs reaches one second.
    affected = data.rt.isna().groupby(data.subjects).transform("any")
    assert data.rt[affected].max() < 1
    data["limit"] = np.where(affected, 1.0, np.inf)
    design = emc.Design(
        emc.RDM(),
        "v ~ lM + lM:congruent",
        data,
        levels={"congruent": [0, 1]},
        match="S == lR",
        deadline="limit",
        missing_rt="late",
    )
    fit = emc.fit(design, data, seed=1, progress=False)
    assert len(fit.subjects) == 265 and len(fit.data) == 31_800
    assert fit.converged
