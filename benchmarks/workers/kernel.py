"""Time a design's log-likelihood with its gradient: kernel.py SHARED DESIGN OUTPUT."""

import json
import sys
import time
import timeit
from pathlib import Path

import numpy as np

from emcpy.likelihood.likelihood import Likelihood
from tests.reference import reference_design, reference_spec


def main(shared: str, name: str, output: str) -> None:
    design, data = reference_design(name, Path(shared))
    values = reference_spec(name)["values"]
    rows = np.tile([values[par] for par in design.sampled_pars], (data["subjects"].nunique(), 1))
    likelihood = Likelihood(design.bind(data))
    likelihood.gradient(rows)
    timer = timeit.Timer(lambda: likelihood.gradient(rows), timer=time.process_time)
    calls, _ = timer.autorange()
    seconds = np.median(timer.repeat(5, calls)) / calls
    Path(output, "result.json").write_text(json.dumps({"ns": 1e9 * seconds / len(data)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
