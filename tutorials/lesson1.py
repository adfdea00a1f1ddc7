# %% [markdown]
# # Lesson 1: write a theory of prospective memory, and check that it can be recovered
#
# This follows Lesson 1 of Strickland et al., "An illustrative guide to expressing cognitive
# theories using evidence accumulation modelling" (doi:10.3758/s13428-026-02970-w).
#
# People sort letter strings into non-words (`n`) and words (`w`). In prospective memory (PM) blocks
# they must also remember to press a third key for a rare target (`p`), such as any animal.
# Prospective memory decision control (PMDC) explains their choices and times by:
#
# - **Capacity**: quality is the matching accumulator's rate minus the mismatching one's, and
#   urgency is their sum. If monitoring for targets takes capacity, these fall in PM blocks.
# - **Proactive control**: thresholds are higher in PM blocks, which gives the PM response time.
# - **Reactive control**: a target inhibits the word and non-word accumulators.
#
# Run this file with `python tutorials/lesson1.py`, or cell by cell as a notebook.

# %%
import argparse
import sys
from pathlib import Path

import pandas as pd

import emcpy as emc

parser = argparse.ArgumentParser(description="Specify PMDC, simulate it, and recover it.")
parser.add_argument("--people", type=int, default=12, help="the paper has 35 (default: 12)")
parser.add_argument(
    "--narrow", action="store_true", help="a narrow start range, which is slow to fit"
)
parser.add_argument("--cores", type=int, help="default: all")
parser.add_argument("--short", action="store_true", help="too few draws to trust, as a quick check")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)

OUTPUT = Path("output", "lesson1")
OUTPUT.mkdir(parents=True, exist_ok=True)

# %% [markdown]
# ## Write the theory
#
# `=` defines the mean rate `v`, and `~` says what each of its ingredients depends on. `functions`
# adds the columns that the equation reads, for each trial and accumulator (`lR`).
#
# `emc.theories.pmdc()` gives this same design for any column and level names. With
# `form="matrices"` it uses contrast matrices, as the paper does.

# %%
design = emc.Design(
    emc.LBA(),
    [
        "v = where(lR == 'P', where(target, pm_rate, false_alarm),"
        " (urgency + quality * sign) / 2 - inhibition * target)",
        "urgency ~ 0 + stim:cond",
        "quality ~ 0 + stim:cond",
        "inhibition ~ 1",
        "pm_rate ~ 1",
        "false_alarm ~ 1",
        "B ~ cond * lR",
        "A ~ 1",
        "t0 ~ 1",
        "sv ~ lM",
    ],
    factors={"cond": ["C", "PM"], "S": ["n", "w", "p"]},
    responses=["N", "W", "P"],
    match={"S": {"n": "N", "w": "W", "p": "P"}},
    functions={
        "stim": {"S": {"n": "N", "w": "W", "p": "W"}},  # Targets are words.
        "sign": "where(lR == stim, 1, -1)",
        "target": "S == 'p'",
    },
    # Control blocks have no PM accumulator, so it needs only one threshold.
    active="lR != 'P' or cond == 'PM'",
    # One parameter must set the scale of the evidence: the mismatching sv is exp(0) = 1.
    constants={"sv": 0, "B_condPM:lRP": 0},
    # Sampling its log keeps inhibition positive, as the theory demands.
    pre_transform={"inhibition": "exp"},
    effects={"proactive": ["B_condPM*"]},
)

# %% [markdown]
# ## Inspect the mapping
#
# Check that each accumulator gets the rate that you meant. `print(design)` shows much more.

# %%
equations = design.mapped_pars().query("cond == 'PM' and S != 'n'")
print("Mean rates in PM blocks, for words and targets")
print(equations[["S", "lR", "v"]].to_string(index=False))

# %% [markdown]
# ## Simulate an experiment
#
# The paper does not give its generating values, so these group means, SDs and trial counts are this
# project's choices. Inhibition, `B`, `A`, `t0` and `sv` are logs. Quality and urgency hardly differ
# between blocks, and proactive control is stronger for words, which is what targets are.

