"""Makes the draws of a round, and averages the integrand and its controls over each row."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from entromix._cached import cached_property
from entromix._families import Box, Custom, Family, LocationScale
from entromix._integration import nets
from entromix._integration.controls import Known
from entromix._integration.device import draw_on_device, task_points
from entromix._integration.problem import Expectation, Goal, Probe
from entromix._integration.strata import Rows
from entromix._kernels import Density, Points, Sums
from entromix._mixture.evaluate import select
from entromix._parallel import TASK_CYCLES, run_tasks

_TASK_ELEMENTS = 2**17


@dataclass
class Draws(Probe):
    """A probe whose rows each come from one known component of the law."""

    component: np.ndarray  # (R,)
    own: np.ndarray  # ln(weight · density) of that component

    @cached_property
    def rest(self) -> Sums:
        """The sums over the other components, accurate relative to `own`."""
        return self.densities[0].sums(self.points, skip=self.component, floor=self.own)

    @cached_property
    def whole(self) -> Sums:
        return Sums(self.own, self.own).merge(self.rest)

    @cached_property
    def log_law(self) -> np.ndarray:
        return self.whole.log_total


class Sampler(NamedTuple):
    """All that a task needs besides its own rows."""

    problem: Expectation
    densities: tuple[Density, ...]
    known: Known
    plain: bool  # independent draws and no controls, as in the papers
    single: bool  # whether float32 noise is accurate enough
    device: Any = None


class _Task(NamedTuple):
    stack: int
    entry: np.ndarray
    component: np.ndarray
    length: int
    seed: tuple[int, int]


def row_means(
    sampler: Sampler, rows: Rows, goal: Goal, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's means of the integrand (Q, R) and of controls (C, R) whose expectation is 0."""
    problem = sampler.problem
    stack = np.searchsorted([span.stop for _, span in problem.law.spans()], rows.component, "right")
    kind = rows.length * len(problem.law.stacks) + stack
    order = np.argsort(kind, kind="stable")
    most = min(TASK_CYCLES / problem.cost, _TASK_ELEMENTS / problem.law.dimension)
    if sampler.device is not None:
        most = task_points(problem)
    seed, tasks = int(rng.integers(2**63)), list[_Task]()
    for alike in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
        length = int(rows.length[alike[0]])
        step = max(1, int(max(most, 64) / (2 * length)))
        for start in range(0, len(alike), step):
            part = alike[start : start + step]
            task = (
                stack[part[0]],
                rows.entry[part],
                rows.component[part],
                length,
                (seed, len(tasks)),
            )
            tasks.append(_Task(*task))
    results = []
    if sampler.device is None:
        finished = run_tasks(_run, sampler, tasks, goal.executor)
    else:
        finished = (_run(sampler, task) for task in tasks)
    for done, result in zip(tasks, finished, strict=True):
        results.append(result)
        goal.progress.advance(len(done.entry) * done.length)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    values, controls = (
        np.concatenate(parts, axis=1)[:, place] for parts in zip(*results, strict=True)
    )
    return values, controls


def _run(sampler: Sampler, task: _Task) -> tuple[np.ndarray, np.ndarray]:
    problem, known, at = sampler.problem, sampler.known, (task.entry, task.component)
    stack, span = list(problem.law.spans())[task.stack]
    anchor, offset, log_density, squares = _draw(sampler, stack, task.component - span.start, task)
    own = log_density + problem.law.log_masses[at][:, None]
    draws = Draws(Points(anchor, offset, task.entry), sampler.densities, task.component, own)
    with np.errstate(over="ignore"):  # a very distant component has density 0
        values = np.atleast_2d(problem.integrand(draws).mean(axis=-1))
    if problem.baseline is not None:
        values = values - problem.baseline[task.entry]
    if sampler.plain:
        return values, np.empty((0, len(own)))
    score, controls = known.controls(at, own, draws.whole, squares)
    # Less its posterior mean score, the log density is the label's entropy given x: bounded.
    return values - problem.slope * score, controls


def _draw(
    sampler: Sampler, stack: Family, index: np.ndarray, task: _Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Anchors, offsets, own log densities, and mean squares (R, d) about the components' means."""
    rng, rows, d = np.random.default_rng(task.seed), len(index), stack.dimension
    if isinstance(stack, Custom):
        x, log_density = stack.draw(index, task.length * (1 if sampler.plain else 2), rng)
        return np.zeros((rows, d)), x, log_density, np.zeros((rows, d))
    assert isinstance(stack, LocationScale)
    own = select(stack, task.entry, index)
    if sampler.device is None:
        u, offset = _draw_on_host(sampler, own, task.length, rng)
    else:
        u, offset = draw_on_device(own, task.length, sampler.plain, rng, sampler.device)
    # A draw lies in its own set even if rounding has put it on the wrong side of an edge.
    log_shape = np.zeros_like(u[:, 0]) if own.profile.is_flat else own.profile.log_shape(u)
    squares = np.zeros((rows, d))
    if sampler.known.curvature.any() and sampler.known.crowding is None:
        centre = own.scale / 2 if isinstance(own, Box) else 0
        squares += np.vecdot(offset, offset) / offset.shape[-1] - centre**2
    return own.loc, offset, own.log_peak()[:, None] + log_shape, squares


def _draw_on_host(
    sampler: Sampler, own: LocationScale, length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A row of standard draws (R, d, m) for each component, and the same draws stretched."""
    if sampler.plain:
        z = own.noise.sample(rng, (own.size, own.noise_dimension, length))
    else:
        bits = nets.shifted_nets(rng, own.size, own.noise_dimension, length)
        z = nets.to_noise(bits, own.noise, single=sampler.single)
        z = np.concatenate([z, -z], axis=-1)
    if not own.is_correlated and own.scale.min() > 1e-15 and own.scale.max() < 1e15:
        own = replace(own, scale=own.scale.astype(z.dtype))
    u = own.standard_draws(z)
    return u, own.stretch(u)
