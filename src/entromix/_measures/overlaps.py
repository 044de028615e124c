"""The overlaps of a mixture's components, as matrices and as weighted row sums."""

import math
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import array_api_compat as compat
import numpy as np

from entromix import _pairs
from entromix._arrays import Array, is_foreign, like, logsumexp, namespace
from entromix._checks import require
from entromix._families import Custom, Family, LocationScale
from entromix._measures.pairwise import row_sums, simplified
from entromix._mixture import as_mixture
from entromix._mixture.stacked import Stacked


def log_overlap(m: Any) -> Array:
    """The matrix ln z_ij = ln ∫ f_i f_j of a mixture's components.

    Parameters
    ----------
    m
        A mixture, or a batch of them.

    Returns
    -------
    array
        (..., K, K) and symmetric, with −∞ for disjoint supports. Pairs with no closed form are
        estimated from a fixed seed; `bounds(m).estimated` says whether there are any.

    Examples
    --------
    >>> from entromix._mixture import Mixture
    >>> log_overlap(Mixture.uniform([0, 1, 5], [2, 3, 6])).round(3)
    array([[-0.693, -1.386,   -inf],
           [-1.386, -0.693,   -inf],
           [  -inf,   -inf,  0.   ]])
    """
    m = as_mixture(m, "m")
    return _arranged(m, estimating(_log_overlap, prepared(m)))


def confusion(m: Any) -> Array:
    """The soft confusion matrix R_ij = π_j z_ij / Σ_l π_l z_il, with z as in `log_overlap`.

    Row i says which components a draw from component i is taken for.

    Parameters
    ----------
    m
        A mixture, or a batch of them.

    Returns
    -------
    array
        (..., K, K), with rows that sum to 1.

    Examples
    --------
    >>> from entromix._mixture import Mixture
    >>> confusion(Mixture.gaussian([0, 2], std=1)).round(3)
    array([[0.731, 0.269],
           [0.269, 0.731]])
    """
    m = as_mixture(m, "m")
    flat = prepared(m)
    logs = estimating(_log_overlap, flat) + flat.log_masses[:, None]
    xp, total = namespace(logs), logsumexp(logs)[..., None]
    # A component of weight 0 that meets no other is, in the limit, taken only for itself.
    is_alone = total == -math.inf
    shares = xp.exp(logs - xp.where(is_alone, 0.0, total))
    return _arranged(m, xp.where(is_alone, like(np.eye(m.size), logs), shares))


def prepared(m: Stacked) -> Stacked:
    """The flat batch that the pair formulas take."""
    for stack in m.stacks:
        if isinstance(stack, LocationScale):
            most = 1e150 if namespace(stack.scale).finfo(stack.scale.dtype).bits == 64 else 1e18
            scale = stack.scale
            require(
                "m's scales",
                namespace(scale).linalg.diagonal(scale) if stack.is_correlated else scale,
                partial(_is_within, most),
                f"from {1 / most:g} to {most:g} for closed forms (change the units)",
            )
    has_objects = any(isinstance(stack, Custom) for stack in m.stacks)
    return simplified((_on_host(m) if has_objects else m).flat())


def estimating(function: Callable[[Stacked], Array], m: Stacked) -> Array:
    """`function`, of estimated overlaps, run in NumPy if some pair can be sampled only there."""
    if not is_foreign(m.masses) or all_pairs(_pairs.is_differentiable, m):
        return function(m)
    return like(function(simplified(_on_host(m))), m.masses)


def all_pairs(test: Callable[[Family, Family], bool], m: Stacked) -> bool:
    return all(test(a, b) for a, b in product(m.stacks, repeat=2))


def is_sampled(m: Stacked) -> bool:
    return not all_pairs(lambda a, b: not _pairs.is_sampled(a, b), m)


def overlap_rows(m: Stacked) -> Array:
    """ln Σ_j π_j z_ij for each replicate, (R, B, K). R is 1 if nothing is sampled."""
    xp, rows = namespace(m.masses), partial(row_sums, m, symmetric=True)
    fixed = rows(_pairs.fixed_overlap)
    if not is_sampled(m):
        return fixed[None]
    drawn = [rows(partial(_pairs.sampled_overlap, replicate=r)) for r in range(_pairs.REPLICATES)]
    return xp.stack([logsumexp(xp.stack([fixed, part], axis=-1)) for part in drawn])


def pooled(replicates: Array) -> Array:
    """The logarithm of the mean over the first axis."""
    count = replicates.shape[0]
    return replicates[0] if count == 1 else logsumexp(replicates, axis=0) - math.log(count)


def _log_overlap(m: Stacked) -> Array:
    logs = _pairs.log_matrix(_pairs.fixed_overlap, m.stacks, m.stacks)
    xp = namespace(logs)
    for r in range(_pairs.REPLICATES if is_sampled(m) else 0):
        drawn = _pairs.log_matrix(partial(_pairs.sampled_overlap, replicate=r), m.stacks, m.stacks)
        logs = logsumexp(xp.stack([logs, drawn - math.log(_pairs.REPLICATES)]), axis=0)
    return (logs + logs.mT) / 2


def _arranged(m: Stacked, matrix: Array) -> Array:
    matrix = like(matrix, m.masses).reshape((*m.batch_shape, m.size, m.size))
    return m.in_given_order(m.in_given_order(matrix, -1), -2)


def _is_within(most: float, scale: np.ndarray) -> np.ndarray:
    return (scale > 1 / most) & (scale < most)


def _on_host(m: Stacked) -> Stacked:
    def refuse_gradient(array: Array) -> Array:
        if compat.is_torch_array(array):
            is_tracked = (0 * array).requires_grad
        else:
            is_tracked = is_foreign(array) and isinstance(array, sys.modules["jax"].core.Tracer)
        if is_tracked:
            raise ValueError(
                "m pairs a ball with another family, or has polytopes, sets or custom components. "
                "These overlaps are found in NumPy and have no gradient; detach the parameters, "
                "and call outside jax.jit."
            )
        return array

    return m.map(refuse_gradient).on_host()
