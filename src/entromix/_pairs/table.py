"""The one table of pair formulas. Each function gives the `Block` of two flat stacks."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from entromix._arrays import Array, is_foreign, namespace
from entromix._families import (
    Ball,
    Box,
    CorrelatedGaussian,
    Custom,
    Family,
    Gaussian,
    Laplace,
    LocationScale,
    Polytopes,
    Sets,
)
from entromix._pairs import formulas, gaussians, sets
from entromix._pairs.block import Block, Side, constant, coordinatewise, stackwise, zeros

SETUP_CYCLES = 6e5
"""The Python around the simplest block."""
_ORDER = (Gaussian, CorrelatedGaussian, Laplace, Box, Ball, Polytopes, Sets, Custom)
_COORDINATE_CYCLES: dict[tuple[type, type], float] = {
    (Gaussian, Gaussian): 1.5,
    (Gaussian, Laplace): 20,
    (Gaussian, Box): 28,
    (Laplace, Laplace): 9,
    (Laplace, Box): 14,
    (Box, Box): 1.5,
}
_POLYTOPE_ELEMENTS = 2**14  # keeps a tile, of slow linear programs, to a few pairs
_UNBOUNDED = 1e300  # the log peak of an unknown density; finite, so that a zero weight cancels it


def is_ordered(a: Family, b: Family) -> bool:
    """Whether the table lists this pair of families this way round."""
    return _ORDER.index(type(a)) <= _ORDER.index(type(b))


def has_exact_overlap(a: Any, b: Any) -> bool:
    if not is_ordered(a, b):
        a, b = b, a
    if (type(a), type(b)) == (Gaussian, Ball):
        return not is_foreign(a.scale) and bool((a.scale == a.scale[..., :1]).all())
    if isinstance(b, Polytopes):
        return isinstance(a, Box | Polytopes)
    if isinstance(b, Gaussian | Ball):
        return isinstance(b, Gaussian) or isinstance(a, Ball)
    return (type(a), type(b)) in _COORDINATE_CYCLES


def overlap(a: Any, b: Any) -> Block:
    """ln ∫ f_i g_j if `has_exact_overlap`, and otherwise a proven upper bound on it."""
    if not is_ordered(a, b):
        return overlap(b, a).transposed()
    if not has_exact_overlap(a, b):
        return stackwise(_overlap_ceiling, a, b, a.dimension)
    if isinstance(b, Gaussian):
        return gaussians.overlap(a, b)
    if isinstance(b, Polytopes):
        return stackwise(sets.polytope_polytope, a, b, _POLYTOPE_ELEMENTS)
    if isinstance(b, Ball):
        exact = sets.ball_ball if isinstance(a, Ball) else sets.isotropic_gaussian_ball
        return stackwise(exact, a, b, a.dimension + sets.CAP_NODES)
    formula: formulas.Formula
    if isinstance(b, Laplace):
        is_gaussian = isinstance(a, Gaussian)
        formula = formulas.gaussian_laplace if is_gaussian else formulas.laplace_laplace
        rows = Side((a.loc, a.scale), zeros(a)) if is_gaussian else _side(a)
    elif isinstance(a, Box):
        formula, rows = formulas.box_box, _side(a)
    else:
        formula = formulas.gaussian_box if isinstance(a, Gaussian) else formulas.laplace_box
        rows = Side((a.loc, a.gain()), zeros(a))
    return coordinatewise(formula, rows, _side(b), _COORDINATE_CYCLES[type(a), type(b)])


def affinity(a: Family, b: Family, alpha: float = 0.5) -> Block:
    """ln ∫ f_i^α g_j^(1−α), minus the Chernoff divergence; or an upper bound, as for `overlap`."""
    if Custom in (type(a), type(b)):
        return constant(0.0, a, b)
    if not has_exact_overlap(a, b):
        return stackwise(partial(_affinity_ceiling, alpha), a, b, a.dimension)
    (first, first_mass), (second, second_mass) = _power(a, alpha), _power(b, 1 - alpha)
    return overlap(first, second).shifted(first_mass, second_mass)


def expected_log(a: Any, b: Any) -> Block:
    """E ln g_j under f_i, minus the cross-entropy; or a proven lower bound, which may be −∞."""
    moments = a.moments()
    is_bounded = isinstance(a, Box | Ball | Polytopes)
    if isinstance(b, Gaussian) and moments is not None:
        return gaussians.expected_log(a, moments[0], moments[1], b)
    if isinstance(b, Laplace) and moments is not None:
        formula: formulas.Formula
        if isinstance(a, Laplace):
            formula, parameters = formulas.laplace_under_laplace, (a.loc, a.scale)
        elif isinstance(a, Box):
            formula, parameters = formulas.box_under_laplace, (a.loc, a.high)
        elif isinstance(a, Gaussian):
            std = gaussians.marginal_variances(a) ** 0.5
            formula, parameters = formulas.gaussian_under_laplace, (a.loc, std)
        else:
            variances = gaussians.marginal_variances(a)
            formula, parameters = formulas.any_under_laplace, (moments[0], variances)
        return coordinatewise(formula, Side(parameters, zeros(a)), _side(b), 6)
    if isinstance(b, Box) and is_bounded:
        hull = sets.hull(a)
        rows = Side((hull.loc, hull.high), zeros(a))
        return coordinatewise(formulas.box_under_box, rows, _side(b), 1.5)
    if isinstance(b, Ball | Polytopes) and is_bounded:
        under = sets.under_ball if isinstance(b, Ball) else sets.under_polytope
        return stackwise(under, a, b, a.dimension)
    return constant(-math.inf, a, b)


def log_peak(stack: Family) -> Array:
    """ln sup f_i, (B, K)."""
    if isinstance(stack, LocationScale):
        return stack.log_peak()
    return -stack.entropy() if isinstance(stack, Sets) else zeros(stack) + _UNBOUNDED


def self_overlap(stack: Family) -> Array:
    """ln ∫ f_i², (B, K); for a user's own family, only an upper bound."""
    halvings = 0.5 if isinstance(stack, Gaussian) else 1 if isinstance(stack, Laplace) else 0
    return log_peak(stack) - halvings * stack.dimension * math.log(2)


