"""What unbounded integrands need of the driver: a table for each mixture, and care at bends."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entromix._families import Box, LocationScale
from entromix._integration import Expectation, Goal, Integral, integrate
from entromix._kernels import Density
from entromix._mixture.stacked import Stacked

_SHIFTS = (0.0713, 0.1931, 0.3299)  # of the law's typical width; any that are not round will do


@dataclass(frozen=True)
class Tailored(Expectation):
    """If `integrand` is a dataclass with a field `table`, that has one row for each mixture."""

    coarsest: float = np.inf
    """Kernels work to at most this tolerance, whatever the goal."""

    def entries(self, index: np.ndarray | slice) -> Expectation:
        integrand: Any = self.integrand
        if hasattr(integrand, "table"):
            integrand = replace(integrand, table=integrand.table[index])
        return replace(super().entries(index), integrand=integrand)

    def densities(self, tolerance: float, points: float) -> tuple[Density, ...]:
        return super().densities(min(tolerance, self.coarsest), points)


def integrate_sharp(problem: Expectation, goal: Goal, is_sharp: bool) -> Integral:
    """`integrate`, for an integrand that may bend sharply where components of q trade places.

    A rule is blind to a bend between the end of a panel and its first node, and symmetric problems
    put one just there. So the median is taken of three placings of the panels.
    """
    law = problem.law
    is_movable = all(isinstance(s, LocationScale) for m in problem.mixtures for s in m.stacks)
    is_smooth = not all(isinstance(stack, Box) for m in problem.mixtures for stack in m.stacks)
    if not (is_sharp and is_movable and is_smooth and law.dimension <= 2):
        return integrate(problem, goal)
    width = np.exp(law.conditional_entropy() / law.dimension)[:, None, None]
    results = []
    for shift in _SHIFTS:
        moved, *others = (_moved(m, shift * width) for m in problem.mixtures)
        results.append(integrate(replace(problem, law=moved, others=tuple(others)), goal))
        if results[-1].method != "quadrature":
            return results[-1]
    values, errors, _, cycles = zip(*results, strict=True)
    order = np.argsort(values, axis=0)
    values, errors = (np.take_along_axis(np.array(x), order, axis=0) for x in (values, errors))
    error = np.maximum(errors[1], np.diff(values, axis=0).min(axis=0))
    return Integral(values[1], error, "quadrature", sum(cycles))


def _moved(m: Stacked, shift: np.ndarray) -> Stacked:
    def move(stack: Any) -> LocationScale:
        stack = replace(stack, high=stack.high + shift) if isinstance(stack, Box) else stack
        return replace(stack, loc=stack.loc + shift)

    return replace(m, stacks=tuple(map(move, m.stacks)))
