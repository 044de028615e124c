"""The χ² divergence, integrated under a law that follows p²/q."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp
from entromix._families import CorrelatedGaussian, Gaussian
from entromix._integration import Goal, Integral, Probe
from entromix._integration.problem import LEAST_TOLERANCE
from entromix._measures import pairwise
from entromix._measures.divergences import minorants
from entromix._measures.divergences.bounds import Limits, closed_form_rounding, pass_cycles
from entromix._measures.divergences.envelopes import envelope
from entromix._measures.divergences.integrands import NOWHERE, blend
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.run import Divergence, Found
from entromix._measures.divergences.supports import OUTSIDE, Verdict, compare_supports, probed
from entromix._measures.divergences.tailored import Tailored, integrate_sharp
from entromix._measures.divergences.tails import compare_tails
from entromix._mixture.simplify import arranged, distinct
from entromix._mixture.stacked import Stacked

_LOG_LARGEST = math.log(sys.float_info.max)
_LOG_MOST = 120.0  # of the scaled integrand, so that its fourth power is still a float
_MISJUDGED = 1e10  # a scaled value this large may have met that cap
_CLOSED_FORM_CYCLES = 1e11


@dataclass(frozen=True)
class _SquaredGap:
    """(p − q)²/q over the law's density, and over the size exp(`table`) that is expected of it."""

    table: np.ndarray

    def __call__(self, at: Probe) -> np.ndarray:
        logs = _log_squared_gap(at.log_law, *at.log_others) - self.table[at.points.owner, None]
        return np.exp(np.minimum(logs, _LOG_MOST))


def _log_squared_gap(log_law: np.ndarray, log_p: np.ndarray, log_q: np.ndarray) -> np.ndarray:
    is_inside = log_q > NOWHERE  # supports are compared beforehand
    log_p, log_q = (np.where(is_inside, x, 0.0) for x in (log_p, log_q))
    with np.errstate(divide="ignore"):
        log_gap = np.maximum(log_p, log_q) + np.log(-np.expm1(-np.abs(log_p - log_q)))
    return 2 * log_gap - log_q - np.maximum(log_law, NOWHERE)


def _evaluate(pair: Pair, goal: Goal, origin: np.ndarray) -> Found:
    spent, log_factor = math.inf, np.full(pair.count, np.inf)
    exact = _against_one_gaussian(pair) if goal.method == "auto" and not goal.draws else None
    if exact is not None:
        log_factor, rounding = exact
        log_value, method, spent = log_factor, "exact", 0.0
        with np.errstate(over="ignore"):
            value, error = np.expm1(log_value), rounding * np.exp(log_value)
        log_factor = log_factor + rounding
    else:
        tilts, log_factor = envelope(pair)
        if goal.method != "approx":
            scaled, error, log_size, method, spent = _integral(pair, tilts, log_factor, goal)
            with np.errstate(over="ignore", divide="ignore"):
                log_value = np.log(np.maximum(scaled, 0)) + log_size
                value, error = np.exp(log_value), np.exp(np.log(error) + log_size)
    lower, upper = Limits(pair, spent / 2, is_covered=True).chi2()
    with np.errstate(over="ignore"):
        upper = np.minimum(upper, np.expm1(log_factor + 1e-9 * (1 + np.abs(log_factor))))
    upper = np.maximum(upper, lower)
    if goal.method == "approx":
        return Found.between(lower, upper)
    is_too_large, note = log_value > _LOG_LARGEST, ""
    if is_too_large.any():
        note = f"Finite, but about 10^{log_value.max() / math.log(10):.4g}: too large for a float."
        lower, upper = (np.where(is_too_large, np.inf, x) for x in (lower, upper))
    return Found(value, error, lower, upper, method, note)


