# %% [markdown]
# # Lesson 2: unify two theories, and test them on real data
#
# This follows Lesson 2 of Strickland et al., "An illustrative guide to expressing cognitive
# theories using evidence accumulation modelling" (doi:10.3758/s13428-026-02970-w). Do Lesson 1
# first.
#
# People judged whether two aircraft were in conflict. In some blocks an automated aid advised
# them, and was usually right. In some blocks they also had a prospective memory (PM) task: to press
# a third key for certain call signs.
#
# Run this file with `python tutorials/lesson2.py`, or cell by cell as a notebook. It makes six
# fits, which take several minutes. With `--checkpoint FOLDER`, a second run reuses them.

# %%
import argparse
import sys
from pathlib import Path

import pandas as pd

import emcpy as emc

parser = argparse.ArgumentParser(description="Fit the unified model of PM and automated advice.")
parser.add_argument("--checkpoint", type=Path, help="a folder in which to keep the fits")
parser.add_argument("--cores", type=int, help="default: all")
parser.add_argument("--short", action="store_true", help="too few draws to trust, as a quick check")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)

ROOT = Path(globals().get("__file__", "notebook")).resolve().parents[1]
OUTPUT = Path("output", "lesson2")
OUTPUT.mkdir(parents=True, exist_ok=True)

sampling = {"seed": 1, "cores": args.cores, "checkpoint": args.checkpoint}
if args.short:
    sampling |= {"chains": 2, "draws": 200}


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title} ({source})\n{table.to_string(float_format='{:.3g}'.format)}")


def report(title: str, fit: emc.Fit, effects: dict[str, str]) -> None:
    show(title, fit.table(effects)[["mean", "sd", "lower", "upper", "p_below", "bf10_is", "bf10"]])


def save(figure, name: str) -> None:
    figure.suptitle(source, fontsize=9)
    figure.savefig(OUTPUT / name, dpi=150)


# %% [markdown]
# ## The data
#
# The first run downloads the authors' file. If it cannot, the lesson uses simulated people.
#
# | Column | Levels |
# |---|---|
# | `S` | `cc` conflict, `nn` non-conflict; `pc` and `pn` are the same with a PM target |
# | `R` | `C` conflict, `N` non-conflict, `P` the PM response |
# | `PM` | `control` or `PM` block |
# | `AM` | `auto` (aided) or `manual` block |
# | `fail` | The advice was correct (`AC`) or incorrect (`AI`) |

# %%
try:
    data, source = emc.datasets.load("boag2025"), "real data"
    print(data.attrs["citation"])
except emc.DataError as error:
    data, source = emc.read_trials(ROOT / "data" / "air_traffic.csv"), "SIMULATED data"
    print(f"{error}\nUntil then, this lesson uses {source}, so its results are not the paper's.")
if args.short:
    data = data[data.subjects.isin(data.subjects.unique()[:3])]
print(f"{len(data):,} trials from {data.subjects.nunique()} people")

# %% [markdown]
# ## How does advice work?
#
# Advice could **excite** the accumulator that it recommends, or **inhibit** the other one.
# Excitation makes agreement faster. Inhibition makes disagreement slower, and leaves the decision
# to the person's own evidence.
#
# The control blocks have no PM task, so they test this theory alone. `answers` tells the theory
# about our stimuli, and there are arguments like it for every other column and level.

# %%
control = data[data.PM == "control"]
automation = emc.theories.automation(control, answers={"cc": "C", "nn": "N"})
print(automation.mapped_pars().query("S == 'cc'")[["AM", "fail", "lR", "v"]].to_string(index=False))

prior = emc.theories.prior(automation)
aided = emc.fit_many({"automation": automation}, control, prior=prior, **sampling)["automation"]
mechanisms = {"Excitation": "excitation", "Inhibition": "inhibition"}
report("Advice in control blocks", aided, mechanisms)

# %% [markdown]
# ## Unify it with PMDC
#
# In the unified model the inputs add up. A rate is the manual rate, plus the advice's excitation or
# minus its inhibition, minus a target's inhibition. Proactive control raises thresholds in PM
# blocks.
#
# Because each mechanism is a parameter, a sub-model is the same design with that one at zero.

