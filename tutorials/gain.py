# %% [markdown]
# # A gain that grows within a trial
#
# This follows Asadpour et al. (doi:10.1007/s42113-023-00194-1). A logistic gain multiplies a
# diffusion model's drift, its noise, or both:
#
# | Case | Gain on | Noise |
# |---|---|---|
# | i | both | grows with coherence |
# | ii | both | the same at every coherence |
# | iii | noise | the same |
# | iv | drift | the same |
#
# **On real data**, this repeats the paper's pooled fits to the two monkeys of Roitman and Shadlen
# (2002), and with `--rats` those to the rats of Shevinsky and Reinagel (2019). **Only in
# simulation**, it shows how each kind of gain changes the speed of errors. The paper's human fits
# are not repeated.
#
# Run this file with `python tutorials/gain.py`, or cell by cell as a notebook.

# %%
import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import emcpy as emc

parser = argparse.ArgumentParser(description="Fit the four cases of the time-variant gain model.")
parser.add_argument("--rats", type=Path, help="a CSV of the rats' coh, rt and response (1 or 0)")
parser.add_argument("--short", action="store_true", help="one start per fit, as a quick check")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)

OUTPUT = Path("output", "gain")
OUTPUT.mkdir(parents=True, exist_ok=True)
RESPONSES = ["error", "correct"]

# %% [markdown]
# ## Slow errors and fast errors
#
# Without gain, correct responses and errors take equally long. Growing noise makes late decisions
# less accurate, so errors are slow. Growing drift makes them more accurate, so errors are fast.

# %%
values = {"v": 1, "a": 2, "sy": 2, "sx": 10, "d": 0.5, "sd": 0.05, "t0": 0.3}
lag = {}
for target in ("noise", "drift"):
    rt, correct = emc.GainDDM(on=target).random(100_000, seed=1, **values)
    lag[target] = rt[correct == 0].mean() - rt[correct == 1].mean()
    print(f"Gain on {target}: mean error RT minus mean correct RT is {lag[target]:+.3f} s")

# %% [markdown]
# ## The four cases
#
# The paper puts the boundaries at ±1 and estimates the noise, so `a` is fixed at 2. The drift is
# `k` times the coherence. The bounds are those of the authors' stored fits.

# %%
CASES = {
    "i": ("both", "s = sigma * sqrt(1 + coh)"),
    "ii": ("both", "s = sigma"),
    "iii": ("noise", "s = sigma"),
    "iv": ("drift", "s = sigma"),
}
MONKEY_BOUNDS = {"k": (0, 20), "sy": (0.01, 15), "sx": (0, 20), "d": (0, 2), "t0": (0.2, 0.8)}
RAT_BOUNDS = {"k": (0, 50), "sy": (0.01, 20), "sx": (0, 15), "d": (0, 3), "t0": (0.25, 0.8)}


def gain_design(case, bounds):
    target, noise = CASES[case]
    return emc.Design(
        emc.GainDDM(on=target),
        ["v = k * coh", noise, "k ~ 1", "sigma ~ 1"],
        covariates=["coh"],
        responses=RESPONSES,
        constants={"a": np.log(2)},
        transform={"k": "exp", "sigma": "exp"},
        bounds={**bounds, "sigma": (0, 5), "sd": (0.02, 0.2)},
    )


def fit_cases(data, bounds, paper):
    """A row for each case: its estimates on the natural scale, its AIC, and the paper's."""
    options = {"pooled": True, "restarts": 1 if args.short else 18, "seed": 1}
    fits = {case: emc.optimize(gain_design(case, bounds), data, **options) for case in CASES}
    table = pd.DataFrame({case: np.exp(fit.values) for case, fit in fits.items()}).T.round(3)
    table["AIC"] = [round(fit.aic, 1) for fit in fits.values()]
    return fits, table.assign(paper=paper)


# %% [markdown]
# ## The monkeys
#
# The first run downloads the data. If it cannot, the tutorial simulates case i instead.
#
# `paper` is the mean AIC over the authors' restarts. They used a coarse grid and a random search,
# so expect their order, not their digits: i and ii lead, iii follows, and iv loses by over 1,000.

# %%
try:
    data, source = emc.datasets.load("roitman2002"), "real data"
    print(data.attrs["citation"])
except emc.DataError as error:
    stored = {"k": 13.4, "sigma": 0.88, "sy": 1.9, "sx": 10.2, "d": 0.5, "sd": 0.087, "t0": 0.27}
    trials = pd.DataFrame({"subjects": "1", "coh": [0, 0.032, 0.064, 0.128, 0.256, 0.512] * 1000})
    logs = {name: np.log(value) for name, value in stored.items()}
    data = gain_design("i", MONKEY_BOUNDS).simulate(logs, data=trials, seed=1)
    source = "SIMULATED data"
    print(f"{error}\nUntil then, this tutorial uses {source}, so its results are not the paper's.")
data = data[(data.rt > 0.1) & (data.rt < 1.65)]
fits, monkeys = fit_cases(data, MONKEY_BOUNDS, paper=[508, 516, 574, 1810])
print(f"Monkeys ({source}, {len(data):,} trials)\n{monkeys}")

# %% [markdown]
# The best case has the data's slow errors, and case iv cannot have them. Trials are simulated from
# the estimates, 20 for each real one.

# %%
many = data[["subjects", "coh"]].loc[data.index.repeat(20)].reset_index(drop=True)
sets = {"data": data}
sets |= {x: fits[x].design.simulate(fits[x].values, data=many, seed=1) for x in ("i", "iv")}
means = pd.concat(sets, names=["source"]).groupby(["coh", "source", "R"]).rt.mean().unstack([1, 2])
axes = means["data"].plot(style="o", ylabel="Mean RT (s)", color=["C3", "C0"])
for case, line in (("i", "-"), ("iv", ":")):
    means[case].add_suffix(f", case {case}").plot(ax=axes, style=line, color=["C3", "C0"])
axes.set(title=source, xlabel="Coherence")
axes.figure.savefig(OUTPUT / "mean_rt.png", dpi=150)
print(f"The plot is in {OUTPUT / 'mean_rt.png'}")

# %% [markdown]
# ## The rats
#
# The trials are in github.com/abasadpour/UrgencyDDMonSpecies. The paper says that it kept RTs below
# 2.5 s, but its stored likelihoods match a limit of 2 s, which is used here. Rats make fast errors,
# and the paper finds case iv best, with case ii level on AIC.

# %%
if args.rats:
    raw = pd.read_csv(args.rats).query("0.1 < rt < 2")
    responses = pd.Categorical.from_codes(raw.response.astype(int), RESPONSES)
    data = raw[["coh", "rt"]].assign(subjects="rats", R=responses)
    _, rats = fit_cases(data, RAT_BOUNDS, paper=[35633, 34256, 34411, 34261])
    print(f"Rats (real data, {len(data):,} trials)\n{rats}")
