"""What a stack of components must offer, and what location-scale families share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any, ClassVar, Self

import numpy as np

from entromix._arrays import Array, namespace, take
from entromix._kernels import Profile, Terms


class Noise(Enum):
    """A symmetric law on the line, from whose independent draws a family builds its own."""

    NORMAL = "standard normal"
    LAPLACE = "density exp(−|z|)/2"
    UNIFORM = "uniform on [−1, 1]"

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        if self is Noise.NORMAL:
            return rng.standard_normal(shape)
        return rng.laplace(size=shape) if self is Noise.LAPLACE else rng.uniform(-1, 1, shape)

    def upper_quantile(self, tails: np.ndarray) -> np.ndarray:
        """The z >= 0 with Pr(|Z| > z) = tails."""
        if self is Noise.NORMAL:
            from scipy.special import ndtri

            return -ndtri(tails / 2)
        return -np.log(tails) if self is Noise.LAPLACE else 1 - tails


class Family(ABC):
    """A stack of K components of one kind in d dimensions, after any batch axes."""

    name: ClassVar[str]

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """(*batch, K, d)."""

    @abstractmethod
    def entropy(self) -> Array:
        """Each component's entropy, (..., K)."""

    @abstractmethod
    def moments(self) -> tuple[Array, Array] | None:
        """Means (..., K, d) and variances, if they are known.

        Variances are (..., K, d), or (..., K, d, d) with correlations; their K is 1 when shared.
        """

    @abstractmethod
    def terms(self, log_masses: Array) -> Terms:
        """The weighted densities as the kernels take them. Needs exactly one batch axis."""

    @abstractmethod
    def take(self, index: np.ndarray) -> Self:
        """The stack of the components numbered `index`."""

    @abstractmethod
    def map(self, function: Callable[[Array], Array]) -> Self:
        """The stack with `function` applied to each parameter array."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The components as the mixture file spells them. Needs NumPy arrays and no batch."""

    @property
    def size(self) -> int:
        return self.shape[-2]

    @property
    def dimension(self) -> int:
        return self.shape[-1]


@dataclass(frozen=True, eq=False)
class LocationScale(Family):
    """Components loc + scale · U, where U has the family's standard law.

    Every field is an array (*batch, K, ...), whose K is 1 when the components share it.
    """

    profile: ClassVar[Profile]
    noise: ClassVar[Noise]

    loc: Array  # (..., K, d)
    scale: Array  # (..., K, d), or lower triangular (..., K, d, d)

    @staticmethod
    @abstractmethod
    def standard_entropy(d: int) -> float: ...

    @staticmethod
    @abstractmethod
    def standard_log_peak(d: int) -> float: ...

    @staticmethod
    @abstractmethod
    def standard_variance(d: int) -> float:
        """The variance of one coordinate of U."""

    def standard_draws(self, z: Array) -> Array:
        """Columns of U (..., d, m), from columns of `noise_dimension` draws of `noise`."""
        return z

    @property
    def noise_dimension(self) -> int:
        return self.dimension

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.loc.shape)

    @property
    def is_correlated(self) -> bool:
        return self.scale.ndim > self.loc.ndim

    @property
    def is_shared(self) -> bool:
        """Whether one scale serves all components."""
        return self.scale.shape[self.loc.ndim - 2] == 1

    def log_volume(self) -> Array:
        """ln det scale, (..., K)."""
        xp = namespace(self.scale)
        diagonal = xp.linalg.diagonal(self.scale) if self.is_correlated else self.scale
        volume = xp.log(diagonal).sum(-1)
        return xp.broadcast_to(volume, self.shape[:-1]) if self.is_shared else volume

    def log_peak(self) -> Array:
        """The greatest log density of each component, (..., K)."""
        return self.standard_log_peak(self.dimension) - self.log_volume()

    def entropy(self) -> Array:
        return self.standard_entropy(self.dimension) + self.log_volume()

    def moments(self) -> tuple[Array, Array]:
        return self.loc, self.standard_variance(self.dimension) * self.scale**2

    def gain(self) -> Array:
        """The inverse of `scale`."""
        return 1 / self.scale

    def stretch(self, u: Array) -> Array:
        """scale · u for each component's own columns u (..., K, d, m)."""
        return self.scale @ u if self.is_correlated else self.scale[..., None] * u

    def terms(self, log_masses: Array) -> Terms:
        return Terms(self.profile, log_masses + self.log_peak(), self.loc, self.gain())

    def map(self, function: Callable[[Array], Array]) -> Self:
        return replace(self, **{name: function(array) for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, index: np.ndarray) -> Self:
        axis = self.loc.ndim - 2
        taken = self.map(lambda a: a if a.shape[axis] == 1 else take(a, index, axis))
        return taken if self.size > 1 else replace(taken, loc=take(self.loc, index, axis))

    def unshared(self) -> Self:
        """The same stack, with every parameter broadcast over the components."""
        xp, axis = namespace(self.loc), self.loc.ndim - 2
        return self.map(lambda a: xp.broadcast_to(a, (*self.shape[:-1], *a.shape[axis + 1 :])))

    def _records(self, **columns: np.ndarray) -> list[dict[str, Any]]:
        lists = {
            k: np.broadcast_to(v, (self.size, *v.shape[1:])).tolist() for k, v in columns.items()
        }
        return [
            {"family": self.name, **{key: values[i] for key, values in lists.items()}}
            for i in range(self.size)
        ]
