"""The distance in two or three dimensions, from ever finer lattices and their extrapolation."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from entromix._measures.transport import entropic, signed
from entromix._measures.transport.lattice import Lattice, finest_step, is_resolved, masses
from entromix._measures.transport.law import Law

_TAIL = 1e-6
_NODES = {(1, 2): 2.6e5, (1, 3): 7e5, (2, 2): 6e4, (2, 3): 2e5}  # by order and dimension
_CELLS = 2800
_SWEEPS = 2e7  # nodes × iterations on one lattice
LOG=[]

def estimates(p: Law, q: Law, order: int, rtol: float) -> Iterator[tuple[float, float]]:
    """Intervals for the distance, one for each lattice that is fine enough to give one."""
    d, known = p.dimension, 0.0
    if order == 2:
        p, q, known = _balanced(p, q)
    low, high = (np.vstack(ends) for ends in zip(p.extent(_TAIL), q.extent(_TAIL), strict=True))
    finest = finest_step(low, high, _NODES[order, d], 1024)
    values, solution = [], None
    LOG.clear()
    # Each level halves step², and with it the leading error.
    for level in range(4 if order == 1 else 13 - 2 * d, -1, -1):
        lattice = Lattice.covering(low, high, finest * 2 ** (level / 2))
        (a, noise_a), (b, noise_b) = masses(p, lattice), masses(q, lattice)
        if order == 1:
            value, unsettled = signed.w1(a, b, lattice, int(_CELLS / 2 ** (level * d / 2))), 0.0
        else:
            sweeps = int(min(600, _SWEEPS / a.size))
            solution = entropic.w2_squared(a, b, lattice, solution, rtol / 30, known, sweeps)
            value, unsettled = known + solution.squared, solution.unsettled
        values.append(value)
        unseen = sum(law.weights @ ~is_resolved(law, lattice.step) for law in (p, q))
        slack = noise_a + noise_b + (unseen * (d / 4) ** (order / 2)) ** (1 / order) * lattice.step
        LOG.append((value,unsettled,slack,lattice.step,unseen))
        if len(values) >= 4:
            limit, error = _extrapolated(np.array(values[-4:]))
            error += 3 * unsettled
            yield (
                max(limit - error, 0) ** (1 / order) - slack,
                max(limit + error, 0) ** (1 / order) + slack,
            )


def _extrapolated(values: np.ndarray) -> tuple[float, float]:
    limits = 2 * values[1:] - values[:-1]
    earlier, last = np.abs(np.diff(limits))
    return limits[-1], max(2.5 * last, 0.6 * earlier) + 300 * _TAIL * abs(limits[-1])


def _balanced(p: Law, q: Law) -> tuple[Law, Law, float]:
    """The laws with equal means and variances, and the W2² that this takes away.

    The optimal plan maximises E X·Y, so it survives a shift, and stretching an axis of one law
    while shrinking that of the other.
    """
    a, b = np.sqrt(p.variance()), np.sqrt(q.variance())
    known = ((p.centre() - q.centre()) ** 2 + (a - b) ** 2).sum()
    first, second = (
        replace(law, mean=(law.mean - law.centre()) * gain, std=law.std * gain)
        for law, gain in ((p, np.sqrt(b / a)), (q, np.sqrt(a / b)))
    )
    return first, second, float(known)
