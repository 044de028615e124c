"""What is integrated, how well, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from entromix._cached import cached_property
from entromix._kernels import Density, Points, worth_compiling
from entromix._mixture.stacked import Stacked
from entromix._progress import Progress

WORK_BUDGET = 2e12
"""Processor cycles that one mixture may use: about five minutes on two cores."""
LEAST_TOLERANCE = 1e-13
ROUNDING_SHARE = 1 / 20
"""The part of a tolerance that the kernels may use up."""


@dataclass
class Probe:
    """The points at which an integrand is wanted. Every array that it offers is (R, m)."""

    points: Points
    densities: tuple[Density, ...]  # of the law, then of the others

    @cached_property
    def log_law(self) -> np.ndarray:
        return self.densities[0].log_total(self.points)

    @cached_property
    def log_others(self) -> tuple[np.ndarray, ...]:
        return tuple(density.log_total(self.points) for density in self.densities[1:])


@dataclass(frozen=True)
class Expectation:
    """E f(X) − baseline for X drawn from `law`, for each mixture of a flat NumPy batch.

    `integrand` gives f at a `Probe`, as (R, m) or, for Q functions at once, (Q, R, m). It must be
    picklable, to reach the workers of an executor.
    """

    law: Stacked
    integrand: Callable[[Any], np.ndarray]
    others: tuple[Stacked, ...] = ()
    baseline: np.ndarray | None = None
    """(B,). When it is close to E f, rounding in the density matters less."""
    origin: np.ndarray | None = None
    """(B,). Added to the result before a relative tolerance is taken of it."""
    slope: float = 0.0
    """How f grows with the law's log density. Sampling cancels that part before it fits more."""
    surprise: float = 2.0
    """How far f may typically move in a rare event that no draw has hit."""
    tail: float = 1e-4
    """The probability that quadrature may leave out, relative to the tolerance."""

    @property
    def mixtures(self) -> tuple[Stacked, ...]:
        return (self.law, *self.others)

    @property
    def count(self) -> int:
        """B, the number of mixtures."""
        return self.law.batch_shape[0]

    @cached_property
    def terms(self) -> list[Any]:
        return [m.terms() for m in self.mixtures]

    @cached_property
    def cost(self) -> float:
        """Rough processor cycles to make one point and evaluate every density there."""
        return sum(t.cost for terms in self.terms for t in terms) + 15 * self.law.dimension + 60

    def densities(self, tolerance: float, points: float) -> tuple[Density, ...]:
        """Kernels for about this many points."""
        accuracy = tolerance * ROUNDING_SHARE / len(self.mixtures)
        compiled = worth_compiling(points * sum(t.cost for terms in self.terms for t in terms))
        return tuple(Density(terms, accuracy=accuracy, compiled=compiled) for terms in self.terms)

    def entries(self, index: np.ndarray | slice) -> "Expectation":
        return replace(
            self,
            law=self.law.entries(index),
            others=tuple(other.entries(index) for other in self.others),
            baseline=None if self.baseline is None else self.baseline[index],
            origin=None if self.origin is None else self.origin[index],
        )


@dataclass(frozen=True)
class Goal:
    """When to stop, in the unit of the integrand, and the means to get there."""

    tol: float
    rtol: float = 0.0
    draws: int | None = None
    method: str = "auto"
    rng: Any = None
    executor: Any = None
    progress: Progress = field(default_factory=lambda: Progress(False))
    device: Any = None
    """The `torch.device` that sampling runs on, if any."""

    def less(self, spent: float) -> "Goal":
        """The goal once this much of the tolerance is used up."""
        return replace(self, tol=self.tol - spent) if spent else self

    def target(self, value: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """The error allowed for each value."""
        if not self.rtol:
            return np.full(np.shape(value), self.tol)
        return np.maximum(self.tol, self.rtol * np.abs(value if origin is None else value + origin))


class Integral(NamedTuple):
    value: np.ndarray  # (Q, B)
    error: np.ndarray  # (Q, B)
    method: str
    cycles: float  # the work done, roughly
