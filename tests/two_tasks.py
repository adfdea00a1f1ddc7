"""A race and a diffusion that the same people did, some of whom missed one."""

import pandas as pd

import emcpy as emc

SIDES = {"factors": {"S": ["left", "right"]}, "responses": ["left", "right"], "match": "S == lR"}
MEANS = {
    **{"stroop_m": -0.3, "stroop_m_lMTRUE": -0.6, "stroop_s": -0.7, "stroop_t0": -1.4},
    **{"dots_rate": 1.2, "dots_a": 0.3, "dots_t0": -0.9},
}
PAIR = "stroop_m_lMTRUE", "dots_rate"


def designs():
    signed = {"functions": {"side": "where(S == 'right', 1, -1)"}}
    return {
        "stroop": emc.Design(emc.LNR(), ["m ~ lM", "s ~ 1", "t0 ~ 1"], **SIDES),
        "dots": emc.Design(emc.DDM(), ["v = rate * side", "rate ~ 1", "a ~ 1"], **SIDES, **signed),
    }


def study(n, n_trials, missing, seed=1):
    """The true values and the trials. The first few missed the race, and the last the diffusion."""
    joint = emc.JointDesign(designs())
    corr = pd.DataFrame(0.6, [PAIR[0]], [PAIR[1]])
    true = joint.draw_subjects(MEANS, {PAIR[0]: 0.25, PAIR[1]: 0.4}, corr, n=n, seed=seed)
    data = joint.simulate(true, n_trials, seed)
    absent = {"stroop": true.index[:missing], "dots": true.index[-missing:]}
    return true, {task: x[~x.subjects.isin(absent[task])] for task, x in data.items()}
