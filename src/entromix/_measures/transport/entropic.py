"""W2 on a lattice, by the Sinkhorn divergence with a blur of about one step.

An exact plan between nodes moves mass by whole steps, which overstates any shorter move by a
factor of step/distance. The blurred plan does not, and debiasing cancels the cost of the blur.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from entromix._measures.transport.ascent import Point, climb
from entromix._measures.transport.blur import Blur
from entromix._measures.transport.nodes import Lattice

_NO_MASS = 1e-30  # stands for 0, so that logarithms are finite
_LIGHT = 1e-9  # of the heaviest node: lighter ones take shorter steps, lest they run wild
_PATIENCE = 9  # iterations over which progress is measured
_MOST_CALLS = 500
_ROUNDING = 1e-10


class Solution(NamedTuple):
    squared: float
    unsettled: float  # what more iterations might still add
    work: int  # nodes × iterations
    lattice: Lattice
    potential: np.ndarray  # less that of b against itself, which leaves what all lattices share


def w2_squared(
    a: np.ndarray,
    b: np.ndarray,
    lattice: Lattice,
    coarser: Solution | None,
    allowed: Callable[[float], float],
    budget: float,
) -> Solution:
    """The divergence between masses a and b, until `unsettled` is `allowed` or `work` is spent."""
    blur, shape = Blur(lattice), lattice.shape
    a, b = a.ravel() + _NO_MASS, b.ravel() + _NO_MASS
    log_a, log_b = np.log(a), np.log(b)
    # Potentials are in units of ε.
    own_b = _symmetric(blur, log_b)
    baseline = a @ _symmetric(blur, log_a) + b @ own_b
    least, calls = _LIGHT * b.max(), 0

    def sinkhorn(g: np.ndarray) -> np.ndarray:
        return -blur(log_a - blur(g + log_b))

    def evaluate(g: np.ndarray) -> Point:
        nonlocal calls
        calls += 1
        f = -blur(g + log_b)
        excess = np.minimum(g + blur(f + log_a), 100)  # ln(mass reached / mass wanted)
        growth = np.expm1(excess)
        # With this scale, a step along the gradient is one of Sinkhorn's.
        typical = b * np.divide(growth, excess, out=np.ones_like(g), where=excess != 0)
        return Point(g, a @ f + b @ g - baseline, -b * growth, 1 / (typical + least))

    start = own_b + (0 if coarser is None else _refined(coarser, lattice) / blur.epsilon)
    history = []
    for point in climb(evaluate, sinkhorn(start)):
        history.append(point.value * blur.epsilon)
        unsettled = _repair((b - point.gradient).reshape(shape), b.reshape(shape), lattice)
        unsettled += 2 * (history[-1] - history[max(-_PATIENCE, -len(history))])
        is_settled = len(history) >= _PATIENCE and unsettled <= allowed(history[-1])
        if is_settled or calls >= min(budget / a.size, _MOST_CALLS):
            break
    potential = (sinkhorn(point.at) - own_b).reshape(shape) * blur.epsilon
    unsettled += _ROUNDING * blur.epsilon
    return Solution(history[-1], unsettled, calls * a.size, lattice, potential)


def _symmetric(blur: Blur, log_mass: np.ndarray) -> np.ndarray:
    """The potential of a law against itself. Averaged steps at least halve its error."""
    f, mass = -blur(log_mass) / 2, np.exp(log_mass)
    for _ in range(30):
        step = (-blur(f + log_mass) - f) / 2
        f += step
        if mass @ step**2 < 1e-11:
            break
    return f + (-blur(f + log_mass) - f) / 2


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
