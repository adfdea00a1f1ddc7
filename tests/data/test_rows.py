"""Experiment software's exports: omissions stay, and rows that are not trials go."""

import pytest

import emcpy as emc

EXPORTS = {
    "PsychoPy": (
        "S,kb.started,kb.keys,kb.rt\n,,,\nintro,,,\nx,1.0,a,0.5\ny,2.0,None,\n",
        {"response": "kb.keys", "rt": "kb.rt"},
    ),
    "PsychoPy without onsets": (
        "S,kb.corr,kb.keys,kb.rt\nintro,,,\nx,1,a,0.5\ny,0,,\n",
        {"response": "kb.keys", "rt": "kb.rt"},
    ),
    "jsPsych": (
        "S,trial_type,trial_index,time_elapsed,response,rt\n"
        ",preload,0,9,,\nx,keyboard,1,600,a,500\ny,keyboard,2,900,null,null\n",
        {"response": "response", "rt_unit": "ms"},
    ),
    "BIDS": (
        "S\tonset\tduration\ttrial_type\tR\trt\n"
        "x\t0\t1\tgo\ta\t0.5\nblank\t1\t1\tn/a\tn/a\t0\ny\t2\t1\tnogo\tn/a\t0\n",
        {},
    ),
}


@pytest.mark.parametrize(("text", "options"), EXPORTS.values(), ids=EXPORTS)
def test_omissions_stay_and_other_rows_go(tmp_path, text, options):
    (tmp_path / "p1.txt").write_text(text)
    with pytest.warns(emc.EmcpyWarning, match="(?s)Left out 1 row.*no response in 1 of"):
        trials = emc.read_trials(tmp_path / "p1.txt", **options)
    assert trials[["subjects", "S"]].to_numpy().tolist() == [["p1", "x"], ["p1", "y"]]
    assert trials.loc[0, ["R", "rt"]].tolist() == ["a", 0.5]
    assert trials.loc[1, ["R", "rt"]].isna().all()


@pytest.mark.parametrize(
    ("file", "options", "counts", "first_rt"),
    [
        (
            "psychopy_stroop_1.csv",
            {"response": "keyResp_test_run.keys", "rt": "keyResp_test_run.rt"},
            (120, 0, 41),
            1.063979,
        ),
        ("jspsych8_keyboard.csv", {"response": "response", "rt_unit": "ms"}, (16, 13, 1), 1.346),
        (
            "bids_stop_signal_events.tsv",
            {"response": "SubjectResponseButton", "rt": "ReactionTime"},
            (128, 19, 128),
            0.416274,
        ),
    ],
)
def test_real_exports_load_in_one_call(shared, file, options, counts, first_rt):
    with pytest.warns(emc.EmcpyWarning, match="Left out"):
        trials = emc.read_trials(shared / "data" / "raw" / file, **options)
    assert (len(trials), trials.R.isna().sum(), sum(trials.attrs["left_out"].values())) == counts
    assert trials.R.isna().equals(trials.rt.isna())
    assert trials.rt.dropna().iloc[0] == pytest.approx(first_rt, abs=1e-6)
