"""Components that are Python objects: users' own families and sets, and polytopes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from entromix._arrays import Array
from entromix._families.base import Family
from entromix._kernels import Terms


@runtime_checkable
class Component(Protocol):
    """A distribution of your own, for `Mixture.custom`."""

    def log_prob(self, x: np.ndarray) -> np.ndarray:
        """The normalised log density at each row of x (n, d)."""

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """n independent draws, (n, d)."""

    def entropy(self) -> float:
        """The differential entropy in nats."""


@runtime_checkable
class Region(Protocol):
    """A set of your own, for `Mixture.sets`."""

    def contains(self, x: np.ndarray) -> np.ndarray:
        """Whether each row of x (n, d) lies in the set."""

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """n independent uniform draws, (n, d)."""

    def volume(self) -> float:
        """The volume of the set."""


@dataclass(frozen=True)
class UniformOn:
    """The uniform distribution on a region, as a `Component`."""

    region: Region
    log_volume: float

    def log_prob(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.region.contains(x), -self.log_volume, -np.inf)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.region.sample(n, rng)

    def entropy(self) -> float:
        return self.log_volume


@dataclass(frozen=True, eq=False)
class Custom(Family):
    """A stack of `Component` objects. In a batch, every mixture has the same ones."""

    name = "custom"

    members: tuple[Any, ...]
    entropies: np.ndarray  # (*batch, K)
    d: int

    @classmethod
    def of(cls, members: tuple[Component, ...], argument: str) -> Self:
        """Try each member once, so that a fault is reported by name and not as a wrong number."""
        dimensions, entropies = [], []
        for i, member in enumerate(members):
            where = f"{argument}[{i}]"
            x = np.asarray(member.sample(3, np.random.default_rng(0)))
            if x.ndim != 2 or len(x) != 3 or not np.isfinite(x).all():
                raise ValueError(f"{where}.sample(3, rng) must give finite (3, d), not {x.shape}.")
            log_density = np.asarray(member.log_prob(x))
            if log_density.shape != (3,) or not np.isfinite(log_density).all():
                raise ValueError(
                    f"{where} must have one finite log density at each of its own draws, "
                    f"but three draws gave {log_density.tolist()}."
                )
            dimensions.append(x.shape[1])
            entropies.append(float(member.entropy()))
            if not math.isfinite(entropies[-1]):
                raise ValueError(f"{where} must have a finite entropy, not {entropies[-1]}.")
            if dimensions[-1] != dimensions[0]:
                raise ValueError(
                    f"{where} has d = {dimensions[-1]}, but the first has {dimensions[0]}."
                )
        return cls(members, np.array(entropies), dimensions[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.entropies.shape, self.d)

    def entropy(self) -> Array:
        return self.entropies

    def moments(self) -> tuple[Array, Array] | None:
        return None

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """Every member's log density at the columns of x (..., d, m), as (..., K, m)."""
        rows = x.mT.reshape(-1, self.d)
        values = np.array([member.log_prob(rows) for member in self.members], dtype=np.float64)
        if not (values < np.inf).all():
            raise ValueError("A custom log_prob gave NaN or +inf; outside its support, give -inf.")
        return np.moveaxis(values.reshape(self.size, *x.shape[:-2], x.shape[-1]), 0, -2)

    def draw(self, index: np.ndarray, m: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """m draws from each member in `index` (R,) as (R, d, m), and their log densities (R, m)."""
        x, log_density = np.empty((len(index), m, self.d)), np.empty((len(index), m))
        for i in np.unique(index):
            rows = index == i
            drawn = np.asarray(self.members[i].sample(int(rows.sum()) * m, rng))
            x[rows] = drawn.reshape(-1, m, self.d)
            log_density[rows] = np.reshape(self.members[i].log_prob(drawn), (-1, m))
        if not np.isfinite(log_density).all():
            raise ValueError("A custom component drew a point at which its density is 0 or NaN.")
        return x.mT, log_density

    def terms(self, log_masses: Array) -> Terms:
        nowhere = np.broadcast_to(0.0, self.shape)
        return Terms(self.log_densities, log_masses, nowhere, nowhere)

    def take(self, index: np.ndarray) -> Self:
        members = tuple(self.members[i] for i in index)
        return replace(self, members=members, entropies=self.entropies[..., index])

    def map(self, function: Callable[[Array], Array]) -> Self:
        return replace(self, entropies=function(self.entropies))

    def records(self) -> list[dict[str, Any]]:
        raise ValueError("A mixture with custom components or sets has no file format.")


@dataclass(frozen=True, eq=False)
class Sets(Custom):
    """A stack of `UniformOn` objects."""

    name = "set"
