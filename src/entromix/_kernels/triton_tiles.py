"""The Triton programs. Each takes one tile of points through all the terms, and stores no pair.

Scores are logarithms to base 2, in tiles of (terms, points). Arrays are contiguous:

    x        (R, D, m)      offsets, or features in the PRODUCT form
    anchor   (R, D)
    height   (B, K)         K is padded with −∞ to a multiple of TERMS
    loc      (B, D, K)      locations, or coefficients in the PRODUCT form
    gain     (B, G, K)      G is D, or D² if CORRELATED; K is 1 if SHARED
    chosen   (R, m)         the points to work on; the results at the others stay as they are
"""

# Triton reads annotations as its own types, so only compile-time constants have them.
# mypy: allow-untyped-defs

import triton
import triton.language as tl

SQUARES = tl.constexpr(0)  # height − |gain · (x − loc)|²
MODULI = tl.constexpr(1)  # height − Σ |gain · (x − loc)|
PRODUCT = tl.constexpr(2)  # height + loc · x, on the tensor cores

_LOWEST = tl.constexpr(-1e38)  # a finite start for the running maximum, so that −∞ − top is −∞
_VANISHING = tl.constexpr(-200.0)  # 2 to this power is 0 in float32
_LN2 = tl.constexpr(0.6931471805599453)


@triton.jit
def _locate(owner, rows, m, POINTS: tl.constexpr, PACKED: tl.constexpr):
    """This tile's rows and columns, which of them exist, and the sum that they belong to.

    A packed tile spans short rows of a single sum. Any other lies within one row.
    """
    tile, lane = tl.program_id(0).to(tl.int64), tl.arange(0, POINTS)[None, :]
    if PACKED:
        point = tile * POINTS + lane
        row, column, exists, entry = point // m % rows, point % m, point // m < rows, 0
    else:
        across = tl.cdiv(m, POINTS)
        row, column = tile // across, tile % across * POINTS + lane
        exists, entry = column < m, tl.load(owner + row)
    return row, column, exists, entry


@triton.jit
def _gap(x, anchor, loc, live, j, c, m, size):
    """Coordinate c of x − loc. The anchor goes first, so distant narrow terms lose no digits."""
    return (tl.load(anchor + c) - tl.load(loc + c * size + j)) + tl.load(x + c * m, live, 0.0)


@triton.jit
def _gain_index(j, k, c, size, D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr):
    element = k * D + c if CORRELATED else k
    return element if SHARED else element * size + j


@triton.jit
def _standard(
    x, anchor, loc, gain, live, j, k, m, size,
    D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr,
):  # fmt: skip
    """Coordinate k of gain · (x − loc)."""
    u = _gap(x, anchor, loc, live, j, k, m, size)
    u *= tl.load(gain + _gain_index(j, k, k, size, D, CORRELATED, SHARED))
    if CORRELATED:
        for c in range(k):
            factor = tl.load(gain + _gain_index(j, k, c, size, D, CORRELATED, SHARED))
            u += factor * _gap(x, anchor, loc, live, j, c, m, size)
    return u


@triton.jit
def _scores(
    x, anchor, height, loc, gain, live, j, m, size,
    FORM: tl.constexpr, D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr,
    CHUNK: tl.constexpr,
):  # fmt: skip
    if FORM == PRODUCT:
        # With points as the product's rows, a sum over terms stays within four threads.
        product = tl.zeros((live.shape[1], j.shape[0]), tl.float32)
        for first in range(0, D, CHUNK):
            f = first + tl.arange(0, CHUNK)
            features = tl.trans(tl.load(x + f[:, None] * m, live, 0.0))
            coefficients = tl.trans(tl.load(loc + f[None, :] * size + j))
            product += tl.dot(features, coefficients, input_precision="tf32x3")
        score = tl.load(height + j) + tl.trans(product)
    else:
        score = tl.broadcast_to(tl.load(height + j), (j.shape[0], live.shape[1]))
        for k in tl.range(D, loop_unroll_factor=CHUNK):
            u = _standard(x, anchor, loc, gain, live, j, k, m, size, D, CORRELATED, SHARED)
            score -= u * u if FORM == SQUARES else tl.abs(u)
    return score


@triton.jit
def forward(
    x, anchor, height, loc, gain, owner, skip, chosen, log_total, mean, rows, m, size,
    FORM: tl.constexpr, D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr,
    CHUNK: tl.constexpr, TERMS: tl.constexpr, POINTS: tl.constexpr, PACKED: tl.constexpr,
    SKIP: tl.constexpr, MEAN: tl.constexpr,
):  # fmt: skip
    """The log total and, with MEAN, the posterior mean score, below a running maximum."""
    m = tl.cast(m, tl.int64)
    row, column, exists, entry = _locate(owner, rows, m, POINTS, PACKED)
    at = row * m + column
    live = tl.load(chosen + at, exists, 0) != 0
    if tl.max(live.to(tl.int32)) == 0:
        return
    x, anchor = x + row * D * m + column, anchor + row * D
    height, loc = height + entry * size, loc + entry * D * size
    gain += entry * (D * D if CORRELATED else D) * (1 if SHARED else size)

    top = tl.full((1, POINTS), _LOWEST, tl.float32)
    total, moment = tl.zeros_like(top), tl.zeros_like(top)
    for start in range(0, size, TERMS):
        j = start + tl.arange(0, TERMS)[:, None]
        score = _scores(
            x, anchor, height, loc, gain, live, j, m, size, FORM, D, CORRELATED, SHARED, CHUNK
        )
        if SKIP:
            score = tl.where(j == tl.load(skip + row), float("-inf"), score)
        higher = tl.maximum(top, tl.max(score, 0, keep_dims=True))
        fall, excess = tl.maximum(top - higher, _VANISHING), score - higher
        power = tl.exp2(excess)
        if MEAN:
            moment = tl.exp2(fall) * (moment + fall * total)
            moment += tl.sum(power * tl.maximum(excess, _VANISHING), 0, keep_dims=True)
        top, total = higher, tl.exp2(fall) * total + tl.sum(power, 0, keep_dims=True)

    live &= total > 0
    total = tl.maximum(total, 1.0)
    tl.store(log_total + at, top + tl.log2(total), live)
    if MEAN:
        tl.store(mean + at, top + moment / total, live)


