"""Gaussian components."""

import math
from dataclasses import dataclass
from typing import Any

from entromix._arrays import Array, invert_lower
from entromix._families.base import LocationScale, Noise
from entromix._kernels import Profile


@dataclass(frozen=True, eq=False)
class Gaussian(LocationScale):
    """Independent coordinates, with `scale` the standard deviations."""

    name = "gaussian"
    profile = Profile.GAUSSIAN
    noise = Noise.NORMAL

    @staticmethod
    def standard_entropy(d: int) -> float:
        return d / 2 * math.log(2 * math.pi * math.e)

    @staticmethod
    def standard_log_peak(d: int) -> float:
        return -d / 2 * math.log(2 * math.pi)

    @staticmethod
    def standard_variance(d: int) -> float:
        return 1.0

    def records(self) -> list[dict[str, Any]]:
        return self._records(mean=self.loc, std=self.scale)


@dataclass(frozen=True, eq=False)
class CorrelatedGaussian(Gaussian):
    """Full covariances, with `scale` their Cholesky factors."""

    cov: Array

    def moments(self) -> tuple[Array, Array]:
        return self.loc, self.cov

    def gain(self) -> Array:
        return invert_lower(self.scale)

    def records(self) -> list[dict[str, Any]]:
        return self._records(mean=self.loc, cov=self.cov)
