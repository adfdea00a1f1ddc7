# %% [markdown]
# # Learning a prospective memory target
#
# People sort letter strings into non-words (`n`) and words (`w`), and must remember to press a
# third key for a rare target (`p`). In Lesson 1, a target excites the prospective memory
# (PM) accumulator and inhibits the others by fixed amounts. Here both grow with each exposure to
# the target, as Strickland et al. suggest (doi:10.3758/s13428-026-02970-w).
#
# Run this file with `python tutorials/exposure.py`, or cell by cell as a notebook.

# %%
import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import emcpy as emc

parser = argparse.ArgumentParser(description="Fit PM control that grows with exposure.")
parser.add_argument("--people", type=int, default=16, help="default: 16")
parser.add_argument("--cores", type=int, help="default: all")
parser.add_argument("--short", action="store_true", help="too few draws to trust, as a quick check")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)

OUTPUT = Path("output", "exposure")
OUTPUT.mkdir(parents=True, exist_ok=True)

# %% [markdown]
# ## Lay out the trials
#
# Order matters now, so we list each person's trials as they happen. Each of four blocks has a new
# target, which appears 16 times among 200 trials.

# %%
rng = np.random.default_rng(1)
stimuli = ["n"] * 100 + ["w"] * 84 + ["p"] * 16
trials = pd.concat(
    pd.DataFrame({"subjects": person + 1, "block": block + 1, "S": rng.permutation(stimuli)})
    for person in range(6 if args.short else args.people)
    for block in range(4)
).reset_index(drop=True)

# %% [markdown]
# ## Write the theory
#
# `count` gives the number of earlier targets, and starts again with each block. `exponential` turns
# it into a strength of memory, which is 0 at the first target and approaches 1. Excitation and
# inhibition each have a first value, and a gain that comes with that strength.

# %%
design = emc.Design(
    emc.LBA(),
    [
        "v = where(lR == 'P', where(target, excitation, -2), ongoing - inhibition * target)",
        "excitation = first_excitation + excitation_gain * strength",
        "inhibition = first_inhibition + inhibition_gain * strength",
        "strength = exponential(exposures, 0, 1, rate)",
        "exposures = count(target, reset=block)",
        "ongoing ~ fits",
        "first_excitation ~ 1",
        "first_inhibition ~ 1",
        "excitation_gain ~ 1",
        "inhibition_gain ~ 1",
        "rate ~ 1",
        "B ~ 1",
        "A = 0.3",
        "t0 ~ 1",
    ],
    data=trials,
    responses=["N", "W", "P"],
    match={"S": {"n": "N", "w": "W", "p": "P"}},
    functions={"target": "S == 'p'", "fits": "(S == 'n') == (lR == 'N')"},  # Targets are words.
    effects={"learning": ["excitation_gain", "inhibition_gain"]},
)

# %% [markdown]
# ## Simulate and fit
#
# These generating values are this project's choices. `rate`, `B` and `t0` are logs: a rate of
# exp(−1.2) = 0.3 gives half of the gain after two or three exposures. The rival has no gains.

# %%
means = {
    "ongoing": 0.0,
    "ongoing_fitsTRUE": 2.8,
    "first_excitation": 1.2,
    "first_inhibition": 0.3,
    "excitation_gain": 1.5,
    "inhibition_gain": 1.2,
    "rate": -1.2,
    "B": 0.2,
    "t0": -1.6,
}
people = design.draw_subjects(means, sd={"*": 0.2, "B": 0.1, "t0": 0.1}, seed=1)
data = design.simulate(people, data=trials, seed=2)

prior = emc.Prior(mean={"rate": -1, "t0": -1.5}, sd={"ongoing*": 2, "first_*": 2})
designs = {"learning": design, "no learning": design.without("learning")}
sampling = {"chains": 2, "draws": 100} if args.short else {}
fits = emc.fit_many(designs, data, prior=prior, seed=1, cores=args.cores, **sampling)
fit = fits["learning"]
print(fit.summary().assign(true=pd.Series(means))[["true", "mean", "lower", "upper"]].round(2))

# %% [markdown]
# ## Do excitation and inhibition grow?
#
# DIC compares the two theories as wholes, and lower is better. The table estimates each gain. A
# count can be named in an effect like any covariate, as in the last line.

# %%
comparison = emc.compare(fits)
print(comparison[["DIC", "dDIC"]].round(1), end="\n\n")
table = fit.table({"Excitation": "excitation_gain", "Inhibition": "inhibition_gain"})
print(table[["mean", "lower", "upper"]].round(2), end="\n\n")
print(fit.credible("excitation(exposures=1) - excitation(exposures=0)"))

# %%
curves = fit.mapped_pars(["excitation", "inhibition"], level="group", at={"exposures": range(16)})
figure, ax = plt.subplots(figsize=(5, 3.5), layout="constrained")
for name, curve in curves.groupby("parameter"):
    ax.plot(curve.exposures, curve["mean"], label=name)
    ax.fill_between(curve.exposures, curve.lower, curve.upper, alpha=0.25)
ax.set(xlabel="Earlier exposures to the target", ylabel="Rate, with 95% interval")
ax.legend()
figure.savefig(OUTPUT / "growth.png", dpi=150)

# %% [markdown]
# ## Does the model describe the data?
#
# `trial_pars` gives every quantity on every trial. We take the count from it, and plot responses to
# targets against that. Hits should become more frequent and faster, in the data and in the model.

# %%
exposures = design.trial_pars(data, people).exposures.groupby(level=0).first()
stage = pd.cut(exposures, [-1, 0, 1, 3, 7, 15], labels=["0", "1", "2-3", "4-7", "8-15"])
figure = fit.plot_fit(x="exposures", where="S == 'p'", data=data.assign(exposures=stage))
figure.savefig(OUTPUT / "fit.png", dpi=150)
print(f"The plots are in {OUTPUT}")