# %%
unified = emc.theories.unified(data)
print(f"\n{unified}")
designs = {
    "unified": unified,
    "no PM inhibition": unified.without("pm_inhibition"),
    "no advice": unified.without("advice"),
    "no proactive control": unified.without("proactive"),
}
fits = emc.fit_many(designs, data, prior=emc.theories.prior(unified), **sampling)
fit = fits["unified"]
print(f"\n{fit}")

# %% [markdown]
# ## Does the model describe the data?
#
# Check this before you interpret any parameter. These are the paper's Figures 14 and 15.

# %%
ongoing_task = fit.plot_fit(x=["AM", "fail"], by=["PM", "S"], where="S in ['cc', 'nn']")
save(ongoing_task, "fit_ongoing.png")
pm_task = fit.plot_fit(x=["AM", "fail"], by="S", where="S in ['pc', 'pn']")
save(pm_task, "fit_pm.png")

# %% [markdown]
# ## Which mechanisms does it need?
#
# `dDIC` and `dBPIC` say how much worse a model is than the best, allowing for its flexibility.


# %%
def compare(title: str, fits: dict[str, emc.Fit]) -> None:
    table = emc.compare(fits)[["DIC", "dDIC", "BPIC", "dBPIC", "pD"]].round().astype(int)
    show(title, table.assign(converged=[each.converged for each in fits.values()]))


compare("Model comparison", fits)

# %% [markdown]
# ## How large is each mechanism?
#
# These are group means. `p_below` is the probability that an effect is negative. `bf10` is the
# Bayes factor for an effect against none, and `bf10_is` shows ">" where only a bound can be
# measured. An effect can be probably positive and yet have a Bayes factor below 1: it is then much
# smaller than the prior expected.

# %%
rates = {
    "PM inhibition, automated": "pm_inhibition_AMauto",
    "PM inhibition, manual": "pm_inhibition_AMmanual",
    "Advice inhibition, PM blocks": "inhibition_PMPM",
    "Advice inhibition, control": "inhibition_PMcontrol",
    "Advice excitation, control": "excitation_PMcontrol",
    "Advice excitation, PM blocks": "excitation_PMPM",
}
difference = {"Excitation, control - PM": "excitation_PMcontrol - excitation_PMPM"}
report("Excitation and inhibition", fit, rates | difference)
save(fit.plot_effects(rates), "excitation_inhibition.png")

# %% [markdown]
# Thresholds are sampled as logs, so a proactive effect of 0.7 doubles a threshold. Whether control
# is stronger in manual blocks then depends on the scale: equal ratios are unequal differences if
# the thresholds start out unequal. A call such as `B(lR='C', ...)` gives the natural scale.

# %%
proactive, on_log_scale, on_natural_scale = {}, {}, {}
for name, lR in {"Conflict": "C", "Non-conflict": "N"}.items():
    log_ratio, rise = {}, {}
    for aid in ("manual", "auto"):
        proactive[f"{name}, {aid}"] = log_ratio[aid] = f"`proactive_lR{lR}:AM{aid}`"
        cell = f"lR='{lR}', AM='{aid}'"
        rise[aid] = f"B({cell}, PM='PM') - B({cell}, PM='control')"
    on_log_scale[f"{name}, log scale"] = f"{log_ratio['manual']} - {log_ratio['auto']}"
    on_natural_scale[f"{name}, natural scale"] = f"({rise['manual']}) - ({rise['auto']})"

report("Proactive control", fit, proactive)
report("Proactive control, manual - automated", fit, on_log_scale | on_natural_scale)
save(fit.plot_effects(proactive), "proactive_control.png")

# %% [markdown]
# ## Hold the theory to its word
#
# Negative excitation makes no sense in the theory. The bounded variant samples the logs of all six
# excitation and inhibition parameters, which keeps them positive. `name()` undoes the log. Zero is
# now out of reach, so to test for no effect you compare with a sub-model.

# %%
bounded = emc.theories.unified(data, bounded=True)
fits |= emc.fit_many({"bounded": bounded}, data, prior=emc.theories.prior(bounded), **sampling)
sizes = {name: fits["bounded"].credible(f"{effect}()").to_dict() for name, effect in rates.items()}
show("Bounded excitation and inhibition", pd.DataFrame(sizes).T[["median", "lower", "upper"]])
compare("With and without bounds", {name: fits[name] for name in ("unified", "bounded")})
print(f"\nThe plots are in {OUTPUT}")
