"""A law as masses on a lattice. Each point is shared among the corners of its cell.

That keeps every mean, and adds about step²/6 to every variance.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from entromix._measures.transport.law import Law, groups
from entromix._measures.transport.lower import root
from entromix._measures.transport.shapes import Kind, Shape
from entromix._mixture import Mixture

_RESOLVED = 0.6  # the least standard deviation, in steps, that a lattice can portray
_DRAWS = 2**18
_OFFSET = 0.381966  # keeps nodes off the round numbers where edges and ridges tend to lie


class Lattice(NamedTuple):
    """The product of `axes`, which hold those multiples of `step` that are near some component."""

    step: float
    axes: list[np.ndarray]

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, step: float) -> "Lattice":
        runs = _runs(low, high, step)
        axes = [np.concatenate(list(map(np.arange, *run))) for run in runs]
        return cls(step, [(axis + _OFFSET) * step for axis in axes])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def points(self, index: np.ndarray) -> np.ndarray:
        """The nodes (n, d) with these flat indices."""
        places = np.unravel_index(index, self.shape)
        return np.column_stack([axis[i] for axis, i in zip(self.axes, places, strict=True)])


def finest_step(low: np.ndarray, high: np.ndarray, nodes: float, side: int) -> float:
    """The step at which boxes (K, d) need about this many nodes, with at most `side` to an axis."""
    step = float((high.max(axis=0) - low.min(axis=0)).max())
    least = step * 2.0**-24
    for factor in 2.0 ** -(2.0 ** np.arange(4, -5, -1)):
        sides = [(stop - start).sum() for start, stop in _runs(low, high, step * factor)]
        if math.prod(sides) <= nodes and max(sides) <= side and step * factor >= least:
            step *= factor
    return step


def _runs(low: np.ndarray, high: np.ndarray, step: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each axis, the starts and stops of its unbroken runs of nodes."""
    starts = np.sort(np.floor(low / step - _OFFSET), axis=0)
    stops = np.sort(np.ceil(high / step - _OFFSET), axis=0) + 1
    breaks = starts[1:] > stops[:-1]
    return [
        (start[np.r_[True, is_break]], stop[np.r_[is_break, True]])
        for start, stop, is_break in zip(starts.T, stops.T, breaks.T, strict=True)
    ]


def masses(law: Law, lattice: Lattice) -> tuple[np.ndarray, float]:
    """The law on the lattice, and how far the noise of any draws may have moved it."""
    is_plain = (law.kind <= Kind.BOX) & (law.form < 0)
    is_smooth = ~is_plain & (law.kind == Kind.GAUSSIAN) & is_resolved(law, lattice.step)
    total, noise = np.zeros(lattice.shape), 0.0
    for shape, part in law.take(is_plain).by_shape():
        for start in range(0, len(part), 512):
            total += _separable(shape, part.take(slice(start, start + 512)), lattice)
    if is_smooth.any():
        total += _by_density(law.take(is_smooth), lattice)
    if len(rest := law.take(~is_plain & ~is_smooth)):
        drawn, noise = _by_draws(rest, lattice)
        total += drawn
    return total / total.sum(), noise


def is_resolved(law: Law, step: float) -> np.ndarray:
    """(K,): whether each component is wide enough, in every direction, for this step."""
    thinness = np.append(np.linalg.eigvalsh(law.correlations)[:, 0], 1.0)[law.form]
    return law.std.min(axis=1) ** 2 * thinness >= (_RESOLVED * step) ** 2


