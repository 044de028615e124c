"""Chooses how to find the distance between two laws: the cheapest way that meets the tolerance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from entromix._measures.transport import lower, radial, reduce, upper
from entromix._measures.transport.bracket import ZERO, Bracket, combined
from entromix._measures.transport.law import EPS, Law
from entromix._measures.transport.line import on_line

_BLOCK = 2048  # components a side in one exact plan
_QUICK_BLOCK = 400
_LINE_RTOL = 1e-9  # about as cheap as any other, unless the mixtures are large
_LEAST_EFFORT = 1 / 64


class Request(NamedTuple):
    order: int
    tol: float
    rtol: float
    bounds_only: bool
    effort: float = 1.0  # this problem's part of the work budget

    def is_met(self, found: Bracket) -> bool:
        return found.high < np.inf and found.error <= max(self.tol, self.rtol * found.value)

    def relative(self, size: float) -> float:
        """The tolerance as a part of a distance of at most `size`."""
        return max(self.rtol, self.tol / size) if size else 1.0


def distance(p: Law, q: Law, request: Request) -> Bracket:
    """Take the problem apart where that is exact, and solve what is left."""
    order = request.order
    more, less = reduce.surplus(p, q)
    if not len(more) and not len(less):
        return ZERO
    if p.dimension > 1 and request.is_met(found := _closed_form(p, q, request)):
        return found
    if order == 1 and len(more) and len(less) and len(more) + len(less) < len(p) + len(q):
        mass = (more.weights.sum() + less.weights.sum()) / 2
        rest = request._replace(tol=request.tol / mass)
        found = combined([(mass, distance(more.normalised(), less.normalised(), rest))], 1)
        # The subtraction leaves the rounding of the weights behind.
        return found.widened(_rounding(p, q))
    if p.dimension > 1:
        parts = reduce.factors(p, q)
        kept = sorted(axis for axes, _ in parts for axis in axes)
        if len(parts) == 0 or (order == 2 and len(parts) > 1):
            share = request._replace(tol=request.tol / max(len(parts), 1) ** 0.5)
            return combined([(1.0, distance(*pair, share)) for _, pair in parts], 2)
        if len(kept) < p.dimension:
            return distance(p.marginal(kept).merged(), q.marginal(kept).merged(), request)
        if flat := reduce.flattened(p, q):
            found = distance(flat[0].merged(), flat[1].merged(), request)
            return found.widened(_rounding(p, q))
    if request.effort > _LEAST_EFFORT and (sides := reduce.islands(p, q)):
        half = request._replace(effort=request.effort / 2)
        return combined([(mass, distance(*pair, half)) for mass, pair in sides], order)
    steps = _on_line(p, q, request) if p.dimension == 1 else _in_space(p, q, found, request)
    for found in steps:
        if request.is_met(found):
            break
    return found


def _closed_form(p: Law, q: Law, request: Request) -> Bracket:
    """Bounds that need no solver. They close for translates and, for W2, symmetric linear maps."""
    rounding = _rounding(p, q)
    found = Bracket.proven(lower.by_means(p, q), upper.in_order(p, q, request.order), "bounds")
    if request.order == 2 and all(len(law) == 1 and law.is_plain.all() for law in (p, q)):
        found = found.bounded(found.upper, np.inf)  # products are best coupled by their quantiles
    elif request.order == 2 and not request.is_met(found):
        found = found.bounded(lower.by_moments(p, q), np.inf)
    return found.widened(rounding)


def _on_line(p: Law, q: Law, request: Request) -> Iterator[Bracket]:
    rtol, rounding = request.relative(_size(p) + _size(q)), _rounding(p, q)
    rtol = min(rtol, _LINE_RTOL) if len(p) + len(q) < 200 else rtol / 100
    yield (found := on_line(p, q, request.order, rtol).widened(rounding))
    # Rounding in the CDFs hides distances that are tiny beside the spread; not so in the bounds.
    closed = _closed_form(p, q, request)
    yield found.bounded(closed.lower, closed.upper)


def _in_space(p: Law, q: Law, found: Bracket, request: Request) -> Iterator[Bracket]:
    """Ever narrower brackets, the cheapest first."""
    order, rounding = request.order, _rounding(p, q)
    has_lattice = p.dimension <= 3 and not request.bounds_only
    is_sharp = lower.blur(p) + lower.blur(q) < np.linalg.norm(np.sqrt(p.variance())) / 10

    def within(low: float = 0.0, high: float = np.inf) -> Bracket:
        return found.bounded(low - rounding, high + rounding)

    if order == 1 and radial.is_affordable(p) and radial.is_affordable(q):
        yield (found := within(radial.lower(p, q), radial.upper(p, q)))
    block = _QUICK_BLOCK if p.dimension <= 3 and not is_sharp else _BLOCK
    yield (found := within(high=upper.by_components(p, q, order, block)))
    rtol = request.relative(found.upper)
    yield (found := within(low=lower.by_projections(p, q, order, min(rtol, 1e-3) / 10)))
    if lower.blur(p) + lower.blur(q) < 2 * found.error and len(p) * len(q) <= _BLOCK**2:
        yield (found := within(low=lower.by_centres(p, q, order)))
    if has_lattice:
        from entromix._measures.transport.refine import estimates

        for low, value, high in estimates(p, q, order, rtol, request.effort, found.value):
            yield found.narrowed(low - rounding, value, high + rounding, "lattice")


def _rounding(p: Law, q: Law) -> float:
    """How far rounding in the parameters and in their sums can move a distance."""
    return 32 * EPS * (_size(p) + _size(q))


def _size(law: Law) -> float:
    """The root mean square distance from the origin."""
    return float(np.sqrt(law.weights @ (law.mean**2 + law.std**2).sum(axis=1)))
