"""Writes the simulated data in this folder. They hold no real person's trials."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import emcpy as emc


def air_traffic() -> pd.DataFrame:
    """Eight people follow the unified model, with group means near those of `boag2025`."""
    design = emc.theories.unified()
    by_quantity = {
        "match_rate": [1.9, 1.7, 2.7, 2.4],
        "mismatch_rate": [0.1, 0.6, 1.2, 1.6],
        "excitation": [0.2, -0.2],
        "inhibition": [0.3, 0.55],
        "pm_inhibition": [0.65, 0.55],
        "pm_rate": [2.5, 2.7],
        "false_alarm": [-3.7],
        "caution": [0.65, 0.5, 0.85, 0.7, 0.55, 0.9],
        "proactive": [0.85, 0.85, 0.95, 0.95],
        "A": [0.45],
        "t0": [np.log(0.2)],
        "sv": [-0.3],
    }
    means = {}
    for quantity, values in by_quantity.items():
        names = [name for name in design.sampled_pars if name.startswith(quantity)]
        means |= dict(zip(names, values, strict=True))
    stimuli = {"control": {"cc": 100, "nn": 100}, "PM": {"cc": 100, "nn": 100, "pc": 40, "pn": 40}}
    aids = {("manual", "AC"): 1.0, ("auto", "AC"): 0.85, ("auto", "AI"): 0.15}
    counts = [
        {"AM": aid, "PM": block, "fail": advice, "S": stimulus, "n_trials": round(n * share)}
        for (aid, advice), share in aids.items()
        for block in stimuli
        for stimulus, n in stimuli[block].items()
    ]
    people = design.draw_subjects(means, sd=0.15, n=8, seed=3)
    return design.simulate(people, pd.DataFrame(counts), seed=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder
    air_traffic().to_csv(folder / "air_traffic.csv", index=False, float_format="%.3f")
