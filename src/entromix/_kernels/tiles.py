"""The compiled tile loop: scores for a chunk of terms, then one of several reductions.

Points lie across SIMD lanes and terms are taken four at a time, so every sum stays in a register.
Scores are base-2 logarithms. Arrays are contiguous and addressed by flat index. `form` is a
constant in each compiled loop, so the branches on it cost nothing.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from entromix._kernels.lanes import (
    LANE_BYTES,
    Vector,
    any_above,
    clamp_exponent,
    exp2,
    jit,
    load,
    log_indicator,
    magnitude,
    maximum,
    spread,
    store,
)

# How a score follows from the point x. LINEAR is SPHERE plus |x|², at half the arithmetic.
SPHERE, LINEAR, DIAGONAL, TRIANGULAR, LAPLACE, BOX, BALL = range(7)
SUMS, POSTERIORS = range(2)

BLOCK = 4  # terms whose sums share the registers
CHUNK = 64  # terms scored, and pruned, together
TILE = 256  # points that reuse a chunk while it is in cache

_inline = register_jitable(forceinline=True, _nrt=False)


class Packed(NamedTuple):
    """B · K terms, with the parameters of each block of four interleaved."""

    size: int  # K, a multiple of BLOCK
    height: np.ndarray
    loc: np.ndarray
    gain: np.ndarray
    hulls: np.ndarray  # per chunk: greatest height, lower corner, upper corner; or empty


@_inline
def _step(form: int, total: Vector, x: Vector, loc: Any, gain: Any, at: int) -> Vector:
    """Add one coordinate to one term's running score."""
    if form == LINEAR:
        return total + x * spread(loc, at)
    gap = x - spread(loc, at)
    if form == SPHERE:
        return total - gap * gap
    if form == LAPLACE:
        return total - magnitude(gap) * spread(gain, at)
    u = gap * spread(gain, at)
    if form == BOX:
        return maximum(total, magnitude(u - 0.5))
    return total + u * u if form == BALL else total - u * u