def _integral(
    pair: Pair, tilts: Stacked, log_factor: np.ndarray, goal: Goal
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str, float]:
    """The value and error in units of exp(log size), that log size, the method and the cycles."""
    p, q = pair.p, pair.q
    law = blend((p, q, arranged(distinct(tilts))))
    logs = _log_squared_gap(*probed(law, (law, p, q), 256))
    log_size = np.maximum(logsumexp(logs) - math.log(logs.shape[1]), 0.0)
    log_ceiling = math.log(3) + np.minimum(log_factor, pair.matching.log_ratio())
    for _ in range(math.ceil(_LOG_LARGEST / math.log(_MISJUDGED))):
        # By Markov's inequality, draws that far past the largest float settle the matter.
        is_huge = log_size > _LOG_LARGEST + 30
        log_most = np.where((log_ceiling < np.inf) & ~is_huge, log_ceiling - log_size, 0.0)
        table = np.where(is_huge, np.inf, log_size)
        (value,), (error,), method, spent = _scaled(law, pair, table, log_most.max(), goal)
        value = np.where(is_huge, 1.0, value)
        if method != "quadrature" or not (is_misjudged := value > _MISJUDGED).any():
            break
        log_size = log_size + np.log(np.where(is_misjudged, value, 1.0))
    if "quadrature" not in method and "exact" not in method:
        error = np.where(log_most > _LOG_MOST, np.inf, error)
    return value, error + 1e-14 * (1 + log_size) * np.abs(value), log_size, method, spent


def _scaled(
    law: Stacked, pair: Pair, log_size: np.ndarray, log_most: float, goal: Goal
) -> Integral:
    """χ² over exp(`log_size`), where the integrand so scaled stays below exp(`log_most`)."""
    if np.isinf(log_size).all():
        return Integral(np.zeros((1, pair.count)), np.zeros((1, pair.count)), "sampling", 0.0)
    most = math.exp(np.clip(log_most, 0, _LOG_MOST))
    largest = float(log_size.max(where=log_size < np.inf, initial=0.0))
    problem = Tailored(
        law,
        _SquaredGap(log_size),
        (pair.p, pair.q),
        surprise=most,
        tail=1e-4 / most,
        # Logarithms of this size are subtracted, so their rounding is relative to the result.
        coarsest=1e-4 / (1 + largest) ** 2,
    )
    tol = max(goal.tol * math.exp(-largest), LEAST_TOLERANCE)
    return integrate_sharp(problem, replace(goal, tol=tol), largest > 10)


def _against_one_gaussian(pair: Pair) -> tuple[np.ndarray, np.ndarray] | None:
    """ln ∫ p²/q and its rounding, if all are Gaussian and q is one: p/√q is then a sum of them."""
    p, q = pair.p, pair.q
    is_gaussian = all(isinstance(stack, Gaussian) for stack in (*p.stacks, *q.stacks))
    if q.size > 1 or not is_gaussian or pass_cycles(p, p) > _CLOSED_FORM_CYCLES * pair.count:
        return None
    if not (pairwise.has_squarable_scales(p) and pairwise.has_squarable_scales(q)):
        return None
    stacks, logs, loss = [], [], np.zeros(pair.count)
    stack: Any
    for stack, span in p.spans():
        bound = minorants.minorants(stack, q, 1)[0]  # exact, since q is one Gaussian
        masses = minorants.log_mass(stack, bound)[..., 0]
        is_present = p.log_masses[:, span] > -np.inf
        if (is_present & (masses > 1e150)).any():
            return None
        # f/√q is the root of f²/q, and the root of a Gaussian is a wider one.
        square = minorants.tilted(stack, bound, is_present)
        root = replace(square, scale=square.scale * math.sqrt(2))
        if isinstance(root, CorrelatedGaussian):
            root = replace(root, cov=2 * root.cov)
        log_root_mass = square.log_peak() / 2 - root.log_peak()
        stacks.append(root)
        logs.append(p.log_masses[:, span] + np.where(is_present, masses, 0.0) / 2 + log_root_mass)
        widening = np.exp(2 * (square.log_volume() - stack.log_volume()).clip(0, 30))
        sizes = (np.abs(masses) + np.abs(bound.level[..., 0]) + p.dimension) * widening
        loss = np.maximum(loss, sizes.max(axis=1, where=is_present, initial=0.0))
    weights = np.hstack(logs)
    rows = _pairs.log_row_sums(_pairs.overlap, stacks, stacks, weights, symmetric=True)
    return logsumexp(rows + weights), closed_form_rounding(pair) + 4e-15 * loss


def _screen(pair: Pair) -> tuple[np.ndarray, str]:
    verdict = compare_supports(pair)
    is_outside = verdict == Verdict.INFINITE
    if not is_outside.all():
        verdict = np.maximum(verdict, compare_tails(pair))
    reasons = {
        OUTSIDE: is_outside,
        "in some direction the tail of q falls at least as fast as that of p²": ~is_outside
        & (verdict == Verdict.INFINITE),
    }
    return verdict, ", or ".join(reason for reason, holds in reasons.items() if holds.any())


CHI2 = Divergence(None, _evaluate, _screen)
