"""Where the outlines of sets cross in the plane. A thin overlap could hide between other knots."""

from collections.abc import Sequence

import numpy as np

from entromix._families import Ball, Box, Family, Polytopes
from entromix._integration.knots import Unresolvable

_MOST_PAIRS = 2**22


def steepness(stacks: Sequence[Family]) -> float:
    """A typical slope for the edges of balls and polygons; 0 if there are none."""
    slopes = [4.0 for stack in stacks if isinstance(stack, Ball)]
    for stack in stacks:
        if isinstance(stack, Polytopes):
            sides = [np.ptp(region.vertices, axis=0) for region in stack.regions]
            slopes += [4 * height / width for width, height in sides]
    return max(slopes, default=0.0)


def crossings(stacks: Sequence[Family], anywhere: np.ndarray) -> np.ndarray:
    """First coordinates (B, n) of all crossings, with the knot `anywhere` (B,) as filler."""
    batch = len(anywhere)
    centre, radius = np.zeros((batch, 0), complex), np.zeros((batch, 0))
    start = end = centre
    for stack in stacks:
        if isinstance(stack, Ball):
            centre = np.hstack([centre, stack.loc @ [1, 1j]])
            radius = np.hstack([radius, stack.unshared().scale[..., 0]])
        elif isinstance(stack, Box | Polytopes):
            edges = np.broadcast_to(_edges(stack), (2, batch, _edges(stack).shape[-1]))
            start, end = np.hstack([start, edges[0]]), np.hstack([end, edges[1]])
    if batch * (centre.shape[1] + start.shape[1]) ** 2 > _MOST_PAIRS:
        raise Unresolvable
    p, v = start[..., None], (end - start)[..., None]
    c, r = centre[:, None], radius[:, None]
    # Pairs that do not meet come out as NaN.
    with np.errstate(invalid="ignore", divide="ignore"):
        t = ((p.mT - p) / v.mT).imag / (v / v.mT).imag
        found = [np.where((t >= 0) & (t <= 1) & (t.mT >= 0) & (t.mT <= 1), p + t * v, np.nan)]
        foot, gap = (c - p) / v, c - c.mT
        along = (1 + (r.mT**2 - r**2) / np.abs(gap) ** 2) / 2
        for side in (-1, 1):
            t = foot.real + side * np.sqrt((r / np.abs(v)) ** 2 - foot.imag**2)
            found.append(np.where((t >= 0) & (t <= 1), p + t * v, np.nan))
            found.append(
                c.mT + gap * (along + side * 1j * np.sqrt((r.mT / np.abs(gap)) ** 2 - along**2))
            )
    x = np.hstack([points.real.reshape(batch, -1) for points in found])
    return np.where(np.isfinite(x), x, anywhere[:, None])


def _edges(stack: Box | Polytopes) -> np.ndarray:
    """The two ends (2, B or 1, n) of each edge, as complex numbers. Boxes omit upright ones."""
    if isinstance(stack, Polytopes):
        edges = np.concatenate([region.simplices[:, 1:] @ [1, 1j] for region in stack.regions])
        return edges.T[:, None]
    low, high = np.broadcast_arrays(stack.loc, stack.high)
    heights = 1j * np.hstack([low[..., 1], high[..., 1]])
    return np.stack([np.tile(corner[..., 0], 2) + heights for corner in (low, high)])
