"""Time what users call besides `fit`: calls.py SHARED DESIGN OUTPUT."""

import json
import sys
import time
from pathlib import Path

import matplotlib

import emcpy as emc
from tests.reference import reference_design, reference_spec


def main(shared: str, name: str, output: str) -> None:
    matplotlib.use("agg")
    spec, saved = reference_spec(name), Path(output, "fit.nc")
    design, data = reference_design(name, Path(shared))
    fit = emc.fit(design, data, prior=emc.Prior(**spec.get("prior", {})), seed=1, progress=False)
    effect, factor = f"`{design.sampled_pars[4]}`", next(iter(design.factors))
    errors = []
    calls = {
        "`Design`, with reading the file": lambda: reference_design(name, Path(shared)),
        "`log_likelihood`": lambda: design.log_likelihood(data, spec["values"]),
        "`simulate`": lambda: design.simulate(spec["values"], data=data),
        "`summary`": fit.summary,
        "`mapped_pars`": fit.mapped_pars,
        "`credible`": lambda: fit.credible(effect),
        "`hypothesis`": lambda: fit.hypothesis(effect),
        "`compare`, for DIC": lambda: emc.compare({"fit": fit}),
        "`predict`, 100 data sets": lambda: fit.predict(draws=100, seed=1),
        "`plot_fit`, saved": lambda: fit.plot_fit(x=factor).savefig(Path(output, "fit.png")),
        "`save`": lambda: fit.save(saved),
        "`load`": lambda: emc.load(saved),
        "`loo`": fit.loo,
        "`marginal_likelihood`": lambda: errors.append(fit.marginal_likelihood().mc_error),
    }
    seconds = {}
    for label, call in calls.items():
        began = time.process_time()
        call()
        seconds[label] = time.process_time() - began
    Path(output, "result.json").write_text(json.dumps({"seconds": seconds, "error": errors[0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
