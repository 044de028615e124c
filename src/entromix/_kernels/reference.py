"""The pairwise reductions in plain array code: the definition that faster kernels must match."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entromix._arrays import Array, like, logsumexp, namespace
from entromix._kernels.terms import Points, Profile, Sums, Terms

TILE_ELEMENTS = 2**17


def scores(terms: Terms, anchor: Array, offset: Array) -> Array:
    """The logarithm of every term at every point, (R, K, m). Terms have B = R or B = 1."""
    if not isinstance(terms.profile, Profile):
        return terms.log_height[..., None] + terms.profile(anchor[..., None] + offset)
    gap = (anchor[:, None] - terms.loc)[..., None] + offset[:, None]
    u = terms.gain @ gap if terms.is_correlated else terms.gain[..., None] * gap
    return terms.log_height[..., None] + terms.profile.log_shape(u)


def reduce_scores(score: Array, axis: int = -2) -> Sums:
    xp = namespace(score)
    log_total = logsumexp(score, axis=axis)
    posterior = _posterior(score, xp.expand_dims(log_total, axis=axis))
    return Sums(log_total, xp.sum(posterior * xp.where(posterior > 0, score, 0.0), axis=axis))


@dataclass(frozen=True)
class ReferenceKernel:
    """Runs on any array library. See `Density` for the meaning of each reduction."""

    terms: Terms
    rounding: float = 0.0  # direct differences lose nothing beyond the result's last digits

    def sums(self, points: Points, skip: np.ndarray | None, floor: Array | None) -> Sums:
        both = self._tiled(
            points, skip, lambda score, _: namespace(score).stack(reduce_scores(score), axis=1)
        )
        return Sums(both[:, 0], both[:, 1])

    def log_total(self, points: Points) -> Array:
        return self._tiled(points, None, lambda score, _: logsumexp(score, axis=-2))

    def posteriors(self, points: Points, log_total: Array) -> Array:
        return self._tiled(
            points, None, lambda score, at: _posterior(score, log_total[at][:, None])
        )

    def log_survival(
        self, points: Points, skip: np.ndarray | None, log_total: Array, copies: Array
    ) -> Array:
        xp = namespace(log_total)
        most = 1 - xp.finfo(log_total.dtype).eps

        def reduce(score: Array, at: tuple[slice, slice]) -> Array:
            count = copies[points.owner[at[0]]][..., None]
            share = _posterior(score, log_total[at][:, None]) / count
            return xp.sum(count * xp.log1p(-xp.clip(share, max=most)), axis=-2)

        return self._tiled(points, skip, reduce)

    def _tiled(
        self,
        points: Points,
        skip: np.ndarray | None,
        reduce: Callable[[Array, tuple[slice, slice]], Array],
    ) -> Array:
        """Reduce the scores of a few points at a time, and join the results as (R, ..., m)."""
        xp = namespace(points.offset)
        rows, d, m = points.offset.shape
        columns = max(1, min(m, TILE_ELEMENTS // (self.terms.size * d)))
        height = max(1, TILE_ELEMENTS // (self.terms.size * d * columns))

        def tile(at: tuple[slice, slice]) -> Array:
            anchor, offset, owner = points.rows(at[0])
            score = scores(self.terms.of(owner), anchor, offset[..., at[1]])
            if skip is not None:
                skipped = skip[at[0], None] == np.arange(self.terms.size)
                score = score + like(np.where(skipped, -np.inf, 0.0), score)[..., None]
            return reduce(score, at)

        if height >= rows and columns >= m:
            return tile((slice(None), slice(None)))
        strips = [
            [tile((slice(r, r + height), slice(c, c + columns))) for c in range(0, m, columns)]
            for r in range(0, rows, height)
        ]
        return xp.concat([xp.concat(strip, axis=-1) for strip in strips], axis=0)


def _posterior(score: Array, log_total: Array) -> Array:
    xp = namespace(score)
    return xp.exp(score - xp.where(xp.isfinite(log_total), log_total, 0.0))
