"""Upper bounds in any dimension: a plan between components, and a coupling within each pair."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from entromix._measures.transport.law import Law, equal_rows, same_weight
from entromix._measures.transport.lower import bures, root, root_rounding
from entromix._measures.transport.shapes import Kind
from entromix._measures.transport.simplex import optimal_plan

_MATRIX_WORK = 2e8  # Σ d³ over the matrices that one step may decompose; each costs at least 1,000
_POLYTOPE_SLACK = 2e-10  # in standard deviations: shapes this close share a form


@cache
def _correlations(d: int) -> np.ndarray:
    """E U·V / d for each pair of kinds with uncorrelated coordinates, or a little less.

    Coordinates are coupled by their quantiles, and a ball and a Gaussian by those of their radii.
    Any other pair is drawn independently.
    """
    from scipy.special import gammaincinv

    u = np.arange(4096) / 4096  # both radii rise with u, so this sum is below its integral
    table = np.zeros((len(Kind), len(Kind)))
    table[Kind.GAUSSIAN, Kind.LAPLACE] = 0.9813440816345007
    table[Kind.GAUSSIAN, Kind.BOX] = math.sqrt(3 / math.pi)
    table[Kind.LAPLACE, Kind.BOX] = 0.75 * math.sqrt(1.5)
    table[Kind.GAUSSIAN, Kind.BALL] = (
        np.mean(u ** (1 / d) * np.sqrt(2 * (d + 2) * gammaincinv(d / 2, u))) / d
    )
    return table + table.T + np.diag([kind != Kind.POLYTOPE for kind in Kind])


def pairings(p: Law, q: Law) -> list[tuple[Law, Law]]:
    """The components as listed, and as they lie along a line, wherever their weights then agree."""
    if len(p) != len(q):
        return []
    ranked = (law.take(np.argsort(law.mean @ _slant(p.dimension), kind="stable")) for law in (p, q))
    return [(a, b) for a, b in ((p, q), ranked) if same_weight(a.weights, b.weights).all()]


def in_order(p: Law, q: Law, order: int) -> float:
    """The cost of the best of the `pairings`."""
    costs = (float(a.weights @ coupled(a, b) ** order) for a, b in pairings(p, q))
    return min(costs, default=math.inf) ** (1 / order)


def _slant(d: int) -> np.ndarray:
    """A direction along which the points of a grid do not tie."""
    return 1 / np.sqrt(np.arange(d) + np.pi)


def by_components(p: Law, q: Law, order: int, block: int) -> float:
    """The cost of the best plan within blocks, each of about `block`² pairs of components."""
    whole = (_Share(law, np.arange(len(law)), law.weights) for law in (p, q))
    source, target, mass = map(
        np.concatenate, zip(*_plans(*whole, order=order, block=block), strict=True)
    )
    return _cost(p, q, source, target, mass, order) ** (1 / order)


class _Share(NamedTuple):
    """Part of the mass of some of a law's components."""

    law: Law
    members: np.ndarray
    mass: np.ndarray

    def halves(self, direction: np.ndarray) -> list["_Share"]:
        order = np.argsort(self.law.mean[self.members] @ direction, kind="stable")
        members, mass = self.members[order], self.mass[order]
        below = np.clip(mass.sum() / 2 - (np.cumsum(mass) - mass), 0, mass)
        return [_Share(self.law, members[m > 0], m[m > 0]) for m in (below, mass - below)]


def _plans(*shares: _Share, order: int, block: int) -> Iterator[tuple[np.ndarray, ...]]:
    p, q = (share.law.take(share.members, share.mass) for share in shares)
    if min(len(p), len(q)) == 1 or max(len(p) * len(q) / block, len(p) / 8, len(q) / 8) <= block:
        plan = optimal_plan(p.weights, q.weights, _table(p, q) ** (order / 2))
        yield shares[0].members[plan.source], shares[1].members[plan.target], plan.mass
        return
    # A slight tilt breaks ties in the same way for a law and its translate.
    direction = 1e-4 * _slant(p.dimension)
    direction[np.argmax(p.normalised().variance() + q.normalised().variance())] = 1
    for halves in zip(*(share.halves(direction) for share in shares), strict=True):
        yield from _plans(*halves, order=order, block=block)


