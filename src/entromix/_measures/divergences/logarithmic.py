"""KL and cross-entropy. −ln q is unbounded, so closed forms first tell how far it can stray."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp, weighted_sum
from entromix._integration import Draws, Expectation, Goal, Probe
from entromix._kernels import Points, worth_compiling
from entromix._measures.divergences import bounds, integrands
from entromix._measures.divergences.bounds import Limits
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.run import Divergence, Found
from entromix._measures.divergences.supports import OUTSIDE, UNBOUNDED, compare_supports, holds
from entromix._measures.divergences.tailored import Tailored, integrate_sharp
from entromix._measures.entropy import find_information
from entromix._mixture.stacked import Stacked
from entromix._pairs.table import log_peak

_SURVEY_CYCLES = 2e9
_LEAST_SURPRISE = 4.0
_ORDINARY = 4.0  # nats by which a component may lie above the median and still be no outlier
_FAR = 40.0  # nats of −ln q, past which it rounds badly in float32 and may bend sharply


@dataclass(frozen=True)
class _Levelled:
    """An integrand less a level (B, K) for each component of the law. Levels average to 0."""

    plain: Callable[[Any], np.ndarray]
    table: np.ndarray

    def __call__(self, at: Probe) -> np.ndarray:
        if not isinstance(at, Draws):
            return self.plain(at)
        return self.plain(at) - self.table[at.points.owner, at.component][:, None]


def _evaluate(is_kl: bool, pair: Pair, goal: Goal, origin: np.ndarray) -> Found:
    p, is_approximate = pair.p, goal.method == "approx"
    surveyed = pair.q if is_approximate else _affordable_part(pair)
    ceilings = bounds.cross_entropy_ceilings(p, surveyed)
    ceiling, spent = weighted_sum(p.masses, ceilings), 0.0
    is_exact = bounds.has_exact_cross_entropy(pair) and np.isfinite(ceiling).all()
    if is_approximate:
        value, error, method, spent = ceiling, np.full(pair.count, np.inf), "approx", math.inf
        if is_kl:
            with np.errstate(invalid="ignore"):
                value = value - weighted_sum(p.masses, bounds.cross_entropy_ceilings(p, p))
    elif is_exact and goal.method == "auto" and not goal.draws:
        value, method = ceiling, "exact"
        error = bounds.closed_form_rounding(pair) + 1e-14 * np.abs(ceiling)
        if is_kl:
            value = value - p.conditional_entropy()
        if is_kl and p.size > 1:
            found = find_information(p, goal, -value)
            value, error, method = value - found.value, error + found.error, found.method
    else:
        problem = (integrands.kl if is_kl else integrands.cross_entropy)(p, pair.q)
        guarded = _guarded(problem, surveyed, ceilings, goal, is_kl)
        baseline = guarded.baseline
        is_sharp = pair.q.size > 1 and guarded.coarsest < np.inf
        (value,), (error,), method, spent = integrate_sharp(
            replace(guarded, origin=origin + baseline), goal, is_sharp
        )
        value = value + baseline
    limits = Limits(pair, spent / 2, is_covered=True, ceilings=ceilings)
    lower, upper = limits.kl() if is_kl else limits.cross_entropy()
    if is_approximate:  # it need not lie within the bounds, and may not exist
        middle = Found.between(lower, upper).value
        value = np.where(np.isfinite(value), np.maximum(value, 0 if is_kl else -np.inf), middle)
        error = np.maximum(value - lower, upper - value)
        lower, upper = np.minimum(lower, value), np.maximum(upper, value)
    return Found(value + origin, error, lower + origin, upper + origin, method)


def _affordable_part(pair: Pair) -> Stacked:
    """q, or evenly spaced components of it. Part of a density still bounds it from below."""
    q = pair.q
    step = int(bounds.pass_cycles(pair.p, q) / (_SURVEY_CYCLES * pair.count))
    step = min(step, q.size // 1024)
    if step < 2:
        return q
    kept = np.concatenate([np.arange(span.start, span.stop, step) for _, span in q.spans()])
    stacks = tuple(stack.take(np.arange(0, stack.size, step)) for stack in q.stacks)
    return Stacked(stacks, q.masses[:, kept], q.log_masses[:, kept])


def _guarded(
    problem: Expectation, surveyed: Stacked, ceilings: np.ndarray, goal: Goal, is_kl: bool
) -> Any:
    """The problem, with what the driver must know of events that its draws or nodes may miss.

    Under a component of p, −ln q strays from its usual value by about as much as its ceiling
    does. A component that lies far from all of q is no rare event once its level is taken out.
    """
    p, (q,) = problem.law, problem.others
    ceilings = np.minimum(ceilings, -bounds.lowest_step(q)[:, None])
    usual = _usual_surprisal(p, surveyed)
    is_known = np.isfinite(ceilings) & (p.masses > 0)
    usual = np.where(is_known, np.minimum(usual, ceilings), 0.0)
    stray = np.where(is_known, ceilings, 0.0) - usual
    matters = p.masses * stray > max(goal.tol, goal.rtol / 10) / 100
    surprise = _LEAST_SURPRISE + stray.max(where=matters, initial=0.0)
    excess = np.where(is_known, usual - p.gather(lambda stack: stack.entropy()), 0.0)
    levels = np.maximum(excess - np.median(excess, axis=1, keepdims=True) - _ORDINARY, 0.0)
    levels = (levels - np.vecdot(p.masses, levels)[:, None]) * (goal.method != "mc")
    size = float(np.vecdot(p.masses, np.abs(excess) + stray).max())
    return Tailored(
        p,
        _Levelled(problem.integrand, levels),
        problem.others,
        baseline=np.zeros(len(usual)) if is_kl else p.conditional_entropy(),
        surprise=surprise,
        tail=problem.tail / (1 + 10 * size),
        # Far from every term, a logarithm is large, and so is its rounding.
        coarsest=np.inf if size < _FAR else 1e-4 / size,
    )


def _usual_surprisal(p: Stacked, q: Stacked) -> np.ndarray:
    """A guess (B, K) at −ln q under each component of p."""
    is_smooth = (holds(q, UNBOUNDED) == holds(q, object)).all()
    if is_smooth and all(stack.moments() for stack in p.stacks):
        x = bounds.component_means(p)
        work = p.masses.size * sum(terms.cost for terms in q.terms())
        density = q.density(accuracy=0.1, compiled=worth_compiling(work))
        with np.errstate(over="ignore"):
            centres = density.log_total(Points(np.zeros_like(x[:, 0]), x.mT, np.arange(len(x))))
        # Away from the centre, q is expected to fall as the component itself does.
        return p.gather(lambda stack: stack.entropy() + log_peak(stack)) - centres
    # Beside an edge, the centre says nothing of the rest.
    peak = logsumexp(q.log_masses + q.gather(log_peak))[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        return -np.fmin(_pairs.log_row_sums(_pairs.overlap, p.stacks, q.stacks, q.log_masses), peak)


def _screen(pair: Pair) -> tuple[np.ndarray, str]:
    return compare_supports(pair), OUTSIDE


KL = Divergence(integrands.kl, partial(_evaluate, True), _screen)
CROSS_ENTROPY = Divergence(
    integrands.cross_entropy, partial(_evaluate, False), _screen, includes_entropy=True
)
