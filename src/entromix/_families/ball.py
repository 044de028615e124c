"""Uniform components on Euclidean balls."""

import math
from dataclasses import dataclass
from typing import Any

from entromix._arrays import Array, namespace
from entromix._families.base import LocationScale, Noise
from entromix._kernels import Profile


@dataclass(frozen=True, eq=False)
class Ball(LocationScale):
    """`loc` is the centre, and `scale` repeats the radius in every coordinate."""

    name = "ball"
    profile = Profile.BALL
    noise = Noise.NORMAL

    @staticmethod
    def standard_entropy(d: int) -> float:
        return d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)

    @staticmethod
    def standard_log_peak(d: int) -> float:
        return -Ball.standard_entropy(d)

    @staticmethod
    def standard_variance(d: int) -> float:
        return 1 / (d + 2)

    @property
    def noise_dimension(self) -> int:
        return self.dimension + 2

    def standard_draws(self, z: Array) -> Array:
        # A uniform point on the sphere in d + 2 dimensions, less two coordinates, fills the ball.
        xp = namespace(z)
        return z[..., :-2, :] / xp.sqrt(xp.sum(z * z, axis=-2, keepdims=True))

    def records(self) -> list[dict[str, Any]]:
        return self._records(center=self.loc, radius=self.scale[..., 0])
