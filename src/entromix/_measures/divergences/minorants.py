"""Lower bounds on the log densities of q's components, seen from each component of p.

With u = gain · (x − loc) for a component f of p, each says ln(b_j g_j) >= level + slope·u − fall,
where fall is ½ uᵀ·decay·u if f is Gaussian and decay·|u| if it is Laplace. Averages of such bounds
have the same form, and f² divided by one is again of f's family.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from entromix._arrays import invert_lower
from entromix._families import CorrelatedGaussian, Gaussian, Laplace, LocationScale
from entromix._mixture.stacked import Stacked
from entromix._pairs.gaussians import as_matrices

BORDERLINE = 1e-12
"""A rate of decay closer to 0 than this is 0 but for rounding."""
DIVERGENT = 1e250
"""Stands for the logarithm of an infinite mass. Multiples of it say how far from finite that is."""

_TILE_ELEMENTS = 2**19
_TREE_DIMENSIONS = 7


class Minorants(NamedTuple):
    """C bounds for each of K components."""

    level: np.ndarray  # (B, K, C)
    slope: np.ndarray  # (B, K, C, d)
    decay: np.ndarray  # (B, K, C, d), or (B, K, C, d, d) with correlations

    @property
    def is_correlated(self) -> bool:
        return self.decay.ndim > self.slope.ndim

    def averaged(self, shares: np.ndarray) -> "Minorants":
        """One bound on ln q for each row of `shares` (B, K, n, C), by Gibbs' inequality."""
        entropy = -np.vecdot(shares, np.log(np.maximum(shares, 1e-300)))
        level, slope, decay = (
            (shares @ x.reshape(*x.shape[:3], -1)).reshape(*shares.shape[:3], *x.shape[3:])
            for x in self
        )
        return Minorants(level + entropy, slope, decay)


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def rivals(f: LocationScale, q: Stacked) -> list[tuple[Any, slice]]:
    """The stacks of q whose tails can keep up with those of `f`."""
    kinds = Laplace if isinstance(f, Laplace) else Gaussian | Laplace
    return [(stack, span) for stack, span in q.spans() if isinstance(stack, kinds)]


def minorants(f: LocationScale, q: Stacked, most: int) -> tuple[Minorants, np.ndarray]:
    """Bounds from about `most` components of each rival stack, and their numbers (B, K, C) in q."""
    stacks = rivals(f, q)
    is_correlated = f.is_correlated or any(stack.is_correlated for stack, _ in stacks)
    parts, numbers, entry = [], [], np.arange(len(f.loc))[:, None, None]
    for stack, span in stacks:
        index = _candidates(f, stack, q.log_masses[:, span], most)
        heights = (q.log_masses[:, span] + stack.log_peak())[entry, index]
        scale = stack.gain() if stack.is_correlated else stack.scale
        scale = scale[:, None] if stack.is_shared else scale[entry, index]
        gap = f.loc[:, :, None] - stack.loc[entry, index]
        parts.append(_seen_from(f, stack, np.maximum(heights, -1e200), gap, scale, is_correlated))
        numbers.append(span.start + index)
    joined = Minorants(*(np.concatenate(x, axis=2) for x in zip(*parts, strict=True)))
    return joined, np.concatenate(numbers, axis=2)


def log_mass(f: LocationScale, bound: Minorants) -> np.ndarray:
    """ln ∫ f²/exp(bound), (B, K, C); at least `DIVERGENT` if that is infinite."""
    rates, slope = 2 - bound.decay, bound.slope
    if bound.is_correlated:
        values, vectors = np.linalg.eigh(bound.decay)
        rates, slope = 2 - values, apply(vectors.mT, slope)
    least, rates = rates.min(axis=-1), np.maximum(rates, BORDERLINE)
    if isinstance(f, Laplace):
        shape = np.log(2 / rates)
    else:
        shape = (np.log(2 * math.pi / rates) + slope**2 / rates) / 2
    own = (2 * f.log_peak() + f.log_volume())[..., None]
    total = np.fmin(own + shape.sum(axis=-1) - bound.level, 1e200)
    is_usable = (least > BORDERLINE) & (bound.level > -1e190)
    return np.where(is_usable, total, DIVERGENT * (1 + np.log1p(np.abs(np.minimum(least, 1)))))


