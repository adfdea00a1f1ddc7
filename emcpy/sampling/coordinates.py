"""Coordinates in which a subject's posterior is close to normal and its bounds are a box.

Thresholds and non-decision times trade off along a ridge that is straight in natural units and
curved in logs. So the sampler works with y = basis @ alpha, whose entries are the logs of
representative cells, and moves in z = exp(power * y) / power, between the two scales.
"""

from typing import NamedTuple

import numpy as np

from emcpy.arrays import Bools, Floats, Ints
from emcpy.graph.nodes import Nodes
from emcpy.graph.tape import Program
from emcpy.likelihood.trials import EVERY_SUBJECT, Trials

POWER = 0.5
_MAX_CANDIDATES = 600
_SEARCH_RANGE = 60.0


class Coordinates(NamedTuple):
    basis: Floats
    inverse: Floats
    power: Floats  # 0 where z is y
    lower: Floats  # walls in y; bounds that are no wall here are enforced by rejection
    upper: Floats
    walled: Ints

    def to_y(self, alpha: Floats) -> Floats:
        return alpha @ self.basis.T

    def to_alpha(self, y: Floats) -> Floats:
        return y @ self.inverse.T

    def form_in_y(self, form: Floats) -> Floats:
        """A precision or curvature over alpha, as one over y."""
        return self.inverse.T @ form @ self.inverse


def choose_coordinates(trials: Trials, shared: Ints) -> Coordinates:
    """A basis of shared parameters, then bounded cells, log-linear cells and plain parameters."""
    graph, bounds, n = trials.parameters.graph, trials.bounds, len(trials.sampled_pars)
    common = _spread(np.flatnonzero(bounds.subject == EVERY_SUBJECT))
    wall_rows, wall_curved, is_wall = _directions(bounds.nodes[common])
    cells = _spread(np.unique(trials.parameters.ids[trials.racing]))
    cell_rows, cell_curved, _ = _directions(Nodes(graph, cells))
    tiers = [
        (np.eye(n)[shared], np.zeros(len(shared), bool)),
        (wall_rows[is_wall], wall_curved[is_wall]),
        (cell_rows[cell_curved], cell_curved[cell_curved]),
        (np.eye(n), np.zeros(n, bool)),
    ]
    basis, curved = _independent_rows(tiers, n)
    inverse = np.linalg.inv(basis)

    # A bound is a wall where its row lies along one coordinate.
    in_y = np.abs(wall_rows @ inverse)
    is_wall &= (in_y > 1e-9).sum(axis=1) == 1
    axis, entry = in_y[is_wall].argmax(axis=1), common[is_wall]
    low, high = _crossings(
        bounds.nodes[entry], inverse.T[axis], bounds.lower[entry], bounds.upper[entry]
    )
    lower, upper = np.full(n, -np.inf), np.full(n, np.inf)
    np.maximum.at(lower, axis, low)
    np.minimum.at(upper, axis, high)
    walled = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    return Coordinates(basis, inverse, np.where(curved, POWER, 0.0), lower, upper, walled)


def _spread(items: Ints) -> Ints:
    return items[:: max(1, -(-len(items) // _MAX_CANDIDATES))]


def _directions(nodes: Nodes) -> tuple[Floats, Bools, Bools]:
    """Each node's direction of change, whether its log is linear, and whether that is fixed."""
    program = Program(nodes)
    points = np.random.default_rng(0).uniform(0.1, 0.6, (2, 1, nodes.graph.n_parameters))
    slopes = program.jacobian(points)
    with np.errstate(all="ignore"):
        log_slopes = slopes / program(points)[..., None]
        units = slopes / np.abs(slopes).max(axis=-1, keepdims=True)
    fixed = np.isclose(units[0], units[1], rtol=0, atol=1e-9).all(axis=1)
    curved = fixed & np.isclose(log_slopes[0], log_slopes[1], rtol=0, atol=1e-9).all(axis=1)
    return np.nan_to_num(np.where(curved[:, None], log_slopes[0], units[0])), curved, fixed


def _independent_rows(tiers: list[tuple[Floats, Bools]], n: int) -> tuple[Floats, Bools]:
    """Pivoted Gram–Schmidt that exhausts each tier of candidates before the next."""
    chosen: list[Floats] = []
    flags = []
    projector = np.eye(n)
    for rows, curved in tiers:
        while len(rows) and len(chosen) < n:
            residuals = rows @ projector / np.linalg.norm(rows, axis=1, keepdims=True)
            sizes = np.linalg.norm(residuals, axis=1)
            best = np.argmax(sizes.round(9))
            if sizes[best] < 1e-3:
                break
            chosen.append(rows[best])
            flags.append(curved[best])
            projector -= np.outer(residuals[best], residuals[best]) / sizes[best] ** 2
    return np.array(chosen), np.array(flags)


def _crossings(
    nodes: Nodes, directions: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """How far along its direction each node stays in its interval. Infinite unless monotonic."""
    if not len(nodes):
        return lower, upper
    program = Program(nodes, np.arange(len(nodes)), len(nodes))
    profile = program(np.linspace(-_SEARCH_RANGE, _SEARCH_RANGE, 241)[:, None, None] * directions)
    with np.errstate(invalid="ignore"):
        sign = np.sign(profile[-1] - profile[0])
        monotonic = (np.diff(profile, axis=0) * sign >= 0).all(axis=0)
    targets = np.sort([lower * sign, upper * sign], axis=0)
    position, reach = np.zeros_like(targets), _SEARCH_RANGE
    while reach > 1e-13:
        reach /= 2
        position += np.where(
            program(position[..., None] * directions) * sign < targets, reach, -reach
        )
    crosses = monotonic & (profile[0] * sign < targets) & (targets < profile[-1] * sign)
    return np.where(crosses[0], position[0], -np.inf), np.where(crosses[1], position[1], np.inf)
