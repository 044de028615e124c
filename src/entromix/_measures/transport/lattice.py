"""A law as masses on a lattice. Each point is shared among the corners of its cell.

That keeps every mean, and adds about step²/6 to every variance.
"""

import math

import numpy as np

from entromix._measures.transport.law import Law
from entromix._measures.transport.nodes import Lattice
from entromix._measures.transport.scatter import by_chords, by_draws
from entromix._measures.transport.shapes import Kind, Shape
from entromix._mixture import Mixture

_RESOLVED = 0.6  # the least standard deviation, in steps, that a lattice can portray


def masses(law: Law, lattice: Lattice) -> tuple[np.ndarray, float]:
    """The law on the lattice, and how far the gaps between probes may have moved it."""
    is_plain = law.is_plain
    is_smooth = ~is_plain & (law.kind == Kind.GAUSSIAN) & is_resolved(law, lattice.step)
    total, noise = np.zeros(lattice.shape), 0.0
    for shape, part in law.take(is_plain).by_shape():
        for start in range(0, len(part), 512):
            total += _separable(shape, part.take(slice(start, start + 512)), lattice)
    if is_smooth.any():
        total += _by_density(law.take(is_smooth), lattice)
    is_thin = ~is_plain & (law.kind == Kind.GAUSSIAN) & ~is_smooth
    for chosen, place in ((is_thin, by_draws), (law.kind > Kind.BOX, by_chords)):
        if chosen.any():
            part_masses, part_noise = place(law.take(chosen), lattice)
            total, noise = total + part_masses, noise + part_noise
    return total / total.sum(), noise


def is_resolved(law: Law, step: float) -> np.ndarray:
    """(K,): whether each component is wide enough, in every direction, for this step."""
    thinness = np.append(np.linalg.eigvalsh(law.correlations)[:, 0], 1.0)[law.form]
    return law.std.min(axis=1) ** 2 * thinness >= (_RESOLVED * step) ** 2


def _separable(shape: Shape, law: Law, lattice: Lattice) -> np.ndarray:
    """The shares are second differences of E max(X − x, 0), one coordinate at a time."""
    shares, step = [], lattice.step
    for axis, mean, std in zip(
        lattice.axes, law.mean.T[..., None], law.std.T[..., None], strict=True
    ):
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
