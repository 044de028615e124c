"""Laplace components with independent coordinates."""

import math
from dataclasses import dataclass
from typing import Any

from entromix._families.base import LocationScale, Noise
from entromix._kernels import Profile


@dataclass(frozen=True, eq=False)
class Laplace(LocationScale):
    """Π_k exp(−|x_k − loc_k| / scale_k) / (2 scale_k)."""

    name = "laplace"
    profile = Profile.LAPLACE
    noise = Noise.LAPLACE

    @staticmethod
    def standard_entropy(d: int) -> float:
        return d * math.log(2 * math.e)

    @staticmethod
    def standard_log_peak(d: int) -> float:
        return -d * math.log(2)

    @staticmethod
    def standard_variance(d: int) -> float:
        return 2.0

    def records(self) -> list[dict[str, Any]]:
        return self._records(loc=self.loc, scale=self.scale)
