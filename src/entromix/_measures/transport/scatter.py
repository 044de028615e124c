"""Lattice masses for components that do not separate by coordinate, from evenly spread probes."""

import itertools
import math

import numpy as np

from entromix._measures.transport.law import Law, groups
from entromix._measures.transport.lower import root
from entromix._measures.transport.nodes import Lattice

_PROBES = 2**17
_LEAST_PROBES = 2**6  # for each component

Shares = list[tuple[int, np.ndarray]]
"""Along one axis: how far each share lies from a probe's own node, and how large it is."""


def by_chords(law: Law, lattice: Lattice) -> tuple[np.ndarray, float]:
    """Balls and polytopes, as bundles of chords along the last axis; and the noise of that."""
    d = law.dimension
    u = _net(len(law), d - 1)
    across, ends = np.empty(u.shape), np.empty((*u.shape[:2], 2))
    for form, rows in groups(law.form):
        across[rows], ends[rows] = _chords(law, form, u[rows])
    across = law.mean[:, None, :-1] + law.std[:, None, :-1] * across
    length = ends[..., 1] - ends[..., 0]
    density = law.weights * lattice.step / (law.std[:, -1] * length.sum(axis=1))
    hit = length > 0
    density = np.broadcast_to(density[:, None], hit.shape)[hit]
    ends = (law.mean[:, None, -1:] + law.std[:, None, -1:] * ends)[hit]
    places = [_linear(axis, x) for axis, x in zip(lattice.axes, across[hit].T, strict=False)]
    # Along a chord the masses are level, so only their differences at its ends need placing.
    steps = np.zeros((*lattice.shape[:-1], lattice.shape[-1] + 1))
    for sign, end in zip((1, -1), ends.T, strict=True):
        cell, ((_, down), (_, up)) = _linear(lattice.axes[-1], end)
        quadratic = [(0, down**2 / 2), (1, 0.5 + down * up), (2, up**2 / 2)]
        steps += _deposit(steps.shape, [*places, (cell, quadratic)], sign * density)
    total = np.cumsum(steps, axis=-1)[..., :-1]
    total[total < 1e-13 * total.max()] = 0
    return total, _noise(law, hit.sum(axis=1), d - 1, lattice.step)


def by_draws(law: Law, lattice: Lattice) -> tuple[np.ndarray, float]:
    """Correlated Gaussians that are too thin for their density to be read at the nodes."""
    from scipy.special import ndtri

    z = ndtri(_net(len(law), law.dimension))
    points = law.mean[:, None] + (z - z.mean(axis=1)[:, None]) @ root(law.own_covariances())
    places = list(map(_linear, lattice.axes, points.reshape(-1, law.dimension).T))
    each = z.shape[1]
    total = _deposit(lattice.shape, places, np.repeat(law.weights / each, each))
    return total, _noise(law, np.full(len(law), each), law.dimension, lattice.step)


def _net(components: int, d: int) -> np.ndarray:
    """(K, n, d): each component has its own run of one Sobol net."""
    from scipy.stats import qmc

    each = max(_LEAST_PROBES, 2 ** int(math.log2(_PROBES / components)))
    net = qmc.Sobol(d, rng=0).random_base2(math.ceil(math.log2(each * components)))
    return net[: each * components].reshape(components, each, d) + 2.0**-31


def _chords(law: Law, form: int, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In standard units, places (..., d − 1) in the shape's bounding box, and the ends there."""
    region = law.regions[form] if form >= 0 else None
    if region is None:
        radius = math.sqrt(law.dimension + 2)
        x = radius * (2 * u - 1)
        return x, np.sqrt(np.maximum(radius**2 - (x * x).sum(axis=-1, keepdims=True), 0)) * [-1, 1]
    mean, cov = region.moments()
    std = np.sqrt(np.diag(cov))
    corners, normals = (region.vertices - mean) / std, region.A * std
    x = corners.min(axis=0)[:-1] + np.ptp(corners, axis=0)[:-1] * u
    bottom, top = np.full(u.shape[:-1], -np.inf), np.full(u.shape[:-1], np.inf)
    for normal, offset in zip(normals, region.b - region.A @ mean, strict=True):
        room = offset - x @ normal[:-1]
        if normal[-1] < 0:
            bottom = np.maximum(bottom, room / normal[-1])
        else:
            top = np.minimum(top, room / max(normal[-1], 1e-100 * np.abs(normal).max()))
    return x, np.stack([bottom, np.maximum(top, bottom)], axis=-1)


def _linear(axis: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, Shares]:
    cell = np.clip(np.searchsorted(axis, x) - 1, 0, len(axis) - 2)
    up = np.clip((x - axis[cell]) / np.diff(axis)[cell], 0, 1)
    return cell, [(0, 1 - up), (1, up)]


def _deposit(
    shape: tuple[int, ...], places: list[tuple[np.ndarray, Shares]], mass: np.ndarray
) -> np.ndarray:
    cells, shares = zip(*places, strict=True)
    cell, total = np.ravel_multi_index(cells, shape), np.zeros(math.prod(shape))
    for corner in itertools.product(*shares):
        moves, parts = zip(*corner, strict=True)
        total += np.bincount(
            cell + np.ravel_multi_index(moves, shape), mass * math.prod(parts), total.size
        )
    return total.reshape(shape)


def _noise(law: Law, probes: np.ndarray, d: int, step: float) -> float:
    """How far the gaps between probes may move a distance. A wide cell averages them out."""
    size = np.linalg.norm(law.std, axis=1)
    gap = size * probes ** (-1 / d)
    local = law.weights @ (gap * np.minimum(1, gap / step))
    return float(local + np.linalg.norm(law.weights * size * probes ** -(0.5 + 0.5 / d)))
