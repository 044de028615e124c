"""Uniform components on axis-aligned boxes."""

from dataclasses import dataclass
from typing import Any

from entromix._arrays import Array
from entromix._families.base import LocationScale, Noise
from entromix._kernels import Profile


@dataclass(frozen=True, eq=False)
class Box(LocationScale):
    """`loc` is the lower corner and `scale` holds the side lengths."""

    name = "uniform"
    profile = Profile.BOX
    noise = Noise.UNIFORM

    high: Array  # kept as given, so that boxes that touch do so exactly

    @staticmethod
    def standard_entropy(d: int) -> float:
        return 0.0

    @staticmethod
    def standard_log_peak(d: int) -> float:
        return 0.0

    @staticmethod
    def standard_variance(d: int) -> float:
        return 1 / 12

    def standard_draws(self, z: Array) -> Array:
        return 0.5 * z + 0.5

    def moments(self) -> tuple[Array, Array]:
        return self.loc + self.scale / 2, super().moments()[1]

    def records(self) -> list[dict[str, Any]]:
        return self._records(low=self.loc, high=self.high)
