"""Bridges from a hierarchical posterior to one whose population is fixed at an anchor.

The likelihood cancels between the two, and so does most of the subjects' variation, so one bridge
often spans the gap however many subjects there are. With many weakly informed parameters it does
not. Rungs are then added between them, each with its population held more tightly to the anchor.
"""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats
from emcpy.population.density import AnchoredPopulation, States, draw_normal, log_normal, moments
from emcpy.population.normal import GroupValues
from emcpy.results.evidence.bridge import Bridge, bridge
from emcpy.results.record import FitRecord
from emcpy.sampling.chain import Chain, sweep
from emcpy.sampling.posterior import Subjects
from emcpy.sampling.warmup import WINDOWS, start_chain, warm_up

N_CHAINS = 4
ENOUGH_OVERLAP = 0.25
MAX_RUNGS = 100
# The SD of the log ratio of neighbouring rungs' densities.
_RUNG_SPACING = 1.5
_SETTLING_SWEEPS = 20


def tuned_chain(fit: FitRecord, rng: np.random.Generator) -> Chain:
    """The fit's own chain, or a new one if it was drawn by another sampler."""
    if fit.run is not None:
        return fit.run.chains[0]
    posterior = fit.problem.posterior
    chain = start_chain(posterior, np.random.SeedSequence(int(rng.integers(2**32))))
    for window in WINDOWS:
        warm_up(posterior, chain, window, lambda: None)
    return chain


class Walkers:
    """Chains that start from a fit's draws, and move the subjects under a given population."""

    def __init__(self, fit: FitRecord, tuned: Chain, rng: np.random.Generator) -> None:
        self._posterior, self._rng = fit.problem.posterior, rng
        self._chains = [deepcopy(tuned) for _ in range(N_CHAINS)]
        starts = fit.draws.spaced(N_CHAINS)
        for i, chain in enumerate(self._chains):
            chain.rng = rng
            chain.subjects = Subjects(starts.alpha[0, i], starts.log_likelihood[0, i])

    def _sweep(self, groups: GroupValues) -> Subjects:
        for chain, *group in zip(self._chains, *groups, strict=True):
            chain.group = GroupValues(*group)
            sweep(self._posterior, chain, pooling=False)
        return Subjects(*_stacked([chain.subjects for chain in self._chains], axis=0))

    def at_anchor(self, anchored: AnchoredPopulation, n_draws: int) -> Subjects:
        groups = self._at(anchored)
        draws = [self._sweep(groups) for _ in range(_SETTLING_SWEEPS + n_draws)]
        return Subjects(*_stacked(draws[_SETTLING_SWEEPS:], axis=1))

    def on_rung(self, anchored: AnchoredPopulation, last: States, n_draws: int) -> States:
        groups = self._at(anchored)
        ends = np.resize(np.arange(len(last.mu)), N_CHAINS), -1
        groups = groups._replace(mu=last.mu[ends], auxiliary=last.auxiliary[ends])
        alpha, draws = np.array([chain.subjects.alpha for chain in self._chains]), []
        for _ in range(_SETTLING_SWEEPS + n_draws):
            groups = anchored.update(self._rng, groups, alpha)
            alpha = self._sweep(groups).alpha
            draws.append(States(*moments(alpha), groups.mu, groups.auxiliary))
        return States(*_stacked(draws[_SETTLING_SWEEPS:], axis=1))

    @staticmethod
    def _at(anchored: AnchoredPopulation) -> GroupValues:
        precision = np.linalg.inv(anchored.covariance)
        group = GroupValues(anchored.mean, precision, anchored.auxiliary_scale(precision))
        return GroupValues(*_stacked([group] * N_CHAINS, axis=0))


def _stacked(items: list, axis: int) -> list[Floats]:
    return [np.stack(arrays, axis) for arrays in zip(*items, strict=True)]


def descend(
    walkers: Walkers,
    rng: np.random.Generator,
    anchored: AnchoredPopulation,
    states: States,
    alpha_at_anchor: Floats,
    n_draws: int,
) -> list[Bridge]:
    """The bridges that lead from the fit's `states`, rung by rung, to the anchor."""
    bridges: list[Bridge] = []
    ends = moments(alpha_at_anchor)
    while True:
        last = _bridge_to_anchor(rng, anchored, states, *ends)
        if last.overlap >= ENOUGH_OVERLAP or len(bridges) == MAX_RUNGS:
            return [*bridges, last]
        tighter = _next_rung(anchored, states)
        lower = walkers.on_rung(tighter, states, n_draws)
        ratios = (anchored.log_density(x) - tighter.log_density(x) for x in (states, lower))
        bridges.append(bridge(*ratios))
        anchored, states = tighter, lower


def _next_rung(anchored: AnchoredPopulation, states: States) -> AnchoredPopulation:
    some = States(*(array[:, :: max(1, array.shape[1] // 50)] for array in states))
    here = anchored.log_density(some)
    step = anchored.n_subjects + anchored.weight
    while True:
        tighter = replace(anchored, weight=anchored.weight + step)
        if not np.std(tighter.log_density(some) - here) > _RUNG_SPACING:
            return tighter
        step /= 1.3


class _Guess(NamedTuple):
    """Roughly where mu and the auxiliaries lie, given the subjects."""

    mu: Floats
    mu_precision: Floats
    log_auxiliary: Floats


def _bridge_to_anchor(
    rng: np.random.Generator,
    anchored: AnchoredPopulation,
    states: States,
    average: Floats,
    scatter: Floats,
) -> Bridge:
    """The anchor has no mu or auxiliaries, so its draws get some from a normalised guess."""
    typical = np.exp(np.log(states.auxiliary).mean(axis=(0, 1)))

    def guess(average: Floats, scatter: Floats) -> _Guess:
        precision = anchored.expected_precision(States(average, scatter, average, typical))
        scale = anchored.auxiliary_scale(precision)
        return _Guess(*anchored.mu_given(average, precision), np.log(scale))

    above, below = guess(states.average, states.scatter), guess(average, scatter)
    misses = np.log(states.auxiliary) - above.log_auxiliary
    shift, sd = misses.mean(axis=(0, 1)), misses.std(axis=(0, 1))

    def log_ratio(states: States, guessed: _Guess) -> Floats:
        misses = np.log(states.auxiliary) - guessed.log_auxiliary
        return (
            anchored.log_density(states)
            - anchored.log_density_at_anchor(states)
            - log_normal(states.mu - guessed.mu, guessed.mu_precision)
            - log_normal(misses - shift, np.diag(sd**-2))
        )

    mu = draw_normal(rng, below.mu, below.mu_precision)
    auxiliary = np.exp(rng.normal(below.log_auxiliary + shift, sd))
    completed = States(average, scatter, mu, auxiliary)
    return bridge(log_ratio(states, above), log_ratio(completed, below))
