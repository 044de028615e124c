"""Overlaps that have no closed form: a quadrature in the plane, and seeded sampling elsewhere."""

import math
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from entromix._arrays import Array, detach, like, logsumexp, namespace, safe_log
from entromix._families import Box, CorrelatedGaussian, Custom, Family, Gaussian, Laplace, Noise
from entromix._kernels.reference import scores
from entromix._pairs import formulas, table
from entromix._pairs.block import Block, constant, stackwise, zeros
from entromix._pairs.gaussians import as_matrices, marginal_variances

REPLICATES = 8
"""Independent estimates of each sampled overlap, whose spread gives the standard error."""
_DRAW_BUDGET = 2**22  # draws × pairs × d for one replicate, within the limits of `_draw_count`
_PLANE_NODES = 1200


def is_sampled(a: Family, b: Family) -> bool:
    return not (table.has_exact_overlap(a, b) or (a.dimension == 2 and _is_smoothed(a, b)))


def is_differentiable(a: Family, b: Family) -> bool:
    """Whether the overlap can be found in PyTorch and JAX. Counts of draws in a set cannot."""
    return table.has_exact_overlap(a, b) or _is_smoothed(a, b)


def fixed_overlap(a: Family, b: Family) -> Block:
    """ln ∫ f_i g_j for a pair that needs no sampling, and −∞ for one that does."""
    if table.has_exact_overlap(a, b):
        return table.overlap(a, b)
    if not table.is_ordered(a, b):
        return fixed_overlap(b, a).transposed()
    if is_sampled(a, b):
        return constant(-math.inf, a, b)
    return stackwise(_in_the_plane, a, b, _PLANE_NODES)


def sampled_overlap(a: Family, b: Family, replicate: int) -> Block:
    """The pairs that `fixed_overlap` leaves out: logarithms of unbiased estimates."""
    if not is_sampled(a, b):
        return constant(-math.inf, a, b)
    if not table.is_ordered(a, b):
        return sampled_overlap(b, a, replicate).transposed()
    n = _draw_count(a, b)
    mean = _mean_overlap if _is_smoothed(a, b) else _mean_density
    return stackwise(partial(mean, n, replicate), a, b, n * a.dimension)


def estimated_self_overlap(stack: Family) -> Array:
    """The diagonal of the mean of the replicates, (B, K)."""
    if type(stack) is not Custom:
        return table.self_overlap(stack)
    n = _draw_count(stack, stack)
    own = [
        [member.log_prob(_own_draws(member, n, replicate)) for replicate in range(REPLICATES)]
        for member in stack.members
    ]
    return zeros(stack) + logsumexp(np.reshape(own, (stack.size, -1))) - math.log(n * REPLICATES)


def _is_smoothed(a: Family, b: Family) -> bool:
    return {type(a), type(b)} in ({CorrelatedGaussian, Laplace}, {CorrelatedGaussian, Box})


def _draw_count(a: Family, b: Family) -> int:
    affordable = _DRAW_BUDGET // (a.size * b.size * a.dimension)
    return 2 ** min(max(affordable.bit_length() - 1, 6), 12)


def _in_the_plane(a: CorrelatedGaussian, b: Laplace | Box) -> Array:
    """Integrate over the Gaussian's first coordinate, t deviations from its mean.

    Given t, the second coordinate has a closed form. The rule is split wherever the integrand can
    turn sharply, and its nodes crowd towards the splits, so the correlation may be close to 1.
    """
    xp, is_box = namespace(a.loc), isinstance(b, Box)
    std, slope, rest = (a.scale[:, :, None, i, j, None] for i, j in ((0, 0), (1, 0), (1, 1)))
    ends = [b.loc, b.high] if isinstance(b, Box) else [b.loc]
    kinks = xp.stack([end[:, None] - a.loc[:, :, None] for end in ends], axis=-1)
    first, second = kinks[..., 0, :] / std, kinks[..., 1, :]
    is_reached = xp.abs(second) < 1e3 * xp.abs(slope)
    crossings = xp.where(is_reached, second / xp.where(is_reached, slope, 1.0), 0.0)
    bulk = xp.zeros_like(first[..., :1]) + like([-40, -7, 0, 7, 40], first)
    splits = xp.sort(xp.concat([detach(first), detach(crossings), bulk], axis=-1), axis=-1)
    if is_box:
        low, high = first[..., :1], first[..., 1:]
        splits = xp.where(splits <= low, low, xp.where(splits >= high, high, splits))
    nodes, log_weights = (like(x, first) for x in _tanh_sinh_rule())
    lengths = (splits[..., 1:] - splits[..., :-1])[..., None]
    t = (splits[..., :-1, None] + lengths * nodes).reshape((*splits.shape[:-1], -1))
    logs = (safe_log(lengths) + log_weights).reshape(t.shape) - t * t / 2
    if is_box:
        edges = second[..., :1], second[..., 1:]
        exponent, factor = formulas.gaussian_box(xp, slope * t, 1 / rest, *edges)
    else:
        rate = b.gain()[:, None]
        logs = logs - formulas.distance(xp, t, first) * std * rate[..., :1]
        exponent, factor = formulas.gaussian_laplace(xp, slope * t, rest, second, rate[..., 1:])
    integral = logsumexp(logs + exponent + safe_log(factor))
    return integral + Gaussian.standard_log_peak(1) + b.log_peak()[:, None]


