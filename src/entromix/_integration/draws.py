"""Makes the draws of a round, and averages the integrand and its controls over each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from entromix._arrays import weighted_sum
from entromix._families import Custom, Family, LocationScale
from entromix._integration import nets
from entromix._integration.problem import Expectation, Goal, Probe
from entromix._integration.strata import Rows
from entromix._kernels import Density, Points, Sums
from entromix._mixture.evaluate import select
from entromix._mixture.stacked import Stacked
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


class Known(NamedTuple):
    """What is known in closed form about each component, (B, K), to centre the controls with."""

    score: np.ndarray  # the mean of `own`
    excess: np.ndarray  # `score` less its average over the components
    curvature: np.ndarray  # (B, d): a Gaussian fit's log density falls by Σ curvature · x²
    spread: np.ndarray  # the mean of that fall around the component's mean
    damping: np.ndarray  # keeps that fall of order 1 for a rare, wide component
    between: np.ndarray  # (2, B, K): these vary between components only, and average to 0

    @classmethod
    def of(cls, law: Stacked) -> "Known":
        entropy = law.gather(lambda stack: stack.entropy())
        score = np.where(law.masses > 0, law.log_masses - entropy, 0.0)
        curvature = np.zeros((len(score), law.dimension))
        spread = distance = widest = np.zeros_like(score)
        if all(isinstance(stack, LocationScale) for stack in law.stacks):
            means = law.gather(lambda stack: _moments(stack)[0], axis=1)
            variances = law.gather(lambda stack: _moments(stack)[1], axis=1)
            weights = law.masses[:, None]
            squares = (means - weights @ means) ** 2
            curvature = 0.5 / (weights @ squares + weights @ variances)[:, 0]
            spread = np.einsum("bkd,bd->bk", variances, curvature)
            distance = np.einsum("bkd,bd->bk", squares, curvature)
            widest = 2 * (variances * curvature[:, None]).max(axis=-1)

        def centred(x: np.ndarray) -> np.ndarray:
            return x - weighted_sum(law.masses, x)[..., None]

        # An outlier that no draw hits must not hold much of a control's mean.
        between = centred(np.clip(centred(np.stack([score, distance + spread])), -8, 8))
        return cls(score, centred(score), curvature, spread, 1 / np.maximum(widest, 1), between)


class Sampler(NamedTuple):
    """All that a task needs besides its own rows."""

    problem: Expectation
    densities: tuple[Density, ...]
    known: Known
    plain: bool  # independent draws and no controls, as in the papers
    single: bool  # whether float32 noise is accurate enough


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
    for done, result in zip(tasks, run_tasks(_run, sampler, tasks, goal.executor), strict=True):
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
    own_mean = own.mean(axis=-1)
    controls = [
        own_mean - known.score[at],
        # Given x, the label follows the posterior, so on average this equals `own`.
        draws.whole.mean_score.mean(axis=-1) - own_mean,
        (np.vecdot(squares, known.curvature[task.entry]) - known.spread[at]) * known.damping[at],
        *known.between[:, *at],
    ]
    # Less its posterior mean score, the log density is the label's entropy given x: bounded.
    return values - problem.slope * (controls[0] + controls[1] + known.excess[at]), np.stack(
        controls
    )


def _draw(
    sampler: Sampler, stack: Family, index: np.ndarray, task: _Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Anchors, offsets, own log densities, and mean squares (R, d) about the components' means."""
    rng, rows, d = np.random.default_rng(task.seed), len(index), stack.dimension
    if isinstance(stack, Custom):
        x, log_density = stack.draw(index, task.length * (1 if sampler.plain else 2), rng)
        return np.zeros((rows, d)), x, log_density, np.zeros((rows, d))
    assert isinstance(stack, LocationScale)
    if sampler.plain:
        z = stack.noise.sample(rng, (rows, stack.noise_dimension, task.length))
    else:
        bits = nets.shifted_nets(rng, rows, stack.noise_dimension, task.length)
        z = nets.to_noise(bits, stack.noise, single=sampler.single)
        z = np.concatenate([z, -z], axis=-1)
    own = select(stack, task.entry, index)
    u = own.standard_draws(z)
    offset = own.stretch(u)
    # A draw lies in its own set even if rounding has put it on the wrong side of an edge.
    log_shape = np.zeros_like(u[:, 0]) if own.profile.is_flat else own.profile.log_shape(u)
    log_density = own.log_peak()[:, None] + log_shape
    centre = own.moments()[0] - own.loc
    squares = np.einsum("rdm,rdm->rd", offset, offset) / offset.shape[-1] - centre**2
    return own.loc, offset, log_density, squares


def _moments(stack: Family) -> tuple[np.ndarray, np.ndarray]:
    """Means and the variances of the coordinates, both (B, K, d)."""
    moments = stack.moments()
    assert moments is not None
    mean, variance = moments
    diagonal = np.diagonal(variance, axis1=-2, axis2=-1) if variance.ndim == 4 else variance
    return mean, np.broadcast_to(diagonal, mean.shape)
