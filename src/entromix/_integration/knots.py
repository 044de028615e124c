"""Where quadrature must cut its lines: at every edge and kink, and often enough for each scale.

Cuts for smooth components lie on lattices whose steps are powers of two, so that those of
overlapping components coincide and their number does not grow with K.
"""

import math
from collections.abc import Sequence

import numpy as np

from entromix._families import Ball, Box, Family, Gaussian, Laplace, LocationScale, Polytopes

_MOST_KNOTS = 2**24


class Unresolvable(Exception):
    """Quadrature would need too many knots, or finer ones than floats can spell."""


def supports(stack: Family) -> bool:
    return isinstance(stack, LocationScale | Polytopes)


def is_slanted(stack: Family) -> bool:
    """Whether the knots along the second axis depend on the first coordinate."""
    return isinstance(stack, Ball | Polytopes) or getattr(stack, "is_correlated", False)


def merged(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Sorted knots (L, n), from arrays (L, ...)."""
    knots = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
    knots.sort(axis=1)
    return knots


def without_repeats(knots: np.ndarray) -> np.ndarray:
    """The same sorted knots in as few columns as the fullest line needs."""
    is_new = np.diff(knots, axis=1, prepend=knots[:, :1]) > 0
    column = is_new.astype(np.intp).cumsum(axis=1)
    compact = np.repeat(knots[:, -1:], column.max() + 1, axis=1)
    np.put_along_axis(compact, column, knots, axis=1)
    return compact


def along_axis(stack: Family, axis: int, tail: float, steepness: float = 0.0) -> np.ndarray:
    """Knots (B, ...) for the first axis, or for the second if the stack is not slanted.

    `steepness` is the slope of other components' edges, which turns a small height into a
    small width.
    """
    if isinstance(stack, Polytopes):
        corners = np.concatenate([region.vertices[:, axis] for region in stack.regions])
        return np.broadcast_to(corners, (stack.shape[0], len(corners)))
    assert isinstance(stack, LocationScale)
    loc = stack.loc[..., axis]
    scale = stack.scale[..., 0, 0] if stack.is_correlated else stack.scale[..., axis]
    if isinstance(stack, Box | Ball):
        ends = (
            (loc, stack.high[..., axis]) if isinstance(stack, Box) else (loc - scale, loc + scale)
        )
        return np.stack(np.broadcast_arrays(*ends), axis=-1)
    finest = scale
    if stack.dimension == 2 and axis == 0:
        height = stack.scale[..., 1, 1] if stack.is_correlated else stack.scale[..., 1]
        slope = np.abs(stack.scale[..., 1, 0]) / scale if stack.is_correlated else 0.0
        # Where a thin ridge crosses anything else, the crossing is this narrow.
        finest = 1 / np.maximum(1 / scale, (slope + steepness) / (2 * height))
    return _lattice(stack, loc, scale, finest, tail)


def across(stack: Family, entry: np.ndarray, x: np.ndarray, tail: float) -> np.ndarray:
    """Knots (L, ...) of a slanted stack, along the second axis where the first coordinate is x."""
    if isinstance(stack, Polytopes):
        return np.concatenate(
            [_chord(region.A, region.b, region.vertices, x) for region in stack.regions], axis=1
        )
    assert isinstance(stack, LocationScale)
    loc, scale = stack.loc[entry], stack.scale[entry]
    gap = x[:, None] - loc[..., 0]
    if isinstance(stack, Ball):
        half = np.sqrt(np.maximum((scale[..., 0] - gap) * (scale[..., 0] + gap), 0))
        return loc[..., 1, None] + half[..., None] * [-1, 1]
    # Far outside the component, the ridge is held still so that its knots stay representable.
    ridge = loc[..., 1] + np.clip(gap / scale[..., 0, 0], -40, 40) * scale[..., 1, 0]
    return _lattice(stack, ridge, scale[..., 1, 1], scale[..., 1, 1], tail)


def _lattice(
    stack: LocationScale, loc: np.ndarray, scale: np.ndarray, finest: np.ndarray, tail: float
) -> np.ndarray:
    """Knots that cover all but `tail` of each component, a few times `finest` apart."""
    is_gaussian = isinstance(stack, Gaussian)
    reach = scale * (math.sqrt(-2 * math.log(tail)) if is_gaussian else -math.log(tail))
    step = np.ldexp(2.0 if is_gaussian else 4.0, np.frexp(finest)[1])
    first, last = np.floor((loc - reach) / step), np.ceil((loc + reach) / step)
    count = (last - first).max() + 1
    if count * loc.size > _MOST_KNOTS or np.abs(first).max() > 2**44:
        raise Unresolvable
    knots = np.minimum(first[..., None] + np.arange(count), last[..., None]) * step[..., None]
    return np.concatenate([knots, loc[..., None]], axis=-1) if isinstance(stack, Laplace) else knots


def _chord(A: np.ndarray, b: np.ndarray, vertices: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The lowest and highest y of a polygon at each x, (L, 2)."""
    y = (b - x[:, None] * A[:, 0]) / np.where(A[:, 1] == 0, 1, A[:, 1])
    ends = np.column_stack([y[:, A[:, 1] < 0].max(axis=1), y[:, A[:, 1] > 0].min(axis=1)])
    return np.clip(ends, vertices[:, 1].min(), vertices[:, 1].max())
