"""The laws that the two papers experiment on, and their true entropies."""

import numpy as np
from scipy import integrate, special, stats

import entromix as em

# Each has unit variance in every coordinate.
FAMILIES = {
    "G": lambda means: em.Mixture.gaussian(means, std=1),
    "L": lambda means: em.Mixture.laplace(means, scale=np.sqrt(0.5)),
    "U": lambda means: em.Mixture.uniform(means - np.sqrt(3), means + np.sqrt(3)),
}
CORNER_STD = 0.02


def directions(d, k):
    """k unit vectors in d dimensions, the same at every call."""
    vectors = np.random.default_rng(0).standard_normal((k, d))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def spread(families, d, k, separation):
    """k components at `separation` from the origin, shared evenly among families such as "GL"."""
    groups = np.split(separation * directions(d, k), len(families))
    return em.Mixture.combine([FAMILIES[f](g) for f, g in zip(families, groups, strict=True)])


def correlated(rho, d, k, separation):
    """The same with Gaussians whose coordinates i and j have correlation rho^|i − j|."""
    lags = np.abs(np.subtract.outer(range(d), range(d)))
    return em.Mixture.gaussian(separation * directions(d, k), cov=rho**lags)


def corner_samples(n, d, rng, *, truncated):
    """Narrow Gaussians at the corners of [−1, 1]^d, either whole or cut off at the cube."""
    jitter = CORNER_STD * rng.standard_normal((n, d))
    return rng.choice([-1.0, 1.0], (n, d)) * (1 - (np.abs(jitter) if truncated else jitter))


def corner_entropy(d, sigma, *, truncated):
    """h(S + Z) by quadrature: coordinates are independent, and each is two skew normals."""
    skew = -CORNER_STD / sigma if truncated else 0
    half = stats.skewnorm(skew, loc=1, scale=np.hypot(sigma, CORNER_STD))
    x = np.linspace(0, 1 + 12 * sigma, 4001)
    return 2 * d * integrate.trapezoid(special.entr((half.pdf(x) + half.pdf(-x)) / 2), x)


def cube_information(d, sigma):
    """I(S; S + Z) by quadrature, for S uniform on {−1, 1}^d."""
    g = np.linspace(-10, 10, 4001)
    loss = np.logaddexp(0, -2 / sigma**2 - 2 * g / sigma)
    return d * (np.log(2) - integrate.trapezoid(stats.norm.pdf(g) * loss, g))


def noise_entropy(d, sigma):
    return d / 2 * np.log(2 * np.pi * np.e * sigma**2)
