"""Quadrature on the line and, one line inside another, in the plane."""

from functools import partial

import numpy as np

from entromix._integration import knots, outlines
from entromix._integration.panels import NODES, ORDER, WEIGHTS, Panels, apply_rule, integrate_lines
from entromix._integration.problem import Expectation, Goal, Integral, Probe
from entromix._kernels import Density, Points
from entromix._parallel import TASK_CYCLES, run_tasks

_TASK_PANELS = 2**12
_INNER_KNOTS = 2**19
_ROUNDING = 16 * np.finfo(float).eps

# A panel of the innermost axis: its mixture, its start (P, d), its offset from there along the
# first axis, and its width.
_Strips = tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]


class Quadrature:
    """A plan for one problem, whose cost can be read before it is run.

    Raises `knots.Unresolvable` if the problem has no usable knots.
    """

    def __init__(self, problem: Expectation, tolerance: np.ndarray) -> None:
        stacks = [stack for m in problem.mixtures for stack in m.stacks]
        if problem.law.dimension > 2 or not all(map(knots.supports, stacks)):
            raise knots.Unresolvable
        self.problem, self.tolerance = problem, tolerance
        self.tail = min(float(tolerance.min()) * problem.tail, 1e-5)
        self.is_planar = problem.law.dimension == 2
        steepness = outlines.steepness(stacks) if self.is_planar else 0.0
        self.outer = knots.merged([knots.along_axis(s, 0, self.tail, steepness) for s in stacks])
        if steepness:
            self.outer = knots.merged([self.outer, outlines.crossings(stacks, self.outer[:, 0])])
        self.nodes = ORDER * _panel_count(self.outer)
        if self.is_planar:
            self.slanted = [stack for stack in stacks if knots.is_slanted(stack)]
            level = [knots.along_axis(s, 1, self.tail) for s in stacks if not knots.is_slanted(s)]
            self.level = [knots.without_repeats(knots.merged(level))] if level else []
            middle = self.outer[:, self.outer.shape[1] // 2]
            typical = self._inner_knots(np.arange(problem.count), middle)
            self.inner_columns = typical.shape[1]
            self.nodes *= (
                1.5 * ORDER * _panel_count(typical) / problem.count + self.inner_columns / 8
            )

    def run(self, goal: Goal) -> Integral:
        self.goal, self.evaluated = goal, 0
        goal.progress.expect(self.nodes)
        self.densities = self.problem.densities(float(self.tolerance.min()) / 4, self.nodes)
        evaluate = self._across if self.is_planar else self._on_the_line
        value, error = integrate_lines(self.outer, 0.6 * self.tolerance, evaluate)
        left_out = self.tail / self.problem.tail / 100
        return Integral(value, error + left_out, "quadrature", self.evaluated * self.problem.cost)

    def _on_the_line(self, panels: Panels) -> np.ndarray:
        return self._strips((panels.line, panels.left[:, None], None, panels.right - panels.left))

    def _across(self, panels: Panels) -> np.ndarray:
        """Apply the rule to the integrals along the second axis at each of the panels' nodes."""
        step = max(1, _INNER_KNOTS // (ORDER * self.inner_columns))
        parts = []
        for start in range(0, len(panels.line), step):
            some = panels.at(slice(start, start + step))
            entry, left, slack = (np.repeat(x, ORDER) for x in (some.line, some.left, some.slack))
            width = some.right - some.left
            shift = (width[:, None] * NODES).ravel()
            lines = self._inner_knots(entry, left + shift)
            found = integrate_lines(lines, slack / 4, partial(self._upright, entry, left, shift))
            value, error = (x.reshape(len(x), -1, ORDER) for x in found)
            parts.append(apply_rule(value, error @ WEIGHTS, width))
        return np.concatenate(parts, axis=-1)

    def _upright(
        self, entry: np.ndarray, x: np.ndarray, shift: np.ndarray, panels: Panels
    ) -> np.ndarray:
        start = np.column_stack([x[panels.line], panels.left])
        return self._strips(
            (entry[panels.line], start, shift[panels.line], panels.right - panels.left)
        )

    def _inner_knots(self, entry: np.ndarray, x: np.ndarray) -> np.ndarray:
        slanted = [knots.across(stack, entry, x, self.tail) for stack in self.slanted]
        return knots.merged([part[entry] for part in self.level] + slanted)

    def _strips(self, strips: _Strips) -> np.ndarray:
        step = max(4, min(_TASK_PANELS, int(TASK_CYCLES / (ORDER * self.problem.cost))))
        tasks = [
            tuple(x if x is None else x[start : start + step] for x in strips)
            for start in range(0, len(strips[0]), step)
        ]
        parts = []
        for part in run_tasks(
            _integrate, (self.problem, self.densities), tasks, self.goal.executor
        ):
            parts.append(part)
            self.evaluated += ORDER * part.shape[-1]
            self.goal.progress.advance(ORDER * part.shape[-1])
        return np.concatenate(parts, axis=-1)


def weighted_integrand(problem: Expectation, probe: Probe, log_weight: np.ndarray) -> np.ndarray:
    """weight · (f − baseline) as (Q, R, m). Where the weight is 0, f need not be defined."""
    with np.errstate(invalid="ignore", over="ignore"):
        weight, values = np.exp(log_weight), problem.integrand(probe)
        if problem.baseline is not None:
            values = values - problem.baseline[probe.points.owner, None]
        return np.where(weight > 0, weight * values, 0.0).reshape(-1, *weight.shape)


def _integrate(shared: tuple[Expectation, tuple[Density, ...]], strips: tuple) -> np.ndarray:
    (problem, densities), (entry, start, shift, width) = shared, strips
    offset = np.empty((*start.shape, ORDER))
    offset[:, -1] = width[:, None] * NODES
    if shift is not None:
        offset[:, 0] = shift[:, None]
    probe = Probe(Points(start, offset, entry), densities)
    with np.errstate(over="ignore"):  # a very distant component has density 0
        log_law = probe.log_law
    values = weighted_integrand(problem, probe, log_law)
    mass = np.exp(log_law) @ WEIGHTS
    # An error in the log density moves both the weight and f.
    rounding = sum(density.rounding for density in densities) + _ROUNDING
    if problem.baseline is not None:
        rounding = rounding + _ROUNDING * np.abs(problem.baseline[entry])
    return apply_rule(values, rounding * (mass + np.abs(values) @ WEIGHTS), width)


def _panel_count(sorted_knots: np.ndarray) -> float:
    return float(np.count_nonzero(sorted_knots[:, 1:] > sorted_knots[:, :-1]))
