"""A fixed number of draws on PyTorch or JAX arrays: an expectation, its error and its gradient.

Nothing is read back from the device, and no shape or branch depends on a value.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from entromix._arrays import (
    Array,
    detach,
    is_accelerated,
    like,
    namespace,
    on_device,
    weighted_sum,
)
from entromix._autodiff import Gradients, Wanted, accumulate, tangent
from entromix._families import LocationScale
from entromix._integration import leaves as tree
from entromix._integration import nets
from entromix._integration.problem import Probe
from entromix._kernels import Density, Points
from entromix._kernels.reference import scores, tile_elements
from entromix._mixture.stacked import Stacked
from entromix._random import device_bits

_LONGEST_NET = 2**12
_QUANTILE = 0.9975  # as for the adaptive sampler: the margin over 99% pays for skew
_UNSEEN_EVENTS = 3.0  # a draw and its mirror can miss an event together, so they count as one


class Job(NamedTuple):
    """All that JAX compiles into the program. `Expectation` and `differentiate` explain it."""

    kinds: tree.Structure
    integrand: Callable[[Any], Array]
    slope: float
    surprise: float
    pull: float
    draws: int
    plain: bool


class _Layout(NamedTuple):
    """Each component gets `rows` rows of `replicates` nets of `length` points and their mirrors."""

    rows: int
    replicates: int
    length: int
    mirror: int

    @classmethod
    def of(cls, job: Job, law: Stacked) -> "_Layout":
        mirror = 1 if job.plain else 2
        points = -(-job.draws // mirror)
        longest = 1 if job.plain else min(_LONGEST_NET, nets.largest_net(law.dimension + 2))
        # Long nets converge faster, but it takes many of them to show a skewed error.
        fewest = int(np.clip(min(points // 4, 256 // law.size), 4, 16))
        length = min(longest, 1 << (max(1, points // fewest).bit_length() - 1))
        count = max(2, -(-points // length))
        rows = -(-count // max(8, 512 // length))
        return cls(rows, -(-count // rows), length, mirror)

    @property
    def row_draws(self) -> int:
        return self.replicates * self.length * self.mirror


def sweep(
    job: Job, wanted: Wanted, leaves: Sequence[Array], key: Any
) -> tuple[tuple[Array, Array], Gradients]:
    """E f and its error, both (B,), and the wanted gradients."""
    leaves = [detach(leaf) for leaf in leaves]
    held = tree.rebuild(job.kinds, leaves)
    law, xp = held[0], namespace(leaves[0])
    layout, batch = _Layout.of(job, law), law.batch_shape[0]
    # Every step touches all the parameters, so it must do several times that much work.
    elements = max(tile_elements(law.masses), 4 * sum(np.prod(leaf.shape) for leaf in leaves))
    points = int(elements) // (sum(m.size for m in held) * law.dimension)
    # A fused kernel holds no pairs, and needs many points to fill its device.
    points = max(points, 2**16) if is_accelerated(law.masses) else points
    draw = _Draws(job, wanted, held, layout, key)
    means, parts = [], []
    for which, stack in enumerate(law.stacks):
        rows = batch * stack.size * layout.rows
        steps = -(-rows // max(1, points // layout.row_draws))
        step = partial(draw.step, which, rows, -(-rows // steps))
        found, gradients = accumulate(step, leaves, wanted, steps)
        means.append(found.reshape((-1, layout.replicates))[:rows].reshape((batch, stack.size, -1)))
        parts.append(gradients)
    totals = [None if part[0] is None else sum(part) for part in zip(*parts, strict=True)]
    return _tally(job, law, xp.concat(means, axis=1), layout), totals


class _Draws:
    """Makes some rows of draws, and a number whose gradient is their share of that of E f."""

    def __init__(
        self, job: Job, wanted: Wanted, held: list[Stacked], layout: _Layout, key: Any
    ) -> None:
        self.job, self.held, self.layout, self.key = job, held, layout, key
        self.wanted = tree.rebuild(job.kinds, wanted) if any(wanted) else None
        self.slope = 0.0 if job.plain else job.slope
        self.densities = [_density(m) for m in held]
        self.has_jumps = not all(tree.is_smooth(stack) for m in held for stack in m.stacks)

    def step(
        self, which: int, rows: int, height: int, leaves: Sequence[Array], i: Any
    ) -> tuple[Array, Array]:
        """That number for step `i` through one stack, and the replicates' means (height, ·)."""
        law, *others = tree.rebuild(self.job.kinds, leaves)
        xp, (stack, span) = namespace(law.masses), list(law.spans())[which]
        assert isinstance(stack, LocationScale)
        row = i * height + on_device(np.arange(height), law.masses)
        cell = row % rows // self.layout.rows  # the last step is filled up with rows of no weight
        entry, index = cell // stack.size, cell % stack.size
        own = stack.map(lambda array: array[entry, index % array.shape[1]])
        mass = law.masses[entry, span.start + index]
        log_mass = self.held[0].log_masses[entry, span.start + index][:, None]
        u = own.standard_draws(self._noise(own, i * len(law.stacks) + which))
        # Draws that move with their component cannot see a jump that they cross.
        moving = own.map(detach) if self.has_jumps else own
        points = Points(moving.loc, moving.stretch(u), entry)
        log_own = _log_density(own, points)
        probe, mean_score = self._probe(points, others, detach(log_own), log_mass)
        f = self.job.integrand(probe)
        means = self._by_replicate(detach(f) - self.slope * mean_score).mean(axis=-1)
        if self.wanted is None:
            return xp.zeros_like(mass[0]), means
        f = xp.where(xp.isfinite(f), f, 0.0)
        moves = self._with_controls(f, own, log_own) + self._awakening(probe, others)
        return xp.sum(xp.where(row < rows, mass * moves, 0.0)) / self.layout.rows, means

    def _probe(
        self, points: Points, others: list[Stacked], log_own: Array, log_mass: Array
    ) -> tuple[Probe, Array]:
        """The densities at the draws, and the law's posterior mean score if it is needed."""
        xp, densities = namespace(log_own), self.densities
        if self.job.pull:
            densities = [densities[0], *map(_density, others)]
        probe, mean_score = Probe(points, tuple(densities)), log_own
        if self.slope:
            probe.log_law, mean_score = densities[0].sums(points, skip=None, floor=None)
        # Rounding can put a draw just outside its own set, and a weight of 0 outside all of them.
        is_dormant = log_mass == -np.inf
        floor = log_own + xp.where(is_dormant, tree.LOG_TINY_WEIGHT, log_mass)
        is_seen = probe.log_law > -np.inf
        probe.log_law = xp.where(is_seen, probe.log_law, floor)
        probe.log_others = tuple(
            xp.where(is_dormant & (log == -np.inf), floor, log) for log in probe.log_others
        )
        return probe, xp.where(is_seen, detach(mean_score), floor)

    def _with_controls(self, f: Array, own: LocationScale, log_own: Array) -> Array:
        """Each row's mean of f, less the part that follows the draws' own density and is known."""
        residual = f - self.slope * detach(log_own)
        known = -self.slope * own.entropy()
        if not self.has_jumps:
            return (residual + self.slope * tangent(log_own)).mean(axis=-1) + detach(known)
        # The score function needs no continuity. Its baseline comes from the other replicates.
        parts, count = self._by_replicate(detach(residual)), self.layout.replicates
        means = parts.mean(axis=-1)[..., None]
        baseline = (means.sum(axis=1)[:, None] - means) / (count - 1)
        by_score = (parts - baseline) * self._by_replicate(tangent(log_own))
        return residual.mean(axis=-1) + by_score.mean(axis=(1, 2)) + known

    def _awakening(self, probe: Probe, others: list[Stacked]) -> Array | float:
        """The effect of other mixtures' weights of 0, which their logarithms cannot carry."""
        assert self.wanted is not None
        total, points = 0.0, Points(*map(detach, probe.points))
        for k, (m, log) in enumerate(zip(others, probe.log_others, strict=True), start=1):
            if self.wanted[k].masses:
                xp = namespace(log)
                woken = _density(tree.dormant(self.held[k], tangent(m.masses))).log_total(points)
                ratio = woken - xp.where(log > -np.inf, detach(log), 0.0)
                ratio = xp.exp(ratio - (detach(ratio) - tree.MOST_LOG_RATIO).clip(0.0, None))
                total = total + self.job.pull * tangent(ratio).mean(axis=-1)
        return total

    def _noise(self, own: LocationScale, step: Any) -> Array:
        """(rows, noise dimension, draws), with the draws of each replicate adjacent."""
        xp, (_, replicates, length, mirror) = namespace(own.loc), self.layout
        d = own.noise_dimension
        bits = device_bits(self.key, step, (own.size, d, replicates, 1), own.loc)
        z = nets.tensor_noise(bits, length, own.noise, own.loc)
        return (z if mirror == 1 else xp.concat([z, -z], axis=-1)).reshape((own.size, d, -1))

    def _by_replicate(self, values: Array) -> Array:
        return values.reshape((values.shape[0], self.layout.replicates, -1))