@cache
def _tanh_sinh_rule() -> tuple[np.ndarray, np.ndarray]:
    step = 1 / 24
    tau = step * np.arange(-76, 77)
    u = math.pi / 2 * np.sinh(tau)
    return 1 / (1 + np.exp(-2 * u)), np.log(step * math.pi / 4 * np.cosh(tau) / np.cosh(u) ** 2)


def _mean_overlap(n: int, replicate: int, a: CorrelatedGaussian, b: Laplace | Box) -> Array:
    """Split the Gaussian into one with independent coordinates, and a random shift of it."""
    xp, (batch, _, d) = namespace(a.loc), a.shape
    variances = marginal_variances(a)
    std = xp.sqrt(variances)
    correlation = a.cov / std[..., None] / std[..., None, :]
    # Just under the most that can be split off, so that the rest still has a Cholesky factor.
    share = 0.9 * xp.linalg.eigvalsh(detach(correlation))[..., :1]
    rest = xp.linalg.cholesky(correlation - as_matrices(share * xp.ones_like(std)))
    shifts = std[..., None] * (rest @ like(_sobol(Noise.NORMAL, d, n, replicate), std))
    centres = a.loc[:, :, None] + shifts.mT
    narrow = xp.broadcast_to((xp.sqrt(share) * std)[:, :, None], centres.shape)
    draws = Gaussian(centres.reshape((batch, -1, d)), narrow.reshape((batch, -1, d)))
    logs = table.overlap(draws, b).values()
    logs = logsumexp(logs.reshape((batch, a.size, n, b.size)), axis=2) - math.log(n)
    # A diagonal matrix keeps its exact value, and takes only its gradient from the draws.
    is_diagonal = xp.all(a.cov == as_matrices(variances), axis=(-2, -1))[..., None]
    exact = table.overlap(Gaussian(a.loc, std), b).values()
    return logs + detach(xp.where(is_diagonal & xp.isfinite(logs), exact - logs, 0.0))


def _mean_density(n: int, replicate: int, a: Family, b: Family) -> np.ndarray:
    """The mean density of the wider component at draws from the narrower one."""
    excess = a.entropy()[..., None] - b.entropy()[:, None]
    forward = _density_at_draws(a, b, n, replicate) if (excess <= 0).any() else -np.inf
    backward = _density_at_draws(b, a, n, replicate).mT if (excess >= 0).any() else -np.inf
    both = np.logaddexp(forward, backward) - math.log(2)
    return np.where(excess < 0, forward, np.where(excess > 0, backward, both))


def _density_at_draws(source: Any, target: Family, n: int, replicate: int) -> np.ndarray:
    batch, size, d = source.shape
    if isinstance(source, Custom):
        x = np.array([_own_draws(member, n, replicate).T for member in source.members])
        x = np.broadcast_to(x, (batch, *x.shape))
    else:
        z = _sobol(source.noise, source.noise_dimension, n, replicate)
        x = source.loc[..., None] + source.stretch(source.standard_draws(z))
    points = x.swapaxes(1, 2).reshape(batch, d, size * n)
    logs = scores(target.terms(zeros(target)), np.zeros((batch, d)), points)
    return logsumexp(logs.reshape(batch, target.size, size, n)).mT - math.log(n)


def _own_draws(member: Any, n: int, replicate: int) -> np.ndarray:
    return np.asarray(member.sample(n, np.random.default_rng(replicate)), dtype=np.float64)


@lru_cache(maxsize=3 * REPLICATES)
def _sobol(noise: Noise, d: int, n: int, replicate: int) -> np.ndarray:
    """n scrambled quasi-random columns of `noise`, (d, n)."""
    from scipy.stats.qmc import Sobol

    u = 2 * (Sobol(d, rng=replicate).random(n).T + 2.0**-31) - 1
    return np.sign(u) * noise.upper_quantile(1 - np.abs(u))
