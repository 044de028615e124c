"""Evaluates blocks tile by tile: as weighted row sums, which never hold a matrix, or in full."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import array_api_compat as compat
import numpy as np

from entromix._arrays import Array, is_foreign, logsumexp, namespace
from entromix._families import Family
from entromix._kernels import Density, Points, Terms, worth_compiling
from entromix._pairs.block import Block, Parameters
from entromix._parallel import TASK_CYCLES, run_tasks, serial_blas

Rule: TypeAlias = Callable[[Family, Family], Block]

ACCURACY = 1e-11
"""Of a row sum, beyond what its inputs' condition costs."""
_TILE_ELEMENTS = 2**16
_FOREIGN_TILE_ELEMENTS = 2**19
_COMPILED_PAIRS = 2**16


class _Task(NamedTuple):
    batch: slice
    rows: slice
    columns: slice


def log_row_sums(
    rule: Rule,
    rows: Sequence[Family],
    columns: Sequence[Family],
    log_weights: Array,
    *,
    symmetric: bool = False,
) -> Array:
    """LSE_j(log_weights_j + rule_ij), (B, K), for flat stacks and the columns' weights (B, K').

    `symmetric` promises that rows and columns are the same and that rule_ij = rule_ji, which
    halves the work.
    """
    xp, edges = namespace(log_weights), [0]
    for stack in columns:
        edges.append(edges[-1] + stack.size)
    weights = [log_weights[:, edges[j] : edges[j + 1]] for j in range(len(columns))]
    parts: list[list[Array]] = [[] for _ in rows]
    mirror = symmetric and xp is np
    for (i, a), (j, b) in product(enumerate(rows), enumerate(columns)):
        if xp is not np:
            parts[i].append(_foreign_sums(rule(a, b), weights[j]))
        elif not mirror or i <= j:
            across, down = _sums(rule(a, b), weights[j], weights[i] if mirror else None, i == j)
            parts[i].append(across)
            if down is not None:
                parts[j].append(down)
    sums = [part[0] if len(part) == 1 else logsumexp(xp.stack(part, axis=-1)) for part in parts]
    return sums[0] if len(sums) == 1 else xp.concat(sums, axis=-1)


def log_matrix(rule: Rule, rows: Sequence[Family], columns: Sequence[Family]) -> Array:
    """Every rule_ij, (B, K, K')."""
    blocks = [[_matrix(rule(a, b)) for b in columns] for a in rows]
    xp = namespace(blocks[0][0])
    return xp.concat([xp.concat(strip, axis=2) for strip in blocks], axis=1)


