"""KL and cross-entropy. −ln q is unbounded, so closed forms first tell how far it can stray."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp, weighted_sum
from entromix._families import Gaussian, Laplace
from entromix._integration import Expectation, Goal, Integral, Probe
from entromix._integration.problem import LEAST_TOLERANCE
from entromix._kernels import Points, worth_compiling
from entromix._measures.divergences import bounds, differentiable, integrands
from entromix._measures.divergences.bounds import Limits
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.run import Divergence, Found
from entromix._measures.divergences.supports import OUTSIDE, UNBOUNDED, compare_supports, holds
from entromix._measures.divergences.tailored import Tailored, integrate_sharp
from entromix._measures.entropy import find_information
from entromix._mixture.stacked import Stacked
from entromix._pairs.table import log_peak

_SURVEY_CYCLES = 2e9
_LEAST_RISK = 2.0
_UNEVEN = 8.0
_FAR = 40.0  # nats of −ln q, past which it rounds badly in float32 and may bend sharply


@dataclass(frozen=True)
class _Reweighted:
    """An integrand under p, less the baseline `table`, for draws from another law."""

    plain: Callable[[Any], np.ndarray]
    table: np.ndarray

    def __call__(self, at: Probe) -> np.ndarray:
        under_p = Probe(at.points, ())
        under_p.log_law, under_p.log_others = at.log_others[0], at.log_others[1:]
        with np.errstate(invalid="ignore"):
            values = self.plain(under_p) - self.table[at.points.owner, None]
            ratio = np.exp(under_p.log_law - at.log_law)
            return np.where(ratio > 0, ratio * values, 0.0)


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
        baseline = np.zeros(pair.count) if is_kl else p.conditional_entropy()
        problem = replace(problem, baseline=baseline, origin=origin + baseline)
        (value,), (error,), method, spent = _integrate(problem, surveyed, ceilings, goal)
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


def _integrate(
    problem: Expectation, surveyed: Stacked, ceilings: np.ndarray, goal: Goal
) -> Integral:
    """Tell the driver what its draws or nodes may miss, and send draws where the risk is."""
    p, (q,) = problem.law, problem.others
    excess, risk = _survey(p, q, surveyed, ceilings)
    typical = np.vecdot(p.masses, risk)[:, None]
    sizes = np.vecdot(p.masses, np.abs(excess)) + typical[:, 0]
    size = float(sizes.max())
    goal = replace(goal, tol=max(goal.tol, LEAST_TOLERANCE * float(sizes.min())))
    matters = p.masses * risk > max(goal.tol, goal.rtol / 10) / 100
    parts = {field.name: getattr(problem, field.name) for field in fields(problem)}
    if goal.method != "mc" and (matters & (risk > _UNEVEN * typical)).any():
        boost = (1 + risk / typical) / 2
        law = Stacked(p.stacks, p.masses * boost, p.log_masses + np.log(boost))
        integrand = _Reweighted(problem.integrand, parts["baseline"])
        parts |= {"law": law, "integrand": integrand, "others": (p, q), "baseline": None}
        risk = risk / boost
    parts["surprise"] = risk.max(where=matters, initial=_LEAST_RISK)
    parts["tail"] = problem.tail / (1 + 10 * size)
    is_far = size > _FAR
    tailored = Tailored(**parts, coarsest=1e-4 / size if is_far else np.inf)
    return integrate_sharp(tailored, goal, is_far and q.size > 1)


def _survey(
    p: Stacked, q: Stacked, surveyed: Stacked, ceilings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each component's usual ln(f/q), and how far the integrand may stray there. Both are (B, K).

    −ln q can leave its usual value by about as much as its ceiling does. A component much farther
    from q than the rest is itself a rare event.
    """
    ceilings = np.minimum(ceilings, -bounds.lowest_step(q)[:, None])
    is_known = np.isfinite(ceilings) & (p.masses > 0)
    entropies = p.gather(lambda stack: stack.entropy())
    ceilings = np.where(is_known, ceilings, entropies)
    usual = _usual_surprisal(p, surveyed)
    usual = np.where(is_known & np.isfinite(usual), usual, ceilings)
    excess = np.minimum(usual, ceilings) - entropies
    stray = np.abs(ceilings - usual) * _tail_factors(p, q) + np.sqrt(2 * np.maximum(excess, 0))
    outlying = np.maximum(excess - np.median(excess, axis=1, keepdims=True), 0.0)
    return excess, _LEAST_RISK + stray + outlying


def _tail_factors(p: Stacked, q: Stacked) -> np.ndarray:
    """How many times its mean a quadratic can be where one draw in a million lands, (B, K).

    Without edges −ln q cannot jump there, and only its growth beyond the last draw goes unseen.
    """
    has_edges = not all(isinstance(stack, UNBOUNDED) for stack in q.stacks)
    gaussian, laplace, other = (24, 80, 2) if has_edges else (1, 16, 0)
    growth = np.where(holds(p, Laplace), laplace, np.where(holds(p, Gaussian), gaussian, other))
    return 1 + growth / p.dimension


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


KL = Divergence(differentiable.KL, partial(_evaluate, True), _screen)
CROSS_ENTROPY = Divergence(
    differentiable.CROSS_ENTROPY, partial(_evaluate, False), _screen, includes_entropy=True
)
