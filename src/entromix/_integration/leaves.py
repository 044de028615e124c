"""Flat batches as plain lists of arrays, which is how automatic differentiation takes them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TypeAlias

import numpy as np

from entromix._arrays import Array, detach, namespace
from entromix._families import Custom, Family, LocationScale
from entromix._mixture.stacked import Stacked

Structure: TypeAlias = tuple[tuple[type, ...], ...]

LOG_TINY_WEIGHT = -80.0
"""Outside the support, the derivative at a weight of 0 is infinite. It is taken here instead."""
MOST_LOG_RATIO = 30.0
"""The like for a weight of 0 in a second mixture, where the derivative is a ratio of densities."""


def flatten(mixtures: Sequence[Stacked]) -> list[Array]:
    """The weights, their logarithms and the parameters. Custom components have no parameters."""
    leaves = []
    for m in mixtures:
        leaves += [m.masses, m.log_masses]
        for stack in m.stacks:
            leaves += stack.arrays().values() if isinstance(stack, LocationScale) else ()
    return leaves


def structure(mixtures: Sequence[Stacked]) -> Structure:
    return tuple(tuple(map(type, m.stacks)) for m in mixtures)


def rebuild(kinds: Structure, leaves: Sequence[Array]) -> list[Stacked]:
    """The inverse of `flatten`, for mixtures with no custom components."""
    rest, mixtures = iter(leaves), []
    for families in kinds:
        masses, log_masses = next(rest), next(rest)
        stacks = tuple(kind(*(next(rest) for _ in fields(kind))) for kind in families)
        mixtures.append(Stacked(stacks, masses, log_masses))
    return mixtures


def without_covariances(m: Stacked) -> Stacked:
    """The mixture with gradients through Cholesky factors alone, as densities use nothing else."""
    stacks = (replace(s, cov=detach(s.cov)) if hasattr(s, "cov") else s for s in m.stacks)  # type: ignore[type-var]
    return replace(m, stacks=tuple(stacks))


def dormant(m: Stacked, log_weight: Array) -> Stacked:
    """Only the components of weight 0, each given `log_weight`."""
    xp = namespace(m.masses)
    return replace(m, log_masses=xp.where(m.log_masses > -np.inf, -np.inf, log_weight))


def is_smooth(stack: Family) -> bool:
    """Whether the density is known to be continuous."""
    return isinstance(stack, LocationScale) and not stack.profile.is_flat


def has_objects(*mixtures: Stacked) -> bool:
    """Whether some component can be evaluated in NumPy only."""
    return any(isinstance(stack, Custom) for m in mixtures for stack in m.stacks)