def tilted(f: LocationScale, bound: Minorants, is_finite: np.ndarray) -> LocationScale:
    """The densities proportional to f²/exp(bound), for one bound each; f where there is none."""
    slope, decay = bound.slope[:, :, 0] * is_finite[..., None], bound.decay[:, :, 0]
    if not bound.is_correlated:
        rates = np.where(is_finite[..., None], 2 - decay, 1.0)
        if isinstance(f, Laplace):
            return Laplace(f.loc, f.scale / rates)
        scale = f.scale / np.sqrt(rates)
        # A shared scale keeps the fastest kernel.
        scale = scale[:, :1] if np.allclose(scale, scale[:, :1], 1e-14, 0) else scale
        return Gaussian(f.loc - f.scale * slope / rates, scale)
    eye = np.eye(f.dimension)
    rates = np.where(is_finite[..., None, None], 2 * eye - decay, eye)
    root = invert_lower(np.linalg.cholesky(rates))
    spread = as_matrices(f.scale) @ root.mT
    upper: Any = np.linalg.qr(spread.mT, mode="r")
    factor = upper.mT * np.sign(np.diagonal(upper, 0, -2, -1))[..., None, :]
    loc = f.loc - apply(spread, apply(root, slope))
    return CorrelatedGaussian(loc, factor, factor @ factor.mT)


def _seen_from(
    f: LocationScale,
    g: LocationScale,
    height: np.ndarray,
    gap: np.ndarray,
    scale: np.ndarray,
    is_correlated: bool,
) -> Minorants:
    """`scale` is that of the chosen components of g, or their gain if they are correlated."""
    own = f.scale[:, :, None]
    if isinstance(f, Laplace):
        level = height - (np.abs(gap) / scale).sum(axis=-1)
        return Minorants(level, np.zeros(gap.shape), np.broadcast_to(own / scale, gap.shape))
    if isinstance(g, Laplace):
        # |y| <= y²/2c + c/2, with c about where f²/g has its mass, yet too large to diverge.
        reach = np.abs(own).sum(axis=-1) if f.is_correlated else own
        touch = np.abs(gap) + reach + reach**2 / scale * (f.dimension if f.is_correlated else 1)
        height, scale = height - (touch / scale).sum(axis=-1) / 2, np.sqrt(touch * scale)
    if not is_correlated:
        z, ratio = gap / scale, own / scale
        slope, decay = -z * ratio, np.broadcast_to(ratio**2, gap.shape)
    else:
        gain = scale if g.is_correlated else np.eye(f.dimension) / scale[..., None]
        z, ratio = apply(gain, gap), gain @ as_matrices(f.scale)[:, :, None]
        slope = -apply(ratio.mT, z)
        decay = np.broadcast_to(ratio.mT @ ratio, (*gap.shape, f.dimension))
    return Minorants(height - np.vecdot(z, z) / 2, slope, decay)


def _candidates(f: LocationScale, g: Any, log_masses: np.ndarray, most: int) -> np.ndarray:
    """For each component of f, the `most` nearest of g and its widest one, (B, K, C)."""
    batch, size, _ = f.shape
    if g.size <= most + 1:
        return np.broadcast_to(np.arange(g.size), (batch, size, g.size))
    widths = np.diagonal(g.scale, 0, -2, -1) if g.is_correlated else g.scale
    narrowest = np.where(log_masses > -np.inf, np.log(widths).min(axis=-1), -np.inf)
    widest = np.broadcast_to(narrowest.argmax(axis=1)[:, None, None], (batch, size, 1))
    if not most:
        return widest
    unit, origin = widths.mean(axis=1, keepdims=True), g.loc.mean(axis=1, keepdims=True)
    # One more coordinate sets the lighter components farther away.
    depth = np.sqrt(np.minimum(np.maximum(log_masses.max(), -1e100) - log_masses, 1e100))[..., None]
    x = np.concatenate([(f.loc - origin) / unit, np.zeros((batch, size, 1))], axis=-1)
    y = np.concatenate([(g.loc - origin) / unit, depth], axis=-1)
    return np.concatenate([_nearest(x, y, most), widest], axis=-1)


def _nearest(x: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """The rows of y (B, n, d) nearest to each of x: `most` if that is cheap, or else one."""
    is_large = x.shape[1] * y.shape[1] > _TILE_ELEMENTS
    if is_large and len(x) == 1 and x.shape[-1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        return KDTree(y[0]).query(x[0], range(1, most + 1))[1][None]
    step, squares = max(1, _TILE_ELEMENTS // y[..., 0].size), np.vecdot(y, y)[:, None]
    tiles = (squares / 2 - x[:, i : i + step] @ y.mT for i in range(0, x.shape[1], step))
    if is_large:
        return np.concatenate([tile.argmin(axis=-1) for tile in tiles], axis=1)[..., None]
    return np.concatenate(
        [np.argpartition(tile, most)[..., :most].copy() for tile in tiles], axis=1
    )