@_inline
def _score_chunk(
    form: int, terms: Packed, first: int, last: int, x: Any, x_at: int, d: int, out: Any
) -> Vector:
    """Store the scores of terms `first` to `last` at one group of points; return the greatest."""
    height, loc, gain = terms.height, terms.loc, terms.gain
    width = LANE_BYTES // x.itemsize
    zero = load(x, x_at) * 0
    top = zero - np.inf
    is_set = form in (BOX, BALL)
    edge = (0.5 if form == BOX else 1.0) + np.finfo(x.dtype).eps
    for j in range(first, last, BLOCK):
        h0, h1 = spread(height, j), spread(height, j + 1)
        h2, h3 = spread(height, j + 2), spread(height, j + 3)
        s0, s1, s2, s3 = (zero, zero, zero, zero) if is_set else (h0, h1, h2, h3)
        cell = j * (d * (d + 1) // 2)
        for k in range(d):
            at = j * d + k * BLOCK
            if form == TRIANGULAR:
                u0, u1 = spread(loc, at), spread(loc, at + 1)
                u2, u3 = spread(loc, at + 2), spread(loc, at + 3)
                for column in range(k + 1):
                    v = load(x, x_at + column * width)
                    u0, u1 = u0 - v * spread(gain, cell), u1 - v * spread(gain, cell + 1)
                    u2, u3 = u2 - v * spread(gain, cell + 2), u3 - v * spread(gain, cell + 3)
                    cell += BLOCK
                s0, s1, s2, s3 = s0 - u0 * u0, s1 - u1 * u1, s2 - u2 * u2, s3 - u3 * u3
            else:
                v = load(x, x_at + k * width)
                s0, s1 = _step(form, s0, v, loc, gain, at), _step(form, s1, v, loc, gain, at + 1)
                s2 = _step(form, s2, v, loc, gain, at + 2)
                s3 = _step(form, s3, v, loc, gain, at + 3)
        if is_set:
            s0, s1 = h0 + log_indicator(s0, edge), h1 + log_indicator(s1, edge)
            s2, s3 = h2 + log_indicator(s2, edge), h3 + log_indicator(s3, edge)
        at = (j - first) * width
        store(out, at, s0)
        store(out, at + width, s1)
        store(out, at + 2 * width, s2)
        store(out, at + 3 * width, s3)
        top = maximum(top, maximum(maximum(s0, s1), maximum(s2, s3)))
    return top


@_inline
def _ceiling(form: int, hulls: Any, chunk: int, x: Any, x_at: int, d: int) -> Vector:
    """No term of this chunk scores higher at these points."""
    at = chunk * (2 * d + 1)
    ceiling = spread(hulls, at)
    for k in range(d):
        v = load(x, x_at + k * (LANE_BYTES // x.itemsize))
        gap = maximum(maximum(spread(hulls, at + 1 + k) - v, v - spread(hulls, at + 1 + d + k)), 0)
        ceiling = ceiling + (v * v - gap * gap) if form == LINEAR else ceiling - gap * gap
    return ceiling


@_inline
def _leave_out(scores: Any, count: int, greatest: Vector, skip: Any, at: int, first: int) -> Vector:
    """Erase the scores of skipped terms; return the greatest that is left."""
    width, is_changed = LANE_BYTES // scores.itemsize, False
    for lane in range(width):
        if np.uint64(skip[at + lane] - first) < np.uint64(count):
            scores[(skip[at + lane] - first) * width + lane] = -np.inf
            is_changed = True
    if is_changed:
        greatest = load(scores, 0)
        for j in range(1, count):
            greatest = maximum(greatest, load(scores, j * width))
    return greatest


@_inline
def _add_sums(scores: Any, count: int, greatest: Vector, top: Any, out: Any, at: int) -> None:
    """Fold a chunk into Σ 2^t and Σ t·2^t, where t is a score less the running `top`."""
    width = LANE_BYTES // scores.itemsize
    new_top = maximum(greatest, load(top, at))
    total = moment = new_top * 0
    for j in range(count):
        t = clamp_exponent(load(scores, j * width) - new_top)
        power = exp2(t)
        total, moment = total + power, moment + t * power
    shift = clamp_exponent(load(top, at) - new_top)
    rescale, old_total = exp2(shift), load(out, at)
    store(top, at, new_top)
    store(out, at, total + rescale * old_total)
    store(out, top.size + at, moment + rescale * (load(out, top.size + at) + shift * old_total))


@cache
def tile_loop(form: int) -> Callable[..., None]:
    """The compiled loop for one form.

    `x` is (groups, d, lanes), and `owner` gives each group's sum in the batch. `skip` names a term
    to leave out at each point. `top` holds a score that each point's terms are measured against:
    SUMS raises it as it goes, and POSTERIORS expects the log total. A chunk that stays
    `cutoff` below it is passed over. `out` is (2, points) or (K, points).
    """

    def loop(
        reduction: int,
        terms: Packed,
        x: np.ndarray,
        owner: np.ndarray,
        skip: np.ndarray,
        cutoff: float,
        top: np.ndarray,
        scores: np.ndarray,
        out: np.ndarray,
    ) -> None:
        groups, d, width = x.shape
        chunks = (terms.size + CHUNK - 1) // CHUNK
        start = 0
        while start < groups:
            stop = start + 1
            while stop < groups and (stop - start) * width < TILE and owner[stop] == owner[start]:
                stop += 1
            base = owner[start] * terms.size
            for chunk in range(chunks):
                first = chunk * CHUNK
                count = min(CHUNK, terms.size - first)
                for group in range(start, stop):
                    at = group * width
                    negligible = load(top, at) - cutoff
                    if terms.hulls.size > 0:
                        hull = owner[start] * chunks + chunk
                        if not any_above(
                            _ceiling(form, terms.hulls, hull, x, at * d, d), negligible
                        ):
                            continue
                    greatest = _score_chunk(
                        form, terms, base + first, base + first + count, x, at * d, d, scores
                    )
                    if not any_above(greatest, negligible):
                        continue
                    if reduction == SUMS:
                        greatest = _leave_out(scores, count, greatest, skip, at, first)
                        _add_sums(scores, count, greatest, top, out, at)
                    else:
                        for j in range(count):
                            t = clamp_exponent(load(scores, j * width) - load(top, at))
                            store(out, (first + j) * top.size + at, exp2(t))
            start = stop

    loop.__qualname__ += f"_{form}"  # each form gets its own cache file
    return jit(loop)