@triton.jit
def backward(
    x, anchor, height, loc, gain, owner, skip, chosen, log_total, mean,
    d_log_total, d_mean, d_x, d_height, d_loc, d_gain, rows, m, size,
    FORM: tl.constexpr, D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr,
    CHUNK: tl.constexpr, TERMS: tl.constexpr, POINTS: tl.constexpr, PACKED: tl.constexpr,
    SKIP: tl.constexpr, MEAN: tl.constexpr, TO_POINTS: tl.constexpr, TO_TERMS: tl.constexpr,
):  # fmt: skip
    """Recompute the scores, and add their gradients to d_x, d_height, d_loc and d_gain."""
    m = tl.cast(m, tl.int64)
    row, column, exists, entry = _locate(owner, rows, m, POINTS, PACKED)
    at = row * m + column
    total = tl.load(log_total + at, exists, float("-inf"))
    live = (tl.load(chosen + at, exists, 0) != 0) & (total > _LOWEST)
    if tl.max(live.to(tl.int32)) == 0:
        return
    place, gains = row * D * m + column, (D * D if CORRELATED else D) * (1 if SHARED else size)
    x, d_x, anchor = x + place, d_x + place, anchor + row * D
    height, d_height = height + entry * size, d_height + entry * size
    loc, d_loc = loc + entry * D * size, d_loc + entry * D * size
    gain, d_gain = gain + entry * gains, d_gain + entry * gains

    total = tl.where(live, total, -_LOWEST)  # which leaves idle lanes no share
    by_total = tl.load(d_log_total + at, live, 0.0)
    if MEAN:
        by_mean = tl.load(d_mean + at, live, 0.0)
        lead = total - tl.load(mean + at, live, -_LOWEST)
    for start in range(0, size, TERMS):
        j = start + tl.arange(0, TERMS)[:, None]
        score = _scores(
            x, anchor, height, loc, gain, live, j, m, size, FORM, D, CORRELATED, SHARED, CHUNK
        )
        if SKIP:
            score = tl.where(j == tl.load(skip + row), float("-inf"), score)
        excess = tl.maximum(score - total, _VANISHING)
        weight = by_total + by_mean * (1 + _LN2 * (excess + lead)) if MEAN else by_total
        d_score = tl.exp2(excess) * weight
        if TO_TERMS:
            _add(d_height + j, tl.sum(d_score, 1, keep_dims=True), None)
        if FORM == PRODUCT:
            _through_product(
                d_score, x, loc, d_x, d_loc, live, j, m, size, D, CHUNK, TO_POINTS, TO_TERMS
            )
        else:
            _through_differences(
                d_score, x, anchor, loc, gain, d_x, d_loc, d_gain, live, j, m, size,
                FORM, D, CORRELATED, SHARED, TO_POINTS, TO_TERMS,
            )  # fmt: skip


@triton.jit
def _through_product(
    d_score, x, loc, d_x, d_loc, live, j, m, size,
    D: tl.constexpr, CHUNK: tl.constexpr, TO_POINTS: tl.constexpr, TO_TERMS: tl.constexpr,
):  # fmt: skip
    for first in range(0, D, CHUNK):
        f = first + tl.arange(0, CHUNK)
        by_point, by_term = f[:, None] * m, f[None, :] * size + j
        if TO_POINTS:
            coefficients = tl.trans(tl.load(loc + by_term))
            _add(d_x + by_point, tl.dot(coefficients, d_score, input_precision="tf32x3"), live)
        if TO_TERMS:
            features = tl.trans(tl.load(x + by_point, live, 0.0))
            _add(d_loc + by_term, tl.dot(d_score, features, input_precision="tf32x3"), None)


@triton.jit
def _through_differences(
    d_score, x, anchor, loc, gain, d_x, d_loc, d_gain, live, j, m, size,
    FORM: tl.constexpr, D: tl.constexpr, CORRELATED: tl.constexpr, SHARED: tl.constexpr,
    TO_POINTS: tl.constexpr, TO_TERMS: tl.constexpr,
):  # fmt: skip
    for k in range(D):
        u = _standard(x, anchor, loc, gain, live, j, k, m, size, D, CORRELATED, SHARED)
        slope = 2 * u if FORM == SQUARES else tl.where(u > 0, 1.0, tl.where(u < 0, -1.0, 0.0))
        d_u = -d_score * slope
        for c in range(0 if CORRELATED else k, k + 1):
            index = _gain_index(j, k, c, size, D, CORRELATED, SHARED)
            d_gap = d_u * tl.load(gain + index)
            if TO_POINTS:
                _add(d_x + c * m, tl.sum(d_gap, 0, keep_dims=True), live)
            if TO_TERMS:
                _add(d_loc + c * size + j, -tl.sum(d_gap, 1, keep_dims=True), None)
                gap = _gap(x, anchor, loc, live, j, c, m, size)
                by_term = tl.sum(d_u * gap, 1, keep_dims=True)
                _add(d_gain + index, tl.sum(by_term) if SHARED else by_term, None)


@triton.jit
def _add(pointer, value, mask):
    tl.atomic_add(pointer, value, mask, sem="relaxed")
