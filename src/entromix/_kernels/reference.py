"""The pairwise reductions in plain array code: the definition that faster kernels must match."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from array_api_compat import is_torch_array

from entromix._arrays import (
    Array,
    detach,
    is_accelerated,
    is_foreign,
    map_tiles,
    namespace,
    on_device,
)
from entromix._kernels.terms import Points, Profile, Sums, Terms

TILE_ELEMENTS = 2**17
_NEGLIGIBLE = -50.0  # exp(−50) is lost in any sum, and far smaller powers are slow to compute


def tile_elements(array: Array) -> int:
    """How many pairs times coordinates to hold at once. Tensors pay more for each operation."""
    if not is_foreign(array):
        return TILE_ELEMENTS
    return 2**26 if is_accelerated(array) else 2**21


def scores(terms: Terms, anchor: Array, offset: Array) -> Array:
    """The logarithm of every term at every point, (R, K, m). Terms have B = R or B = 1."""
    if not isinstance(terms.profile, Profile):
        return terms.log_height[..., None] + terms.profile(anchor[..., None] + offset)
    if _pays_to_expand(terms, offset):
        return _expanded_scores(terms, anchor, offset)
    gap = (anchor[:, None] - terms.loc)[..., None] + offset[:, None]
    u = terms.gain @ gap if terms.is_correlated else terms.gain[..., None] * gap
    return terms.log_height[..., None] + terms.profile.log_shape(u)


def _pays_to_expand(terms: Terms, offset: Array) -> bool:
    """PyTorch fuses nothing, so on the processor a matrix product wins even in a wider type."""
    if not is_torch_array(offset) or is_accelerated(offset) or offset.element_size() > 4:
        return False
    is_diagonal = terms.profile is Profile.GAUSSIAN and not terms.is_correlated
    return is_diagonal and terms.size > 1 and offset.shape[-2] > 2 and offset.shape[-1] >= 16


def _expanded_scores(terms: Terms, anchor: Array, offset: Array) -> Array:
    """The expanded square in float64, which loses less than rounding to float32 already has."""
    gap, x = (anchor[:, None] - terms.loc).double(), offset.double()
    precision = terms.gain.double().square()
    slope = precision * gap
    squares = (slope * gap / 2).sum(-1, keepdim=True) + (precision / 2) @ x.square()
    return terms.log_height[..., None] - (squares + slope @ x).float()


def reduce_scores(score: Array, axis: int = -2) -> Sums:
    xp = namespace(score)
    top, excess = _below_top(score, axis)
    power = xp.exp(excess)
    total = xp.sum(power, axis=axis)
    mean = top + xp.sum(power * excess, axis=axis) / total
    return Sums(top + xp.log(total), xp.where(top > -np.inf, mean, 0.0))


def _log_total(score: Array) -> Array:
    xp = namespace(score)
    top, excess = _below_top(score, -2)
    return top + xp.log(xp.sum(xp.exp(excess), axis=-2))


def _below_top(score: Array, axis: int) -> tuple[Array, Array]:
    """The greatest score, and each score less that. The latter is finite even if all are −∞."""
    xp = namespace(score)
    top = xp.max(detach(score), axis=axis, keepdims=True)
    excess = score - xp.where(top > -np.inf, top, 0.0)
    return xp.squeeze(top, axis=axis), excess.clip(_NEGLIGIBLE, None)


@dataclass(frozen=True)
class ReferenceKernel:
    """Runs on any array library. See `Density` for the meaning of each reduction."""

    terms: Terms
    rounding: float = 0.0  # direct differences lose nothing beyond the result's last digits

    def sums(self, points: Points, skip: np.ndarray | None, floor: Array | None) -> Sums:
        xp = namespace(points.offset)
        both = self._tiled(points, skip, lambda score, _: xp.stack(reduce_scores(score), axis=1))
        return Sums(both[:, 0], both[:, 1])

    def log_total(self, points: Points) -> Array:
        return self._tiled(points, None, lambda score, _: _log_total(score))

    def posteriors(self, points: Points, log_total: Array) -> Array:
        return self._tiled(points, None, _posterior, log_total)

    def _tiled(
        self,
        points: Points,
        skip: np.ndarray | None,
        reduce: Callable[[Array, Array], Array],
        log_total: Array | None = None,
    ) -> Array:
        """Reduce the scores of a few points at a time, and join the results as (R, ..., m).

        `reduce` also gets those points' part (R, 1, m) of `log_total`.
        """
        anchor, offset, owner = points
        xp, (rows, d, m) = namespace(offset), offset.shape
        most = tile_elements(offset) // (self.terms.size * d)
        width = max(1, min(m, most))
        height = max(1, min(rows, most // width))
        totals = offset[:, :0] if log_total is None else log_total[:, None]

        def tile(anchor: Array, owner: Array, left_out: Array, x: Array, part: Array) -> Array:
            score = scores(self.terms.of(owner), anchor, x)
            if skip is not None:
                is_skipped = left_out[:, None] == on_device(np.arange(self.terms.size), score)
                score = xp.where(is_skipped[..., None], -np.inf, score)
            return reduce(score, part)

        by_row = anchor, owner, owner if skip is None else on_device(skip, offset)
        if height >= rows and width >= m:
            return tile(*by_row, offset, totals)
        if is_foreign(offset):
            return _over_tensor_tiles(tile, by_row, (offset, totals), height, width)

        def strip(some: slice) -> np.ndarray:
            own = anchor[some], owner[some], by_row[2][some]
            cuts = (np.s_[some, :, c : c + width] for c in range(0, m, width))
            return np.concatenate([tile(*own, offset[at], totals[at]) for at in cuts], axis=-1)

        return np.concatenate([strip(slice(r, r + height)) for r in range(0, rows, height)])


def _over_tensor_tiles(
    tile: Callable[..., Array],
    by_row: tuple[Array, ...],
    by_point: tuple[Array, ...],
    height: int,
    width: int,
) -> Array:
    """Cut arrays (R, ...) and (R, ·, m) into tiles of one shape, which JAX needs for its loop."""
    xp, (rows, _, m) = namespace(by_point[0]), by_point[0].shape
    down, across = -(-rows // height), -(-m // width)
    # The last tiles are filled up with points from the start.
    row = np.repeat(np.arange(down * height).reshape(down, height) % rows, across, axis=0)
    row, column = (on_device(i, by_point[0]) for i in (row, np.arange(across * width) % m))
    strip = row[::across].reshape((-1,))

    def cut(array: Array) -> Array:
        depth = array.shape[1]
        grid = array[strip][..., column].reshape((down, height, depth, across, width))
        return xp.moveaxis(grid, 3, 1).reshape((down * across, height, depth, width))

    own = (on_device(a, by_point[0]) if isinstance(a, np.ndarray) else a for a in by_row)
    tiles = map_tiles(tile, *(array[row] for array in own), *map(cut, by_point))
    grid = xp.moveaxis(tiles.reshape((down, across, *tiles.shape[1:])), 1, -2)
    return grid.reshape((down * height, *tiles.shape[2:-1], across * width))[:rows, ..., :m]


def _posterior(score: Array, log_total: Array) -> Array:
    xp = namespace(score)
    return xp.exp(score - xp.where(xp.isfinite(log_total), log_total, 0.0))
