"""A matrix of logarithms between two stacks, held as a recipe for any tile of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from entromix._arrays import Array, is_foreign, namespace, safe_log
from entromix._families import Custom, Family
from entromix._kernels import Terms, worth_compiling
from entromix._pairs.formulas import Formula

Parameters: TypeAlias = tuple[Array, ...]
Tile: TypeAlias = Callable[[Parameters, Parameters], Array]
"""From the parameters of r rows and c columns to their logarithms, (B, r, c)."""


class Side(NamedTuple):
    """What the rows, or the columns, bring to a block."""

    parameters: Parameters  # each (B, K, ...), whose K is 1 when shared; the first never is
    offset: Array  # (B, K), added to the logarithms

    def cut(self, batch: slice, span: slice) -> Parameters:
        return tuple(a[batch, span] if a.shape[1] > 1 else a[batch] for a in self.parameters)


@dataclass(frozen=True)
class Block:
    """Entry (i, j) is `tile` of row i and column j, plus both their offsets."""

    tile: Tile
    rows: Side
    columns: Side
    elements: float  # the size of `tile`'s temporary arrays, per pair
    compiled: Tile | None = None  # the same as `tile`, for NumPy alone
    cycles: float = 0.0  # per pair, when compiled
    terms: Terms | None = None
    """If given, `tile` is the score of these terms at the rows' first parameter."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.rows.offset.shape, self.columns.offset.shape[1])

    def fastest_tile(self) -> Tile:
        """`compiled` if it applies and the whole block is worth it, and otherwise `tile`."""
        if self.compiled is None or is_foreign(self.rows.offset):
            return self.tile
        return self.compiled if worth_compiling(math.prod(self.shape) * self.cycles) else self.tile

    def shifted(self, rows: Array = 0.0, columns: Array = 0.0) -> "Block":
        return replace(
            self,
            rows=Side(self.rows.parameters, self.rows.offset + rows),
            columns=Side(self.columns.parameters, self.columns.offset + columns),
        )

    def transposed(self) -> "Block":
        def swap(tile: Tile) -> Tile:
            return lambda rows, columns: tile(columns, rows).mT

        compiled = swap(self.compiled) if self.compiled else None
        return Block(swap(self.tile), self.columns, self.rows, self.elements, compiled, self.cycles)

    def values(self) -> Array:
        """The whole matrix (B, K, K') in one piece."""
        logs = self.fastest_tile()(self.rows.parameters, self.columns.parameters)
        return logs + self.rows.offset[..., None] + self.columns.offset[:, None]


def coordinatewise(
    formula: Formula, rows: Side, columns: Side, cycles: float, power: float = 1.0
) -> Block:
    """The product over coordinates of `formula`, to a power. `cycles` is for one coordinate."""
    d = rows.parameters[0].shape[-1]
    plain, compiled = partial(_product, formula, power), in_numba("log_products", formula, power)
    return Block(plain, rows, columns, d, compiled, 6 + d * cycles)


def in_numba(name: str, *leading: Any) -> Tile:
    """A tile function of `compiled`, which is imported only if the tile is ever called."""

    def tile(rows: Parameters, columns: Parameters) -> Array:
        from entromix._pairs import compiled

        return getattr(compiled, name)(*leading, rows, columns)

    return tile


def constant(value: float, a: Family, b: Family) -> Block:
    def tile(rows: Parameters, columns: Parameters) -> Array:
        return rows[0][..., None] + columns[0][:, None] + value

    return Block(tile, Side((zeros(a),), zeros(a)), Side((zeros(b),), zeros(b)), 1)


def stackwise(
    function: Callable[[Any, Any], Array], a: Family, b: Family, elements: float
) -> Block:
    """The block whose tiles are `function` of a part of each stack."""

    def tile(rows: Parameters, columns: Parameters) -> Array:
        return function(_rebuild(a, rows), _rebuild(b, columns))

    return Block(tile, Side(_parameters(a), zeros(a)), Side(_parameters(b), zeros(b)), elements)


def zeros(stack: Any) -> Array:
    """A zero for each component, (B, K)."""
    template = stack.entropies if isinstance(stack, Custom) else stack.loc[..., 0]
    return namespace(template).zeros_like(template)


def _parameters(stack: Any) -> Parameters:
    if isinstance(stack, Custom):
        return stack.entropies, np.broadcast_to(np.arange(stack.size), stack.entropies.shape)
    return tuple(stack.arrays().values())


def _rebuild(stack: Any, parameters: Parameters) -> Family:
    if isinstance(stack, Custom):
        return replace(stack.take(parameters[1][0]), entropies=parameters[0])
    return type(stack)(*parameters)


def _product(formula: Formula, power: float, rows: Parameters, columns: Parameters) -> Array:
    xp, (x, s), (y, t) = namespace(rows[0]), rows, columns
    exponent, factor = formula(xp, x[:, :, None], s[:, :, None], y[:, None], t[:, None])
    logs = exponent if isinstance(factor, float) else exponent + safe_log(factor)
    return power * logs.sum(axis=-1)
