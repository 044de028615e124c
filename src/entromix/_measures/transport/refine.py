"""The distance in two or three dimensions, from ever finer lattices and their extrapolation."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from entromix._measures.transport import entropic, signed
from entromix._measures.transport.lattice import is_resolved, masses
from entromix._measures.transport.law import Law
from entromix._measures.transport.nodes import Lattice, finest_step
from entromix._measures.transport.shapes import Kind

_TAIL = 1e-6  # the mass that may lie beyond the lattice
# The work budget: a few seconds on one core.
_NODES = {(1, 2): 2.6e5, (1, 3): 7e5, (2, 2): 4e4, (2, 3): 2e5}  # by order and dimension
_SIDE = 1024
_CELLS = 2800  # for W1
_ITERATION = 1.2e7  # for W2: nodes × iterations, over all lattices
_APART = 2.0  # a distance, in units of the narrower law's spread


def estimates(
    p: Law, q: Law, order: int, rtol: float, effort: float, guess: float
) -> Iterator[np.ndarray]:
    """Low, best and high values from ever finer lattices, using this part of the work budget.

    `guess` is the distance, roughly.
    """
    d, known = p.dimension, 0.0
    if order == 2:
        p, q, known = _balanced(p, q)
    frames = [_frame([p, q], order, rtol, effort)]
    if order == 1 and guess > _APART * min(np.sqrt(law.variance().sum()) for law in (p, q)):
        # Little mass can stay in place, so each law may have a lattice that suits it.
        frames = [_frame([law], order, rtol, effort) for law in (p, q)]
    values, solution, budget, width = [], None, _ITERATION * effort, math.inf
    # Each level halves step², and with it the leading error.
    for level in range(4 if order == 1 else 12 - 2 * d, -1, -1):
        lattices = [Lattice.covering(lo, hi, step * 2 ** (level / 2)) for lo, hi, step in frames]
        lattices *= 2 // len(frames)
        (a, slack_a), (b, slack_b) = (
            _placed(law, lattice, order) for law, lattice in zip((p, q), lattices, strict=True)
        )
        if order == 1:
            cells = int(_CELLS * effort**0.4 / 2 ** (level * d / 2))
            value, unsettled = signed.w1(a, b, lattices, cells), 0.0
        else:
            solution = entropic.w2_squared(
                a, b, lattices[0], solution, lambda found: rtol / 30 * (known + found), budget
            )
            value, unsettled = known + solution.squared, solution.unsettled
            budget -= solution.work
        values.append(value)
        if len(values) >= 4:
            limit, error = _extrapolated(np.array(values[-4:]), order)
            signs = np.array([-1, 0, 1])
            powers = np.maximum(limit + signs * (error + 3 * unsettled), 0)
            found = powers ** (1 / order) + signs * (slack_a + slack_b)
            if budget <= 0 and np.ptp(found) > width:  # cut short, and worse for it
                return
            width = np.ptp(found)
            yield found
        if budget <= 0:
            return


def _frame(
    laws: list[Law], order: int, rtol: float, effort: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The corners of the boxes that a lattice for these laws must cover, and its finest step."""
    low, high = map(np.vstack, zip(*(law.extent(_TAIL) for law in laws), strict=True))
    finest = finest_step(low, high, _NODES[order, low.shape[1]] * effort, _SIDE)
    if order == 1 and all((law.kind == Kind.GAUSSIAN).all() and law.form.max() < 0 for law in laws):
        # The cells limit the accuracy long before such a step does.
        finest = max(finest, min(law.std.min() for law in laws) * min(rtol, 1e-3) ** 0.5 * 2)
    return low, high, finest


def _placed(law: Law, lattice: Lattice, order: int) -> tuple[np.ndarray, float]:
    """The law on the lattice, and how far it may have moved in ways that no refinement shows."""
    placed, noise = masses(law, lattice)
    # Within a component that is thinner than a step, mass may lie anywhere in its cell.
    unseen = law.weights @ ~is_resolved(law, lattice.step)
    return placed, noise + unseen ** (1 / order) * math.sqrt(law.dimension / 4) * lattice.step


def _extrapolated(values: np.ndarray, order: int) -> tuple[float, float]:
    """Richardson's limit. Its error allows for convergence as slow as the step itself."""
    limits = 2 * values[1:] - values[:-1]
    earlier, last = np.abs(np.diff(limits))
    # The cells of W1 shrink less regularly than a lattice does.
    trust = 0.35 if order == 1 else 0.25
    error = max(2.5 * last, 0.6 * earlier) + trust * abs(values[-1] - values[-2])
    return limits[-1], error + 300 * _TAIL * abs(limits[-1])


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