def _separable(shape: Shape, law: Law, lattice: Lattice) -> np.ndarray:
    """The shares are second differences of E max(X − x, 0), one coordinate at a time."""
    shares, step = [], lattice.step
    for axis, mean, std in zip(lattice.axes, law.mean.T[..., None], law.std.T[..., None], strict=True):
        # Across a break in the axis the neighbours are not the next nodes, so list them all.
        number = np.round((axis - axis[0]) / step)
        around = np.unique(number + np.array([[-1], [0], [1]]))
        at = np.searchsorted(around, number)
        gap = np.abs(axis[0] + around * step - mean)
        excess = shape.excess(gap / std) * std
        share = excess[:, at - 1] - 2 * excess[:, at] + excess[:, at + 1]
        share += np.maximum(step - gap[:, at], 0)
        share[share < 1e-30 * step] = 0  # products of tiny numbers are slow
        shares.append(share / share.sum(axis=1, keepdims=True))
    rows = shares[0] * law.weights[:, None]
    for share in shares[1:-1]:
        rows = (rows[:, :, None] * share[:, None]).reshape(len(law), -1)
    return (rows.T @ shares[-1]).reshape(lattice.shape)


def _by_density(law: Law, lattice: Lattice) -> np.ndarray:
    cov = law.own_covariances() + np.eye(law.dimension) * lattice.step**2 / 6
    cov = cov[0] if (cov == cov[0]).all() else cov
    mixture = Mixture.gaussian(law.mean, cov=cov, weights=law.weights)
    density = np.exp(mixture.log_prob(lattice.points(np.arange(math.prod(lattice.shape)))))
    return density.reshape(lattice.shape) * (law.weights.sum() / density.sum())


def _by_draws(law: Law, lattice: Lattice) -> tuple[np.ndarray, float]:
    """Each component takes its own run of one Sobol net."""
    from scipy.stats import qmc

    d, total = law.dimension, np.zeros(math.prod(lattice.shape))
    each = 2 ** max(5, int(math.log2(_DRAWS / len(law))))
    net = qmc.Sobol(d + 2, rng=total.size).random_base2(math.ceil(math.log2(each * len(law))))
    net = net[: each * len(law)].reshape(len(law), each, d + 2) + 2.0**-31
    points = np.empty((len(law), each, d))
    for form, rows in groups(law.form):
        u = _standard_draws(law, form, net[rows])
        points[rows] = law.mean[rows, None] + law.std[rows, None] * (u - u.mean(axis=1)[:, None])
    cells, fractions = [], []
    for axis, x in zip(lattice.axes, points.reshape(-1, d).T, strict=True):
        cells.append(np.clip(np.searchsorted(axis, x) - 1, 0, len(axis) - 2))
        fractions.append(np.clip((x - axis[cells[-1]]) / np.diff(axis)[cells[-1]], 0, 1))
    cell, mass = np.ravel_multi_index(cells, lattice.shape), np.repeat(law.weights / each, each)
    for corner in itertools.product((0, 1), repeat=d):
        share = math.prod(f if up else 1 - f for up, f in zip(corner, fractions, strict=True))
        total += np.bincount(cell + np.ravel_multi_index(corner, lattice.shape), mass * share, total.size)
    spread = np.linalg.norm(law.weights[:, None] * law.std)
    return total.reshape(lattice.shape), float(spread * each ** -(0.5 + 0.5 / d))


def _standard_draws(law: Law, form: int, u: np.ndarray) -> np.ndarray:
    """Draws (..., d) of a form, from uniform numbers (..., d + 2). Of the plain forms, the ball."""
    from scipy.special import ndtri

    d = law.dimension
    if form < 0:
        z = ndtri(u)
        return z[..., :d] / np.linalg.norm(z, axis=-1, keepdims=True) * math.sqrt(d + 2)
    region = law.regions[form]
    if region is None:
        return ndtri(u[..., :d]) @ root(law.correlations[form])
    simplex = np.searchsorted(np.cumsum(region.volumes)[:-1], u[..., 0] * region.volume())
    barycentric = np.diff(np.sort(u[..., 1 : d + 1]), prepend=0, append=1)
    mean, cov = region.moments()
    corners = (region.simplices - mean) / np.sqrt(np.diag(cov))
    return np.einsum("...v,...vd->...d", barycentric, corners[simplex])
