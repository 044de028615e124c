"""A Gaussian blur of exp(v) on a lattice, in logarithms, at a few operations a node."""

import math

import numba
import numpy as np

from entromix._measures.transport.nodes import Lattice

_WIDTH = 1.5  # ε/step²: enough to hide the nodes to a part in 10⁶
_LEAST_LOG = -340.0  # a product of two such exponentials is still a normal float


class Blur:
    """v ↦ ln Σ_y exp(v(y) − |x − y|²/ε), one axis at a time."""

    def __init__(self, lattice: Lattice) -> None:
        self.epsilon = _WIDTH * lattice.step**2
        self._axes = [axis / math.sqrt(self.epsilon) for axis in lattice.axes]
        self._matrices = [
            np.exp(np.maximum(-((x[:, None] - x) ** 2), _LEAST_LOG)) for x in self._axes
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        for x, matrix in zip(self._axes, self._matrices, strict=True):
            columns = values.reshape(len(x), -1)
            top = columns.max(axis=0)
            scaled = columns - top
            np.exp(np.maximum(scaled, _LEAST_LOG, out=scaled), out=scaled)
            values = scaled.T @ matrix
            _finish(np.log(values, out=values), top, columns, x)
        return values.ravel()


@numba.njit(cache=True, nogil=True)
def _finish(values: np.ndarray, top: np.ndarray, columns: np.ndarray, x: np.ndarray) -> None:
    """Add `top` back, and redo the sums that underflow has spoilt."""
    n = len(x)
    column, best = np.empty(n), np.empty(n, np.int64)
    for r in range(len(values)):
        is_ready = False
        for i in range(n):
            if values[r, i] > _LEAST_LOG + 40:
                values[r, i] += top[r]
                continue
            if not is_ready:
                for j in range(n):
                    column[j] = columns[j, r]
                _find_largest(column, x, best)
                is_ready = True
            peak, total = column[best[i]] - (x[i] - x[best[i]]) ** 2, 0.0
            # Beyond the largest term of a node three away, terms fall by e⁴ a node.
            first = best[i - 3] - 5 if i >= 3 else 0
            last = best[i + 3] + 6 if i + 3 < n else n
            for j in range(max(first, 0), min(last, n)):
                term = column[j] - (x[i] - x[j]) ** 2 - peak
                if term > -22:
                    total += math.exp(term)
            values[r, i] = peak + math.log(total)


@numba.njit(cache=True, nogil=True)
def _find_largest(column: np.ndarray, x: np.ndarray, best: np.ndarray) -> None:
    """The largest term for each node. It only moves right, so neighbours confine the search."""
    n, stride = len(x), 1
    while 2 * stride <= n:
        stride *= 2
    while stride:
        for i in range(stride - 1, n, 2 * stride):
            first = best[i - stride] if i >= stride else 0
            last = best[i + stride] if i + stride < n else n - 1
            peak = -np.inf
            for j in range(first, last + 1):
                term = column[j] - (x[i] - x[j]) ** 2
                if term > peak:
                    peak, best[i] = term, j
        stride //= 2
