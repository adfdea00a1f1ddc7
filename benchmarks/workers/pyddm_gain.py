"""The gain model in PyDDM: pyddm_gain.py TASK OUTPUT, where TASK is a JSON file."""

import json
import sys
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyddm
from paranoid.settings import Settings

HORIZON = 2.0


def gain(t: float, p: Any) -> float:
    return 1 + p.sy / (1 + np.exp(-p.sx * (t - p.d))) - p.sy / (1 + np.exp(p.sx * p.d))


class Drift(pyddm.Drift):
    name = "gain"
    required_parameters = ["k", "sy", "sx", "d"]  # noqa: RUF012
    required_conditions = ["coh"]  # noqa: RUF012

    def get_drift(self, t: float, conditions: dict[str, float], **_: Any) -> float:
        return self.k * conditions["coh"] * gain(t, self)


class Noise(pyddm.Noise):
    name = "gain"
    required_parameters = ["sigma", "sy", "sx", "d"]  # noqa: RUF012
    required_conditions = ["coh"]  # noqa: RUF012

    def get_noise(self, t: float, conditions: dict[str, float], **_: Any) -> float:
        return self.sigma * (1 + conditions["coh"]) ** 0.5 * gain(t, self)


class NormalDelay(pyddm.Overlay):
    name = "normal"
    required_parameters = ["t0", "sd"]  # noqa: RUF012

    def apply(self, solution: Any) -> Any:
        n = len(solution.choice_upper)
        weights = np.exp(-0.5 * ((np.arange(-n, n) * solution.dt - self.t0) / self.sd) ** 2)
        upper, lower = (
            np.convolve(side, weights / weights.sum())[n : 2 * n]
            for side in (solution.choice_upper, solution.choice_lower)
        )
        return pyddm.Solution(upper, lower, solution.model, solution.conditions)


def build(values: dict[str, Any], dt: float, dx: float) -> Any:
    parts = {"drift": Drift, "noise": Noise, "overlay": NormalDelay}
    made = {x: c(**{p: values[p] for p in c.required_parameters}) for x, c in parts.items()}
    return pyddm.Model(**made, bound=pyddm.BoundConstant(B=1), dt=dt, dx=dx, T_dur=HORIZON)


def solve(task: dict[str, Any], sample: Any, method: str, dt: float, dx: float) -> dict[str, Any]:
    """The time of one likelihood, and the densities [coherence, time, response]."""
    model = build(task["values"], dt, dx)
    loss = pyddm.LossRobustLikelihood(sample, ["coh"], dt=dt, T_dur=HORIZON, method=method)
    seconds = min(
        timeit.repeat(lambda: loss.loss(model), timer=time.process_time, repeat=2, number=1)
    )
    solutions = loss.cache_by_conditions(model)
    densities = [
        [np.interp(task["times"], x.t_domain, x.pdf(side)) for side in ("error", "correct")]
        for x in (solutions[frozenset({"coh": coh}.items())] for coh in task["coherences"])
    ]
    return {"seconds": seconds, "densities": np.swapaxes(densities, 1, 2).tolist()}


def fit(task: dict[str, Any], sample: Any) -> dict[str, Any]:
    """Its default search, on the coarsest grid, until it ends or the time is up."""
    free = {x: pyddm.Fittable(minval=low, maxval=high) for x, (low, high) in task["bounds"].items()}
    model, started = build(free, *task["grids"][0][1:]), time.process_time()

    def is_late(*_: Any, **__: Any) -> bool:
        return time.process_time() - started > task["patience"]

    pyddm.fit_adjust_model(
        sample,
        model,
        lossfunction=pyddm.LossRobustLikelihood,
        fitparams={"seed": 1, "callback": is_late, "polish": False, "disp": False},
        verbose=False,
    )
    seconds = time.process_time() - started
    return {"seconds": seconds, "finished": not is_late(), "loss": model.fitresult.value()}


def main(file: str, output: str) -> None:
    Settings.set(enabled=False)  # its run-time checks, which its own fits turn off too
    task = json.loads(Path(file).read_text())
    sample = pyddm.Sample.from_pandas_dataframe(pd.DataFrame(task["trials"]), "rt", "correct")
    grids = [solve(task, sample, *grid) for grid in task["grids"]]
    result = {"version": pyddm.__version__, "grids": grids, "fit": fit(task, sample)}
    Path(output, "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
