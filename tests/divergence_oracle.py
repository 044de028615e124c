"""Divergences on a line by a dense fixed rule on SciPy's densities, and pairs that are hard."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import entromix as em

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def build(parts):
    """The mixture of (family, centre, scale, weight) tuples. A box's scale is its half-width."""
    makers = {
        "gaussian": lambda c, s: em.Mixture.gaussian([c], std=s),
        "laplace": lambda c, s: em.Mixture.laplace([c], scale=s),
        "box": lambda c, s: em.Mixture.uniform([c - s], [c + s]),
    }
    return em.Mixture.combine([makers[f](c, s) for f, c, s, _ in parts], [w for *_, w in parts])


def log_density(parts, x):
    logs = {
        "gaussian": lambda c, s: stats.norm.logpdf(x, c, s),
        "laplace": lambda c, s: -np.abs(x - c) / s - np.log(2 * s),
        "box": lambda c, s: np.where(np.abs(x - c) < s, -np.log(2 * s), -np.inf),
    }
    total = sum(w for *_, w in parts)
    return np.logaddexp.reduce([np.log(w / total) + logs[f](c, s) for f, c, s, w in parts])


def truths(p, q):
    """Every measure, to about 1e-7, for a pair whose divergences are finite."""
    edges = [c + k * s for _, c, s, _ in p + q for k in (-1, 0, 1)]
    knots = np.unique([*np.sinh(np.linspace(-7, 7, 8001)), *edges])
    half = np.diff(knots)[:, None] / 2
    x, dx = (knots[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
    a, b = (np.maximum(log_density(parts, x), -1e9) for parts in (p, q))
    middle, dp, dq = np.logaddexp(a, b) - np.log(2), dx * np.exp(a), dx * np.exp(b)
    return {
        "kl": dp @ (a - b),
        "cross_entropy": -dp @ b,
        "js": (dp @ (a - middle) + dq @ (b - middle)) / 2,
        "tv": np.abs(dp - dq).sum() / 2,
        "chi2": np.expm1(min(logsumexp(2 * a - b, b=dx), 700)),
    }


def covers(estimate, truth, slack=0.0):
    """Whether both the error bar and the bounds hold the truth."""
    if np.isinf(truth):
        return estimate.value == estimate.lower == truth
    is_bounded = estimate.lower - slack <= truth <= estimate.upper + slack
    return is_bounded and abs(estimate.value - truth) <= estimate.error + slack


G, L, B = "gaussian", "laplace", "box"
HARD = {
    "rare region where q is tiny": ("kl", [(G, 0, 1, 1)], [(B, 0, 4, 1), (G, 0, 0.05, 1e-3)]),
    "sliver of a gap": (
        "kl",
        [(B, 0, 1, 1)],
        [(B, -0.5, 0.5, 1), (B, 0.50005, 0.49995, 1), (G, 9, 0.1, 0.01)],
    ),
    "far apart": ("kl", [(G, 0, 1, 1), (G, 1, 2, 1)], [(G, 60, 1, 1), (G, -62, 1.05, 1)]),
    "Laplace against Gaussian tails": (
        "cross_entropy",
        [(L, 0, 2, 1), (L, 3, 1, 1)],
        [(G, 0, 0.6, 1), (G, 2, 0.5, 1)],
    ),
    "rare wide component": ("kl", [(G, 0, 1, 1), (G, 0, 20, 1e-3)], [(G, 0, 1, 1), (G, 1, 1, 1)]),
    "χ² far outside both": ("chi2", [(G, 0, 1.3, 1), (G, 1, 1, 1)], [(G, -2, 1, 1), (G, -3, 1, 1)]),
    "χ² between the modes of q": ("chi2", [(G, 0, 1, 1)], [(G, -5, 0.8, 1), (G, 7, 0.8, 1)]),
    "χ² with slow tails": ("chi2", [(L, 0, 1.9, 1), (G, 2, 3, 1)], [(L, 1, 1, 1), (G, 0, 1, 1)]),
    "barely touching": ("js", [(G, 0, 1, 1)], [(G, 8, 1, 1), (L, 12, 1, 1)]),
    "rare difference": ("tv", [(G, 0, 1, 1)], [(G, 1e-3, 1, 1), (G, 3, 0.01, 2e-3)]),
}
