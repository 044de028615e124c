"""Tiles of pairs in Numba. Columns lie across the SIMD lanes, and all is float64."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from entromix._kernels import lanes
from entromix._kernels.lanes import exp, jit, load, log, maximum, spread, store, where
from entromix._pairs import formulas

WIDTH = lanes.LANE_BYTES // 8
_RUN = 8  # factors multiplied before a logarithm is taken
_TINY, _EPS = np.finfo(np.float64).tiny, np.finfo(np.float64).eps

_inline = register_jitable(forceinline=True, _nrt=False)
for _helper in (formulas.scaled_tail, formulas.mean_decay, formulas.distance):
    _inline(_helper)


def log_products(
    formula: formulas.Formula,
    power: float,
    rows: Sequence[np.ndarray],
    columns: Sequence[np.ndarray],
) -> np.ndarray:
    """power · Σ_k ln formula, (B, r, c)."""
    left, right = _pack(rows, 1), _pack(columns, WIDTH)
    out = np.empty((len(left), left.shape[1], right.shape[1] * WIDTH))
    _product_loop(formula)(left, right, power, _RUN, out)
    if not out.max() < np.inf:  # at extreme scales a run of factors leaves the range of floats
        _product_loop(formula)(left, right, power, 1, out)
    return out[..., : columns[0].shape[1]]


def gaussian_logs(rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> np.ndarray:
    """−½ (ln det S + δᵀS⁻¹δ) for S the sum of the covariances, (B, r, c). Sides are (mean, cov)."""
    d = rows[0].shape[-1]
    lower = (..., *np.tril_indices(d))
    left = _pack((rows[1][lower], rows[0]), 1)
    right = _pack((columns[1][lower], -columns[0]), WIDTH)
    out = np.empty((len(left), left.shape[1], right.shape[1] * WIDTH))
    _cholesky_loop(left, right, d, np.empty(right[0, 0].size), np.empty(2 * d * WIDTH), out)
    return out[..., : columns[0].shape[1]]


def expected_quadratics(rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> np.ndarray:
    """−½ (|gain·δ|² + spread·precision), from (mean, spread) and (mean, gain, precision)."""
    d = rows[0].shape[-1]
    triangles = columns[1][(..., *np.tril_indices(d))]
    left, right = _pack(rows, 1), _pack((columns[0], columns[2], triangles), WIDTH)
    out = np.empty((len(left), left.shape[1], right.shape[1] * WIDTH))
    _quadratic_loop(left, right, d, np.empty(d * WIDTH), out)
    return out[..., : columns[0].shape[1]]


def log_column_sums(logs: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """LSE_i(log_weights_i + logs_ij), from (B, r, c) and (B, r) to (B, c)."""
    batch, height, count = logs.shape
    padded = np.empty((batch, height, count + -count % WIDTH))
    padded[..., count:] = 0
    np.add(logs, log_weights[..., None], out=padded[..., :count])
    top, out = np.full(padded[:, 0].shape, -1e308), np.zeros(padded[:, 0].shape)
    _log_sum_loop(padded, top, out)
    return out[:, :count]


def _pack(parameters: Sequence[np.ndarray], width: int) -> np.ndarray:
    """Arrays (B, K or 1, n) side by side, as (B, K / width, Σn, width). The last is repeated."""
    batch, size = len(parameters[0]), max(a.shape[1] for a in parameters)
    packed = np.empty((batch, size + -size % width, sum(a.shape[2] for a in parameters)))
    start = 0
    for array in parameters:
        packed[:, :size, start : start + array.shape[2]] = array
        start += array.shape[2]
    packed[:, size:] = packed[:, size - 1 : size]
    return np.ascontiguousarray(packed.reshape(batch, -1, width, packed.shape[2]).swapaxes(2, 3))


@cache
def _product_loop(formula: formulas.Formula) -> Callable[..., None]:
    _inline(formula)

    def loop(left: Any, right: Any, power: float, run: int, out: Any) -> None:
        batch, groups, d = right.shape[0], right.shape[1], right.shape[2] // 2
        height, zero = left.shape[1], load(right, 0) * 0
        for b in range(batch):
            for group in range(groups):
                column = (b * groups + group) * 2 * d * WIDTH
                for row in range(b * height, (b + 1) * height):
                    total, least = zero, zero + 1
                    for start in range(0, d, run):
                        product = zero + 1
                        for k in range(start, min(start + run, d)):
                            exponent, factor = formula(
                                lanes,
                                spread(left, 2 * d * row + k),
                                spread(left, 2 * d * row + d + k),
                                load(right, column + k * WIDTH),
                                load(right, column + (d + k) * WIDTH),
                            )
                            total, product = total + exponent, product * factor
                            least = lanes.minimum(least, factor)
                        # A product that left the range comes out as NaN, for the caller to redo.
                        lost = where(product > 1e-200, 0 * product, np.nan if run > 1 else 0.0)
                        total = total + log(product) + lost
                    total = where(least > _TINY, power * total, -np.inf)
                    store(out, (row * groups + group) * WIDTH, total)

    # Numba names cache files by this. Processes that raced for one file could swap formulas.
    loop.__qualname__ = formula.__name__
    return jit(loop)


@jit
def _cholesky_loop(left: Any, right: Any, d: int, factor: Any, work: Any, out: Any) -> None:
    """S = L D Lᵀ, row by row. δ follows S's triangle as one more row, which solves for it."""
    batch, groups, size = right.shape[:3]
    height, zero = left.shape[1], load(right, 0) * 0
    for b in range(batch):
        for group in range(groups):
            column = (b * groups + group) * size
            for row in range(b * height, (b + 1) * height):
                total, cell = zero, 0
                for i in range(d + 1):
                    earlier, removed = 0, zero
                    for j in range(i):
                        entry = spread(left, row * size + cell)
                        entry = entry + load(right, (column + cell) * WIDTH)
                        for k in range(j):
                            entry = entry - load(work, k * WIDTH) * load(
                                factor, (earlier + k) * WIDTH
                            )
                        ratio = entry * load(work, (d + j) * WIDTH)
                        store(work, j * WIDTH, entry)
                        store(factor, cell * WIDTH, ratio)
                        removed = removed + entry * ratio
                        earlier, cell = earlier + j + 1, cell + 1
                    if i == d:
                        total = total + removed
                    else:
                        entry = spread(left, row * size + cell)
                        entry = entry + load(right, (column + cell) * WIDTH)
                        pivot = maximum(entry - removed, _EPS * entry)
                        store(work, (d + i) * WIDTH, 1 / pivot)
                        total, cell = total + log(pivot), cell + 1
                store(out, (row * groups + group) * WIDTH, -0.5 * total)


