import numpy as np
import pytest

import emcpy as emc
from emcpy.likelihood.likelihood import Likelihood
from emcpy.sampling.coordinates import choose_coordinates

VALUES = {"v": 1, "a": 0.2, "t0": -1.5, "t0_Eb": 0.1, "Z": 0, "sv": -1}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bounds": "emc2"},
        {
            "bounds": {"Z": (0.3, 0.6), "v": (-1, 2)},
            "transform": {"a": "identity", "sv": ("exp", 0.1)},
        },
    ],
)
def test_the_walls_are_exactly_the_bounds(options):
    formulas = ["t0 ~ E", "Z ~ 1", "sv ~ 1"]
    design = emc.Design(emc.DDM(), formulas, factors={"E": ["a", "b"]}, responses=[0, 1], **options)
    trials = design.bind(design.simulate(VALUES, 5, seed=1))
    coordinates = choose_coordinates(trials, shared=np.zeros(0, int))
    centre = np.array([VALUES[name] for name in design.sampled_pars])
    alpha = centre + np.random.default_rng(1).normal(0, 1.2, (2000, 1, len(centre)))
    y = coordinates.to_y(alpha[:, 0])
    inside = ((coordinates.lower < y) & (y < coordinates.upper)).all(axis=1)
    assert 20 < inside.sum() < 1900
    np.testing.assert_array_equal(
        inside, Likelihood(trials).by_subject(alpha, bounded=True)[:, 0] > -np.inf
    )
