"""The χ² mutual information between a discrete law and its noisy version."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from entromix._arrays import logsumexp
from entromix._estimate import Estimate
from entromix._families import Gaussian
from entromix._integration import Expectation, Probe
from entromix._measures import tensors
from entromix._measures.divergences.pair import essential_stack, merged
from entromix._measures.divergences.run import Found, relative_options
from entromix._measures.divergences.tailored import integrate_sharp
from entromix._measures.options import Keywords
from entromix._mixture import Mixture, smooth
from entromix._mixture.simplify import arranged
from entromix._mixture.stacked import Stacked
from entromix._parallel import serial_blas

_LOPSIDED = 10.0  # nats between weights, past which a posterior may switch amid the noise


def chi2_information(
    points: Any,
    sigma: Any,
    *,
    weights: Any = None,
    logits: Any = None,
    **keywords: Unpack[Keywords],
) -> Estimate:
    """I_χ²(S; S + Z) = Σ_k E[Pr(S = s_k | S + Z) | S = s_k] − 1, for Gaussian noise Z.

    It sets how fast a smoothed sample nears its population: E χ² is exactly I_χ²/n.

    Parameters
    ----------
    points
        The atoms of S, (..., M, d). A 1-D array is M points on a line.
    sigma
        The standard deviation of the noise, as for `smooth`.
    weights, logits
        Relative weights, or their logarithms. An atom counts however light it is, so use logits
        for weights that would underflow.
    **keywords
        As for `chi2`.

    Examples
    --------
    >>> print(f"{chi2_information([-1, 1], 1.0):.4f}")
    0.5504

    In the smoothing paper's diverging example, each further atom adds 1:

    >>> atoms = np.append(0, (2 + 2**0.5) ** np.arange(8))
    >>> logits = -(atoms**2) / 4 - np.log(np.pi) / 2
    >>> logits[0] = np.log1p(-np.exp(logits[1:]).sum())
    >>> print(f"{chi2_information(atoms, 1.0, logits=logits):.2f}")
    6.22
    """
    options = relative_options(keywords)
    noisy: Any = smooth(points, sigma).stacks[0]
    given = Mixture.gaussian(noisy.loc, std=noisy.scale, weights=weights, logits=logits)
    tensors.refuse_gradients("chi2_information", given)
    options = options.following(given.masses)
    m: Stacked = given.on_host().flat()
    with serial_blas(m.size * m.dimension > 256), options.goal.progress:
        m = merged(m)
        m = arranged(replace(m, stacks=(essential_stack(*m.stacks),)))
        bounds = np.zeros(len(m.masses)), _ceiling(m)
        if options.goal.method == "approx":
            value, error, _, _, method, _ = Found.between(*bounds)
        else:
            depth = -m.log_masses.min(where=m.log_masses > -np.inf, initial=0.0)
            is_sharp = depth > _LOPSIDED + math.log(m.size)
            (value,), (error,), method, _ = integrate_sharp(_expectation(m), options.goal, is_sharp)
            error = error + _rounding(m)
    return options.estimate(value, error, bounds, method, given.masses)


def _expectation(m: Stacked) -> Expectation:
    """Σ p_k φ_k²/q − q, under the law that weighs all atoms alike, and below their number."""
    stack: Any = m.stacks[0]
    even = np.where(m.log_masses > -np.inf, 0.0, -np.inf)
    even -= logsumexp(even)[:, None]
    narrow = Gaussian(stack.loc, stack.scale / math.sqrt(2))
    heights = m.log_masses + 2 * stack.log_peak() - narrow.log_peak()
    return Expectation(
        Stacked(m.stacks, np.exp(even), even),
        _spread_of_posterior,
        (m, Stacked((narrow,), m.masses, heights)),
        surprise=_surprise(m),
        tail=1e-3 / m.size,
    )


def _surprise(m: Stacked) -> float:
    """How far the integrand can stray: as the square of the atoms' diameter, if that is small."""
    stack: Any = m.stacks[0]
    diameter = np.hypot.reduce(_spans(stack), axis=1).max() if stack.is_shared else math.inf
    return min(m.size, math.expm1(min(4 * diameter, 300)) ** 2)


def _spread_of_posterior(at: Probe) -> np.ndarray:
    log_q, log_squares = at.log_others
    return np.exp(log_squares - log_q - at.log_law) - np.exp(log_q - at.log_law)


def _ceiling(m: Stacked) -> np.ndarray:
    """One less than the number of atoms, or than ∫ max_k φ_k over their bounding box."""
    stack: Any = m.stacks[0]
    count = np.count_nonzero(m.log_masses > -np.inf, axis=1) - 1.0
    if not stack.is_shared:
        return count
    sides = _spans(stack) / math.sqrt(2 * math.pi)
    return np.minimum(count, np.expm1(np.minimum(np.log1p(sides).sum(axis=1), 700)) * (1 + 1e-12))


def _spans(stack: Any) -> np.ndarray:
    """The sides (B, d) of the atoms' bounding box, in standard deviations."""
    return np.ptp(stack.loc, axis=1) / stack.scale.min(axis=1)


def _rounding(m: Stacked) -> np.ndarray:
    """Log weights cancel in the integrand, unless an atom is too light to win anywhere."""
    span = _spans(m.stacks[0]) + 40
    matters = -m.log_masses < np.vecdot(span, span)[:, None]
    return 4 * np.finfo(float).eps * np.sum(-m.log_masses, axis=1, where=matters)
