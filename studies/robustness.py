"""Fit random designs on default settings, and count how many converge.

    python studies/robustness.py [first] [stop]

Each result is kept under output/robustness, so an interrupted study carries on. A fit that claims
to have converged is checked by ArviZ's diagnostics and, where the model is true, by its coverage.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import emcpy as emc

OUTPUT = Path("output/robustness")
N_DESIGNS = 100
DIFFERENCE = pd.DataFrame({"d": [-0.5, 0.5]}, index=[False, True])

# For each model: what it always has, and optional formulas, each with typical group means.
BASES = {
    "LBA": {"v ~ lM": {"v": 1.6, "v_lMd": 1.8}, "B ~ 1": {"B": -0.2}},
    "RDM": {"v ~ lM": {"v": 0.6, "v_lMd": 1.1}, "B ~ 1": {"B": 0.2}},
    "LNR": {"m ~ lM": {"m": -0.5, "m_lMd": -0.8}, "s ~ 1": {"s": -0.5}},
    "DDM": {"v ~ 0 + S": {"v_Sa": -1.5, "v_Sb": 1.5}, "a ~ 1": {"a": 0.3}},
}
OPTIONS = {
    "LBA": {"A ~ 1": {"A": -0.7}, "sv ~ lM": {"sv_lMTRUE": -0.3}},
    "RDM": {"A ~ 1": {"A": -0.9}, "s ~ lM": {"s_lMTRUE": -0.15}},
    "LNR": {"s ~ lM": {"s": -0.4, "s_lMTRUE": -0.3}},
    "DDM": {"Z ~ 1": {"Z": 0.05}, "sv ~ 1": {"sv": -0.3}},
}
CONDITION_AFFECTS = {"LBA": "B", "RDM": "B", "LNR": "m", "DDM": "a"}
SCALING = {"LBA": "sv", "RDM": "s"}


def log_uniform(rng, low, high):
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_design(rng, model):
    """A design, and group means for it."""
    chosen = BASES[model] | {f: v for f, v in OPTIONS[model].items() if rng.random() < 0.6}
    chosen["t0 ~ 1"] = {"t0": np.log(rng.uniform(0.12, 0.4))}
    terms = dict(formula.split(" ~ ") for formula in chosen)
    means = {name: value for values in chosen.values() for name, value in values.items()}
    responses = ["a", "b", "c", "d"][: 2 if model == "DDM" else rng.choice([2, 2, 3, 4])]
    factors = {"S": responses, "E": ["x", "y", "z"][: rng.choice([2, 3])]}
    terms[CONDITION_AFFECTS[model]] += " + E"
    if rng.random() < 0.25:
        terms["t0"] += " + E"
    if model in SCALING and rng.random() < 0.4:
        terms["B"] += " + lR"
    rate = "m" if model == "LNR" else "v"
    design = emc.Design(
        getattr(emc, model)(),
        [f"{name} ~ {right}" for name, right in terms.items()],
        factors=factors,
        responses=responses,
        match="S == lR",
        contrasts={} if model == "DDM" else {rate: {"lM": DIFFERENCE}},
        constants={SCALING[model]: 0.0} if SCALING.get(model) in terms else {},
    )
    return design, {
        name: means.get(name, 0.0) + rng.normal(0, 0.12) for name in design.sampled_pars
    }


def random_study(index):
    rng = np.random.default_rng([2027, index])
    model = list(BASES)[index % len(BASES)]
    design, means = random_design(rng, model)
    n_subjects, n_trials = log_uniform(rng, 5, 100), log_uniform(rng, 20, 2000)
    sd = {name: rng.uniform(0.05, 0.15 if name.startswith("t0") else 0.3) for name in means}
    truth = design.draw_subjects(means, sd, rng.uniform(0, 0.4), n=n_subjects, seed=rng)
    n_cells = np.prod([len(levels) for levels in design.factors.values()])
    data = design.simulate(truth, n_trials=-(-n_trials // n_cells), seed=rng)
    guesses = bool(rng.random() < 0.3)
    if guesses:
        guessed = rng.random(len(data)) < 0.02
        data.loc[guessed, "rt"] = rng.uniform(0.1, 0.3, guessed.sum())
        data.loc[guessed, "R"] = rng.choice(design.responses, guessed.sum())
    facts = {"model": model, "people": n_subjects, "trials": len(data) // n_subjects}
    return design, data, truth, facts | {"parameters": len(means), "guesses": guesses}


def examine(index):
    import arviz as az

    design, data, truth, facts = random_study(index)
    began = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emc.EmcpyWarning)
        fit = emc.fit(design, data, seed=index, cores=1, progress=False)
    seconds = time.process_time() - began
    rhat = az.rhat(fit.idata, var_names=["mu", "sigma"])
    low, high = np.quantile(fit.draws.alpha, [0.025, 0.975], axis=(0, 1))
    true = truth.loc[fit.subjects].to_numpy()
    return facts | {
        "index": index,
        "converged": fit.converged,
        "confirmed": bool(rhat["mu"].max() <= 1.01 and rhat["sigma"].max() <= 1.05),
        "coverage": float(np.mean((low < true) & (true < high))),
        "sweeps": fit.draws.n_draws * fit.run.thin,
        "seconds": seconds,
    }


def main(first=0, stop=N_DESIGNS):
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for index in range(first, stop):
        path = OUTPUT / f"{index}.json"
        if not path.exists():
            result = examine(index)
            path.write_text(json.dumps(result))
            print(result, flush=True)
    table = pd.DataFrame(json.loads(path.read_text()) for path in OUTPUT.glob("*.json"))
    table["falsely"] = table.converged & ~table.confirmed
    summary = table.groupby(["guesses", "model"]).agg(
        designs=("index", "size"),
        converged=("converged", "sum"),
        falsely=("falsely", "sum"),
        coverage=("coverage", "mean"),
        least_coverage=("coverage", "min"),
        median_seconds=("seconds", "median"),
        most_seconds=("seconds", "max"),
    )
    print(summary.round(2).to_string())
    print(f"{table.converged.sum()} of {len(table)} converged.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
