"""E f(X) under a mixture, to a tolerance: quadrature and sampling behind one driver."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from entromix._integration.cells import sum_cells
from entromix._integration.draws import Draws
from entromix._integration.grid import Grid
from entromix._integration.knots import Unresolvable
from entromix._integration.labelled import Labelled, bit_shares
from entromix._integration.problem import (
    LEAST_TOLERANCE,
    WORK_BUDGET,
    Expectation,
    Goal,
    Integral,
    Probe,
)
from entromix._integration.quadrature import Quadrature
from entromix._integration.sampling import sample
from entromix._parallel import serial_blas

__all__ = [
    "METHODS",
    "Draws",
    "Expectation",
    "Goal",
    "Integral",
    "Labelled",
    "Probe",
    "bit_shares",
    "integrate",
]

METHODS = ("auto", "quadrature", "sampling", "mc")

_INSTANT = 5e7  # cycles; below this, the more accurate rule wins whatever sampling would cost
_PANEL_SETUP = 1e7  # cycles; a grid this cheap is done before panels would pay
_BLOCK_COMPONENTS = 2**15


def integrate(problem: Expectation, goal: Goal) -> Integral:
    """Evaluate `problem` by the method of `goal`; "auto" takes the cheapest."""
    step = max(1, _BLOCK_COMPONENTS // sum(m.size for m in problem.mixtures))
    if problem.count <= step:
        return _integrate_block(problem, goal)
    goal = replace(goal, rng=np.random.default_rng(goal.rng))
    blocks = (problem.entries(slice(i, i + step)) for i in range(0, problem.count, step))
    values, errors, methods, cycles = zip(*(_integrate_block(b, goal) for b in blocks), strict=True)
    return Integral(
        np.hstack(values), np.hstack(errors), " and ".join(sorted(set(methods))), sum(cycles)
    )


def _integrate_block(problem: Expectation, goal: Goal) -> Integral:
    with serial_blas(problem.count * problem.cost > 200 or problem.law.dimension > 1):
        if goal.method in ("sampling", "mc") or goal.draws:
            return sample(problem, goal)
        allowance = _allowance(problem, goal)
        try:
            return sum_cells(problem, allowance) or _by_quadrature(problem, goal, allowance)
        except Unresolvable:
            if goal.method == "auto":
                return sample(problem, goal)
    raise ValueError(
        "method='quadrature' needs built-in families in one or two dimensions, diagonal Gaussians "
        "in up to four, or a few boxes, at scales that a grid can resolve. Use method='auto'."
    )


def _allowance(problem: Expectation, goal: Goal) -> float:
    """The cycles that a deterministic rule may take before sampling is the better choice."""
    budget = WORK_BUDGET * problem.count
    if goal.method == "quadrature":
        return budget
    tolerance = max(goal.tol, goal.rtol * 0.1)
    draws = 40 / tolerance * max(1, 1e-4 / tolerance) ** 0.5
    if isinstance(problem, Labelled):  # each bit adds variance
        draws *= 1 + len(problem.bits) / 2
    return min(budget, max(_INSTANT, problem.count * draws * problem.cost))


def _by_quadrature(problem: Expectation, goal: Goal, allowance: float) -> Integral:
    """Quadrature works to an absolute tolerance, so a relative one may need another pass."""
    tolerance = np.full(problem.count, max(goal.tol, goal.rtol * 0.01, LEAST_TOLERANCE))
    while True:
        result = _cheapest_rule(problem, tolerance, allowance).run(goal)
        if not goal.rtol:
            return result
        target = goal.target(result.value, problem.origin)
        finer = np.maximum(target.min(axis=0) / 2, LEAST_TOLERANCE)
        if not ((result.error > target).any(axis=0) & (finer < tolerance / 2)).any():
            return result
        tolerance = np.minimum(tolerance, finer)


def _cheapest_rule(
    problem: Expectation, tolerance: np.ndarray, allowance: float
) -> Grid | Quadrature:
    plans: list[tuple[float, Grid | Quadrature]] = []
    with suppress(Unresolvable):
        grid = Grid(problem, float(tolerance.min()), allowance)
        if grid.cycles < _PANEL_SETUP:
            return grid
        plans.append((grid.cycles, grid))
    with suppress(Unresolvable):
        panels = Quadrature(problem, tolerance)
        plans.append((panels.nodes * problem.cost, panels))
    if not plans or min(cycles for cycles, _ in plans) > allowance:
        raise Unresolvable
    return min(plans, key=lambda plan: plan[0])[1]
