"""Weighted stacks of components: the arrays behind a `Mixture`, and how to rearrange them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from entromix._arrays import Array, is_foreign, like, namespace, take, to_numpy, weighted_sum
from entromix._families import Family
from entromix._kernels import Density, Terms


@dataclass(frozen=True, eq=False, repr=False)
class Stacked:
    """K components, numbered through `stacks` in order. All arrays have the same batch axes."""

    stacks: tuple[Family, ...]
    masses: Array  # (..., K), summing to 1
    log_masses: Array
    rank: np.ndarray | None = None
    """Where each of the user's components lies in the stacks, if they came interleaved."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes; () for a single mixture."""
        return tuple(self.masses.shape[:-1])

    @property
    def size(self) -> int:
        """K, the number of components."""
        return self.masses.shape[-1]

    @property
    def dimension(self) -> int:
        """d, the number of coordinates."""
        return self.stacks[0].dimension

    def spans(self) -> Iterator[tuple[Family, slice]]:
        """Each stack, with its place among the K components."""
        start = 0
        for stack in self.stacks:
            yield stack, slice(start, start + stack.size)
            start += stack.size

    def gather(self, function: Callable[[Family], Array], axis: int = -1) -> Array:
        """Join a per-component array from every stack."""
        parts = [function(stack) for stack in self.stacks]
        return parts[0] if len(parts) == 1 else namespace(*parts).concat(parts, axis=axis)

    def in_given_order(self, values: Array, axis: int = -1) -> Array:
        """Per-component values in the order in which the user listed the components."""
        return values if self.rank is None else take(values, self.rank, axis % values.ndim)

    def conditional_entropy(self) -> Array:
        """h(X|C) in nats."""
        return (self.masses * self.gather(lambda stack: stack.entropy())).sum(-1)

    def label_entropy(self) -> Array:
        """H(C) in nats."""
        return weighted_sum(self.masses, 0.0 - self.log_masses)

    def map(self, function: Callable[[Array], Array]) -> Self:
        """The mixture with `function` applied to every array, which may change its batch axes."""
        stacks = tuple(stack.map(function) for stack in self.stacks)
        return type(self)(stacks, function(self.masses), function(self.log_masses), self.rank)

    def on_host(self) -> Self:
        """The same values as float64 NumPy arrays, with no gradient."""
        if not is_foreign(self.masses):
            return self
        host = self.map(to_numpy)
        total = host.masses.sum(axis=-1, keepdims=True)  # float32 weights miss 1
        return replace(host, masses=host.masses / total, log_masses=host.log_masses - np.log(total))

    def like(self, template: Array) -> Self:
        """The mixture in the library, dtype and device of `template`."""
        return self.map(lambda array: like(array, template))

    def broadcast(self, batch_shape: tuple[int, ...]) -> Self:
        axes = len(self.batch_shape)
        if batch_shape == self.batch_shape:
            return self
        return self.map(lambda a: namespace(a).broadcast_to(a, (*batch_shape, *a.shape[axes:])))

    def flat(self) -> Self:
        """The mixture with exactly one batch axis, as the kernels and integrators take it."""
        axes = len(self.batch_shape)
        return self if axes == 1 else self.map(lambda a: a.reshape((-1, *a.shape[axes:])))

    def entries(self, index: np.ndarray | slice) -> Self:
        """Some mixtures of a flat batch."""
        return self.map(lambda array: array[index])

    def terms(self) -> list[Terms]:
        """The weighted densities of a flat batch."""
        return [stack.terms(self.log_masses[..., span]) for stack, span in self.spans()]

    def density(self, *, accuracy: float, compiled: bool) -> Density:
        """The density of a flat batch, ready for many evaluations."""
        return Density(self.terms(), accuracy=accuracy, compiled=compiled)
