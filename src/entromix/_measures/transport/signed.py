"""W1 on a lattice. Only p − q matters, so its two signs are gathered into cells and matched."""

import numpy as np

from entromix._measures.transport.nodes import Lattice
from entromix._measures.transport.simplex import optimal_plan

_IGNORED = 1e-6  # of the mass that must move


def w1(a: np.ndarray, b: np.ndarray, lattices: list[Lattice], cells: int) -> float:
    """The distance between masses a and b, in this many cells each. On one lattice they cancel."""
    from scipy.spatial.distance import cdist

    if lattices[0] is lattices[1]:
        a, b = a - b, b - a
    if min(a.max(), b.max()) <= 0:
        return 0.0
    (supply, x), (demand, y) = (
        _gather(*_heavy_nodes(mass.ravel(), lattice), cells)
        for mass, lattice in zip((a, b), lattices, strict=True)
    )
    cost = cdist(x, y)
    plan = optimal_plan(supply, demand, cost)
    return float(plan.mass @ cost[plan.source, plan.target])


def _heavy_nodes(mass: np.ndarray, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """The masses and places of the nodes that hold nearly all of the positive mass."""
    size = np.sort(mass[mass > 0])
    index = np.flatnonzero(mass >= size[np.searchsorted(np.cumsum(size), _IGNORED * size.sum())])
    return mass[index], lattice.points(index)


def _gather(mass: np.ndarray, points: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Masses and centroids of cells, made by halving those with the most scatter."""
    x, cell, count = np.ascontiguousarray(points.T), np.zeros(len(mass), dtype=np.intp), 1
    every, moments = np.arange(len(mass)), mass * x
    while True:
        total = np.bincount(cell, mass, count)
        centre = np.array([np.bincount(cell, row, count) for row in moments]) / total
        gap = x - centre.take(cell, axis=1)
        scatter = np.array([np.bincount(cell, mass * row * row, count) for row in gap])
        is_above = gap[scatter.argmax(axis=0)[cell], every] > 0
        above = np.bincount(cell, is_above, count)
        score = scatter.sum(axis=0) * ((above > 0) & (above < np.bincount(cell)))
        worst = np.argsort(-score)[: min(cells - count, max(1, 2 * count // 3))]
        worst = worst[score[worst] > 0]
        if not len(worst):
            return total, centre.T
        renamed = np.arange(count)
        renamed[worst] = count + np.arange(len(worst))
        cell, count = np.where(is_above, renamed[cell], cell), count + len(worst)
