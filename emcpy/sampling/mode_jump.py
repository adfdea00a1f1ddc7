"""Jumps between a subject's separate posterior modes.

The floor on a trial's likelihood lets `t0` pass a very fast response at a fixed price, so there
can be a mode on either side of it. No trajectory crosses between them. Warm-up finds the modes by
climbing from several onsets, and a Metropolis move then maps one mode's surroundings to another's.
"""

from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats, Ints
from emcpy.sampling.climbing import Climber, within_walls
from emcpy.sampling.posterior import Posterior, Subjects
from emcpy.sampling.starts import Onsets

MAX_MODES = 4
# (quantile, least rank) of the RTs that the climbs start just below.
_ONSETS = ((0.0, 0), (0.0, 1), (0.004, 2), (0.012, 3), (0.025, 4), (0.06, 5))
_NEGLIGIBLE = 14.0


class Modes(NamedTuple):
    """The subjects with more than one mode."""

    subject: Ints
    count: Ints
    centre: Floats  # [row, mode, parameter]
    root: Floats  # [row, mode, parameter, parameter]: root @ (alpha - centre) is standard normal


def no_modes(n_parameters: int) -> Modes:
    shape = (0, MAX_MODES, n_parameters)
    return Modes(
        np.zeros(0, int), np.zeros(0, int), np.zeros(shape), np.zeros((*shape, n_parameters))
    )


def find_modes(climber: Climber, alpha: Floats) -> tuple[Modes, Floats]:
    """The modes worth visiting, and `alpha` with any subject in a negligible one moved to its best."""
    posterior, (n_subjects, n) = climber.posterior, alpha.shape
    onsets = Onsets(posterior)
    targets = np.array([0.85 * onsets.rt_quantile(*onset) for onset in _ONSETS])
    placed = within_walls(posterior, onsets.place(np.tile(alpha, (len(targets), 1, 1)), targets))
    starts = np.concatenate([alpha[None], placed])
    # A start with the same trials before its onset as an earlier one would find the same mode.
    n_passed = onsets.count_faster(onsets.read(starts))
    fresh = np.array([(n_passed[k] != n_passed[:k]).all(axis=0) for k in range(len(starts))])
    subject, start = np.nonzero(fresh.T)
    peaks = climber.climb(subject, starts[start, subject])
    root = np.linalg.cholesky(peaks.curvature).mT @ posterior.coordinates.basis

    kept, alpha = {}, alpha.copy()
    for s in range(n_subjects):
        rows = np.flatnonzero(subject == s)
        distinct = _distinct(rows, peaks.alpha, peaks.height, root)
        if peaks.height[rows[0]] < peaks.height[distinct[0]] - _NEGLIGIBLE:
            alpha[s] = peaks.alpha[distinct[0]]
        if len(distinct) > 1:
            kept[s] = distinct
    if not kept:
        return no_modes(n), alpha
    table = np.array([np.resize(rows, MAX_MODES) for rows in kept.values()])
    counts = np.array([len(rows) for rows in kept.values()])
    return Modes(np.array(list(kept)), counts, peaks.alpha[table], root[table]), alpha


def _distinct(rows: Ints, alpha: Floats, height: Floats, root: Floats) -> list[int]:
    """The highest peaks, leaving out any within about an SD of a higher one."""
    best, *others = rows[np.argsort(-height[rows])]
    chosen = [best]
    for row in others:
        gaps = (alpha[chosen] - alpha[row])[..., None]
        distance = np.maximum(
            *(np.linalg.norm(r @ gaps, axis=(1, 2)) for r in (root[chosen], root[row]))
        )
        if height[row] > height[best] - _NEGLIGIBLE and distance.min() > 1.5:
            chosen.append(row)
    return chosen[:MAX_MODES]


def jump(
    posterior: Posterior,
    rng: np.random.Generator,
    modes: Modes,
    mean: Floats,
    precision: Floats,
    subjects: Subjects,
) -> None:
    """Propose a jump for each subject in `modes`, and update `subjects` in place."""
    rows, here = np.arange(len(modes.subject)), subjects.alpha[modes.subject]
    choice, threshold = rng.random((2, len(rows)))
    origin, standard = _nearest(modes, here)
    target = (origin + 1 + (choice * (modes.count - 1)).astype(int)) % modes.count
    root = modes.root[rows, target]
    there = modes.centre[rows, target] + np.linalg.solve(root, standard[..., None])[..., 0]
    exact = posterior.likelihood.rows(modes.subject, there, bounded=True)[0]
    old, new = here - mean[modes.subject], there - mean[modes.subject]
    ratio = exact - subjects.log_likelihood[modes.subject]
    ratio += np.sum(old @ precision * old - new @ precision * new, axis=1) / 2
    ratio += np.linalg.slogdet(modes.root[rows, origin])[1] - np.linalg.slogdet(root)[1]
    # The way back exists only from a point that belongs to the target mode.
    accepted = (np.log(threshold) < ratio) & (_nearest(modes, there)[0] == target)
    subjects.alpha[modes.subject[accepted]] = there[accepted]
    subjects.log_likelihood[modes.subject[accepted]] = exact[accepted]


def _nearest(modes: Modes, alpha: Floats) -> tuple[Ints, Floats]:
    """The mode that each row belongs to, and the row in that mode's standard units."""
    standard = (modes.root @ (alpha[:, None] - modes.centre)[..., None])[..., 0]
    unused = np.arange(MAX_MODES) >= modes.count[:, None]
    nearest = np.where(unused, np.inf, np.sum(standard**2, axis=-1)).argmin(axis=1)
    return nearest, standard[np.arange(len(alpha)), nearest]
