"""Run a worker as a whole process, and score the draws that it leaves."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

WORKERS = Path(__file__).parent / "workers"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Run:
    """One process. Times are in seconds, and memory is its peak in MB."""

    launched: float
    wall: float
    cpu: float
    memory: float
    log: str
    result: dict[str, Any]
    ess: float
    rhat: float

    @property
    def start_up(self) -> float:
        """Wall time from launch to the first sweep."""
        return self.result["started"] - self.launched

    @property
    def converged(self) -> bool:
        """emcpy's own verdict. A peer, which gives none, gets the benefit of the doubt."""
        return self.result.get("converged", True)

    @property
    def efficiency(self) -> float:
        """The smallest bulk ESS per CPU second, or zero for a fit that did not converge."""
        return self.ess / self.cpu if self.converged else 0.0


def measure(
    command: Sequence[object],
    options: Sequence[object] = (),
    *,
    cores: int = 1,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Run `command OUTPUT_FOLDER options`, confined to `cores`."""
    print(*command, *options, end=" ... ", file=sys.stderr, flush=True)
    with TemporaryDirectory() as folder:
        launcher = [sys.executable, "-S", WORKERS / "launch.py", folder, cores]
        process = subprocess.run(
            [str(word) for word in [*launcher, *command, folder, *options]],
            cwd=WORKERS.parents[1],
            env={**os.environ, **_ONE_THREAD, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if process.returncode:
            raise SystemExit(f"failed:\n{process.stdout[-4000:]}")
        usage = json.loads(Path(folder, "usage.json").read_text())
        result = json.loads(Path(folder, "result.json").read_text())
        ess, rhat = _worst_mixing(Path(folder), result)
    mixing = f", smallest ESS {ess:.0f}" if "draws" in result else ""
    print(f"{usage['cpu']:.1f} CPU s{mixing}", file=sys.stderr)
    return Run(**usage, log=process.stdout, result=result, ess=ess, rhat=rhat)


def fit_emcpy(
    shared: Path,
    design: str,
    seed: int,
    *options: object,
    cores: int = 1,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Fit a reference design. `options` are those of the worker."""
    command = [sys.executable, "-m", "benchmarks.workers.emcpy_fit", shared, design, seed]
    return measure(command, ["--cores", cores, *options], cores=cores, env=env)


def warm_caches(shared: Path, design: str) -> None:
    """Compile what a design needs, by fitting a few of its subjects."""
    fit_emcpy(shared, design, 0, "--subjects", 3)


def _worst_mixing(folder: Path, result: Mapping[str, Any]) -> tuple[float, float]:
    """The smallest bulk ESS and largest R-hat in the files of [chain, draw, ...] doubles."""
    files = list(folder.glob("*.bin"))
    if not files:
        return np.nan, np.nan
    import arviz as az

    ess, rhat = [], []
    for file in files:
        draws = np.fromfile(file).reshape(result["chains"], result["draws"], -1)
        # ArviZ gives a constant its full number of draws, but a frozen chain has told us nothing.
        moves = np.ptp(draws, axis=1).all(axis=0)
        ess.append(np.min(az.ess(draws, method="bulk", chain_axis=0, draw_axis=1) * moves))
        rhat.append(np.max(az.rhat(draws, chain_axis=0, draw_axis=1)))
    return float(np.min(ess)), float(np.max(rhat))
