"""A task in which people learn which symbol of each pair pays more often."""

import numpy as np
import pandas as pd

import emcpy as emc

SYMBOL = "where(lR == 'left', left, right)"
FEEDBACK = {"reward": "bernoulli(where(R == 'left', p_left, p_right))"}
RACE = ["v = base + weight * (2 * Q - total(Q))", "base ~ 1", "weight ~ 1", "rate ~ 1"]
VALUES = {"base": 0.9, "weight": 2.0, "rate": -0.8, "B": 0.4, "t0": -1.6}


def trials(n_subjects, n_trials, seed=0):
    """People are interleaved, and `a` and `A` are different symbols."""
    rng, n = np.random.default_rng(seed), n_subjects * n_trials
    pair, swap = rng.integers(2, size=n), rng.integers(2, size=n)
    symbols, chances = np.array([["a", "A"], ["b", "B"]]), np.array([[0.8, 0.2], [0.7, 0.3]])
    trial = np.arange(n) // n_subjects
    return pd.DataFrame(
        {
            "subjects": [f"s{i % n_subjects}" for i in range(n)],
            "trial": trial,
            "block": trial // (n_trials // 3) % 2,
            "left": symbols[pair, swap],
            "right": symbols[pair, 1 - swap],
            "p_left": chances[pair, swap],
            "p_right": chances[pair, 1 - swap],
            "S": np.where(swap, "right", "left"),
        }
    )


def design(data, rule=f"delta(reward, rate, by={SYMBOL})", lines=RACE, model=None, **options):
    options = {"feedback": FEEDBACK, "transform": {"base": "exp"}} | options
    lines = [*lines, f"Q = {rule}"]
    return emc.Design(
        model or emc.RDM(), lines, data, responses=["left", "right"], match="S == lR", **options
    )


def values_by_loop(data, rate, negative_rate=None, start=0.0, reset=None):
    """[trial, side]: each symbol's value before the trial, one trial at a time."""
    known, last, found = {}, {}, []
    for row in data.itertuples():
        if reset and last.get(row.subjects) != getattr(row, reset):
            known[row.subjects], last[row.subjects] = {}, getattr(row, reset)
        own = known.setdefault(row.subjects, {})
        found.append([own.get(row.left, start), own.get(row.right, start)])
        if pd.notna(row.R) and pd.notna(row.reward):
            symbol = getattr(row, row.R)
            error = row.reward - own.get(symbol, start)
            step = negative_rate if error < 0 and negative_rate is not None else rate
            own[symbol] = own.get(symbol, start) + step * error
    return np.array(found)