def _density(m: Stacked) -> Density:
    return m.density(accuracy=0, compiled=False)


def _log_density(own: LocationScale, points: Points) -> Array:
    """Each row's own log density, with a gradient in the parameters and none through the points."""
    xp = namespace(own.loc)
    if own.profile.is_flat:
        return xp.broadcast_to(own.log_peak()[:, None], points.offset[:, 0].shape)
    terms = own.map(lambda array: array[:, None]).terms(0.0)
    return scores(terms, detach(points.anchor), detach(points.offset))[:, 0]


def _tally(job: Job, law: Stacked, means: Array, layout: _Layout) -> tuple[Array, Array]:
    """The value and its error, from the means (B, K, R) of independent replicates."""
    from scipy.special import stdtrit

    xp, count = namespace(means), means.shape[-1]
    centre = means.mean(axis=-1)
    value = xp.sum(law.masses * xp.where(law.masses > 0, centre, 0.0), axis=-1)
    if not job.plain:  # given x the label follows the posterior, so the mean score is known
        value = value - job.slope * (law.conditional_entropy() + law.label_entropy())
    gaps = law.masses[..., None] * (means - centre[..., None])
    parts = xp.sum(xp.where(xp.isfinite(gaps), gaps, 0.0) ** 2, axis=-1) / (count * (count - 1))
    variance = xp.sum(parts, axis=-1)
    shares = parts / xp.where(variance > 0, variance, 1.0)[:, None]
    freedom = (count - 1) / weighted_sum(shares, shares).clip(1e-3, None)  # Welch–Satterthwaite
    quantiles = like(stdtrit(np.arange(101).clip(1), _QUANTILE), means)
    spread = quantiles[xp.astype(freedom.clip(1, 100), xp.int32)] * xp.sqrt(variance)
    heaviest = xp.max(law.masses, axis=-1) / (count * layout.length)
    return value, spread + _UNSEEN_EVENTS * job.surprise * heaviest
