"""The entropy of the Gaussian that has a mixture's covariance: no law with it has more."""

import math
from dataclasses import replace

import numpy as np

from entromix._arrays import Array, detach, like, namespace
from entromix._families import Box, Family, Gaussian
from entromix._mixture.stacked import Stacked


def max_entropy(m: Stacked, cycles: float = math.inf) -> Array:
    """½ ln det(2πe V) for a flat batch, rounded up; +∞ if a covariance is unknown.

    If the determinant costs more than `cycles`, the product of V's diagonal stands in for it.
    """
    xp, (batch, k), d = namespace(m.masses), m.masses.shape, m.dimension
    found = [stack.moments() for stack in m.stacks]
    moments = [pair for pair in found if pair is not None]
    if len(moments) < len(found):
        return xp.full_like(m.masses[:, 0], math.inf)
    spread = _spread(m, [mean for mean, _ in moments])
    variance, covariances = 0.0, []
    for (_, span), (_, own) in zip(m.spans(), moments, strict=True):
        weights = m.masses[:, None, span]
        weights = weights.sum(axis=-1, keepdims=True) if own.shape[1] == 1 else weights
        if own.ndim == 3:
            variance = variance + (weights @ own)[:, 0]
        else:
            covariances.append((weights @ own.reshape((batch, -1, d * d))).reshape((batch, d, d)))
    limits = xp.finfo(spread.dtype)
    marginal = variance + (spread * spread).sum(axis=1) + float(limits.tiny)
    marginal = sum((xp.linalg.diagonal(cov) for cov in covariances), marginal)
    log_det = xp.log(marginal).sum(axis=-1)
    rank = d if covariances else min(k, d)
    if d > 1 and batch * rank * rank * (k + d) / 4 <= max(cycles, 1e5):
        # The margin covers the rounding of V, and keeps its smallest directions positive.
        margin = float(limits.eps) * (d + math.sqrt(k) + 4) * marginal
        variance = variance + margin + float(limits.tiny)
        if rank == d:
            eye = like(np.eye(d), spread)
            matrix = sum(covariances, spread.mT @ spread + variance[:, None] * eye)
            full = xp.linalg.slogdet(matrix)[1]
        else:  # the matrix determinant lemma
            matrix = like(np.eye(k), spread) + (spread / variance[:, None]) @ spread.mT
            full = xp.linalg.slogdet(matrix)[1] + xp.log(variance).sum(axis=-1)
        log_det = xp.where(xp.isfinite(full), full, log_det)
    return xp.where(log_det < math.inf, Gaussian.standard_entropy(d) + log_det / 2, math.inf)


def _spread(m: Stacked, means: list[Array]) -> Array:
    """√π_i (m_i − m), as (B, K, d)."""
    xp = namespace(m.masses)
    weights = m.masses[:, None]
    origin = detach(weights @ (means[0] if len(means) == 1 else xp.concat(means, axis=1)))

    def centred(stack: Family, mean: Array) -> Array:
        if isinstance(stack, Box):  # far from 0, a box's centre has fewer digits than its corners
            return replace(stack, loc=stack.loc - origin).moments()[0]
        return mean - origin

    gaps = [centred(stack, mean) for stack, mean in zip(m.stacks, means, strict=True)]
    gap = gaps[0] if len(gaps) == 1 else xp.concat(gaps, axis=1)
    return xp.exp(m.log_masses / 2)[..., None] * (gap - weights @ gap)
