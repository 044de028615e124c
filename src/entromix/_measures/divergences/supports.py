"""Whether p has mass where q has none. No draw need hit such a gap, so parameters decide."""

from enum import IntEnum
from typing import Any

import numpy as np

from entromix import _pairs
from entromix._families import Ball, Box, Custom, Gaussian, Laplace, LocationScale, Polytopes
from entromix._kernels import Points, worth_compiling
from entromix._measures.divergences import solids
from entromix._measures.divergences.integrands import NOWHERE
from entromix._measures.divergences.pair import Pair
from entromix._measures.pairwise import has_squarable_scales
from entromix._mixture.evaluate import sample
from entromix._mixture.stacked import Stacked
from entromix._pairs.sets import hull

UNBOUNDED = (Gaussian, Laplace)
BOUNDED = (Box, Ball, Polytopes)
OUTSIDE = "p has mass outside the support of q"

_TILE_ELEMENTS = 2**20
_MOST_COMPARISONS = 2**30
_WITNESSES = 2048
_FARTHEST = 1e13


class Verdict(IntEnum):
    """On a divergence, from best to worst."""

    FINITE = 0
    UNDECIDED = 1
    INFINITE = 2


_FROM_COVER = {True: Verdict.FINITE, None: Verdict.UNDECIDED, False: Verdict.INFINITE}


def holds(m: Stacked, kinds: Any) -> np.ndarray:
    """Whether each component is of one of these families and has some weight, (B, K)."""
    is_kind = m.gather(lambda stack: np.full(stack.size, isinstance(stack, kinds)))
    return is_kind & (m.log_masses > -np.inf)


def compare_supports(pair: Pair) -> np.ndarray:
    """The `Verdict` on KL(p‖q) for each mixture, (B,)."""
    p, q = pair.p, pair.q
    is_everywhere = holds(q, UNBOUNDED).any(axis=1)
    p_is_known, q_is_known = (
        ~(holds(m, Custom) & ~holds(m, Polytopes)).any(axis=1) for m in (p, q)
    )
    _require_reach(pair.entries(is_everywhere & p_is_known))
    verdict = np.where(is_everywhere & p_is_known, Verdict.FINITE, Verdict.UNDECIDED)
    verdict[holds(p, UNBOUNDED).any(axis=1) & q_is_known & ~is_everywhere] = Verdict.INFINITE
    if (verdict == Verdict.UNDECIDED).any():
        verdict[pair.matching.log_ratio() < np.inf] = Verdict.FINITE
    if (doubtful := (verdict == Verdict.UNDECIDED) & ~is_everywhere).any():
        verdict[doubtful] = _by_witness(pair.entries(doubtful))
    if (doubtful := (verdict == Verdict.UNDECIDED) & p_is_known & q_is_known).any():
        verdict[doubtful] = _by_geometry(pair.entries(doubtful))
    return verdict


def _require_reach(pair: Pair) -> None:
    """Refuse a pair for which ln q is finite, but too low to be told from −∞."""
    p, q = pair.p, pair.q
    stacks: list[Any] = [s for s in (*p.stacks, *q.stacks) if isinstance(s, LocationScale)]
    if not pair.count or not all(map(has_squarable_scales, (p, q))):
        return
    extent = max(np.abs(s.loc).max() + np.abs(s.scale).max() for s in stacks)
    widths = (np.diagonal(s.scale, 0, -2, -1) if s.is_correlated else s.scale for s in stacks)
    if extent / _FARTHEST < min(width.min() for width in widths):
        return
    with np.errstate(over="ignore", invalid="ignore"):
        rows = _pairs.log_row_sums(_pairs.expected_log, p.stacks, q.stacks, q.log_masses)
    if (~(rows > -(_FARTHEST**2)) & (p.masses > 0)).any():
        raise ValueError(
            f"p has a component over {_FARTHEST:g} of q's scales away from all of q, which is "
            "beyond the reach of floats. Check the units, or use js, tv or wasserstein."
        )


