"""Pairs in which a Gaussian's covariance matrix takes part."""

from dataclasses import replace

import numpy as np

from entromix._arrays import Array, is_foreign, like, namespace
from entromix._families import CorrelatedGaussian, Family, Gaussian
from entromix._kernels import Profile, Terms
from entromix._kernels.reference import scores
from entromix._pairs import formulas
from entromix._pairs.block import Block, Parameters, Side, coordinatewise, in_numba, zeros

_MOST_COMPILED_DIMENSIONS = 96  # beyond this LAPACK factors one matrix faster than lanes do eight


def simplified(stack: Family) -> Family:
    """The stack, with diagonal covariances as deviations unless a gradient may need the rest."""
    if not isinstance(stack, CorrelatedGaussian):
        return stack
    d, cov = stack.dimension, stack.cov
    if d == 1 or (not is_foreign(cov) and np.count_nonzero(cov) * d == cov.size):
        return Gaussian(stack.loc, namespace(cov).linalg.diagonal(stack.scale))
    return stack


def marginal_variances(stack: Family) -> Array:
    """The variance of each coordinate, (B, K or 1, d), for a stack that has moments."""
    moments = stack.moments()
    assert moments is not None
    spread = moments[1]
    return spread if spread.ndim == 3 else namespace(spread).linalg.diagonal(spread)


def as_matrices(spread: Array) -> Array:
    """Variances (B, K, d) as diagonal matrices. Matrices stay as they are."""
    return spread if spread.ndim == 4 else spread[..., None] * like(np.eye(spread.shape[2]), spread)


def overlap(a: Gaussian, b: Gaussian) -> Block:
    """ln N(μ_i; μ_j, Σ_i + Σ_j)."""
    d, xp, (_, first), (_, second) = a.dimension, namespace(a.loc), a.moments(), b.moments()
    is_shared, offset = a.is_shared and b.is_shared, zeros(b) + Gaussian.standard_log_peak(d)
    if not (a.is_correlated or b.is_correlated):
        rows, columns = Side((a.loc, first), zeros(a)), Side((b.loc, second), offset)
        block = coordinatewise(formulas.gaussian_gaussian, rows, columns, 1.5, power=0.5)
        if not is_shared:
            return block
        return replace(block, terms=Gaussian(b.loc, xp.sqrt(first + second)).terms(-offset))
    first, second = as_matrices(first), as_matrices(second)
    if is_shared:
        joint = CorrelatedGaussian(b.loc, xp.linalg.cholesky(first + second), first + second)
        return _density_at(Side((a.loc,), zeros(a)), joint, joint.gain())
    compiled = in_numba("gaussian_logs") if d <= _MOST_COMPILED_DIMENSIONS else None
    rows, columns = Side((a.loc, first), zeros(a)), Side((b.loc, second), offset)
    return Block(_cholesky_logs, rows, columns, d * d, compiled, cholesky_cycles(d))


def cholesky_cycles(d: int) -> float:
    return 20 * d + d * d + d**3 / 16


def expected_log(a: Family, mean: Array, spread: Array, b: Gaussian) -> Block:
    """E ln g_j under any components `a` that have these moments."""
    gain = b.gain()
    if not b.is_correlated:
        variances, precision = marginal_variances(a), gain * gain
        offset = zeros(a)
        if b.is_shared:  # the variances then leave the pair, which is one density at a point
            offset = offset - 0.5 * (variances * precision).sum(axis=-1)
            variances = 0 * precision
        rows, columns = Side((mean, variances), offset), Side((b.loc, precision), b.log_peak())
        block = coordinatewise(formulas.any_under_gaussian, rows, columns, 0.8)
        return replace(block, terms=_unit_terms(b.loc, gain) if b.is_shared else None)
    if spread.ndim == 3:
        precision = (gain * gain).sum(axis=-2)
    else:
        spread, precision = (x.reshape((*x.shape[:2], -1)) for x in (spread, gain.mT @ gain))
    if b.is_shared:
        offset = zeros(a) - 0.5 * (spread * precision).sum(axis=-1)
        return _density_at(Side((mean,), offset), b, gain)

    def tile(rows: Parameters, columns: Parameters) -> Array:
        return _distances(rows, columns) - 0.5 * (rows[1] @ columns[2].mT)

    rows, columns = Side((mean, spread), zeros(a)), Side((b.loc, gain, precision), b.log_peak())
    d = a.dimension
    compiled = in_numba("expected_quadratics") if d <= _MOST_COMPILED_DIMENSIONS else None
    return Block(tile, rows, columns, d, compiled, 20 + 1.5 * d * d)


def envelope(stack: CorrelatedGaussian) -> tuple[Gaussian, Array]:
    """Gaussians g with independent coordinates, and ln c, such that f <= c·g; g = f if it can."""
    xp, variances = namespace(stack.cov), marginal_variances(stack)
    std = xp.sqrt(variances)
    # This diagonal dominates the covariance, by Gershgorin's theorem.
    wider = Gaussian(stack.loc, xp.sqrt(std * (xp.abs(stack.cov) / std[..., None, :]).sum(axis=-1)))
    return wider, wider.log_volume() - stack.log_volume()


def _unit_terms(loc: Array, gain: Array) -> Terms:
    return Terms(Profile.GAUSSIAN, namespace(loc).zeros_like(loc[..., 0]), loc, gain)


def _density_at(points: Side, stack: Gaussian, gain: Array) -> Block:
    columns = Side((stack.loc, gain), stack.log_peak())
    return Block(_distances, points, columns, stack.dimension, terms=_unit_terms(stack.loc, gain))


def _distances(rows: Parameters, columns: Parameters) -> Array:
    """−½ the squared Mahalanobis distances."""
    x = rows[0]
    return scores(_unit_terms(*columns[:2]), namespace(x).zeros_like(x[:, 0]), x.mT).mT


def _cholesky_logs(rows: Parameters, columns: Parameters) -> Array:
    xp, (x, first), (y, second) = namespace(rows[0]), rows, columns
    factor = xp.linalg.cholesky(first[:, :, None] + second[:, None])
    diagonal = xp.linalg.diagonal(factor)
    # With a unit diagonal, the solver's pivoting cannot be misled by the coordinates' units.
    gap = (x[:, :, None] - y[:, None]) / diagonal
    white = xp.linalg.solve(factor / diagonal[..., None], gap[..., None])[..., 0]
    return -(xp.log(diagonal) + 0.5 * white * white).sum(axis=-1)
