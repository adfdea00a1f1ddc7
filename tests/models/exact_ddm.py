"""The DDM by brute force: long series, and dense quadrature over start point and time."""

import numpy as np
from scipy.special import logsumexp


def log_point(t, v, a, sv, z):
    """The log-density at the lower boundary with unit noise, from a start at `z * a`."""
    u = t / a**2
    small, large = np.minimum(u, 0.6), np.maximum(u, 0.6)
    images = sum((z + 2 * k) * np.exp(-2 * k * (z + k) / small) for k in range(-4, 5))
    sines = sum(
        k * np.sin(k * np.pi * z) * np.exp(-(k * k - 1) * np.pi**2 * large / 2) for k in range(1, 7)
    )
    driftless = np.where(
        u < 0.6,
        np.log(images) - z**2 / (2 * u) - 0.5 * np.log(2 * np.pi * u**3),
        np.log(np.pi * sines) - np.pi**2 * u / 2,
    )
    widening = 1 + sv**2 * t
    tilt = ((sv * a * z) ** 2 - 2 * v * a * z - v**2 * t) / (2 * widening)
    return driftless + tilt - 0.5 * np.log(widening) - 2 * np.log(a)


def panels(edges, n=8):
    """Nodes and weights of a composite Gauss–Legendre rule."""
    nodes, weights = np.polynomial.legendre.leggauss(n)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def _graded(n_even, n_graded, finest):
    """A rule on [0, 1] whose panels shrink towards both ends."""
    ends = np.geomspace(finest, 1 / n_even, n_graded)[:-1]
    return panels(np.sort(np.concatenate([np.linspace(0, 1, n_even + 1), ends, 1 - ends])))


def _log_times(low, high):
    nodes, weights = _graded(40, 10, 1e-6)
    length = np.log1p((high - low) / low)
    times = low * np.exp(length * nodes)
    return times, weights * length * times


def exact_log(tail, rt, response, v, a, sv, t0, st0, s, Z, SZ):
    """The log-density, or with `tail` the log of P(response, T > rt)."""
    v, a, sv = (-v if response else v) / s, a / s, sv / s
    centre, reach = 1 - Z if response else Z, SZ * min(Z, 1 - Z)
    nodes, z_weights = _graded(6, 12, 1e-6) if SZ else (np.array([0.5]), np.ones(1))
    starts = centre + reach * (2 * nodes - 1)
    t = rt - t0
    earliest = min(t if t > 0 else np.inf, (a * (centre - reach)) ** 2, 1 / (1 + v * v)) / 1000
    rules = [] if tail else [(np.array([t]), np.ones(1))]
    if st0 and t > 0:
        low = max(t - st0, earliest)
        times, weights = _log_times(low, t)
        # Dividing by the rounded width keeps a tiny window's weights summing to one.
        width = st0 if low == earliest else t - low
        rules = [(times, weights / width * (times - (t - st0) if tail else 1))]
    if tail:
        low = t if t > 0 else earliest
        rules.append(_log_times(low, low + 10 * a * a))
    times, weights = (np.concatenate(parts)[:, None] for parts in zip(*rules, strict=True))
    return logsumexp(log_point(times, v, a, sv, starts), b=weights * z_weights)
