"""Pairs of mixtures whose Wasserstein distances follow from mathematics alone."""

import itertools

import numpy as np
from scipy import integrate, special, stats

import entromix as em

FAMILIES = ("gaussian", "laplace", "uniform")


def build(family, weights, centre, scale):
    """`scale` is a standard deviation, a Laplace scale or half a side."""
    if family == "uniform":
        return em.Mixture.uniform(centre - scale, centre + scale, weights=weights)
    if family == "laplace":
        return em.Mixture.laplace(centre, scale=scale, weights=weights)
    return em.Mixture.gaussian(centre, std=scale, weights=weights)


def parameters(rng, k, d, spread=1.5):
    return (
        rng.dirichlet(np.full(k, 3.0)),
        spread * rng.normal(size=(k, d)),
        rng.uniform(0.5, 1.3, (k, d)),
    )


def product(lines):
    """The parameters of independent coordinates, each with the parameters of a mixture."""
    picks = np.array(list(itertools.product(*(range(len(line[0])) for line in lines)))).T
    weights, centre, scale = (
        np.column_stack([line[part][i] for line, i in zip(lines, picks, strict=True)])
        for part in range(3)
    )
    return weights.prod(axis=1), centre, scale


def rotated(weights, centre, scale, rotation):
    cov = rotation * scale[:, None] ** 2 @ rotation.T
    return em.Mixture.gaussian(centre @ rotation.T, cov=cov, weights=weights)


def on_line(family, first, second, order, points=100_001):
    """The distance between two mixtures on a line, from SciPy's CDFs on a fine grid."""
    law = {"gaussian": stats.norm, "laplace": stats.laplace, "uniform": stats.uniform(-1, 2)}[
        family
    ]
    x = np.linspace(-40, 40, points)
    f, g = (law.cdf((x - centre) / scale).T @ weights for weights, centre, scale in (first, second))
    if order == 1:
        return np.trapezoid(np.abs(f - g), x)
    f, g = f.round(14), g.round(14)  # slopes through denormal tails would overflow
    u = np.union1d(f, g)
    middle = (u[1:] + u[:-1]) / 2
    return np.sqrt(np.diff(u) @ (np.interp(middle, f, x) - np.interp(middle, g, x)) ** 2)


def mean_norm(family, weights, centre, scale):
    """E|X|, from |x| = ∫ (1 − exp(−t²|x|²)) / t² dt / √π."""

    def transform(t):
        c, s = centre * t, scale * t
        if family == "gaussian":
            return np.exp(-(c**2) / (1 + 2 * s**2)) / np.sqrt(1 + 2 * s**2)
        if family == "uniform":
            return np.sqrt(np.pi) * (special.erf(c + s) - special.erf(c - s)) / (4 * s)
        z = 1 / (2 * s) + np.array([c, -c])
        logs = z**2 - c**2 + np.log(2) + special.log_ndtr(-np.sqrt(2) * z)
        terms = np.where(
            z > 0, special.erfcx(np.abs(z)) * np.exp(-(c**2)), np.exp(np.minimum(logs, 50))
        )
        return np.sqrt(np.pi) * terms.sum(axis=0) / (4 * s)

    def integrand(t):
        return (1 - weights @ transform(t).prod(axis=1)) / t**2

    return integrate.quad(integrand, 0, np.inf, epsrel=1e-7, limit=200)[0] / np.sqrt(np.pi)


def dilation(rng, family, d, factor, k=3, spread=1.5):
    """X and factor · X, with their W1: the potential |x| proves that the map is optimal."""
    weights, centre, scale = parameters(rng, k, d, spread)
    pair = (build(family, weights, a * centre, a * scale) for a in (1, factor))
    return *pair, abs(factor - 1) * mean_norm(family, weights, centre, scale)
