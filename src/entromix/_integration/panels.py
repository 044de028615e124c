"""Adaptive Gauss–Legendre quadrature along many lines at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ORDER = 16
_MOST_SPLITS = 48
_MOST_PANELS = 2**21

_roots, _weights = np.polynomial.legendre.leggauss(ORDER)
NODES = (_roots + 1) / 2
WEIGHTS = _weights / 2
# The two highest Legendre coefficients of the interpolant. The rule is exact to twice their
# degree, so they overstate the error of a smooth panel, and still cover one with a kink.
_TOP_COEFFICIENTS = (
    np.polynomial.legendre.legvander(_roots, ORDER - 1)
    * WEIGHTS[:, None]
    * (2 * np.arange(ORDER) + 1)
)[:, -2:]


class Panels(NamedTuple):
    line: np.ndarray
    left: np.ndarray
    right: np.ndarray
    slack: np.ndarray  # this line's tolerance, spread over its length

    def at(self, index: np.ndarray | slice) -> "Panels":
        return Panels(self.line[index], self.left[index], self.right[index], self.slack[index])


def apply_rule(values: np.ndarray, noise: np.ndarray | float, width: np.ndarray) -> np.ndarray:
    """Each panel's integral, the error that splitting can remove, and the error that it cannot.

    `values` (Q, P, ORDER) are uncertain by `noise` (Q, P). The result is (3, Q, P).
    """
    result = np.empty((3, *values.shape[:-1]))
    top = np.abs(values @ _TOP_COEFFICIENTS)
    result[0], result[1], result[2] = values @ WEIGHTS, top[..., 0] + top[..., 1], noise
    return result * width


def integrate_lines(
    knots: np.ndarray, tolerance: np.ndarray, evaluate: Callable[[Panels], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Integrals and errors (Q, L) along L lines, from sorted `knots` (L, n) that may repeat.

    `evaluate` gives the result of `apply_rule`. Between knots nothing may be too narrow to see.
    """
    lines = len(knots)
    line, k = np.nonzero(knots[:, 1:] > knots[:, :-1])
    left, right = knots[line, k], knots[line, k + 1]
    count = np.bincount(line, minlength=lines)
    panels = Panels(line, left, right, tolerance[line] / (count[line] * (right - left)))
    settled: np.ndarray | float = 0.0
    for splits in range(_MOST_SPLITS + 1):
        parts = evaluate(panels)
        total = settled + _by_line(panels.line, parts, lines)
        is_open = (total[1] > tolerance).any(axis=0)
        if not is_open.any() or splits == _MOST_SPLITS or len(panels.line) > _MOST_PANELS:
            break
        # Panels that stay as they are may use half of the tolerance that is still free.
        free = tolerance - (0.0 if splits == 0 else settled[1])  # type: ignore[index]
        allowed = (free / (2 * np.maximum(count, 1)))[..., panels.line]
        middle = (panels.left + panels.right) / 2
        split = is_open[panels.line] & (parts[1] > np.maximum(allowed, parts[2])).any(axis=0)
        split &= (panels.left < middle) & (middle < panels.right)
        if not split.any():
            break
        settled = settled + _by_line(panels.line[~split], parts[..., ~split], lines)
        panels = panels.at(np.repeat(np.flatnonzero(split), 2))
        panels.right[::2] = panels.left[1::2] = middle[split]
        count = np.bincount(panels.line, minlength=lines)
    return total[0], total[1] + total[2]


def _by_line(line: np.ndarray, parts: np.ndarray, lines: int) -> np.ndarray:
    if lines == 1:
        return parts.sum(axis=-1, keepdims=True)
    sums = [[np.bincount(line, values, lines) for values in part] for part in parts]
    return np.array(sums, dtype=np.float64)
