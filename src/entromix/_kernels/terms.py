"""What the kernels work on: terms of a sum, points, and the sums that come back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from entromix._arrays import Array, detach, namespace, safe_log


class Profile(Enum):
    """The shape of a term, as a function of the standardised point u."""

    GAUSSIAN = "exp(−|u|²/2)"
    LAPLACE = "exp(−Σ|u_k|)"
    BOX = "1 on the unit cube [0, 1]^d"
    BALL = "1 on the unit ball"

    def log_shape(self, u: Array) -> Array:
        """The logarithm of the shape at the columns of u (..., d, m)."""
        xp = namespace(u)
        if self is Profile.GAUSSIAN:
            return -0.5 * xp.sum(u * u, axis=-2)
        if self is Profile.LAPLACE:
            return -xp.sum(xp.abs(u), axis=-2)
        if self is Profile.BOX:
            inside = xp.all((u >= 0) & (u <= 1), axis=-2)
        else:
            inside = xp.sum(u * u, axis=-2) <= 1
        return xp.where(inside, xp.zeros_like(u[..., 0, :]), -np.inf)

    @property
    def is_flat(self) -> bool:
        """Whether the shape is 1 on a set and 0 elsewhere."""
        return self in (Profile.BOX, Profile.BALL)


@dataclass(frozen=True)
class Terms:
    """K functions exp(log_height) · profile(gain · (x − loc)) for each of B sums.

    `gain` is (B, K, d), or lower triangular (B, K, d, d); its K is 1 when the terms share it.
    A profile may also be any function from x (..., d, m) to logarithms (..., K, m).
    """

    profile: Profile | Callable[[Array], Array]
    log_height: Array  # (B, K)
    loc: Array  # (B, K, d)
    gain: Array

    @property
    def size(self) -> int:
        return self.log_height.shape[-1]

    @property
    def is_correlated(self) -> bool:
        return self.gain.ndim > self.loc.ndim

    @property
    def is_spherical(self) -> bool:
        """Whether one change of variables turns every term into a unit Gaussian."""
        return self.profile is Profile.GAUSSIAN and self.gain.shape[1] == 1

    @property
    def cost(self) -> float:
        """Rough processor cycles for all terms at one point, on the fastest path."""
        d = self.loc.shape[-1]
        if not isinstance(self.profile, Profile):
            return 30.0 * self.size * (d + 4)
        if self.is_spherical:
            return self.size * (0.7 + d / 14)
        return self.size * (0.7 + d * (d + 5) / 24 if self.is_correlated else 0.7 + d / 7)

    def of(self, owner: np.ndarray) -> "Terms":
        """The terms of the sums numbered `owner`."""
        if self.log_height.shape[0] == 1:
            return self
        return replace(
            self, log_height=self.log_height[owner], loc=self.loc[owner], gain=self.gain[owner]
        )


class Points(NamedTuple):
    """R rows of m points, each row an anchor plus offsets.

    Anchors are subtracted from the terms' locations before offsets are added, so a narrow
    component far from the origin loses no digits.
    """

    anchor: Array  # (R, d)
    offset: Array  # (R, d, m)
    owner: np.ndarray  # (R,) which sum of the batch each row belongs to

    def rows(self, which: slice) -> "Points":
        return Points(self.anchor[which], self.offset[which], self.owner[which])


class Sums(NamedTuple):
    """With s_j the logarithm of term j at a point, each (R, m)."""

    log_total: Array  # ln Σ exp s_j
    mean_score: Array  # Σ s_j exp s_j / Σ exp s_j, or 0 where the total is 0

    def merge(self, other: "Sums") -> "Sums":
        """The sums over the terms of both."""
        xp = namespace(self.log_total)
        # Several times faster than `logaddexp`, which NumPy does not vectorise.
        top = detach(xp.maximum(self.log_total, other.log_total))
        top = xp.where(xp.isfinite(top), top, 0.0)
        theirs = xp.exp(other.log_total - top)
        total = xp.exp(self.log_total - top) + theirs
        log_total, share = top + safe_log(total), theirs / xp.where(total > 0, total, 1.0)
        return Sums(log_total, self.mean_score + share * (other.mean_score - self.mean_score))
