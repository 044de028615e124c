"""Bounds on I(X;C) from sums over pairs of components, in nats, for a flat batch."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from entromix import _pairs
from entromix._arrays import Array, detach, namespace, weighted_sum
from entromix._families import Ball, Box, CorrelatedGaussian, Family, LocationScale, Polytopes
from entromix._mixture.stacked import Stacked


def simplified(m: Stacked) -> Stacked:
    """The same mixture, with diagonal covariance matrices as standard deviations."""
    stacks = tuple(map(_pairs.simplified, m.stacks))
    return m if stacks == m.stacks else replace(m, stacks=stacks)


def row_sums(m: Stacked, rule: _pairs.Rule, *, symmetric: bool) -> Array:
    return _pairs.log_row_sums(rule, m.stacks, m.stacks, m.log_masses, symmetric=symmetric)


def pass_cycles(m: Stacked) -> float:
    """Rough processor cycles for any one of the bounds below."""
    return sum(_pairs.block_cycles(a, b) for a, b in product(m.stacks, repeat=2))


def chernoff_information(m: Stacked, alpha: float = 0.5) -> Array:
    """A lower bound."""
    return _information(
        m, row_sums(m, partial(_pairs.affinity, alpha=alpha), symmetric=alpha == 0.5)
    )


def kl_information(m: Stacked) -> Array:
    """An upper bound."""
    rows = row_sums(m, _pairs.expected_log, symmetric=False)
    return _information(m, rows + m.gather(lambda stack: stack.entropy()))


def proven_jensen(m: Stacked) -> Array:
    """A lower bound on h(X) itself: Jensen's, if every overlap has a closed form."""
    return weighted_sum(m.masses, -row_sums(m, _pairs.overlap, symmetric=True))


def rounding(m: Stacked, conditional: Array) -> Array:
    """How far rounding may have moved any of these bounds, or the maximum-entropy cap."""
    loss = m.dimension + abs(conditional)
    for stack, span in m.spans():
        if (condition := _condition(stack)) is not None:
            loss = loss + (m.masses[:, span] * condition).sum(axis=-1) / 4
    return detach(16 * float(namespace(loss).finfo(loss.dtype).eps) * loss)


def has_squarable_scales(m: Stacked) -> bool:
    """Whether variances and their inverses are ordinary floats, as every formula here assumes."""
    scales = (s.scale for s in m.stacks if isinstance(s, LocationScale) and not s.is_correlated)
    return all(scale.min() > 1e-150 and scale.max() < 1e150 for scale in scales)


def _information(m: Stacked, rows: Array) -> Array:
    # Each divergence is at least 0, and exactly 0 from a component to itself, of any family.
    xp = namespace(rows)
    rows = xp.where(rows < m.log_masses, m.log_masses, xp.where(rows > 0, 0.0, rows))
    return weighted_sum(m.masses, 0.0 - rows)


def _condition(stack: Family) -> Array | None:
    """By how much each component magnifies the rounding of its parameters, if it does."""
    if isinstance(stack, CorrelatedGaussian):
        gain, variances = stack.gain(), namespace(stack.cov).linalg.diagonal(stack.cov)
        return ((gain * gain).sum(axis=-2) * variances).sum(axis=-1)
    if isinstance(stack, Box | Ball):  # centres and edges far from 0 are rounded
        return (abs(stack.loc) / stack.scale).sum(axis=-1)
    if isinstance(stack, Polytopes):  # intersections are found to a solver's tolerance
        ends = [region.simplices.reshape(-1, stack.d) for region in stack.regions]
        return np.array([1e6 + (abs(x).max(axis=0) / np.ptp(x, axis=0)).sum() for x in ends])
    return None
