"""A factor model's loadings, with their rotation, order and signs resolved."""

import numpy as np

from emcpy.arrays import Floats
from emcpy.sampling.draws import Draws

_MAX_ROUNDS = 200
_SETTLED = 1e-7


def resolved_loadings(draws: Draws) -> Floats:
    """[chain, draw, parameter, factor]: the correlations between parameters and factors.

    Every draw is rotated to match the others (generalised Procrustes analysis), and all are then
    turned by the varimax rotation of their mean. Factors are ordered by the variance that they
    explain, and each one's largest loading is positive.
    """
    sigma = draws.sigma
    assert draws.loadings is not None and sigma is not None
    loadings = draws.loadings / np.where(sigma > 0, sigma, 1.0)[..., None]
    centre = loadings[0, -1]
    for _ in range(_MAX_ROUNDS):
        loadings = loadings @ _nearest_rotation(loadings.mT @ centre)
        previous, centre = centre, loadings.mean(axis=(0, 1))
        if np.sum((centre - previous) ** 2) < _SETTLED:
            break
    rotation = _varimax(centre)
    rotation = rotation[:, np.argsort(-np.sum((centre @ rotation) ** 2, axis=0))]
    turned = centre @ rotation
    largest = turned[np.abs(turned).argmax(axis=0), np.arange(len(rotation))]
    return loadings @ rotation * np.sign(largest)


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _varimax(loadings: Floats) -> Floats:
    """Kaiser's (1958) rotations of one pair of factors at a time, each by its best angle."""
    rotation = np.eye(loadings.shape[1])
    for _ in range(_MAX_ROUNDS):
        turned = 0.0
        for pair in np.transpose(np.triu_indices(len(rotation), 1)):
            squares = (loadings @ rotation[:, pair] @ [1, 1j]) ** 2
            angle = np.angle(np.sum((squares - squares.mean()) ** 2)) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            rotation[:, pair] = rotation[:, pair] @ [[cos, -sin], [sin, cos]]
            turned += abs(angle)
        if turned < _SETTLED:
            break
    return rotation
