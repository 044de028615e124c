"""The trapezoid rule for the entropy of diagonal Gaussians in up to four dimensions.

On a tile of a lattice each component is a product of one factor per axis, so the density at all
of the tile's nodes is one matrix product.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from entromix._families import Gaussian
from entromix._integration import aliasing, tiling
from entromix._integration.knots import Unresolvable
from entromix._integration.labelled import Labelled, Nodes
from entromix._integration.problem import Expectation, Goal, Integral
from entromix._kernels import Points
from entromix._parallel import TASK_CYCLES, run_tasks

_BLOCK_ELEMENTS = 2**17
_FEW_COMPONENTS = 16
_MOST_MEMBERS = 2**24
_SETUP_CYCLES = 5e5
_EPS = float(np.finfo(float).eps)


class _Lattice(NamedTuple):
    """All that a task needs. Components are numbered through the batch; lengths are in nodes."""

    problem: Expectation
    tiles: tiling.Tiles
    shape: tuple[int, ...]
    centre: np.ndarray  # (N, d)
    gain: np.ndarray  # (N, d), the inverse widths
    heights: np.ndarray  # (1 + S, N): each component's peak, then that where a bit is 1
    radius: float
    log_cell: np.ndarray  # (B,) the volume that a node stands for


def supports(problem: Expectation) -> bool:
    """Whether the integrand is made of entropies, for which alone the error is known."""
    law = problem.law
    return (
        (isinstance(problem, Labelled) or problem.slope == -1)
        and not problem.others
        and law.dimension <= 4
        and all(type(stack) is Gaussian for stack in law.stacks)
    )


class Grid:
    """A plan for one problem, whose `cycles` can be read before it is run.

    Raises `knots.Unresolvable` if the rule does not apply, or cannot stay within `allowance`.
    """

    def __init__(self, problem: Expectation, tolerance: float, allowance: float) -> None:
        if not supports(problem):
            raise Unresolvable
        law, d = problem.law, problem.law.dimension
        if d <= 2 and law.masses.size <= _FEW_COMPONENTS:
            tolerance = min(tolerance, 1e-6)  # the digits are free
        bits = problem.bits if isinstance(problem, Labelled) else np.empty((0, law.size))
        entropies = max(1, 2 * len(bits))  # H(B|Y) is a difference of two
        share = tolerance / entropies
        loc, width, finest = _in_finest_units(problem)
        diameter = math.hypot(*loc.max(axis=(0, 1))) if width.max() == 1 else math.inf
        step, alias = aliasing.step_for(0.6 * share / d, diameter)
        span = math.log(law.size) + d * math.log(width.max())
        radius = aliasing.radius_for(0.15 * share, d, span)
        # Rounding a centre moves the entropy by less than the move itself.
        blur = _EPS * (loc.max() + radius * width.max())
        if not blur < min(0.1 * share + 100 * _EPS, 1e-3):
            raise Unresolvable
        dtype = np.float32 if share > 3e-5 else np.float64
        rounding = 32 * float(np.finfo(dtype).eps)
        self.error = entropies * (d * alias + 0.15 * share + blur + rounding)

        kept = law.masses.ravel() > 0
        centre, width = (x.reshape(-1, d) / step for x in (loc, width))
        reach = radius * width
        centre -= np.minimum((centre - reach).min(axis=0), 0)
        prices = tiling.Prices(1 + len(bits), np.dtype(dtype).itemsize)
        extent = ((centre + reach).max(axis=0) + 1).tolist()
        shape, least = tiling.best_shape(
            extent, reach.max(axis=0).tolist(), problem.count, len(centre), prices
        )
        if least > min(allowance, _MOST_MEMBERS * prices.per_member(shape) / 2):
            raise Unresolvable
        if problem.count == 1 and all(n >= x for n, x in zip(shape, extent, strict=True)):
            tiles = tiling.one_tile(law.size, d)
        else:
            tiles = tiling.cover(centre[kept], reach[kept], np.flatnonzero(kept) // law.size, shape)
            tiles = tiles._replace(members=np.flatnonzero(kept)[tiles.members])
        self.costs = tiles.size * prices.per_member(shape) + prices.per_tile(shape)
        self.cycles = _SETUP_CYCLES + float(self.costs.sum())

        peak = law.masses.ravel() / np.prod(math.sqrt(2 * math.pi) * width, axis=1)
        heights = np.vstack([peak, np.tile(bits, problem.count) * peak]).astype(dtype)
        log_cell = np.log(step * finest).sum(axis=1)
        self.lattice = _Lattice(problem, tiles, shape, centre, 1 / width, heights, radius, log_cell)

    def run(self, goal: Goal) -> Integral:
        problem, tiles = self.lattice[:2]
        ends = np.flatnonzero(np.diff(np.cumsum(self.costs) // (TASK_CYCLES / 2))) + 1
        edges = [0, *ends.tolist(), len(self.costs)]
        tasks = list(map(slice, edges, edges[1:]))
        goal.progress.expect(self.cycles)
        parts = []
        for task, part in zip(
            tasks, run_tasks(_sum_tiles, self.lattice, tasks, goal.executor), strict=True
        ):
            parts.append(part)
            goal.progress.advance(self.costs[task].sum())
        mass, *sums = (np.bincount(tiles.owner, row, problem.count) for row in np.hstack(parts))
        value = np.array(sums) / mass  # exact for a constant, however large
        error = self.error + 16 * _EPS * np.abs(value)
        if problem.baseline is not None:
            value -= problem.baseline
        return Integral(value, error, "quadrature", self.cycles)


def _in_finest_units(problem: Expectation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres from 0 and widths, both (B, K, d), in units of each axis's least width (B, d)."""
    stacks = [stack for stack in problem.law.stacks if isinstance(stack, Gaussian)]
    loc = np.concatenate([stack.loc for stack in stacks], axis=1)
    scale = np.concatenate([np.broadcast_to(stack.scale, stack.shape) for stack in stacks], axis=1)
    finest = scale.min(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        loc, width = (loc - loc.min(axis=1, keepdims=True)) / finest, scale / finest
    if not width.max() < 1e4:
        raise Unresolvable
    return loc, width, finest[:, 0]


def _sum_tiles(lattice: _Lattice, task: slice) -> np.ndarray:
    """Each tile's mass, and its sums of mass · f, as (1 + Q, T)."""
    counts, shape, sums = lattice.tiles.size, lattice.shape, len(lattice.heights)
    half = len(shape) // 2
    per_member = sums * math.prod(shape[:half]) + math.prod(shape[half:])
    parts, start = [], task.start
    while start < task.stop:
        size = max(counts[start] * per_member, sums * math.prod(shape))
        stop = min(task.stop, start + max(1, _BLOCK_ELEMENTS // size))
        # Tiles in a block are padded to the fullest, so it ends where they get much emptier.
        stop = start + np.count_nonzero(counts[start:stop] >= 0.6 * counts[start] - 2)
        block, chunk = slice(start, stop), max(64, _BLOCK_ELEMENTS // per_member)
        ranks = (
            np.arange(i, min(i + chunk, counts[start])) for i in range(0, counts[start], chunk)
        )
        masses = reduce(np.add, (_masses(lattice, block, rank) for rank in ranks))
        parts.append(_apply_rule(lattice, lattice.tiles.owner[block], masses))
        start = stop
    return np.hstack(parts)


def _masses(lattice: _Lattice, block: slice, rank: np.ndarray) -> np.ndarray:
    """What the members numbered `rank` put on each node of some tiles, (1 + S, T, nodes)."""
    tiles, dtype = lattice.tiles, lattice.heights.dtype
    is_member = rank < tiles.size[block, None]
    members = tiles.members[tiles.start[block, None] + rank * is_member]
    gap = (tiles.corner[block, None] - lattice.centre[members]).astype(dtype)
    gain = lattice.gain[members].astype(dtype)
    factors = [
        _bell(gap[:, None, :, k], gain[:, None, :, k], side, lattice.radius)
        for k, side in enumerate(lattice.shape)
    ]
    half = len(factors) // 2
    heights = (lattice.heights[:, members] * is_member).swapaxes(0, 1)
    left, right = reduce(_outer, factors[:half], heights), reduce(_outer, factors[half:])
    return (left @ right.mT).reshape(len(left), len(lattice.heights), -1).swapaxes(0, 1)


def _bell(gap: np.ndarray, gain: np.ndarray, side: int, radius: float) -> np.ndarray:
    """exp(−u²/2) along one axis, (T, side, K). It is 0 past `radius`: underflow is slow."""
    u = gap + np.arange(side, dtype=gap.dtype)[:, None]
    u *= gain
    u *= u
    is_near = u <= radius**2
    u *= is_near
    u *= -0.5
    return np.multiply(np.exp(u, out=u), is_near, out=u)


def _outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(T, m, K) and (T, n, K) to (T, m·n, K)."""
    return (a[:, :, None] * b[:, None]).reshape(len(a), -1, a.shape[-1])


def _apply_rule(lattice: _Lattice, owner: np.ndarray, masses: np.ndarray) -> np.ndarray:
    mass = masses[0].astype(np.float64)
    total = np.maximum(masses[0], 1e-30)
    nowhere = Points(np.zeros((len(owner), 0)), np.zeros((len(owner), 0, mass.shape[1])), owner)
    probe = Nodes(nowhere, (), np.multiply(masses[1:], 1 / total, order="C"))
    probe.log_law = np.log(total) - lattice.log_cell[owner, None]
    values = lattice.problem.integrand(probe).reshape(-1, *mass.shape)
    return np.vstack([mass.sum(axis=1), np.vecdot(values, mass)])
