import numpy as np
import pandas as pd
import pytest

import emcpy as emc


@pytest.fixture
def trials():
    """Three subjects in a two-choice task, with a covariate."""
    rng = np.random.default_rng(0)
    n = 360
    return pd.DataFrame(
        {
            "subjects": np.repeat(["s10", "s2", "s1"], n // 3),
            "E": pd.Categorical(rng.choice(["speed", "accuracy"], n), ["speed", "accuracy"]),
            "S": rng.choice(["left", "right"], n),
            "x": rng.uniform(0.5, 2, n),
            "R": rng.choice(["left", "right"], n),
            "rt": rng.uniform(0.4, 1.2, n),
        }
    )


@pytest.fixture
def lba(trials):
    """Makes an LBA design for those trials."""

    def make(*formulas, **options):
        return emc.Design(emc.LBA(), formulas, **{"data": trials, "match": "S == lR"} | options)

    return make


@pytest.fixture
def values_for():
    """Gives a design distinct, allowed values."""

    def make(design, **given):
        values = {name: 0.1 + 0.03 * i for i, name in enumerate(design.sampled_pars)}
        return values | {"t0": np.log(0.2)} | given

    return make
