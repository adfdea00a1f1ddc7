"""Fit `cavanagh_ddm` with an installed HSSM: hssm_fit.py SHARED DESIGN SEED OUTPUT [DRAWS].

This is HSSM's nearest model: independent subject effects, and its default priors and 5% lapses.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import hssm
import numpy as np
import nutpie
import pandas as pd

FORMULAS = {
    "v": "v ~ 1 + conf + (1 + conf | subjects)",
    "a": "a ~ 1 + (1 | subjects)",
    "z": "z ~ 1 + (1 | subjects)",
    "t": "t ~ 1 + (1 | subjects)",
}


def main(shared: str, design: str, seed: str, output: str, draws: str = "1000") -> None:
    spec = json.loads(Path(shared, "reference", "designs.json").read_text())[design]
    data = pd.read_csv(Path(shared, "data", spec["data"]))
    data["response"] = 2 * data["response"] - 1
    include = [{"name": name, "formula": formula} for name, formula in FORMULAS.items()]
    model = hssm.HSSM(data, model="ddm", include=include)

    # HSSM compiles and samples in one call, so the first sweep is when it reaches nutpie.
    result: dict[str, Any] = {"chains": 3, "draws": int(draws)}
    sample = nutpie.sample

    def timed_sample(*args: Any, **kwargs: Any) -> Any:
        result["started"] = time.time()
        return sample(*args, **kwargs)

    nutpie.sample = timed_sample
    posterior = model.sample(
        sampler="nutpie",
        chains=result["chains"],
        cores=1,
        tune=int(draws),
        draws=int(draws),
        random_seed=int(seed),
        progressbar=False,
    ).posterior

    for name in map(str, posterior.data_vars):
        if name.endswith("|subjects_sigma"):
            effect = name.removesuffix("_sigma")
            mean = posterior[effect.removesuffix("|subjects").replace("_1", "_Intercept")]
            parts = [mean, posterior[name] ** 2, mean + posterior[effect]]
            for kind, part in zip(["means", "variances", "subjects"], parts, strict=True):
                values = np.asarray(part.transpose("chain", "draw", ...), float)
                values.tofile(Path(output, f"{kind}-{effect.partition('|')[0]}.bin"))
    Path(output, "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
