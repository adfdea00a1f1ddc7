"""Everything that users call around a fit, on a small and a large one."""

import sys
from argparse import Namespace

from benchmarks.processes import measure, warm_caches
from benchmarks.tables import number, print_table

_DESIGNS = ("forstmann_lba", "unified")


def calls(args: Namespace) -> None:
    runs = {}
    for design in _DESIGNS:
        warm_caches(args.shared, design)
        runs[f"`{design}`"] = measure(
            [sys.executable, "-m", "benchmarks.workers.calls", args.shared, design]
        )
    labels = next(iter(runs.values())).result["seconds"]
    rows = [
        {"Call": label} | {name: number(run.result["seconds"][label]) for name, run in runs.items()}
        for label in labels
    ]
    rows.append(
        {"Call": "The marginal likelihood's error"}
        | {name: number(run.result["error"]) for name, run in runs.items()}
    )
    rows.append(
        {"Call": "Peak MB of the whole process"}
        | {name: number(run.memory) for name, run in runs.items()}
    )
    note = "CPU seconds of the first call after a default fit, with any imports that it needs."
    print_table("Other calls", note, rows)
