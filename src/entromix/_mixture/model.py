"""The one model type, and the ways to build it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from entromix._arrays import Array, is_foreign, like, namespace
from entromix._checks import as_floats, count
from entromix._families import (
    Ball,
    Component,
    Custom,
    Family,
    Gaussian,
    Laplace,
    LocationScale,
    Region,
    Sets,
    UniformOn,
)
from entromix._mixture import evaluate, parameters, records
from entromix._mixture.join import join_stacks
from entromix._mixture.stacked import Stacked
from entromix._random import host_seed


class Mixture(Stacked):
    """K components in d dimensions. Leading axes, if any, are a batch of mixtures.

    Build one with the class methods. They copy their arguments, which may be NumPy, PyTorch or JAX
    arrays, and they share these conventions:

    - Locations are (..., K, d). A 1-D array is K points on a line; `univariate=True` says the
      same of a batch, so (N, 5) is N mixtures of five.
    - Scales broadcast against the locations. A 1-D scale is per component or per coordinate.
    - `weights` (..., K) are relative, and zeros are allowed. `logits` are their logarithms.

    Examples
    --------
    >>> Mixture.gaussian([-1, 1], std=[0.5, 2], weights=[3, 1])
    Mixture(2 gaussian, d=1)
    """

    @classmethod
    def gaussian(
        cls,
        mean: Any,
        *,
        std: Any = None,
        cov: Any = None,
        weights: Any = None,
        logits: Any = None,
        univariate: bool = False,
    ) -> Self:
        """Gaussians with standard deviations `std`, or `cov` of shape (d, d) or (..., K, d, d)."""
        if (std is None) == (cov is None):
            raise ValueError("Pass exactly one of std and cov.")
        mean, std, cov, weights, logits = as_floats(
            mean=mean, std=std, cov=cov, weights=weights, logits=logits
        )
        if cov is None:
            stack = parameters.location_scale(Gaussian, univariate, mean=mean, std=std)
        else:
            stack = parameters.correlated_gaussian(cov, univariate, mean=mean)
        return cls._of(stack, weights, logits)

    @classmethod
    def laplace(
        cls,
        loc: Any,
        *,
        scale: Any,
        weights: Any = None,
        logits: Any = None,
        univariate: bool = False,
    ) -> Self:
        """Components Π_k exp(−|x_k − loc_k| / scale_k) / (2 scale_k)."""
        loc, scale, weights, logits = as_floats(
            loc=loc, scale=scale, weights=weights, logits=logits
        )
        stack = parameters.location_scale(Laplace, univariate, loc=loc, scale=scale)
        return cls._of(stack, weights, logits)

    @classmethod
    def uniform(
        cls,
        low: Any,
        high: Any,
        *,
        weights: Any = None,
        logits: Any = None,
        univariate: bool = False,
    ) -> Self:
        """Uniform components on the boxes with corners `low` and `high`."""
        low, high, weights, logits = as_floats(low=low, high=high, weights=weights, logits=logits)
        return cls._of(parameters.boxes(low, high, univariate), weights, logits)

    @classmethod
    def balls(cls, center: Any, radius: Any, *, weights: Any = None, logits: Any = None) -> Self:
        """Uniform components on balls, with `center` (..., K, d) and `radius` (..., K)."""
        center, radius, weights, logits = as_floats(
            center=center, radius=radius, weights=weights, logits=logits
        )
        center = parameters.centres("center", center, univariate=False)
        radius = radius[..., None] if radius.ndim else radius
        stack = parameters.location_scale(Ball, False, center=center, radius=radius)
        return cls._of(stack, weights, logits)

    @classmethod
    def polytopes(
        cls, A: Sequence[Any], b: Sequence[Any], *, weights: Any = None, logits: Any = None
    ) -> Self:
        """Uniform components on the bounded sets {x : A[i] @ x <= b[i]}, in up to 8 dimensions."""
        if len(_listed("A", A)) != len(_listed("b", b)):
            raise ValueError(f"A lists {len(A)} polytopes, but b lists {len(b)}.")
        return cls._of_objects(parameters.polytopes(list(zip(A, b, strict=True))), weights, logits)

    @classmethod
    def sets(cls, regions: Sequence[Region], *, weights: Any = None, logits: Any = None) -> Self:
        """Uniform components on your own sets, each with `contains`, `sample` and `volume`."""
        members = []
        for i, region in enumerate(_listed("regions", regions, Region)):
            if not 0 < (volume := float(region.volume())) < math.inf:
                raise ValueError(f"regions[{i}] must have a positive, finite volume, not {volume}.")
            members.append(UniformOn(region, math.log(volume)))
        return cls._of_objects(Sets.of(tuple(members), "regions"), weights, logits)

    @classmethod
    def custom(
        cls, components: Sequence[Component], *, weights: Any = None, logits: Any = None
    ) -> Self:
        """Your own components, each with `log_prob`, `sample` and `entropy`."""
        members = tuple(_listed("components", components, Component))
        return cls._of_objects(Custom.of(members, "components"), weights, logits)

    @classmethod
    def combine(
        cls, mixtures: Sequence["Mixture"], weights: Any = None, *, logits: Any = None
    ) -> Self:
        """The mixture of `mixtures`, of any families. `weights` has one entry for each of them."""
        mixtures = _listed("mixtures", mixtures, Mixture)
        for i, part in enumerate(mixtures):
            if part.dimension != mixtures[0].dimension:
                raise ValueError(
                    f"mixtures[{i}] has d = {part.dimension}, but the first has "
                    f"d = {mixtures[0].dimension}."
                )
        named = {f"mixtures[{i}]": part.masses for i, part in enumerate(mixtures)}
        weights, logits, template, *_ = as_floats(weights=weights, logits=logits, **named)
        share, log_share = parameters.masses(len(mixtures), weights, logits, template)
        batch = _batch_shape(share, *named.values())
        parts = [part.like(template).broadcast(batch) for part in mixtures]
        xp = namespace(template)
        masses = [share[..., i, None] * part.masses for i, part in enumerate(parts)]
        log_masses = [log_share[..., i, None] + part.log_masses for i, part in enumerate(parts)]
        starts = np.cumsum([0] + [part.size for part in parts])
        rank = [
            start + p.in_given_order(np.arange(p.size))
            for start, p in zip(starts, parts, strict=False)
        ]
        stacks = tuple(stack for part in parts for stack in part.stacks)
        whole = cls(
            stacks, xp.concat(masses, axis=-1), xp.concat(log_masses, axis=-1), np.concatenate(rank)
        )
        return join_stacks(whole)

    @classmethod
    def from_dict(cls, obj: Mapping[str, Any]) -> Self:
        """The mixture that a parsed mixture file describes."""
        return cls(*records.parse(obj))

    def to_dict(self) -> dict[str, Any]:
        """The mixture in the mixture file format, ready for `json.dump`."""
        return records.spell(self)

    @property
    def weights(self) -> Array:
        """The normalised weights, (..., K)."""
        return self.in_given_order(self.masses)

    def log_prob(self, x: Any) -> Array:
        """The log density at the points x (..., n, d), as (..., n).

        When d = 1, a 1-D x is that many points. Float32 points give float32 results, much faster.
        """
        return evaluate.log_prob(self, x)

    def sample(self, n: int, *, rng: Any = None) -> Array:
        """n independent draws, (..., n, d), with no gradient."""
        rng = np.random.default_rng(host_seed(rng, self.masses))
        x = evaluate.sample(self.on_host().flat(), count("n", n, least=0), rng)
        x = x.reshape(*self.batch_shape, *x.shape[1:])
        return like(x, self.masses) if is_foreign(self.masses) else x

    def __repr__(self) -> str:
        parts = " + ".join(f"{stack.size} {stack.name}" for stack in self.stacks)
        batch = f", batch={self.batch_shape}" if self.batch_shape else ""
        return f"Mixture({parts}, d={self.dimension}{batch})"

    @classmethod
    def _of(cls, stack: Family, weights: Array | None, logits: Array | None) -> Self:
        template = stack.loc[..., 0] if isinstance(stack, LocationScale) else stack.entropy()
        masses, log_masses = parameters.masses(stack.size, weights, logits, template)
        batch, axes = _batch_shape(masses, template), template.ndim - 1
        if batch:
            xp = namespace(masses)
            stack = stack.map(lambda a: xp.broadcast_to(a, (*batch, *a.shape[axes:])))
            masses, log_masses = (
                xp.broadcast_to(a, (*batch, stack.size)) for a in (masses, log_masses)
            )
        return cls((stack,), masses, log_masses)

    @classmethod
    def _of_objects(cls, stack: Custom, weights: Any, logits: Any) -> Self:
        if is_foreign(weights) or is_foreign(logits):
            raise ValueError("Polytopes, sets and custom components take NumPy weights only.")
        return cls._of(stack, *as_floats(weights=weights, logits=logits))


def _listed(name: str, items: Any, kind: type | None = None) -> list[Any]:
    if not isinstance(items, Sequence | np.ndarray) or len(items) == 0:
        raise ValueError(f"{name} must be a list that is not empty, but got {items!r}.")
    for i, item in enumerate(items):
        if kind is not None and not isinstance(item, kind):
            raise ValueError(
                f"{name}[{i}] is a {type(item).__name__}, which is not an entromix.{kind.__name__}."
            )
    return list(items)


def _batch_shape(*per_component: Array) -> tuple[int, ...]:
    shapes = [tuple(array.shape[:-1]) for array in per_component]
    try:
        return np.broadcast_shapes(*shapes) if any(shapes) else ()
    except ValueError:
        raise ValueError(
            f"The batch shapes of the weights and components, {shapes}, do not broadcast together."
        ) from None