def _sums(
    block: Block, weights: np.ndarray, row_weights: np.ndarray | None, is_square: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The row sums; with `row_weights`, also the column sums that a symmetric rule can reuse.

    A symmetric square block visits one triangle of tiles, and the two results are then parts of
    the same sums.
    """
    weights = weights + block.columns.offset
    is_half = is_square and row_weights is not None
    if row_weights is None or is_half:
        sums = _density_sums(block, weights)
        if sums is not None:
            return sums + block.rows.offset, None
    tasks = _plan(block)
    if is_half:
        tasks = [task for task in tasks if task.rows.start <= task.columns.start]
    if row_weights is not None:
        row_weights = row_weights + block.rows.offset
    add_up = _column_sums
    if block.fastest_tile() is block.compiled:
        from entromix._pairs.compiled import log_column_sums as add_up

    def reduce(_: None, task: _Task) -> tuple[np.ndarray, np.ndarray | None]:
        logs = _tile(block, task)
        across = add_up(logs.mT, weights[task.batch, task.columns])
        if row_weights is None or (is_half and task.rows == task.columns):
            return across, None
        return across, add_up(logs, row_weights[task.batch, task.rows])

    if len(tasks) == 1:
        across, down = reduce(None, tasks[0])
    else:
        across, down = np.full(block.shape[:2], -np.inf), np.full(weights.shape, -np.inf)
        for (batch, rows, columns), part in zip(tasks, run_tasks(reduce, None, tasks), strict=True):
            across[batch, rows] = np.logaddexp(across[batch, rows], part[0])
            if part[1] is not None:
                down[batch, columns] = np.logaddexp(down[batch, columns], part[1])
    if row_weights is None or down is None:
        return across + block.rows.offset, None
    return across + block.rows.offset, down + block.columns.offset


def _column_sums(logs: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    return logsumexp(logs + log_weights[..., None], axis=1)


def _density_sums(block: Block, weights: np.ndarray) -> np.ndarray | None:
    """The row sums by the kernel for densities, where it applies and is compiled."""
    terms, (batch, size, _) = block.terms, block.shape
    if terms is None or not worth_compiling(size * terms.cost):
        return None
    weighted = Terms(terms.profile, terms.log_height + weights, terms.loc, terms.gain)
    x, step = block.rows.parameters[0], 64 * max(1, int(TASK_CYCLES / terms.cost / 128))
    tasks = [np.s_[b : b + 1, i : i + step] for b in range(batch) for i in range(0, size, step)]

    def log_total(density: Density, at: tuple[slice, slice]) -> np.ndarray:
        offset = x[at].mT
        return density.log_total(Points(0 * offset[..., 0], offset, np.array([at[0].start])))[0]

    with serial_blas():
        density = Density([weighted], accuracy=ACCURACY / 2, compiled=True)
        if not density.rounding:  # too spread out for the compiled kernel
            return None
        return np.concatenate(list(run_tasks(log_total, density, tasks))).reshape(batch, size)


def _plan(block: Block) -> list[_Task]:
    """Square tiles that fit the cache and end soon."""
    batch, height, width = block.shape
    if block.fastest_tile() is block.compiled:
        pairs = int(min(_COMPILED_PAIRS, TASK_CYCLES / block.cycles))
        side = max(8, math.isqrt(pairs) // 8 * 8)
        pairs = min(pairs, int(4 * _TILE_ELEMENTS * min(height, width) / block.elements))
    else:
        pairs = int(_TILE_ELEMENTS * 2 / block.elements)
        side = max(1, math.isqrt(pairs))
    depth = max(1, pairs // (min(side, height) * min(side, width)))
    cuts = _slices(batch, depth), _slices(height, side), _slices(width, side)
    return [_Task(*task) for task in product(*cuts)]


def _slices(size: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, size, step))


def _tile(block: Block, task: _Task) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):  # in the arms that a `where` drops
        return block.fastest_tile()(
            block.rows.cut(task.batch, task.rows), block.columns.cut(task.batch, task.columns)
        )


def _matrix(block: Block) -> Array:
    if is_foreign(block.rows.offset):
        logs = _by_rows(lambda rows: block.tile(rows, block.columns.parameters), block)
    else:
        tasks, logs = _plan(block), np.empty(block.shape)
        for task, part in zip(tasks, run_tasks(_tile, block, tasks), strict=True):
            logs[task] = part
    return logs + block.rows.offset[..., None] + block.columns.offset[:, None]


def _foreign_sums(block: Block, weights: Array) -> Array:
    weights = (weights + block.columns.offset)[:, None]

    def sums(rows: Parameters) -> Array:
        return logsumexp(block.tile(rows, block.columns.parameters) + weights)

    return _by_rows(sums, block) + block.rows.offset


def _by_rows(function: Callable[[Parameters], Array], block: Block) -> Array:
    """`function` of a few rows at a time. Gradients recompute each part instead of keeping it."""
    (batch, height, width), rows = block.shape, block.rows
    step = max(1, int(_FOREIGN_TILE_ELEMENTS / (batch * width * block.elements)))
    if step >= height:
        return function(rows.parameters)
    xp = namespace(rows.offset)
    if compat.is_torch_array(rows.offset):
        from torch.utils.checkpoint import checkpoint

        parts = [
            checkpoint(function, rows.cut(slice(None), span), use_reentrant=False)
            for span in _slices(height, step)
        ]
        return xp.concat(parts, axis=1)
    jax = sys.modules["jax"]

    def one_row(i: Array) -> Array:
        row = tuple(a[:, i, None] if a.shape[1] > 1 else a for a in rows.parameters)
        return function(row)[:, 0]

    # A loop that stays rolled up under `jax.jit`.
    values = jax.lax.map(jax.checkpoint(one_row), xp.arange(height), batch_size=step)
    return xp.moveaxis(values, 0, 1)
