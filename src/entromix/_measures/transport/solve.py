"""Chooses how to find the distance between two laws: the cheapest way that meets the tolerance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix._measures.transport import lower, reduce, upper
from entromix._measures.transport.bracket import ZERO, Bracket, combined
from entromix._measures.transport.law import EPS, Law
from entromix._measures.transport.line import on_line

_BLOCK = 2048  # components a side in one exact plan
_QUICK_BLOCK = 400
_LINE_RTOL = 1e-9  # about as cheap as any other, unless the mixtures are large
_MOST_SPLITS = 4


class Request(NamedTuple):
    order: int
    tol: float
    rtol: float
    bounds_only: bool

    def is_met(self, found: Bracket) -> bool:
        return found.high < np.inf and found.error <= max(self.tol, self.rtol * found.value)

    def relative(self, size: float) -> float:
        """The tolerance as a part of a distance of at most `size`."""
        return max(self.rtol, self.tol / size) if size else 1.0


def distance(p: Law, q: Law, request: Request, splits: int = _MOST_SPLITS) -> Bracket:
    """Take the problem apart where that is exact, and solve what is left."""
    order = request.order
    more, less = reduce.surplus(p, q)
    if not len(more) and not len(less):
        return ZERO
    if order == 1 and len(more) and len(less) and len(more) + len(less) < len(p) + len(q):
        mass = (more.weights.sum() + less.weights.sum()) / 2
        rest = request._replace(tol=request.tol / mass)
        found = combined([(mass, distance(more.normalised(), less.normalised(), rest, splits))], 1)
        # The subtraction leaves the rounding of the weights behind.
        return found.widened(8 * EPS * (_size(p) + _size(q)))
    if p.dimension > 1:
        parts = reduce.factors(p, q)
        kept = sorted(axis for axes, _ in parts for axis in axes)
        if len(parts) == 0 or (order == 2 and len(parts) > 1):
            share = request._replace(tol=request.tol / max(len(parts), 1) ** 0.5)
            return combined([(1.0, distance(*pair, share, splits)) for _, pair in parts], 2)
        if len(kept) < p.dimension:
            return distance(p.marginal(kept).merged(), q.marginal(kept).merged(), request, splits)
        if flat := reduce.flattened(p, q):
            found = distance(flat[0].merged(), flat[1].merged(), request, splits)
            return found.widened(16 * EPS * (_size(p) + _size(q)))
    if splits and (sides := reduce.islands(p, q)):
        return combined([(w, distance(*pair, request, splits - 1)) for w, pair in sides], order)
    for found in _improvements(p, q, request):
        if request.is_met(found):
            break
    return found


def _improvements(p: Law, q: Law, request: Request) -> Iterator[Bracket]:
    """Ever narrower brackets, the cheapest first."""
    order, d = request.order, p.dimension
    origin = p.mean[p.weights.argmax()]
    rounding = 8 * EPS * (_size(p) + _size(q))
    p, q = replace(p, mean=p.mean - origin), replace(q, mean=q.mean - origin)
    found = Bracket.proven(0.0, np.inf, "bounds")
    if d == 1:
        rtol = request.relative(_size(p) + _size(q))
        rtol = min(rtol, _LINE_RTOL) if len(p) + len(q) < 200 else rtol / 100
        yield (found := on_line(p, q, order, rtol).widened(rounding))

    def within(low: float = 0.0, high: float = np.inf) -> Bracket:
        return found.bounded(low - rounding, high + rounding)

    yield (found := within(lower.by_moments(p, q, order), upper.in_order(p, q, order)))
    block = _BLOCK if d > 3 else _QUICK_BLOCK
    yield (found := within(high=upper.by_components(p, q, order, block)))
    if d == 1:
        return
    rtol = request.relative(found.upper)
    yield (found := within(low=lower.by_projections(p, q, order, min(rtol, 1e-3) / 10)))
    if lower.blur(p) + lower.blur(q) < found.error and len(p) * len(q) <= _BLOCK**2:
        best = upper.by_components(p, q, order, _BLOCK)
        yield (found := within(lower.by_centres(p, q, order), best))
    if d <= 3 and not request.bounds_only:
        from entromix._measures.transport.refine import estimates

        for low, high in estimates(p, q, order, rtol):
            yield found.narrowed(low, high, "lattice")


def _size(law: Law) -> float:
    """The root mean square distance from the origin."""
    return float(np.sqrt(law.weights @ (law.mean**2 + law.std**2).sum(axis=1)))