def _cost(
    p: Law, q: Law, source: np.ndarray, target: np.ndarray, mass: np.ndarray, order: int
) -> float:
    """The cost of a plan, with whatever mass it leaves behind sent the longest way."""
    each = coupled(p.take(source), q.take(target))
    stray = sum(
        np.abs(np.bincount(index, mass, len(law)) - law.weights).sum()
        for index, law in ((source, p), (target, q))
    )
    centres = np.vstack([p.mean, q.mean])
    longest = np.linalg.norm(np.ptp(centres, axis=0) + p.std.max(axis=0) + q.std.max(axis=0))
    return float(mass @ each**order + stray * longest**order)


def coupled(a: Law, b: Law) -> np.ndarray:
    """An upper bound on W2 between each component of a and the same row of b."""
    is_alike = (a.kind == b.kind) & (a.form == b.form)
    is_plain = (a.form < 0) & (b.form < 0)
    correlation = np.where(is_alike, 1.0, _correlations(a.dimension)[a.kind, b.kind] * is_plain)
    spread = np.sqrt(
        ((a.std - b.std) ** 2 + 2 * (1 - correlation[:, None]) * a.std * b.std).sum(axis=1)
    )
    spread += _POLYTOPE_SLACK * (a.kind == Kind.POLYTOPE) * np.linalg.norm(a.std, axis=1)
    rows = np.flatnonzero(~is_plain & (a.kind <= Kind.BOX) & (b.kind <= Kind.BOX) & (spread > 0))
    if len(rows):
        a_rows, b_rows = a.take(rows), b.take(rows)
        first, group = equal_rows(np.column_stack([_shapes(a_rows), _shapes(b_rows)]))
        if _affordable(len(first) / 16, a.dimension):
            spread[rows] = np.minimum(
                spread[rows], _with_matrices(a_rows.take(first), b_rows.take(first))[group]
            )
    return np.hypot(np.linalg.norm(a.mean - b.mean, axis=1), spread)


def _with_matrices(a: Law, b: Law) -> np.ndarray:
    """Centred components as linear images of coupled noise. Exact for two Gaussians."""
    left, right = root(a.own_covariances()), root(b.own_covariances())
    nearest = bures(left, right) + root_rounding(left) + root_rounding(right)
    total = (a.std**2 + b.std**2).sum(axis=1)
    correlation = _correlations(a.dimension)[a.kind, b.kind]
    return np.sqrt(correlation * nearest**2 + (1 - correlation) * total)


def _table(p: Law, q: Law) -> np.ndarray:
    """Squared costs that steer the plan. They need be no more than close."""
    from scipy.spatial.distance import cdist

    is_alike = (p.kind[:, None] == q.kind) & (p.form[:, None] == q.form)
    correlation = np.where(is_alike, 1.0, _correlations(p.dimension)[p.kind][:, q.kind])
    spread = cdist(p.std, q.std, "sqeuclidean")
    if (p.form >= 0).any() or (q.form >= 0).any():
        (left, rows), (right, columns) = equal_rows(_shapes(p)), equal_rows(_shapes(q))
        if _affordable(len(left) + len(right), p.dimension):
            a, b = root(p.take(left).own_covariances()), root(q.take(right).own_covariances())
            if _affordable(len(left) * len(right) * 8, p.dimension):
                spread = bures(a[:, None], b[None]) ** 2
            else:
                spread = cdist(a.reshape(len(a), -1), b.reshape(len(b), -1), "sqeuclidean")
            spread = spread[rows][:, columns]
    total = (p.std**2).sum(axis=1)[:, None] + (q.std**2).sum(axis=1)
    return cdist(p.mean, q.mean, "sqeuclidean") + correlation * spread + (1 - correlation) * total


def _shapes(law: Law) -> np.ndarray:
    return np.column_stack([law.kind, law.form, law.std])


def _affordable(matrices: float, d: int) -> bool:
    return matrices * (d**3 + 1000) <= _MATRIX_WORK
