"""Exact ways to turn a transport problem into smaller ones."""

import math
from dataclasses import replace

import numpy as np

from entromix._measures.transport.law import EPS, NEGLIGIBLE, Law, equal_rows, same_weight, totals
from entromix._measures.transport.shapes import Kind

Pair = tuple[Law, Law]


def surplus(p: Law, q: Law) -> Pair:
    """What each law has beyond the other, component by component. W1 depends on nothing else."""
    first, group = equal_rows(np.vstack([p.labels(), q.labels()]))
    ours, theirs = group[: len(p)], group[len(p) :]
    a, b = np.bincount(ours, p.weights, len(first)), np.bincount(theirs, q.weights, len(first))
    net = np.where(same_weight(a, b), 0.0, a - b)
    return (
        p.take(net[ours] > 0, net[ours][net[ours] > 0]),
        q.take(net[theirs] < 0, -net[theirs][net[theirs] < 0]),
    )


def is_same(p: Law, q: Law) -> bool:
    return len(p) == len(q) and not any(map(len, surplus(p, q)))


def factors(p: Law, q: Law) -> list[tuple[list[int], Pair]]:
    """Sets of coordinates that are independent under both laws, less those with equal marginals."""
    d = p.dimension
    if not (p.has_marginals and q.has_marginals):
        return [(list(range(d)), (p, q))]
    alone = _independent(p) & _independent(q)
    # These may number thousands, but together they are one component of each law.
    single = alone & _constant(p) & _constant(q)
    differs = (p.kind[0] != q.kind[0]) | (p.mean[0] != q.mean[0]) | (p.std[0] != q.std[0])
    sets = np.flatnonzero(alone & ~single)[:, None].tolist()
    sets += [np.flatnonzero(flags).tolist() for flags in (single & differs, ~alone) if flags.any()]
    pairs = ((axes, (p.marginal(axes).merged(), q.marginal(axes).merged())) for axes in sets)
    return [(axes, pair) for axes, pair in pairs if not is_same(*pair)]


def flattened(p: Law, q: Law) -> Pair | None:
    """Under one isotropic Gaussian noise, the laws within the span of their centres."""
    sigma = p.std[0, 0]
    for law in (p, q):
        if (law.kind != Kind.GAUSSIAN).any() or (law.form >= 0).any() or (law.std != sigma).any():
            return None
    centres = np.vstack([p.mean, q.mean]) - p.mean[0]
    if np.linalg.matrix_rank(centres[:: max(1, len(centres) // 16)]) > 3:
        return None  # nothing would be gained, and the axes would be lost
    _, sizes, basis = np.linalg.svd(centres, full_matrices=False)
    rank = max(1, int((sizes > 8 * EPS * sizes[0]).sum()))
    if rank == p.dimension:
        return None
    first, second = (
        replace(law.marginal(list(range(rank))), mean=(law.mean - p.mean[0]) @ basis[:rank].T)
        for law in (p, q)
    )
    return first, second


def islands(p: Law, q: Law) -> list[tuple[float, Pair]]:
    """The two sides, with their masses, of a gap that no mass need cross; or nothing.

    The masses on each side must balance, and the gap be wider than either side.
    """
    low, high = (
        np.vstack(ends) for ends in zip(*(m.extent(NEGLIGIBLE) for m in (p, q)), strict=True)
    )
    for axis in np.argsort(low.min(axis=0) - high.max(axis=0))[:3]:
        order = np.argsort(low[:, axis])
        gaps = low[order[1:], axis] - np.maximum.accumulate(high[order[:-1], axis])
        is_left = low[:, axis] <= low[order[gaps.argmax()], axis]
        if gaps.max() <= 0 or any(
            np.linalg.norm(high[side].max(axis=0) - low[side].min(axis=0)) > gaps.max()
            for side in (is_left, ~is_left)
        ):
            continue
        sides = [(p.take(side[: len(p)]), q.take(side[len(p) :])) for side in (is_left, ~is_left)]
        masses = np.array([[math.fsum(law.weights) for law in side] for side in sides])
        if same_weight(*masses.T).all():
            return [
                (mass, (a.normalised(), b.normalised()))
                for mass, (a, b) in zip(masses[:, 0], sides, strict=True)
            ]
    return []


def _constant(law: Law) -> np.ndarray:
    """(d,): whether all components have the same mean and deviation."""
    return ((law.mean == law.mean[0]) & (law.std == law.std[0])).all(axis=0)


def _independent(law: Law) -> np.ndarray:
    """(d,): whether the components are all pairings of one coordinate's with the others'."""
    d, kind = law.dimension, law.kind
    free = (
        np.count_nonzero(law.correlations[np.unique(law.form[law.form >= 0])], axis=2) == 1
    ).all(axis=0)
    constant = _constant(law)
    alone = free & constant & (kind == kind[0]).all()
    varying = law.mean[:, ~constant], law.std[:, ~constant]
    for place, axis in enumerate(np.arange(d)[~constant]):
        # In a product, each value of a coordinate recurs equally often.
        repeats = (
            (law.mean[:, axis] == law.mean[0, axis]) & (law.std[:, axis] == law.std[0, axis])
        ).sum()
        if not free[axis] or len(law) % repeats or (repeats == 1 and (~constant).sum() > 1):
            continue
        own = equal_rows(law.marginal([axis]).labels())[1]
        others = (np.delete(columns, place, 1) for columns in varying)
        rest = equal_rows(np.column_stack([kind, law.form, *others]))[1]
        product = totals(own, law.weights)[own] * totals(rest, law.weights)[rest]
        is_complete = (own.max() + 1) * (rest.max() + 1) == len(law)
        alone[axis] = is_complete and same_weight(product, law.weights).all()
    return alone
