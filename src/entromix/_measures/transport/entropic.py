"""W2 on a lattice, by the Sinkhorn divergence with a blur of about one step.

An exact plan between nodes moves mass by whole steps, which overstates any shorter move by a
factor of step/distance. The blurred plan does not, and debiasing cancels the cost of the blur.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from entromix._measures.transport.lattice import Lattice

_BLUR = 1.5  # ε/step²: enough to hide the nodes to a part in 10⁶
_LEAST_LOG = -340.0  # a product of two such exponentials is still a normal float
_MEMORY = 12


class Solution(NamedTuple):
    squared: float
    unsettled: float  # what more iterations might still add
    lattice: Lattice
    potential: np.ndarray


class _Kernel:
    """v ↦ ln Σ_y exp(v(y) − |x − y|²/ε), one axis at a time."""

    def __init__(self, lattice: Lattice) -> None:
        self.epsilon = _BLUR * lattice.step**2
        self.logs = [-((axis[:, None] - axis) ** 2) / self.epsilon for axis in lattice.axes]
        self.matrices = [np.exp(np.maximum(logs, _LEAST_LOG)) for logs in self.logs]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        for logs, matrix in zip(self.logs, self.matrices, strict=True):
            columns = values.reshape(len(logs), -1)
            top = columns.max(axis=0)
            scaled = columns - top
            np.exp(np.maximum(scaled, _LEAST_LOG, out=scaled), out=scaled)
            values = scaled.T @ matrix
            _finish(np.log(values, out=values), top, columns, logs)
        return values.ravel()


@numba.njit(cache=True, nogil=True, fastmath=True)
def _finish(values: np.ndarray, top: np.ndarray, columns: np.ndarray, logs: np.ndarray) -> None:
    """Add `top` back, and redo the sums that underflow has spoilt."""
    n = len(logs)
    column = np.empty(n)
    for r in range(len(values)):
        best = -1
        for i in range(n):
            if values[r, i] > _LEAST_LOG + 40:
                values[r, i] += top[r]
                continue
            if best < 0:
                column[:], best = columns[:, r], 0
            peak = column[best] + logs[i, best]
            for j in range(best + 1, n):  # the largest term only moves right as i does
                if column[j] + logs[i, j] > peak:
                    peak, best = column[j] + logs[i, j], j
            total = 0.0
            for j in range(n):
                if column[j] + logs[i, j] > peak - 25:
                    total += math.exp(column[j] + logs[i, j] - peak)
            values[r, i] = peak + math.log(total)


def w2_squared(
    a: np.ndarray, b: np.ndarray, lattice: Lattice, coarser: Solution | None, rtol: float, known: float, sweeps: int
) -> Solution:
    """The divergence between masses a and b, to `rtol` of itself plus `known`.

    Potentials are in units of ε. The one kept is less its value for b against itself, which is
    what varies slowly from one lattice to the next.
    """
    kernel, shape = _Kernel(lattice), a.shape
    a, b = a.ravel(), b.ravel()
    log_a, log_b = np.log(a + 1e-30), np.log(b + 1e-30)
    own_a, own_b = _symmetric(kernel, log_a), _symmetric(kernel, log_b)
    baseline = a @ own_a + b @ own_b
    g = own_b + (0 if coarser is None else _refined(coarser, lattice) / kernel.epsilon)
    mixer, history, best = _Anderson(np.sqrt(b)), [], g
    for _ in range(sweeps):
        f = -kernel(g + log_b)
        value = kernel.epsilon * (a @ f + b @ g - baseline)
        if history and value < history[-1] - 1e-13 * kernel.epsilon and not mixer.is_plain:
            g = mixer.retreat(g)
            continue
        history.append(value)
        best = -kernel(f + log_a)
        reached = b * np.exp(np.minimum(g - best, 50))
        unsettled = _repair(reached.reshape(shape), b.reshape(shape), lattice)
        unsettled += 2 * abs(value - history[max(-9, -len(history))])
        if len(history) > 8 and unsettled <= rtol * (value + known) + 1e-12 * kernel.epsilon:
            break
        g = mixer.next(g, best)
    #print(shape, _, len(history), history[-1], unsettled)
    return Solution(history[-1], unsettled, lattice, (best - own_b).reshape(shape) * kernel.epsilon)


def _symmetric(kernel: _Kernel, log_mass: np.ndarray) -> np.ndarray:
    """The potential of a law against itself. Averaged steps at least halve its error."""
    f, mass = -kernel(log_mass) / 2, np.exp(log_mass)
    for _ in range(30):
        step = (-kernel(f + log_mass) - f) / 2
        f += step
        if mass @ step**2 < 1e-11:
            break
    return f + (-kernel(f + log_mass) - f) / 2


class _Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, weights: np.ndarray) -> None:
        self._weights, self._count, self.is_plain = weights, 0, True
        self._images, self._misses = np.empty((2, _MEMORY, len(weights)))
        self._gram = np.empty((_MEMORY, _MEMORY))

    def next(self, point: np.ndarray, image: np.ndarray) -> np.ndarray:
        slot, self._count = self._count % _MEMORY, self._count + 1
        used = min(self._count, _MEMORY)
        self._images[slot], self._misses[slot] = image, (image - point) * self._weights
        self._gram[slot, :used] = self._gram[:used, slot] = self._misses[:used] @ self._misses[slot]
        gram = self._gram[:used, :used]
        ridge = 1e-10 * gram.trace() + 1e-300
        shares = np.linalg.solve(gram / ridge + np.eye(used), np.ones(used))
        self._safe, self._retreats, self.is_plain = image, 0, used == 1
        return shares / shares.sum() @ self._images[:used]

    def retreat(self, point: np.ndarray) -> np.ndarray:
        """A point nearer the plain step, after one that lost ground."""
        self._retreats += 1
        if self._retreats <= 2:
            return self._safe + (point - self._safe) / 4
        self._count, self.is_plain = 0, True
        return self._safe


def _repair(reached: np.ndarray, wanted: np.ndarray, lattice: Lattice) -> float:
    """Roughly the squared distance from the marginal reached to the one wanted.

    It sees mass that has yet to cross a gap, which shows in no other sign of progress.
    """
    total = 0.0
    for k, axis in enumerate(lattice.axes):
        others = tuple(j for j in range(wanted.ndim) if j != k)
        edges = np.r_[axis, axis[-1] + lattice.step]
        cdfs = [np.r_[0, np.cumsum(m.sum(axis=others))] for m in (reached, wanted)]
        levels = np.union1d(*cdfs)
        first, second = (np.interp((levels[1:] + levels[:-1]) / 2, cdf, edges) for cdf in cdfs)
        total += np.diff(levels) @ (first - second) ** 2
    return total


def _refined(coarser: Solution, lattice: Lattice) -> np.ndarray:
    from scipy.interpolate import PchipInterpolator

    values = coarser.potential
    for k, (old, new) in enumerate(zip(coarser.lattice.axes, lattice.axes, strict=True)):
        values = PchipInterpolator(old, values, axis=k)(np.clip(new, old[0], old[-1]))
    return values.ravel()
