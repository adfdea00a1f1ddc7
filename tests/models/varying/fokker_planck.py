"""Independent references for a diffusion given as plain functions of time."""

import numpy as np
from scipy.integrate import solve_ivp


def densities(times, drift, separation, noise, Z=0.5, L=0.0, switch=0.0, n=72):
    """[time, response], by Chebyshev collocation of the forward equation in x / bound."""
    x = -np.cos(np.pi * np.arange(n + 1) / n)
    c = np.r_[2, np.ones(n - 1), 2] * (-1.0) ** np.arange(n + 1)
    by_x = np.outer(c, 1 / c) / (x[:, None] - x + np.eye(n + 1))
    by_x -= np.diag(by_x.sum(axis=1))
    curvature = by_x @ by_x

    def spread(t):
        return 2 * (noise(t) / separation(t)) ** 2

    def velocity(t):
        widening = np.log(separation(t + 1e-7) / separation(t - 1e-7)) / 2e-7
        return 2 * drift(t) / separation(t) - (L + widening) * x

    def operator(t, _=None):
        return (spread(t) * curvature - by_x * velocity(t))[1:-1, 1:-1]

    # It starts from the normal distribution of a moment later, before any path has ended.
    first = 0.003 / spread(1e-6)
    free = solve_ivp(
        lambda t, y: [drift(t) - L * y[0], noise(t) ** 2 - 2 * L * y[1]],
        (0, first),
        [(Z - 0.5) * separation(0), 0],
        rtol=1e-10,
        atol=1e-13,
    )
    mean, sd = 2 * free.y[0, -1] / separation(first), 2 * free.y[1, -1] ** 0.5 / separation(first)
    p = np.exp(-0.5 * ((x[1:-1] - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
    edges, result = (
        [first, *[switch] * bool(switch > first), times.max()],
        np.zeros((len(times), 2)),
    )
    for span in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        options = {"jac": operator, "rtol": 1e-8, "atol": 1e-11, "dense_output": True}
        run = solve_ivp(lambda t, p: operator(t) @ p, span, p, "LSODA", **options)
        p = run.y[:, -1]
        for i in np.flatnonzero((times > span[0]) & (times <= span[1])):
            result[i] = spread(times[i]) * (by_x[[0, -1], 1:-1] @ run.sol(times[i])) * [1, -1]
    return result


def urgent_paths(rng, n, v, v2, switch, a, L, k, Z, step=1e-3):
    """Times and responses of the urgency model in its published form, where y = (1 + k t) x."""
    y, alive = np.full(n, (Z - 0.5) * a), np.arange(n)
    times, responses, t = np.empty(n), np.empty(n, int), step / 2
    while len(alive):
        urgency = 1 + k * t
        drift = (k / urgency - L) * y + urgency * (v if t < switch else v2)
        new = y + drift * step + urgency * np.sqrt(step) * rng.standard_normal(len(y))
        # A Brownian bridge finds the crossings within a step.
        side = np.sign(y + new)
        gaps = (a / 2 - side * y) * np.maximum(a / 2 - side * new, 0)
        ended = rng.random(len(y)) < np.exp(-2 * gaps / (urgency**2 * step))
        times[alive[ended]], responses[alive[ended]] = t, side[ended] > 0
        y, alive, t = new[~ended], alive[~ended], t + step
    return times, responses