# %%
means = {
    "urgency_stimN:condC": 2.0,
    "urgency_stimW:condC": 2.6,
    "urgency_stimN:condPM": 2.1,
    "urgency_stimW:condPM": 2.5,
    "quality_stimN:condC": 3.6,
    "quality_stimW:condC": 3.2,
    "quality_stimN:condPM": 3.5,
    "quality_stimW:condPM": 3.3,
    "inhibition": 0.0,
    "pm_rate": 2.3,
    "false_alarm": -2.4,
    "B": 0.25,
    "B_condPM": 0.05,
    "B_lRW": 0.0,
    "B_lRP": 0.0,
    "B_condPM:lRW": 0.12,
    "A": -1.2,
    "t0": -1.9,
    "sv_lMTRUE": -0.3,
}
if not args.narrow:
    # Data barely tell a narrow start range from a higher threshold, so its chains run far longer.
    means |= {"A": 0.0, "B": -0.2}
counts = pd.DataFrame(
    [("C", "n", 660), ("C", "w", 660), ("PM", "n", 660), ("PM", "w", 576), ("PM", "p", 84)],
    columns=["cond", "S", "n_trials"],
)
n_people = 4 if args.short else args.people
people = design.draw_subjects(means, sd={"*": 0.2, "B_*": 0.05}, n=n_people, seed=1)
data = design.simulate(people, counts, seed=2)
print(f"\n{len(data):,} simulated trials from {n_people} people")
behaviour = data.assign(correct=design.accuracy(data)).groupby(["cond", "S"])[["correct", "rt"]]
print(behaviour.mean().round(2), end="\n\n")

# %% [markdown]
# ## Fit the theory and a rival
#
# The rival has no proactive control, so its thresholds are `B ~ lR`. Both get the paper's prior.

# %%
designs = {"PMDC": design, "no proactive control": design.without("proactive")}
sampling = {"chains": 2, "draws": 100} if args.short else {}
prior = emc.theories.prior(design)
fits = emc.fit_many(designs, data, prior=prior, seed=1, cores=args.cores, **sampling)
fit = fits["PMDC"]

# %% [markdown]
# ## Are the parameters recovered?
#
# We know the truth here, so we can check. About 95% of the 95% intervals should contain it.

# %%
group = fit.summary().assign(true=pd.Series(means))
each = fit.summary("alpha").assign(true=people.stack().rename_axis(["subject", "parameter"]))
print("Group means")
print(group[["true", "mean", "lower", "upper"]].round(2))
for name, table in {"group means": group, "people's parameters": each}.items():
    covered = table.true.between(table.lower, table.upper)
    print(f"95% intervals cover {covered.sum()} of {len(covered)} {name} ({covered.mean():.1%})")
fit.plot_recovery(people).savefig(OUTPUT / "recovery.png", dpi=150)

# %% [markdown]
# ## Is the model recovered?
#
# DIC and BPIC weigh fit against flexibility. Lower is better, and `d` marks the distance from the
# best model. Both should pick PMDC, which made the data.

# %%
comparison = emc.compare(fits)
print("\nModel comparison")
print(comparison[["DIC", "dDIC", "BPIC", "dBPIC"]].round(1))

# %% [markdown]
# ## Test the theory's claims
#
# A credible interval says how large an effect is: here, how much the word threshold rises in PM
# blocks. A Bayes factor says whether there is an effect at all: here, whether words get more
# proactive control than non-words. BF10 is how many times better the data support an effect than
# none.

# %%
print()
print(fit.credible("B(cond='PM', lR='W') - B(cond='C', lR='W')"), end="\n\n")
print(fit.hypothesis("`B_condPM:lRW`"))

# %% [markdown]
# ## Does the model describe the data?
#
# The data's dots should lie on or near the model's intervals.

# %%
fit.plot_fit(x="S", by="cond").savefig(OUTPUT / "fit.png", dpi=150)
print(f"\nThe plots are in {OUTPUT / 'fit.png'} and {OUTPUT / 'recovery.png'}")
