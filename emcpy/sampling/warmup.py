"""Starting a chain, and tuning it window by window."""

from typing import NamedTuple

import numpy as np

from emcpy.arrays import Floats
from emcpy.population.normal import GroupValues
from emcpy.sampling.chain import Chain, Report, Tick, sweep
from emcpy.sampling.climbing import Climber
from emcpy.sampling.group_move import GroupTuning
from emcpy.sampling.mode_jump import find_modes, no_modes
from emcpy.sampling.posterior import Posterior, Subjects, positive_part
from emcpy.sampling.starts import find_start
from emcpy.sampling.subject_move import SubjectTuning


class Window(NamedTuple):
    sweeps: int
    pooling: bool = True  # whether the population moves
    search: bool = False  # whether to look for modes afterwards
    reshape: bool = True  # whether to learn the metric afterwards


WINDOWS = (
    Window(10, pooling=False),
    Window(25, search=True),
    Window(40),
    Window(60, search=True),
    Window(100),
    Window(40, reshape=False),
)

_TARGET_ACCEPTANCE = 0.8
_GROUP_TARGET_ACCEPTANCE = 0.7
_MAX_STEP = 1.2
_CURVATURES_PER_WINDOW = 16
# The mean square error that a surrogate may add to the log acceptance ratio.
_SURROGATE_TOLERANCE = 0.03


def start_chain(posterior: Posterior, seed: np.random.SeedSequence) -> Chain:
    rng, prior, likelihood = np.random.default_rng(seed), posterior.prior, posterior.likelihood
    alpha, sd = find_start(posterior, rng)
    group = GroupValues(prior.mean, np.linalg.inv(prior.cov), prior.group_sd_scale**-2)
    if posterior.population:
        spread = np.minimum(alpha.std(axis=0) + 0.3 * sd, sd)
        group = group._replace(mu=np.median(alpha, axis=0), precision=np.diag(spread**-2))
    n_subjects, n = alpha.shape
    levels = np.full(n_subjects, min(2, likelihood.n_levels - 1))
    penalty = posterior.coordinates.form_in_y(group.precision)
    curvature = positive_part(posterior.curvature(likelihood.subjects, alpha, levels), penalty)
    return Chain(
        rng,
        group,
        Subjects(alpha, posterior.evaluate(alpha)[0]),
        SubjectTuning(
            posterior.coordinates.to_y(alpha), curvature, np.full(n_subjects, 0.3), np.ones(n_subjects), levels
        ),
        GroupTuning(np.zeros((n_subjects, n, n)), np.ones(n), np.array([0.3]), np.zeros(1)),
        no_modes(n),
    )


