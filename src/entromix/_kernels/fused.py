"""The reductions for float32 CUDA tensors, fused by Triton.

The expanded square runs on the tensor cores, but loses digits far from the centre of the terms.
So each point takes it or direct differences, by a test made on the device: nothing is read back.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from entromix._arrays import Array, on_device
from entromix._kernels.reference import ReferenceKernel
from entromix._kernels.terms import Points, Profile, Sums, Terms
from entromix._kernels.triton_launch import Operands, reduce_pairs
from entromix._kernels.triton_tiles import MODULI, PRODUCT, SQUARES

_LOG2_E = 1 / math.log(2)
_PRODUCT_ROUNDING = 2.0**-21  # of three-pass TF32, relative to the squares that cancel
_ACCURACY = 4e-4  # when the caller states none
_FEWEST_TERMS = 16  # fewer would leave most of a tile empty
_LEAST_EXPANDED = 4  # dimensions; below this, differences take no more instructions
_MOST_CORRELATED = 16  # dimensions, for unshared covariances, which need d(d + 3)/2 features
_LARGEST = 1e30  # keeps the coefficients of a hopelessly distant term finite
_FARTHEST = 1e6  # the like for the features of a point


def fuse_terms(terms: Terms, accuracy: float) -> "FusedKernel | None":
    """The fused kernel, if there is one for these terms."""
    d, is_smooth = terms.loc.shape[-1], terms.profile in (Profile.GAUSSIAN, Profile.LAPLACE)
    is_wide = terms.is_correlated and not terms.is_spherical and d > _MOST_CORRELATED
    overflows = terms.gain[0].numel() + terms.size * (2 * d + 32) >= 2**31  # a 32-bit index
    if not is_smooth or is_wide or overflows or terms.size < _FEWEST_TERMS:
        return None
    expands = terms.profile is Profile.GAUSSIAN and d >= _LEAST_EXPANDED
    return FusedKernel(terms, rounding=min(accuracy or _ACCURACY, _ACCURACY) * expands)


@dataclass(frozen=True)
class FusedKernel(ReferenceKernel):
    """`rounding` is what the expanded square may lose. At 0, it is never used."""

    def sums(self, points: Points, skip: np.ndarray | None, floor: Array | None) -> Sums:
        return Sums(*self._reduce(points, skip, with_mean=True))

    def log_total(self, points: Points) -> Array:
        return self._reduce(points, None, with_mean=False)[0]

    def _reduce(self, points: Points, skip: np.ndarray | None, *, with_mean: bool) -> Array:
        x = points.offset
        owner = on_device(points.owner, x).long() % len(self.terms.loc)
        left_out = None if skip is None else on_device(skip, x).int()
        direct = _differences(self.terms, points)
        if not self.rounding:
            everywhere = torch.ones_like(x[:, 0], dtype=torch.bool)
            return reduce_pairs(direct, owner, left_out, everywhere, with_mean) / _LOG2_E
        reach = self.rounding / _PRODUCT_ROUNDING
        expanded, common, is_near = _expansion(self.terms, points, owner, reach)
        near = reduce_pairs(expanded, owner, left_out, is_near, with_mean) / _LOG2_E
        far = reduce_pairs(direct, owner, left_out, ~is_near, with_mean) / _LOG2_E
        return torch.where(near[0] > -math.inf, near + common, far)


def _differences(terms: Terms, points: Points) -> Operands:
    is_gaussian = terms.profile is Profile.GAUSSIAN
    form, unit = (SQUARES, math.sqrt(_LOG2_E / 2)) if is_gaussian else (MODULI, _LOG2_E)
    height, gain = terms.log_height * _LOG2_E, terms.gain * unit
    return Operands(form, points.offset, points.anchor, height, terms.loc, gain)


def _expansion(
    terms: Terms, points: Points, owner: Array, reach: float
) -> tuple[Operands, Array, Array]:
    """Scores as features times coefficients, the part (R, m) common to all, and where to use them.

    That is wherever the squares that cancel come to less than `reach`.
    """
    owner = owner if len(terms.loc) > 1 else owner[:1]
    centre = terms.loc.detach().mean(1, keepdim=True)
    x = (points.anchor.double() - centre[owner, 0])[..., None] + points.offset
    loc, gain = terms.loc.double() - centre, terms.gain.double()
    u = _times(gain, loc[..., None])[..., 0]
    if terms.is_spherical:
        z = _times(gain[owner], x[:, None])[:, 0]
        is_near = z.detach().square().sum(1) < reach
        features = torch.where(is_near[:, None], z, 0.0).float()
        coefficients, common = u, features.square().sum(1) / -2
    else:
        # In units of the narrowest term, float32 holds the features whatever the scale of x.
        columns = gain.detach().norm(dim=2) if terms.is_correlated else gain.detach()
        unit = columns.amax(1)
        gain = gain / (unit[:, None, None] if terms.is_correlated else unit[:, None])
        z = (x * unit[owner, :, None]).clamp(-_FARTHEST, _FARTHEST).float()
        slopes, curvatures, squares = _quadratic(gain, u, z)
        steepest = curvatures.detach().abs().amax(1).float()
        is_near = 2 * (steepest[owner, :, None] * squares.detach().abs()).sum(1) < reach
        features, coefficients = torch.cat([z, squares], 1), torch.cat([slopes, curvatures], 2)
        common = torch.zeros_like(z[:, 0])
    height = ((terms.log_height - u.square().sum(2) / 2) * _LOG2_E).float()
    coefficients = (coefficients * _LOG2_E).clamp(-_LARGEST, _LARGEST).float()
    unused = height.new_zeros((1, 1, 1))
    return Operands(PRODUCT, features, unused, height, coefficients, unused), common, is_near


def _quadratic(gain: Array, u: Array, z: Array) -> tuple[Array, Array, Array]:
    """The coefficients in −|gain · z − u|²/2 of z and of its products, and those products."""
    if gain.ndim == 3:
        return gain * u, gain.square() / -2, z.square()
    row, column = torch.tril_indices(z.shape[1], z.shape[1], device=z.device)
    curvatures = (gain.mT @ gain)[..., row, column] * torch.where(row == column, -0.5, -1.0)
    return (gain.mT @ u[..., None])[..., 0], curvatures, z[:, row] * z[:, column]


def _times(gain: Array, columns: Array) -> Array:
    """Gains, diagonal or not, applied to columns (B, K, d, m)."""
    if gain.ndim == 3:
        return gain[..., None] * columns
    return torch.einsum("bkij,bkjm->bkim", gain, columns)  # unlike @, it copies no shared gain
