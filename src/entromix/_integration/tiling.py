"""Cuts a lattice into tiles, and keeps those that some component reaches. Lengths are in nodes."""

import math
from typing import NamedTuple

import numpy as np

_SIDES = {1: (32, 256), 2: (16, 32, 64, 192), 3: (8, 16, 32), 4: (6, 9, 14)}
_LISTING_CYCLES = 2e6


class Tiles(NamedTuple):
    """T tiles, those with the most members first."""

    owner: np.ndarray  # (T,) the mixture in the batch
    corner: np.ndarray  # (T, d) the first node
    start: np.ndarray  # (T,) where the tile's members begin in `members`
    size: np.ndarray  # (T,) how many members it has
    members: np.ndarray  # components, numbered through the whole batch


class Prices(NamedTuple):
    """Rough processor cycles for the steps of the rule."""

    sums: int  # how many weighted sums each node needs
    itemsize: int

    def per_member(self, shape: tuple[int, ...]) -> float:
        half = len(shape) // 2
        factors = math.prod(shape[:half]) * self.sums + math.prod(shape[half:])
        products = math.prod(shape) * self.sums / 32
        return 250 + self.itemsize * (2.5 * sum(shape) + 0.6 * factors + products)

    def per_tile(self, shape: tuple[int, ...]) -> float:
        return math.prod(shape) * (30 + 2.5 * self.itemsize * (self.sums - 1))


def best_shape(
    extent: list[float], reach: list[float], batch: int, components: int, prices: Prices
) -> tuple[tuple[int, ...], float]:
    """The cheapest shape of tile, and the least that it will cost, before any tile is listed."""
    options = []
    for side in _SIDES[len(extent)]:
        counts = [math.ceil(length / side) for length in extent]
        shape = tuple(math.ceil(length / n) for length, n in zip(extent, counts, strict=True))
        touched = math.prod(
            min(n, 1 + 2 * r / s) for n, r, s in zip(counts, reach, shape, strict=True)
        )
        members = components * touched * prices.per_member(shape)
        tiles = min(batch * math.prod(counts), components * touched)
        listing = _LISTING_CYCLES * (batch * math.prod(counts) > 1)
        options.append((listing + members + tiles * prices.per_tile(shape), shape, members / 2))
    return min(options)[1:]


def one_tile(components: int, d: int) -> Tiles:
    zero = np.zeros(1, np.intp)
    return Tiles(zero, np.zeros((1, d)), zero, zero + components, np.arange(components))


def cover(
    centre: np.ndarray, reach: np.ndarray, owner: np.ndarray, shape: tuple[int, ...]
) -> Tiles:
    """The tiles that meet the ellipsoids with these centres and half-axes, both (N, d)."""
    member, squares, keys = np.arange(len(centre)), np.zeros(len(centre)), [owner]
    for x, r, side in zip(centre.T, reach.T, shape, strict=True):
        first = np.floor((x - r) / side).astype(np.int64)
        count = (np.floor((x + r) / side).astype(np.int64) - first + 1)[member]
        parent = np.repeat(np.arange(len(member)), count)
        member = member[parent]
        index = first[member] + np.arange(len(parent)) - (np.cumsum(count) - count)[parent]
        gap = np.maximum(np.abs(index * side + (side - 1) / 2 - x[member]) - (side - 1) / 2, 0)
        squares = squares[parent] + (gap / r[member]) ** 2
        near = np.flatnonzero(squares <= 1)
        member, squares = member[near], squares[near]
        keys = [key[parent[near]] for key in keys] + [index[near]]
    # NumPy sorts narrow integers in linear time.
    order = np.lexsort([key.astype(np.min_scalar_type(key.max())) for key in keys])
    place = np.stack(keys)[:, order]
    start = np.flatnonzero(np.r_[True, (place[:, 1:] != place[:, :-1]).any(axis=0)])
    count = np.diff(start, append=len(order))
    fullest = np.argsort(-count, kind="stable")
    start, count = start[fullest], count[fullest]
    return Tiles(place[0, start], place[1:, start].T * shape, start, count, member[order])