def warm_up(posterior: Posterior, chain: Chain, window: Window, tick: Tick) -> None:
    """Run one window, adapting step sizes as it goes and the rest at its end."""
    survey = _Survey(posterior, chain)
    for i in range(window.sweeps):
        report = sweep(posterior, chain, window.pooling)
        _adapt_steps(chain, report, gain=1 / (2 + (i if window.reshape else i + 6) / 3))
        survey.note(
            report, measure=window.reshape and i % -(-window.sweeps // _CURVATURES_PER_WINDOW) == 0
        )
        tick()
    survey.refine_surrogates()
    if window.reshape:
        survey.reshape()
    if window.search:
        survey.search()


def _acceptance(log_ratio: Floats | float) -> Floats:
    return np.exp(np.minimum(log_ratio, 0.0))


def _adapt_steps(chain: Chain, report: Report, gain: float) -> None:
    steps = [(chain.subject_tuning.step, _acceptance(report.integrator) - _TARGET_ACCEPTANCE)]
    if report.group is not None:
        steps.append(
            (chain.group_tuning.step, _acceptance(report.group) - _GROUP_TARGET_ACCEPTANCE)
        )
    for step, surplus in steps:
        np.clip(step * np.exp(gain * surplus), 1e-3, _MAX_STEP, out=step)


class _Survey:
    """What a window has shown of the posterior's shape."""

    def __init__(self, posterior: Posterior, chain: Chain) -> None:
        self.posterior, self.chain = posterior, chain
        self.alphas: list[Floats] = []
        self.groups: list[GroupValues] = []
        self.surrogate_errors: list[Floats] = []
        self.gradients: list[Floats] = []
        self.shift_forces: list[Floats] = []
        self.curvature = np.zeros_like(chain.subject_tuning.curvature)

    def note(self, report: Report, measure: bool) -> None:
        posterior, chain = self.posterior, self.chain
        alpha, group, tuning = chain.subjects.alpha, chain.group, chain.subject_tuning
        self.alphas.append(alpha.copy())
        self.groups.append(group)
        # Wild trajectories and rejections at a bound say nothing about the surrogate.
        telling = (report.integrator > -3) & np.isfinite(report.surrogate)
        self.surrogate_errors.append(np.where(telling, np.minimum(report.surrogate**2, 2.0), 0.0))
        if not measure:
            return
        coordinates = posterior.coordinates
        # Averaged over y, curvatures along a bent ridge would fill in its flat direction.
        slope = np.exp(-coordinates.power * (coordinates.to_y(alpha) - tuning.reference))
        curvature = posterior.curvature(posterior.likelihood.subjects, alpha, tuning.level)
        self.curvature += curvature * _outer(slope)
        gradient = np.nan_to_num(posterior.evaluate(alpha, tuning.level, gradient=True)[1])
        force = (gradient - (alpha - group.mu) @ group.precision) @ coordinates.inverse
        self.gradients.append((force - coordinates.power) * slope)
        prior = posterior.prior
        self.shift_forces.append(
            gradient.sum(axis=0) + np.linalg.solve(prior.cov, prior.mean - group.mu)
        )

    def refine_surrogates(self) -> None:
        level, error = self.chain.subject_tuning.level, np.mean(self.surrogate_errors, axis=0)
        level -= (error > _SURROGATE_TOLERANCE) & (level > 0)
        if len(self.surrogate_errors) > 50:
            level += (error < _SURROGATE_TOLERANCE / 300) & (
                level < self.posterior.likelihood.n_levels - 1
            )

    def _typical_covariance(self) -> Floats:
        return np.linalg.inv([group.precision for group in self.groups]).mean(axis=0)

    def reshape(self) -> None:
        chain, coordinates = self.chain, self.posterior.coordinates
        covariance = self._typical_covariance()
        reference = coordinates.to_y(np.mean(self.alphas, axis=0))
        rescale = np.exp(coordinates.power * (reference - chain.subject_tuning.reference))
        curvature = self.curvature / len(self.gradients) * _outer(rescale)
        curvature = positive_part(curvature, coordinates.form_in_y(np.linalg.inv(covariance)))
        # The mean force is zero unless a wall holds it. It then sets the scale, as in an exponential.
        wall_force = np.mean(self.gradients, axis=0) * rescale
        chain.subject_tuning = chain.subject_tuning._replace(
            reference=reference, curvature=curvature + _outer(wall_force)
        )
        if self.posterior.population:
            curvature = coordinates.basis.T @ curvature @ coordinates.basis
            curvature += _outer(np.mean(self.shift_forces, axis=0)) / len(reference)
            residuals = (
                np.array(self.alphas) - np.array([group.mu for group in self.groups])[:, None]
            )
            unresolved = residuals.var(axis=0).mean(axis=0) / np.mean(residuals**2, axis=(0, 1))
            rate = np.clip(2 * unresolved.max() ** 2, 0.1, 1.0)
            chain.group_tuning = GroupTuning(
                curvature, unresolved**2 + 0.01, chain.group_tuning.step, np.array([rate])
            )

    def search(self) -> None:
        chain, alpha = self.chain, self.chain.subjects.alpha
        mean = np.tile(np.mean([group.mu for group in self.groups], axis=0), (len(alpha), 1))
        climber = Climber(self.posterior, mean, np.linalg.inv(self._typical_covariance()))
        chain.modes, alpha = find_modes(climber, alpha)
        chain.subjects = Subjects(alpha, self.posterior.evaluate(alpha)[0])


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]
