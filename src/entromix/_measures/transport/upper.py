"""Upper bounds in any dimension: a plan between components, and a coupling within each pair."""

import math

import numpy as np

from entromix._measures.transport.law import EPS, Law, equal_rows
from entromix._measures.transport.lower import bures, root, root_rounding
from entromix._measures.transport.shapes import Kind
from entromix._measures.transport.simplex import optimal_plan

_MATRIX_WORK = 2e8  # Σ d³ over the matrices that one step may decompose; each costs at least 1,000
_POLYTOPE_SLACK = 2e-10  # in standard deviations: shapes this close share a form

# The correlation of two shapes that are coupled by their quantiles, rounded down. Balls and
# polytopes are drawn independently of any other form.
_CORRELATION = np.zeros((len(Kind), len(Kind)))
_CORRELATION[Kind.GAUSSIAN, Kind.LAPLACE] = 0.981344
_CORRELATION[Kind.GAUSSIAN, Kind.BOX] = math.sqrt(3 / math.pi)
_CORRELATION[Kind.LAPLACE, Kind.BOX] = 0.75 * math.sqrt(1.5)
_CORRELATION += _CORRELATION.T + np.diag([1.0, 1, 1, 1, 0])


def in_order(p: Law, q: Law, order: int) -> float:
    """The cost of sending each component to its namesake, if their weights allow it."""
    if len(p) != len(q):
        return math.inf
    index = np.arange(len(p))
    return _cost(p, q, index, index, np.minimum(p.weights, q.weights), order) ** (1 / order)


def by_components(p: Law, q: Law, order: int, block: int) -> float:
    """The cost of the best plan, within blocks of at most `block` components a side."""
    return _in_blocks(p, q, order, block) ** (1 / order)


def _in_blocks(p: Law, q: Law, order: int, block: int) -> float:
    if len(p) * len(q) <= block**2:
        plan = optimal_plan(p.weights, q.weights, _table(p, q) ** (order / 2))
        return _cost(p, q, plan.source, plan.target, plan.mass, order)
    axis = int(np.argmax(p.normalised().variance() + q.normalised().variance()))
    larger = max(p, q, key=len)
    weights = larger.weights[np.argsort(larger.mean[:, axis], kind="stable")]
    share = np.clip(weights[: len(larger) // 2].sum() / weights.sum(), 1e-3, 1 - 1e-3)
    halves = zip(_cut(p, axis, share), _cut(q, axis, share), strict=True)
    return sum(_in_blocks(a, b, order, block) for a, b in halves)


def _cut(law: Law, axis: int, share: float) -> list[Law]:
    """The lowest `share` of the mass along an axis, and the rest."""
    order = np.argsort(law.mean[:, axis], kind="stable")
    weights = law.weights[order]
    below = np.clip(share * weights.sum() - (np.cumsum(weights) - weights), 0, weights)
    return [law.take(order[part > 0], part[part > 0]) for part in (below, weights - below)]


def _cost(
    p: Law, q: Law, source: np.ndarray, target: np.ndarray, mass: np.ndarray, order: int
) -> float:
    """The cost of a plan, with whatever mass it leaves behind sent the longest way."""
    each = _coupled(p.take(source), q.take(target))
    stray = sum(
        np.abs(np.bincount(index, mass, len(law)) - law.weights).sum()
        for index, law in ((source, p), (target, q))
    )
    centres = np.vstack([p.mean, q.mean])
    longest = np.linalg.norm(np.ptp(centres, axis=0) + p.std.max(axis=0) + q.std.max(axis=0))
    stray = 0.0 if stray <= 4 * EPS * mass.sum() and (source == target).all() else stray
    return float(mass @ each**order + stray * longest**order)


def _coupled(a: Law, b: Law) -> np.ndarray:
    """An upper bound on W2 between each component of a and the same row of b."""
    is_alike = (a.kind == b.kind) & (a.form == b.form)
    is_plain = (a.form < 0) & (b.form < 0)
    correlation = np.where(is_alike, 1.0, _CORRELATION[a.kind, b.kind] * is_plain)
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
    correlation = _CORRELATION[a.kind, b.kind]
    return np.sqrt(correlation * nearest**2 + (1 - correlation) * total)


def _table(p: Law, q: Law) -> np.ndarray:
    """Squared costs that steer the plan. They need be no more than close."""
    from scipy.spatial.distance import cdist

    is_alike = (p.kind[:, None] == q.kind) & (p.form[:, None] == q.form)
    correlation = np.where(is_alike, 1.0, _CORRELATION[p.kind][:, q.kind])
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
