"""L-BFGS for a concave function whose gradient has a different scale at each point.

SciPy's takes no such scale, and masses that span twenty decades need one.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_MEMORY = 10
_TRIALS = 10
_LONGEST = 1e5


class Point(NamedTuple):
    at: np.ndarray
    value: float
    gradient: np.ndarray
    scale: np.ndarray  # a step of scale · gradient never loses ground


def climb(evaluate: Callable[[np.ndarray], Point], start: np.ndarray) -> Iterator[Point]:
    """Ever higher points, until rounding hides the way up."""
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    yield (point := evaluate(start))
    while True:
        direction, shares = point.gradient.copy(), []
        for step, change, curvature in reversed(memory):
            shares.append(step @ direction / curvature)
            direction -= shares[-1] * change
        direction *= point.scale
        for (step, change, curvature), share in zip(memory, reversed(shares), strict=True):
            direction += (share - change @ direction / curvature) * step
        found = _search(evaluate, point, np.clip(direction, -_LONGEST, _LONGEST))
        if found is point:
            if not memory:
                return
            memory.clear()
            continue
        step, change = found.at - point.at, point.gradient - found.gradient
        if (curvature := float(step @ change)) > 0:
            memory.append((step, change, curvature))
        yield (point := found)


def _search(evaluate: Callable[[np.ndarray], Point], start: Point, direction: np.ndarray) -> Point:
    """A step that meets Wolfe's conditions. It grows fast, to cross the plateaus that gaps make."""
    slope, best = start.gradient @ direction, start
    short, long, length = 0.0, np.inf, 1.0
    for _ in range(_TRIALS):
        point = evaluate(start.at + length * direction)
        if point.value > best.value:
            best = point
            if point.gradient @ direction < 0.9 * slope:
                break
            short = length
        else:
            long = length
        length = 4 * length if long == np.inf else short + (long - short) / (2 if short else 4)
    return best
