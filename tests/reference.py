"""The reference designs, whose names and log-likelihoods come from EMC2 3.5.0."""

import json
from functools import cache
from pathlib import Path

import pandas as pd

import emcpy as emc

FIXTURES = Path(__file__).parent / "fixtures"


@cache
def _specs():
    return (FIXTURES / "designs.json").read_text()


DESIGN_NAMES = list(json.loads(_specs()))


def reference_spec(name):
    """A design's description, with its "values", "log_likelihood" and any "prior"."""
    return json.loads(_specs())[name]


def reference_design(name, shared_path, **design_options):
    """A design and its real data. Options replace the design's own arguments."""
    spec = reference_spec(name)
    data = pd.read_csv(Path(shared_path, "data", spec["data"]))
    data = data.rename(columns=spec.get("rename", {}))
    return _design(spec, {"data": data, "levels": spec["levels"], **design_options}), data


def reference_design_without_data(name, **design_options):
    """The same design, made from its factors."""
    spec = reference_spec(name)
    responses = spec["levels"].pop("R")
    return _design(spec, {"factors": spec["levels"], "responses": responses, **design_options})


def _design(spec, options):
    functions = {name: _joined(factors) for name, factors in spec.get("joined", {}).items()}
    if "race" in spec:
        functions["RACE"] = spec["race"]
    arguments = {
        "formulas": spec["formulas"],
        "match": {"S": spec["correct"]} if "correct" in spec else None,
        "functions": functions,
        "contrasts": {
            parameter: {factor: _contrast(given) for factor, given in by_factor.items()}
            for parameter, by_factor in spec.get("contrasts", {}).items()
        },
        "constants": spec.get("constants"),
        "pre_transform": spec.get("pre_transform"),
    }
    return emc.Design(getattr(emc, spec["model"])(), **arguments | options)


def _joined(factors):
    return lambda d: d[factors[0]].str.cat([d[name] for name in factors[1:]], sep=".")


def _contrast(given):
    if isinstance(given, str):
        return pd.read_csv(FIXTURES / given, index_col=0)
    return pd.DataFrame.from_dict(given, orient="index")
