"""Exact sums for boxes: the density is constant wherever the same boxes overlap."""

import numpy as np

from entromix._arrays import safe_log
from entromix._families import Box
from entromix._integration.problem import Expectation, Integral, Probe
from entromix._integration.quadrature import weighted_integrand
from entromix._kernels import Points


def sum_cells(problem: Expectation, cycles: float) -> Integral | None:
    """The exact result for one mixture of boxes, unless it would take more than `cycles`."""
    stacks = [stack for m in problem.mixtures for stack in m.stacks]
    boxes = [stack.unshared() for stack in stacks if isinstance(stack, Box)]
    if problem.count > 1 or len(boxes) < len(stacks):
        return None
    low, high = (np.concatenate([getattr(box, end)[0] for box in boxes]) for end in ("loc", "high"))
    # On a line the cells are quadrature's panels, and many of them go faster through its kernel.
    cells = overlap_cells(low, high, min(cycles, 3e8) if low.shape[1] == 1 else cycles)
    if cells is None:
        return None
    members, log_volume = cells
    ends = np.cumsum([m.size for m in problem.mixtures])[:-1]
    log_densities = []
    for terms, inside in zip(problem.terms, np.split(members, ends, axis=1), strict=True):
        heights = np.concatenate([stack.log_height[0] for stack in terms])
        log_densities.append(np.logaddexp.reduce(np.where(inside, heights, -np.inf), axis=1)[None])
    nowhere = Points(np.zeros((1, 0)), np.zeros((1, 0, len(members))), np.zeros(1, np.intp))
    probe = Probe(nowhere, ())
    probe.log_law, probe.log_others = log_densities[0], tuple(log_densities[1:])
    values = weighted_integrand(problem, probe, probe.log_law + log_volume)
    size = np.abs(log_volume).max() + low.shape[1]
    error = 4 * np.finfo(float).eps * size * (1 + np.abs(values).sum(axis=-1))
    return Integral(values.sum(axis=-1), error, "exact", 3e5 * low.shape[1] + 30 * members.size)


def overlap_cells(
    low: np.ndarray, high: np.ndarray, cycles: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each set of boxes that alone covers some volume, as flags (n, K), and the log volumes (n,).

    Sets are refined one coordinate at a time, and merged when equal, so there are at most 2^K.
    """
    k, d = low.shape
    sets, log_volume = np.packbits(np.ones((1, k), bool), axis=1), np.zeros(1)
    for axis in range(d):
        edges = np.unique([low[:, axis], high[:, axis]])
        cycles -= len(sets) * len(edges) * (600 + 80 * k)
        if cycles < 0:
            return None
        covers = np.packbits(
            (low[:, axis] <= edges[:-1, None]) & (edges[1:, None] <= high[:, axis]), axis=1
        )
        sets = (sets[:, None] & covers).reshape(-1, sets.shape[1])
        log_volume = (log_volume[:, None] + safe_log(np.diff(edges))).ravel()
        covered = sets.any(axis=1)
        sets, log_volume = sets[covered], log_volume[covered]
        order = np.lexsort(sets.T)
        sets = sets[order]
        starts = np.flatnonzero(np.r_[True, (sets[1:] != sets[:-1]).any(axis=1)])
        sets, log_volume = sets[starts], np.logaddexp.reduceat(log_volume[order], starts)
    return np.unpackbits(sets, axis=1, count=k).astype(bool), log_volume