def probed(law: Stacked, mixtures: tuple[Stacked, ...], draws: int) -> list[np.ndarray]:
    """The log density (B, n) of each of `mixtures` at a few fixed draws from each `law`."""
    count = len(law.masses)
    x = sample(law, max(32, draws // count), np.random.default_rng(0))
    points = Points(np.zeros_like(x[:, 0]), x.mT, np.arange(count))
    compiled = worth_compiling(x.size * law.size / 10)
    with np.errstate(over="ignore"):
        return [m.density(accuracy=1e-9, compiled=compiled).log_total(points) for m in mixtures]


def _by_witness(pair: Pair) -> np.ndarray:
    """A draw from p at which q vanishes settles it."""
    log_p, log_q = probed(pair.p, (pair.p, pair.q), _WITNESSES)
    is_outside = ((log_q < NOWHERE) & (log_p > NOWHERE)).any(axis=1)
    return np.where(is_outside, Verdict.INFINITE, Verdict.UNDECIDED)


def _by_geometry(pair: Pair) -> np.ndarray:
    """For bounded sets on both sides."""
    p, q = pair.p, pair.q
    # On a line, every set fills its bounding box.
    boxes = BOUNDED if p.dimension == 1 else Box
    loose = holds(p, BOUNDED)
    if (holds(p, BOUNDED) != holds(p, boxes)).any() or (holds(q, BOUNDED) != holds(q, boxes)).any():
        loose &= (
            _pairs.log_row_sums(_pairs.expected_log, p.stacks, q.stacks, q.log_masses) < NOWHERE
        )
    verdict = np.minimum(_box_cover(p, loose, q, holds(q, boxes)), Verdict.UNDECIDED)
    if (doubtful := verdict == Verdict.UNDECIDED).any():
        rest = pair.entries(doubtful)
        outer = _box_cover(rest.p, holds(rest.p, boxes), rest.q, holds(rest.q, BOUNDED))
        verdict[doubtful] = np.maximum(outer, Verdict.UNDECIDED)
    if any(isinstance(stack, Ball | Polytopes) for stack in (*p.stacks, *q.stacks)):
        for entry in np.flatnonzero(verdict == Verdict.UNDECIDED).tolist():
            inner = solids.listed(p, loose[entry], entry)
            covered = solids.is_covered(inner, solids.listed(q, holds(q, BOUNDED)[entry], entry))
            verdict[entry] = _FROM_COVER[covered]
    return verdict


def _corners(m: Stacked) -> np.ndarray:
    """The bounding boxes (2, B, K, d). Those of unbounded families mean nothing."""

    def corners(stack: Any) -> np.ndarray:
        if not isinstance(stack, BOUNDED):
            return np.zeros((2, *stack.shape))
        box = hull(stack)
        return np.stack(np.broadcast_arrays(box.loc, box.high))

    return m.gather(corners, axis=2)


def _box_cover(p: Stacked, wanted: np.ndarray, q: Stacked, offered: np.ndarray) -> np.ndarray:
    """Whether the `offered` bounding boxes of q cover the `wanted` ones of p.

    Each piece loses the box that overlaps it most. Only comparisons decide, so this is exact.
    """
    verdict, covers = np.full(len(wanted), Verdict.FINITE), _corners(q)
    pending = [(np.nonzero(wanted)[0], *_corners(p)[:, wanted])]
    cost = q.size * q.dimension
    step, budget = max(1, _TILE_ELEMENTS // cost), _MOST_COMPARISONS + 64 * cost * len(wanted)
    while pending:
        whole = pending.pop()
        if len(whole[0]) > step:
            pending.append(tuple(x[step:] for x in whole))
        entry, low, high = (x[:step][verdict[whole[0][:step]] == Verdict.FINITE] for x in whole)
        budget -= len(entry) * cost + 2**16
        if budget < 0:
            verdict[entry] = Verdict.UNDECIDED
        if budget < 0 or not len(entry):
            continue
        near = covers if len(wanted) == 1 else covers[:, entry]
        start, stop = np.maximum(low[:, None], near[0]), np.minimum(high[:, None], near[1])
        meets = (start < stop).all(axis=-1) & offered[entry]
        verdict[entry[~meets.any(axis=1)]] = Verdict.INFINITE
        share = ((stop - start) / (high - low)[:, None]).clip(0, 1).prod(axis=-1)
        best = np.arange(len(entry)), np.where(meets, share, -1).argmax(axis=1)
        pending.append(_remainders(entry, low, high, start[best], stop[best]))
    return verdict


def _remainders(
    entry: np.ndarray, low: np.ndarray, high: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The boxes that are left of [low, high] without its part [start, stop]."""
    pieces, axes = [], np.arange(low.shape[1])
    for axis in axes:
        bottom, top = np.where(axes < axis, start, low), np.where(axes < axis, stop, high)
        below = bottom, np.where(axes == axis, start, top)
        above = np.where(axes == axis, stop, bottom), top
        for lower, upper in (below, above):
            is_solid = (lower < upper).all(axis=1)
            pieces.append((entry[is_solid], lower[is_solid], upper[is_solid]))
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))
