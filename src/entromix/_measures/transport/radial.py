"""Bounds on W1 from the mean lengths of random vectors. They close for a dilation."""

import math
from dataclasses import replace

import numpy as np

from entromix._measures.transport.law import Law
from entromix._measures.transport.lower import root, root_rounding
from entromix._measures.transport.shapes import SHAPES, Kind
from entromix._measures.transport.upper import coupled, pairings

_STEP = 0.25
_RATES = np.exp(np.arange(-7, 12, _STEP))
_ACCURACY = 1e-7  # of a root mean square length; the rule is ten times better
_NARROW = 1e-3  # below this deviation all shapes blur alike, and their own formulas cancel
_MOST_ELEMENTS = 2**16


def is_affordable(law: Law) -> bool:
    matrices = int((law.form >= 0).sum()) * law.dimension**3 / 1000
    return law.mean.size + matrices <= _MOST_ELEMENTS


def lower(p: Law, q: Law) -> float:
    """The gain in mean distance from one point: that about which q is most like a dilated p."""
    a, b = (math.sqrt(law.variance().sum()) for law in (p, q))
    if abs(a - b) <= _ACCURACY * a:
        return 0.0
    centre = (b * p.centre() - a * q.centre()) / (b - a)
    (p_low, p_high), (q_low, q_high) = (
        _lengths(_upright(replace(law, mean=law.mean - centre))) @ law.weights for law in (p, q)
    )
    return float(max(q_low - p_high, p_low - q_high))


def upper(p: Law, q: Law) -> float:
    """The cost of `pairings`, where each pair of components shares its noise."""
    return min((float(a.weights @ _moves(a, b)) for a, b in pairings(p, q)), default=math.inf)


def _moves(a: Law, b: Law) -> np.ndarray:
    """An upper bound on W1 between each component of a and the same row of b."""
    mean, std, slack = b.mean - a.mean, np.abs(b.std - a.std), np.zeros(len(a))
    is_plain = a.is_plain & b.is_plain
    is_tilted = ~is_plain & (a.kind == Kind.GAUSSIAN)
    if is_tilted.any():
        left, right = (root(law.take(is_tilted).own_covariances()) for law in (a, b))
        stretch, axes = np.linalg.eigh(right - left)
        mean[is_tilted], std[is_tilted] = np.vecdot(axes.mT, mean[is_tilted, None]), np.abs(stretch)
        slack[is_tilted] = root_rounding(left) + root_rounding(right)
    moves = _lengths(replace(a, mean=mean, std=std, form=np.full(len(a), -1)))[1] + slack
    is_known = (a.kind == b.kind) & (is_plain | is_tilted)
    return np.minimum(coupled(a, b), np.where(is_known, moves, np.inf))


def _upright(law: Law) -> Law:
    """Each correlated Gaussian, turned about the origin onto its own axes."""
    is_tilted = (law.form >= 0) & (law.kind == Kind.GAUSSIAN)
    if not is_tilted.any():
        return law
    mean, std = law.mean.copy(), law.std.copy()
    variances, axes = np.linalg.eigh(law.take(is_tilted).own_covariances())
    mean[is_tilted] = np.vecdot(axes.mT, mean[is_tilted, None])
    std[is_tilted] = np.sqrt(np.maximum(variances, 0))
    return replace(law, mean=mean, std=std, form=np.where(is_tilted, -1, law.form))


def _lengths(law: Law) -> np.ndarray:
    """Bounds (2, K) on E|X| for each component. They are Jensen's unless it is a plain one.

    |x| = ∫ (1 − exp(−t²|x|²)) / t² dt / √π, and the mean of that exponential is a product over
    the coordinates. The trapezoid rule in ln t converges geometrically.
    """
    least = np.linalg.norm(law.mean, axis=1)
    most = np.hypot(least, np.linalg.norm(law.std, axis=1))
    bounds = np.array([least, most])
    for kind, shape in SHAPES.items():
        if not (rows := (law.kind == kind) & law.is_plain & (most > 0)).any():
            continue
        mean, std = (np.abs(x[rows]) / most[rows, None] for x in (law.mean, law.std))
        total = 0.0
        for t in _RATES:
            factors = SHAPES[Kind.GAUSSIAN].bell(t * mean, t * std)
            if kind != Kind.GAUSSIAN:
                wide = t * std > _NARROW
                factors[wide] = shape.bell(t * mean[wide], t * std[wide])
            total += (math.exp(-t * t) - factors.prod(axis=1)) / t
        bounds[:, rows] = most[rows] * (1 + _STEP * total / math.sqrt(math.pi))
    return bounds + np.outer([-_ACCURACY, _ACCURACY], most)