@jit
def _quadratic_loop(left: Any, right: Any, d: int, gap: Any, out: Any) -> None:
    batch, groups, size = right.shape[:3]
    height, shared, zero = left.shape[1], left.shape[2], load(right, 0) * 0
    for b in range(batch):
        for group in range(groups):
            column = (b * groups + group) * size
            for row in range(b * height, (b + 1) * height):
                total, cell = zero, column + shared
                for k in range(d, shared):
                    total = total + spread(left, row * shared + k) * load(
                        right, (column + k) * WIDTH
                    )
                for i in range(d):
                    centre = load(right, (column + i) * WIDTH)
                    store(gap, i * WIDTH, spread(left, row * shared + i) - centre)
                    white = zero
                    for k in range(i + 1):
                        white = white + load(gap, k * WIDTH) * load(right, (cell + k) * WIDTH)
                    total, cell = total + white * white, cell + i + 1
                store(out, (row * groups + group) * WIDTH, -0.5 * total)


@jit
def _log_sum_loop(logs: Any, top: Any, out: Any) -> None:
    batch, height, count = logs.shape
    for b in range(batch):
        for row in range(b * height, (b + 1) * height):
            for j in range(0, count, WIDTH):
                at = b * count + j
                store(top, at, maximum(load(top, at), load(logs, row * count + j)))
        for row in range(b * height, (b + 1) * height):
            for j in range(0, count, WIDTH):
                at = b * count + j
                store(out, at, load(out, at) + exp(load(logs, row * count + j) - load(top, at)))
    for at in range(0, out.size, WIDTH):
        total = load(out, at)
        store(out, at, where(total > 0, load(top, at) + log(total), -np.inf))
