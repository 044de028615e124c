"""Whether balls and polytopes cover others that lie in no single one of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from entromix._families import Ball, Polytope, Polytopes
from entromix._families.polytope import MAX_DIMENSION
from entromix._mixture.stacked import Stacked

_MOST_CUTS = 300  # each takes several linear programs
_MOST_PAIRS = 2**14
_SLIVER = 1e-10  # of a set's size: what rounding leaves between faces that touch


class _Round(NamedTuple):
    centre: np.ndarray
    radius: float


class _Faceted(NamedTuple):
    """{x : Ax <= b}, with some or all of its corners."""

    A: np.ndarray
    b: np.ndarray
    corners: np.ndarray


Solid = _Round | _Faceted


def listed(m: Stacked, chosen: np.ndarray, entry: int) -> list[Solid]:
    """The bounded components that the flags `chosen` (K,) pick from one mixture of a batch."""
    found: list[Solid] = []
    stack: Any
    for stack, span in m.spans():
        for i in np.flatnonzero(chosen[span]):
            if isinstance(stack, Polytopes):
                region = stack.regions[i]
                found.append(_Faceted(region.A, region.b, region.vertices))
            elif isinstance(stack, Ball):
                found.append(_Round(stack.loc[entry, i], stack.unshared().scale[entry, i, 0]))
            else:
                low, high, eye = (
                    stack.loc[entry, i],
                    stack.unshared().high[entry, i],
                    np.eye(m.dimension),
                )
                sides = np.random.default_rng(0).random((64, m.dimension)) < 0.5
                corners = np.where(sides, low, high)
                found.append(_Faceted(np.vstack([eye, -eye]), np.append(high, -low), corners))
    return found


def is_covered(inner: list[Solid], outer: list[Solid]) -> bool | None:
    """Whether the union of `outer` holds all of `inner`; None if that could not be settled."""
    if len(inner) * len(outer) > _MOST_PAIRS:
        return None
    for solid in inner:
        x = _extremes(solid, outer)
        if not np.any([_contains(other, x) for other in outer], axis=0).all():
            return False
    is_covered = _is_tiled(inner, [solid for solid in outer if isinstance(solid, _Faceted)])
    has_balls = any(isinstance(solid, _Round) for solid in (*inner, *outer))
    return None if has_balls and not is_covered else is_covered


def _extremes(solid: Solid, outer: list[Solid]) -> np.ndarray:
    """Points just inside `solid` that are the likeliest to lie outside the others."""
    if isinstance(solid, _Faceted):
        return solid.corners + _SLIVER * (solid.corners.mean(axis=0) - solid.corners)
    away = [o.A if isinstance(o, _Faceted) else solid.centre - o.centre for o in outer]
    rays = np.vstack([np.eye(len(solid.centre)), *away])
    lengths = np.linalg.norm(rays, axis=1, keepdims=True)
    return solid.centre + (1 - _SLIVER) * solid.radius * rays / np.where(lengths, lengths, 1)


def _contains(solid: Solid, x: np.ndarray) -> np.ndarray:
    rounding = 8 * np.finfo(float).eps * np.abs(x)
    if isinstance(solid, _Round):
        return np.linalg.norm(x - solid.centre, axis=1) <= solid.radius + rounding.sum(axis=1)
    return (x @ solid.A.T <= solid.b + rounding @ np.abs(solid.A).T).all(axis=1)


def _is_tiled(inner: list[Solid], outer: list[_Faceted]) -> bool | None:
    """Cut each cover out of each set in turn. A ball stands in the cube around it."""
    cuts = 0
    for solid in inner:
        if isinstance(solid, _Round):
            A = np.vstack([eye := np.eye(len(solid.centre)), -eye])
            b = A @ solid.centre + solid.radius
        else:
            A, b = solid.A, solid.b
        if A.shape[1] > MAX_DIMENSION or not (whole := Polytope.from_half_spaces(A, b)):
            return None
        pieces = [whole]
        for cover in outer:
            left = []
            for piece in pieces:
                for part in _without(piece, cover):
                    if (cuts := cuts + (part is not piece)) > _MOST_CUTS:
                        return None
                    if part and part.volume() > _SLIVER * whole.volume():
                        left.append(part)
            pieces = left
        if pieces:
            return False
    return True


def _without(piece: Polytope, cover: _Faceted) -> Iterator[Polytope | None]:
    """The parts of `piece` beyond each face of `cover`, and within the earlier faces."""
    heights = piece.vertices @ cover.A.T - cover.b
    slack = _SLIVER * np.ptp(heights, axis=0)
    if (heights.min(axis=0) >= -slack).any():
        yield piece
        return
    A, b = piece.A, piece.b
    for face in np.flatnonzero(heights.max(axis=0) > slack):
        normal, offset = cover.A[face], cover.b[face]
        yield Polytope.from_half_spaces(np.vstack([A, -normal]), np.append(b, -offset))
        A, b = np.vstack([A, normal]), np.append(b, offset)
