"""Simulation-based calibration of the sampler, on a small hierarchical design of each model.

It keeps finished replicates in the output folder, so the same command resumes a stopped run.
Empty that folder after a change to the sampler.
"""

import argparse
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import nullcontext
from math import log
from pathlib import Path

import pandas as pd

import emcpy as emc
from emcpy.plots.studies import plot_ranks

EXPERIMENT = {
    "factors": {"S": ["left", "right"]},
    "responses": ["left", "right"],
    "match": "S == lR",
    "bounds": {"t0": (0.15, None)},
}
DIFFERENCE = {"lM": pd.DataFrame({"d": [-0.5, 0.5]}, index=[False, True])}

#: Each model's design, and the centre of its prior. The bound on t0 cuts off half of that prior.
MODELS = {
    "LBA": (
        emc.Design(emc.LBA(), ["v ~ lM", "B ~ 1", "A ~ 1"], contrasts=DIFFERENCE, **EXPERIMENT),
        {"v": 1.8, "v_lMd": 1.5, "B": log(0.8), "A": log(0.5)},
    ),
    "RDM": (
        emc.Design(emc.RDM(), ["v ~ lM", "B ~ 1", "A ~ 1"], contrasts=DIFFERENCE, **EXPERIMENT),
        {"v": log(1.8), "v_lMd": 1.0, "B": log(1.0), "A": log(0.4)},
    ),
    "LNR": (
        emc.Design(emc.LNR(), ["m ~ lM", "s ~ 1"], contrasts=DIFFERENCE, **EXPERIMENT),
        {"m": -0.5, "m_lMd": -0.7, "s": log(0.6)},
    ),
    "DDM": (
        emc.Design(emc.DDM(), ["v ~ 0 + S", "a ~ 1", "Z ~ 1"], **EXPERIMENT),
        {"v_Sleft": -1.5, "v_Sright": 1.5, "a": log(1.3), "Z": 0.0},
    ),
}


def calibrate(name: str, args: argparse.Namespace, executor: Executor | None) -> emc.Calibration:
    design, centre = MODELS[name]
    mean = {**centre, "t0": log(0.18)}
    return emc.sbc(
        design,
        prior=emc.Prior(mean=mean, sd=0.25, group_sd_scale=0.15, df=args.df),
        n_subjects=6,
        n_trials=30,
        replicates=args.replicates,
        chains=args.chains,
        draws=args.draws,
        cores=1,
        seed=1 + list(MODELS).index(name),
        executor=executor,
        checkpoint=args.output / f"{name}.jsonl",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=list(MODELS), help="default: all")
    add("--replicates", type=int, default=200, help="for each model (default: 200)")
    add("--df", type=float, default=10, help="of the prior on group SDs (default: 10)")
    add("--chains", type=int, default=4, help="default: 4")
    add("--draws", type=int, help="for each chain (default: until converged)")
    add("--workers", type=int, help="processes (default: one per core)")
    add("--output", type=Path, default=Path("output/calibration"), help="default: %(default)s")
    args = parser.parse_args()
    results = {}
    with nullcontext() if args.workers == 1 else ProcessPoolExecutor(args.workers) as executor:
        for name in args.models:
            results[name] = result = calibrate(name, args, executor)
            print(result, end="\n\n", flush=True)
            if len(result.ranks) + len(result.refused) < args.replicates:
                return 130  # Ctrl-C
    tables = {name: result.table for name, result in results.items()}
    pd.concat(tables, names=["model"]).to_csv(args.output / "quantities.csv")
    figure = plot_ranks({name: result.curves for name, result in results.items()})
    figure.savefig(args.output / "calibration.png", dpi=130)
    return 0 if all(result.passed for result in results.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
