"""Right values by SciPy's quadrature and by formula, for tests to compare with."""

import itertools

import numpy as np
from scipy import integrate, special, stats

UNIT_GAUSSIAN = 0.5 * np.log(2 * np.pi * np.e)


def line_entropy(laws, weights):
    """The entropy of a 1-D mixture of frozen SciPy laws."""
    levels = [1e-16, 1e-8, 1e-3, 0.1]
    cuts = np.unique([[*law.ppf([*levels, 0.5]), *law.isf(levels)] for law in laws])
    cuts = np.unique([np.linspace(a, b, 9) for a, b in itertools.pairwise(cuts)])

    def integrand(t):
        x = cuts[:-1, None] + np.diff(cuts)[:, None] * t
        density = sum(w * law.pdf(x) for w, law in zip(weights, laws, strict=True))
        return np.diff(cuts) @ special.entr(density) / sum(weights)

    return integrate.fixed_quad(integrand, 0, 1, n=60)[0] + np.log(sum(weights))


def gaussian_line_entropy(means, std=1.0, weights=None):
    means, stds = np.broadcast_arrays(means, std)
    laws = [stats.norm(mean, s) for mean, s in zip(means, stds, strict=True)]
    return line_entropy(laws, np.ones(len(laws)) if weights is None else weights)


def cube(d):
    """All corners of {−1, 1}^d."""
    return np.array(list(itertools.product([-1.0, 1.0], repeat=d)))
