"""The entropy of the Gaussian that has a mixture's covariance: no law with it has more."""

import math

import numpy as np

from entromix._arrays import Array, like, namespace
from entromix._families import Gaussian
from entromix._mixture.stacked import Stacked

_FREE_CYCLES = 1e5  # less than the Python around them


def max_entropy(m: Stacked, cycles: float = math.inf) -> Array:
    """½ ln det(2πe V) for a flat batch; +∞ if a component's covariance is unknown.

    If the determinant costs more than `cycles`, the product of V's diagonal stands in for it.
    """
    xp, (batch, k), d = namespace(m.masses), m.masses.shape, m.dimension
    weights = m.masses[:, None]
    means, variance, covariances = [], 0.0, []
    for stack, span in m.spans():
        moments = stack.moments()
        if moments is None:
            return xp.full_like(m.masses[:, 0], math.inf)
        mean, own = moments
        means.append(mean)
        share = weights[..., span]
        share = share.sum(axis=-1, keepdims=True) if own.shape[1] == 1 else share
        if own.ndim == 3:
            variance = variance + share @ own
        else:
            covariances.append((share @ own.reshape((batch, -1, d * d))).reshape((batch, d, d)))
    gap = means[0] if len(means) == 1 else xp.concat(means, axis=1)
    gap = gap - weights @ gap
    rank = d if covariances else min(k, d)
    if d == 1 or batch * rank * rank * (k + d) / 4 > max(cycles, _FREE_CYCLES):
        marginal = (variance + weights @ (gap * gap))[:, 0]
        log_det = xp.log(sum(map(xp.linalg.diagonal, covariances), marginal)).sum(axis=-1)
    elif rank == d:
        within = sum(covariances, variance * like(np.eye(d), gap))
        log_det = _log_det(within + (gap.mT * weights) @ gap, k)
    else:  # the matrix determinant lemma
        spread = xp.exp(m.log_masses / 2)[..., None] * gap / xp.sqrt(variance)
        log_det = _log_det(like(np.eye(k), gap) + spread @ spread.mT, d)
        log_det = log_det + xp.log(variance).sum(axis=(1, 2))
    return Gaussian.standard_entropy(d) + log_det / 2


def _log_det(matrix: Array, terms: int) -> Array:
    """An upper bound for positive definite matrices whose entries are rounded sums of `terms`."""
    xp, size = namespace(matrix), matrix.shape[-1]
    margin = float(xp.finfo(matrix.dtype).eps) * (size + math.sqrt(terms) + 4)
    diagonal = xp.linalg.diagonal(matrix)
    root = xp.sqrt(diagonal)
    unit = matrix / root[..., None] / root[:, None] + like(margin * np.eye(size), matrix)
    return xp.linalg.slogdet(unit)[1] + xp.log(diagonal).sum(axis=-1)
