"""How a fit scales with cores, trials and subjects."""

import json
import math
import os
from argparse import Namespace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.efficiency import describe
from benchmarks.processes import Run, fit_emcpy, warm_caches
from benchmarks.tables import number, print_table, spread
from tests.reference import reference_design

_DESIGN = "forstmann_lba"
_CELLS = 6
_SIMULATED = f"Trials are simulated from the group means of `{_DESIGN}`."


def cores(args: Namespace) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        print("\n## Two cores\n\nNot run: this machine offers one core.")
        return
    warm_caches(args.shared, "unified")
    runs = {n: [fit_emcpy(args.shared, "unified", s, cores=n) for s in args.seeds] for n in (1, 2)}
    rows = [
        {
            "Cores": str(n),
            "Wall s": spread(run.wall for run in fits),
            "Speed-up": spread(one.wall / run.wall for one, run in zip(runs[1], fits, strict=True)),
            **describe(fits),
        }
        for n, fits in runs.items()
    ]
    print_table("Two cores", "`unified`, with the whole process's wall time paired by seed.", rows)


def scaling(args: Namespace) -> None:
    warm_caches(args.shared, _DESIGN)
    sizes = [(20, 240), (20, 2400), (200, 240)]
    runs = {size: _fit_simulated(args.shared, *size, args.seeds, "--draws", 1000) for size in sizes}
    times = {size: median(map(_ms_per_draw, runs[size])) for size in sizes}
    rows = [
        {
            "Subjects × trials": f"{size[0]:,} × {size[1]:,}",
            "ms a draw": spread(map(_ms_per_draw, runs[size])),
            "Against the first": f"{number(times[size] / times[sizes[0]])} ×",
            **describe(runs[size]),
        }
        for size in sizes
    ]
    print_table(
        "Ten times the data",
        f"{_SIMULATED} Each chain takes 1,000 draws, timed after warm-up.",
        rows,
    )


def large(args: Namespace) -> None:
    warm_caches(args.shared, _DESIGN)
    runs = _fit_simulated(args.shared, 1000, 1000, args.seeds[:1])
    print_table("1,000 subjects × 1,000 trials", _SIMULATED, [describe(runs)])


def _ms_per_draw(run: Run) -> float:
    return 1000 * run.result["sampling"] / (run.result["chains"] * run.result["draws"])


def _fit_simulated(
    shared: Path, subjects: int, trials: int, seeds: list[int], *options: object
) -> list[Run]:
    design, _ = reference_design(_DESIGN, shared)
    posterior = json.loads((shared / "reference" / "posteriors.json").read_text())[_DESIGN]["mu"]
    means = {name: summary["mean"] for name, summary in posterior.items()}
    people = design.draw_subjects(means, sd=0.2, n=subjects, seed=1)
    data = design.simulate(people, n_trials=math.ceil(trials / _CELLS), seed=2)
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{subjects}x{trials}.parquet")
        data.to_parquet(path)
        return [fit_emcpy(shared, _DESIGN, seed, "--data", path, *options) for seed in seeds]
