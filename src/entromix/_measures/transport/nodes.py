"""Lattices that have nodes only where some component has mass, axis by axis."""

import math
from typing import NamedTuple

import numpy as np

_OFFSET = 0.381966  # keeps nodes off the round numbers where edges and ridges tend to lie


class Lattice(NamedTuple):
    """The product of `axes`, which hold those multiples of `step` that are near some component."""

    step: float
    axes: list[np.ndarray]

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, step: float) -> "Lattice":
        runs = _runs(low, high, step)
        axes = [np.concatenate(list(map(np.arange, *run))) for run in runs]
        return cls(step, [(axis + _OFFSET) * step for axis in axes])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def points(self, index: np.ndarray) -> np.ndarray:
        """The nodes (n, d) with these flat indices."""
        places = np.unravel_index(index, self.shape)
        return np.column_stack([axis[i] for axis, i in zip(self.axes, places, strict=True)])


def finest_step(low: np.ndarray, high: np.ndarray, nodes: float, side: int) -> float:
    """The step at which boxes (K, d) need about this many nodes, with at most `side` to an axis."""
    step = float((high.max(axis=0) - low.min(axis=0)).max())
    least = step * 2.0**-24
    for factor in 2.0 ** -(2.0 ** np.arange(4, -5, -1)):
        sides = [(stop - start).sum() for start, stop in _runs(low, high, step * factor)]
        if math.prod(sides) <= nodes and max(sides) <= side and step * factor >= least:
            step *= factor
    return step


def _runs(low: np.ndarray, high: np.ndarray, step: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each axis, the starts and stops of its unbroken runs of nodes."""
    starts = np.sort(np.floor(low / step - _OFFSET), axis=0)
    stops = np.sort(np.ceil(high / step - _OFFSET), axis=0) + 1
    breaks = starts[1:] > stops[:-1]
    return [
        (start[np.r_[True, is_break]], stop[np.r_[is_break, True]])
        for start, stop, is_break in zip(starts.T, stops.T, breaks.T, strict=True)
    ]