def block_cycles(a: Any, b: Any) -> float:
    """Rough processor cycles for the row sums of any one block of two stacks, Python included."""
    if not is_ordered(a, b):
        a, b = b, a
    d, batch = a.dimension, a.shape[0]
    setup, slowdown = SETUP_CYCLES, 12.0  # of array code, on jobs too small to compile
    if isinstance(b, Gaussian):
        if a.is_shared and b.is_shared:
            pair = 4 + d / 5 if a.size * b.size > 1e6 else 6 + d * 1.5
        else:
            pair = gaussians.cholesky_cycles(d) if b.is_correlated else 6 + d * 1.5
        if b.is_correlated:
            setup += 5e5 + batch * (a.scale.shape[1] + b.scale.shape[1]) * (3000 + d**3)
    elif (type(a), type(b)) in _COORDINATE_CYCLES:
        setup, pair = 8e5, 6 + d * _COORDINATE_CYCLES[type(a), type(b)]
    else:
        is_solved = isinstance(b, Polytopes) and has_exact_overlap(a, b)
        setup, slowdown = 2e6, 1.0
        pair = 3e7 * d + 1e3 * math.factorial(d) if is_solved else 8000 + 300 * d
    setup += batch * (a.size + b.size) * (250 + 30 * d)
    work = batch * a.size * b.size * pair
    return setup + work + (slowdown - 1) * min(work, 1e6)


def _side(stack: Laplace | Box) -> Side:
    second = stack.high if isinstance(stack, Box) else stack.gain()
    return Side((stack.loc, second), stack.log_peak())


def _power(stack: Family, alpha: float) -> tuple[Family, Array]:
    """f^α as a stack of densities, and the logarithms of their masses."""
    if not isinstance(stack, Gaussian | Laplace):
        return stack, (1 - alpha) * stack.entropy()
    stretch = 1 / alpha if isinstance(stack, Laplace) else alpha**-0.5
    wider: LocationScale = replace(stack, scale=stack.scale * stretch)
    if isinstance(wider, CorrelatedGaussian):
        wider = replace(wider, cov=wider.cov / alpha)
    return wider, (alpha - 1) * stack.log_peak() + stack.dimension * math.log(stretch)


def _envelope(stack: Family) -> tuple[Family, Array] | None:
    """Components g with independent coordinates, and ln c, such that f <= c·g."""
    if isinstance(stack, CorrelatedGaussian):
        return gaussians.envelope(stack)
    if isinstance(stack, Ball | Polytopes):
        hull = sets.hull(stack)
        return hull, hull.entropy() - stack.entropy()
    return None if isinstance(stack, Custom) else (stack, zeros(stack))


def _overlap_ceiling(a: Family, b: Family) -> Array:
    xp = namespace(zeros(a))
    ceiling = xp.minimum(log_peak(a)[..., None], log_peak(b)[:, None])
    ceiling = xp.minimum(ceiling, (self_overlap(a)[..., None] + self_overlap(b)[:, None]) / 2)
    first, second = _envelope(a), _envelope(b)
    if first is None or second is None:
        return ceiling
    enveloped = overlap(first[0], second[0]).shifted(first[1], second[1]).values()
    return xp.where(enveloped <= ceiling, enveloped, ceiling)


def _affinity_ceiling(alpha: float, a: Family, b: Family) -> Array:
    (first, first_mass), (second, second_mass) = _power(a, alpha), _power(b, 1 - alpha)
    logs = _overlap_ceiling(first, second) + first_mass[..., None] + second_mass[:, None]
    return namespace(logs).where(logs < 0, logs, 0.0)
