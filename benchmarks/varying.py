"""The time-varying solver against PyDDM's Fokker–Planck grids, on the monkeys' gain model."""

import json
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import emcpy as emc
from benchmarks.processes import WORKERS, measure
from benchmarks.tables import number, print_table
from emcpy.arrays import Floats
from emcpy.likelihood.likelihood import Likelihood

# The published fit of case i, and the bounds of its search.
_VALUES = dict(k=13.37, sigma=0.882, sy=1.888, sx=10.21, d=0.501, t0=0.269, sd=0.087)
_BOUNDS = dict(
    k=(0, 20), sigma=(0.01, 5), sy=(0.01, 15), sx=(0, 20), d=(0, 2), t0=(0.2, 0.8), sd=(0.02, 0.2)
)
_COHERENCES = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])
_TIMES = np.arange(0.1, 1.65, 0.01)
# Method, dt and dx. "implicit" is backward Euler, and "cn" is Crank–Nicolson.
_GRIDS = [
    ("implicit", 0.01, 0.01),
    ("implicit", 0.001, 0.005),
    ("implicit", 0.0001, 0.002),
    ("cn", 0.002, 0.02),
    ("cn", 0.0005, 0.005),
]


def varying(args: Namespace) -> None:
    trials = pd.read_csv(args.shared / "data" / "originals" / "roitman_rts.csv")
    trials = trials.query("0.1 < rt < 1.65")[["rt", "coh", "correct"]].astype({"correct": int})
    data = trials.assign(subjects="pooled", R=trials.correct.map({0: "error", 1: "correct"}))
    exact, ours = _densities(1e-7), _likelihood_seconds(data)

    def row(solver: str, densities: Any, seconds: float) -> dict[str, str]:
        error = (np.abs(densities - exact).max(axis=(1, 2)) / exact.max(axis=(1, 2))).max()
        cost = {"ms": number(1e3 * seconds), "Times emcpy": number(seconds / ours)}
        return {"Solver": solver, "Error": f"{error:.1e}", **cost}

    own_fit = _fit(data)
    rows = [row("emcpy, default tolerance", _densities(1e-4), ours)]
    fits = [_fit_row("emcpy, 8 restarts", own_fit, own_fit)]
    if args.pyddm_python:
        peer = _run_pyddm(args, trials)
        for (method, dt, dx), found in zip(_GRIDS, peer["grids"], strict=True):
            rows.append(row(f"PyDDM {peer['version']} {method}, dt {dt}, dx {dx}", **found))
        fits.append(_fit_row("PyDDM, one search on its first grid", peer["fit"], own_fit))
    note = (
        "One likelihood of the gain model (case i) for 6,144 trials at 6 coherences. The error is "
        "the density's largest, as a share of its peak, against emcpy at a tolerance of 1e-7."
    )
    print_table("Time-varying diffusion: one likelihood", note, rows)
    print_table("Time-varying diffusion: the monkey fit", "Pooled maximum likelihood.", fits)


def _design() -> emc.Design:
    return emc.Design(
        emc.GainDDM(),
        ["v = k * coh", "s = sigma * sqrt(1 + coh)", "k ~ 1", "sigma ~ 1"],
        covariates=["coh"],
        responses=["error", "correct"],
        constants={"a": np.log(2)},
        transform={"k": "exp", "sigma": "exp"},
        bounds=_BOUNDS,
    )


def _densities(tolerance: float) -> Floats:
    """[coherence, time, response]"""
    values, coh = dict(_VALUES), _COHERENCES[:, None, None]
    cells = {"v": values.pop("k") * coh, "s": values.pop("sigma") * np.sqrt(1 + coh), "a": 2}
    model = emc.GainDDM(tolerance=tolerance)
    return np.exp(model.logpdf(_TIMES[:, None], np.arange(2), **cells, **values))


def _likelihood_seconds(data: pd.DataFrame) -> float:
    design = _design()
    likelihood = Likelihood(design.bind(data))
    # Each call has new values, so that no solve is remembered.
    rows = np.log([_VALUES[x] for x in design.sampled_pars]) + 1e-6 * np.arange(500)[:, None, None]
    likelihood.by_subject(rows[-1])
    started = time.process_time()
    for row in rows:
        likelihood.by_subject(row)
    return (time.process_time() - started) / len(rows)


def _fit(data: pd.DataFrame) -> dict[str, Any]:
    emc.optimize(_design(), data, restarts=1, seed=0)  # loads the compiled code
    started = time.process_time()
    found = emc.optimize(_design(), data, seed=1)
    seconds = time.process_time() - started
    return {"seconds": seconds, "finished": found.converged, "loss": -found.log_likelihood}


def _fit_row(name: str, fit: dict[str, Any], ours: dict[str, Any]) -> dict[str, str]:
    unfinished = "" if fit["finished"] else "over "
    return {
        "Fit": name,
        "Minus log-likelihood": f"{fit['loss']:.1f}",
        "CPU s": unfinished + number(fit["seconds"]),
        "Times emcpy": unfinished + number(fit["seconds"] / ours["seconds"]),
    }


def _run_pyddm(args: Namespace, trials: pd.DataFrame) -> dict[str, Any]:
    task = {"values": _VALUES, "bounds": _BOUNDS, "grids": _GRIDS, "patience": args.pyddm_seconds}
    task |= {"coherences": _COHERENCES.tolist(), "times": _TIMES.tolist()}
    with TemporaryDirectory() as folder:
        file = Path(folder, "task.json")
        file.write_text(json.dumps({**task, "trials": trials.to_dict("list")}))
        return measure([args.pyddm_python, WORKERS / "pyddm_gain.py", file]).result
