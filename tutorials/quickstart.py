# %% [markdown]
# # Quick start
#
# Twelve simulated people decided whether dots moved left or right. In some blocks they were told to
# be fast, and in others to be accurate. They were slower in accuracy blocks. Did they ask for more
# evidence, or did they gather it differently?
#
# Run this file with `python tutorials/quickstart.py`, or cell by cell as a notebook.

# %%
import argparse
import sys
from pathlib import Path

import emcpy as emc

parser = argparse.ArgumentParser(description="Fit a hierarchical LBA to simulated data.")
parser.add_argument("--short", action="store_true", help="too few draws to trust, as a quick check")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)

OUTPUT = Path("output", "quickstart")
OUTPUT.mkdir(parents=True, exist_ok=True)

# %% [markdown]
# ## The data
#
# There is a row for each trial. `subjects` is the person, `R` the response and `rt` its time in
# seconds. The other columns are yours to name: here `E` is the emphasis and `S` the stimulus.
#
# We simulate them, so that we know the answer. For your own file, use `emc.read_trials(path)`.

# %%
truth = emc.Design(
    emc.LBA(),
    ["v ~ lM", "B ~ E", "A ~ 1", "t0 ~ 1"],
    factors={"E": ["speed", "accuracy"], "S": ["left", "right"]},
    responses=["left", "right"],
    match="S == lR",
)
means = {"v": 0.8, "v_lMTRUE": 1.8, "B": -0.4, "B_Eaccuracy": 0.4, "A": -0.7, "t0": -1.6}
data = truth.simulate(truth.draw_subjects(means, sd=0.15, n=12, seed=1), n_trials=75, seed=2)
print(data.assign(correct=data.S == data.R).groupby("E")[["correct", "rt"]].mean().round(2))

# %% [markdown]
# ## The model
#
# In the linear ballistic accumulator (LBA), each response has an accumulator. It starts somewhere
# between 0 and `A`, and gathers evidence at a mean rate `v`. The first to get `B` above `A` gives
# the response. `t0` is the time taken by everything else, such as pressing the key.
#
# Formulas say what each parameter depends on. Two factors describe the accumulators: `lR` is an
# accumulator's response, and `lM` is whether it matches the stimulus.

# %%
design = emc.Design(
    emc.LBA(),
    ["v ~ lM * E", "B ~ E + lR", "A ~ 1", "t0 ~ 1"],
    data=data,
    match="S == lR",
)
print(design)

# %% [markdown]
# ## The fit
#
# The fit is hierarchical: each person has their own parameters, which come from a population. The
# prior says which population means are plausible beforehand. `B`, `A` and `t0` are sampled as logs,
# so a mean of −1.5 for `t0` is 0.22 s.
#
# Sampling goes on until the chains agree, and warns if they never do. The first fit after you
# install emcpy also compiles it, which takes a while.

# %%
prior = emc.Prior(mean={"v": 1, "v_lMTRUE": 1, "t0": -1.5}, sd={"v*": 2})
sampling = {"chains": 2, "draws": 100} if args.short else {}
fit = emc.fit(design, data, prior=prior, seed=1, **sampling)
print(fit)

# %% [markdown]
# ## Does the model describe the data?
#
# Look before you interpret. The data's dots should lie on or near the model's intervals.

# %%
fit.plot_fit(x="E", by="S").savefig(OUTPUT / "fit.png", dpi=150)
print(f"The fit plot is in {OUTPUT / 'fit.png'}")

# %% [markdown]
# ## The answer
#
# A plain name is a sampled parameter. A call such as `B(E='speed')` is that parameter in those
# conditions, on its natural scale. The effect lies between `lower` and `upper` with 95%
# probability, and `p_below` is the probability that it is negative. `bf10` is the Bayes factor for
# an effect against none: above 1 it favours an effect, and below 1 it favours none.
#
# The simulated people only raised their thresholds, so the first row should stand alone.

# %%
effects = {
    "Threshold, accuracy - speed": "B(E='accuracy') - B(E='speed')",
    "Discrimination, accuracy - speed": "`v_lMTRUE:Eaccuracy`",
    "Threshold, right - left (log)": "B_lRright",
}
table = fit.table(effects)[["mean", "lower", "upper", "p_below", "bf10_is", "bf10"]]
print(table.to_string(float_format="{:.3g}".format))
