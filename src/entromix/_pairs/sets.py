"""Exact geometry for balls and polytopes: common volumes, and which set lies in which."""

import math
from functools import cache
from typing import Any

import numpy as np

from entromix._arrays import Array, detach, like, logsumexp, namespace, safe_log
from entromix._families import Ball, Box, Gaussian, Polytope, Polytopes

CAP_NODES = 32


def hull(stack: Any) -> Box:
    """The bounding boxes of boxes, balls or polytopes."""
    if isinstance(stack, Box):
        return stack
    if isinstance(stack, Ball):
        low, high = stack.loc - stack.scale, stack.loc + stack.scale
    else:
        ends = [(r.simplices.min(axis=(0, 1)), r.simplices.max(axis=(0, 1))) for r in stack.regions]
        low, high = (np.broadcast_to(end, stack.shape) for end in zip(*ends, strict=True))
    return Box(low, high - low, high)


def ball_ball(a: Ball, b: Ball) -> Array:
    """ln z, from the two caps that make up a lens."""
    xp, d = namespace(a.loc), a.dimension
    r, s, gap = a.scale[:, :, None, 0], b.scale[:, None, :, 0], _centre_distances(a, b)
    first, second = a.log_peak()[..., None], b.log_peak()[:, None]
    apart, nested = gap >= r + s, gap <= xp.abs(r - s)
    is_lens = ~(apart | nested)
    r, s, gap = (xp.where(is_lens, length / (r + s), 0.5) for length in (r, s, gap))
    # The rim's radius and its distances from the centres, each times twice the gap.
    square = (1 - gap) * (1 + gap) * (gap + (r - s)) * (gap - (r - s))
    rim = xp.sqrt(xp.where(square > 0, square, float(xp.finfo(square.dtype).tiny)))
    caps = (
        _log_cap(rim, gap * gap + (r - s), d) + second,
        _log_cap(rim, gap * gap - (r - s), d) + first,
    )
    return xp.where(
        is_lens, xp.logaddexp(*caps), xp.where(apart, -np.inf, xp.minimum(first, second))
    )


def isotropic_gaussian_ball(a: Gaussian, b: Ball) -> np.ndarray:
    """ln z, from the noncentral χ² law."""
    from scipy.special import chndtr, ndtr

    std, d = a.scale[:, :, None, 0], a.dimension
    radius, gap = b.scale[:, None, :, 0] / std, _centre_distances(a, b) / std
    # SciPy's series stalls this far out, where the distance from the centre is all but normal.
    is_far = gap > 1e4 * math.sqrt(d)
    mass = chndtr(radius**2, d, np.where(is_far, 0.0, gap) ** 2)
    mass = np.where(is_far | np.isnan(mass), ndtr(radius - np.hypot(gap, math.sqrt(d - 1))), mass)
    return safe_log(mass) + b.log_peak()[:, None]


def polytope_polytope(a: Polytopes | Box, b: Polytopes) -> np.ndarray:
    """ln z, from the volume of each intersection."""
    first, second = hull(a), hull(b)
    meet = (first.loc[:, :, None] < second.high[:, None]) & (
        second.loc[:, None] < first.high[:, :, None]
    )
    volumes, eye = np.zeros(meet.shape[:-1]), np.eye(a.dimension)
    for entry, i, j in np.argwhere(meet.all(axis=-1)):
        other, common = b.regions[j], None
        if isinstance(a, Box):
            A, limit = np.vstack([eye, -eye]), np.append(a.high[entry, i], -a.loc[entry, i])
        elif entry > 0:  # every mixture of a batch has the same polytopes
            volumes[entry, i, j] = volumes[0, i, j]
            continue
        else:
            A, limit = a.regions[i].A, a.regions[i].b
            common = other if a.regions[i] is other else None
        common = common or Polytope.from_half_spaces(
            np.vstack([A, other.A]), np.append(limit, other.b)
        )
        volumes[entry, i, j] = common.volume() if common else 0.0
    return safe_log(volumes) - a.entropy()[..., None] - b.entropy()[:, None]


def under_ball(a: Any, b: Ball) -> Array:
    """E ln g_j for balls g_j, under boxes, balls or polytopes: −∞ unless they lie inside."""
    xp, centre = namespace(b.loc), b.loc[:, None]
    if isinstance(a, Ball):
        reach = _centre_distances(a, b) + a.scale[:, :, None, 0]
    elif isinstance(a, Box):
        corner = xp.maximum(centre - a.loc[:, :, None], a.high[:, :, None] - centre)
        reach = xp.linalg.vector_norm(corner, axis=-1)
    else:
        far = [np.linalg.norm(r.vertices[:, None] - centre, axis=-1).max(axis=1) for r in a.regions]
        reach = np.stack(far, axis=1)
    return xp.where(reach <= b.scale[:, None, :, 0], b.log_peak()[:, None], -np.inf)


def under_polytope(a: Any, b: Polytopes) -> np.ndarray:
    """The same for polytopes g_j."""

    def lies_in(region: Polytope) -> np.ndarray:
        if isinstance(a, Polytopes):
            inside = [region.contains(own.vertices).all() for own in a.regions]
            return np.broadcast_to(inside, a.shape[:-1])
        if isinstance(a, Ball):
            extent = a.scale[..., :1] * np.linalg.norm(region.A, axis=1)
        else:
            extent = a.scale @ np.maximum(region.A, 0).T
        return (a.loc @ region.A.T + extent <= region.b).all(axis=-1)

    inside = np.stack([lies_in(region) for region in b.regions], axis=-1)
    return np.where(inside, -b.entropy()[:, None], -np.inf)


def _centre_distances(a: Any, b: Ball) -> Array:
    xp, gap = namespace(a.loc), a.loc[:, :, None] - b.loc[:, None]
    square = (gap * gap).sum(axis=-1)
    return xp.where(square > 0, xp.sqrt(xp.where(square > 0, square, 1.0)), 0.0)


def _log_cap(rim: Array, height: Array, d: int) -> Array:
    """The log share of a ball that lies beyond a plane `height` from its centre, with this rim.

    The share is proportional to ∫ sin^d up to the cap's half-angle. Unlike the incomplete beta
    function, a Gauss rule for it has gradients everywhere and does not underflow.
    """
    xp, is_minor = namespace(rim), height > 0
    angle = xp.atan2(rim, xp.where(is_minor, height, -height))
    slope = detach(xp.abs(height) / rim)
    window = (72 / d) / (slope + xp.sqrt(slope * slope + 72 / d))  # sin^d falls by e^36 within it
    window = xp.where(window < angle, window, angle)
    nodes, log_weights = (like(a, rim) for a in _gauss_rule())
    log_sines = safe_log(xp.sin(angle[..., None] - window[..., None] * nodes))
    log_whole = math.log(math.pi) / 2 + math.lgamma((d + 1) / 2) - math.lgamma(d / 2 + 1)
    minor = logsumexp(d * log_sines + log_weights) + safe_log(window) - log_whole
    return xp.where(is_minor, minor, xp.log1p(-xp.exp(minor)))


@cache
def _gauss_rule() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(CAP_NODES)
    return (nodes + 1) / 2, np.log(weights / 2)
