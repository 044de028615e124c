"""Proven bounds on the divergences, in nats, from closed forms for pairs of components."""

import math
from itertools import product

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp, safe_log, weighted_sum
from entromix._cached import cached_property
from entromix._families import Gaussian, Laplace, Sets
from entromix._measures import pairwise
from entromix._measures.bounds import information_interval
from entromix._measures.divergences.integrands import LN2
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.supports import BOUNDED, UNBOUNDED, holds
from entromix._mixture.stacked import Stacked
from entromix._pairs.gaussians import marginal_variances

Interval = tuple[np.ndarray, np.ndarray]

_FREE_CYCLES = 3e7  # a hundredth of a second, which no one would trade for looser bounds
_MOST_COUPLED = 2**14  # pairs of components
_COUPLING_ROUNDS = 8


def pass_cycles(p: Stacked, q: Stacked) -> float:
    """Rough processor cycles for one sum over all pairs of components."""
    return sum(_pairs.block_cycles(a, b) for a, b in product(p.stacks, q.stacks))


def cross_entropy_ceilings(p: Stacked, q: Stacked) -> np.ndarray:
    """An upper bound (B, K) on −E ln q under each component of p: the variational one."""
    if not (pairwise.has_squarable_scales(p) and pairwise.has_squarable_scales(q)):
        return np.full(p.masses.shape, np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        rows = _pairs.log_row_sums(_pairs.expected_log, p.stacks, q.stacks, q.log_masses)
    return np.fmin(-rows, np.inf)


def lowest_step(q: Stacked) -> np.ndarray:
    """The least that ln q can be on its support (B,): finite only if q is made of sets."""
    heights = q.log_masses - q.gather(lambda stack: stack.entropy())
    is_set = holds(q, (*BOUNDED, Sets))
    return np.where(is_set, heights, np.where(holds(q, object), -np.inf, np.inf)).min(axis=1)


class Limits:
    """Bounds for a pair, as sharp as about `cycles` processor cycles can make them.

    `is_covered` promises that q's support holds that of p. `ceilings` saves computing them again.
    """

    def __init__(
        self,
        pair: Pair,
        cycles: float,
        *,
        is_covered: bool = False,
        ceilings: np.ndarray | None = None,
    ) -> None:
        self.pair, self.p, self.q = pair, pair.p, pair.q
        self._cycles, self._is_covered = max(cycles, _FREE_CYCLES), is_covered
        self._is_affordable = 3 * pass_cycles(pair.p, pair.q) <= self._cycles and all(
            map(pairwise.has_squarable_scales, (pair.p, pair.q))
        )
        if ceilings is None and self._is_affordable:
            ceilings = cross_entropy_ceilings(pair.p, pair.q)
        self._ceilings = np.full(pair.p.masses.shape, np.inf) if ceilings is None else ceilings

    def cross_entropy(self) -> Interval:
        (least, most), (low, high) = self._entropy, self.kl()
        return np.fmax(self._cross[0], least + low), np.fmin(self._cross[1], most + high)

    def kl(self) -> Interval:
        return self._kl

    def tv(self) -> Interval:
        found, most = self.pair.matching, self._kl[1]
        weights = found.total(np.abs(np.exp(found.log_p) - np.exp(found.log_q))) / 2
        pinsker, bretagnolle_huber = np.sqrt(most / 2), np.sqrt(-np.expm1(-most))
        upper = np.minimum.reduce([weights + self._slack(1), pinsker, bretagnolle_huber])
        return _ordered(self._least_tv, upper)

    def js(self) -> Interval:
        least, most = self.tv()
        shares = np.stack([1 - least, 1 + least]) / 2
        fano = LN2 + weighted_sum(shares, safe_log(shares), axis=0) - self._slack(0)
        lower = np.maximum(fano, -LN2 * np.expm1(self._log_affinity))
        return _ordered(lower, np.minimum(LN2 * most, self._kl[1] / 2))

    def chi2(self) -> Interval:
        found, (gap, _, spread) = self.pair.matching, self._moments
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            terms = np.exp(found.log_q) * np.expm1(found.log_p - found.log_q) ** 2
            terms = np.where(found.log_p == found.log_q, 0.0, np.fmin(terms, np.inf))
            chapman_robbins = ((gap / spread) ** 2).max(axis=1) * (1 - 1e-9)
            lower = np.fmax(np.expm1(self._kl[0]), chapman_robbins)
        upper = found.total(terms)
        return _ordered(lower, upper + self._slack(upper))

    @cached_property
    def _kl(self) -> Interval:
        found, (least, most) = self.pair.matching, self._entropy
        with np.errstate(invalid="ignore"):
            ratios = np.where(found.log_p > -np.inf, found.log_p - found.log_q, 0.0)
            weights = found.total(np.fmin(np.exp(found.log_p) * ratios, np.inf))
        upper = np.fmin(weights, self._coupled())
        lowers = [self._cross[0] - most, -2 * self._log_affinity, 2 * self._least_tv**2]
        upper = np.fmin(upper + self._slack(upper), self._cross[1] - least)
        return _ordered(np.fmax.reduce(lowers), upper)

    @cached_property
    def _entropy(self) -> Interval:
        within = self.p.conditional_entropy()
        lower, upper = information_interval(self.p, self._cycles / 2)
        return within + lower - self._slack(within), within + upper + self._slack(within)

    @cached_property
    def _cross(self) -> Interval:
        lower, upper = (
            np.full(self.pair.count, -np.inf),
            weighted_sum(self.p.masses, self._ceilings),
        )
        if self._is_affordable:
            lower = weighted_sum(self.p.masses, -self._rows(_pairs.overlap, self.q.log_masses))
            lower = np.where(np.isfinite(lower), lower, -np.inf)
        if self._is_covered:
            upper = np.minimum(upper, -lowest_step(self.q))
        return lower - self._slack(lower), upper + self._slack(upper)

    @cached_property
    def _log_affinity(self) -> np.ndarray:
        """At least ln ∫ √(pq), since the root of a sum is at most the sum of the roots."""
        if not self._is_affordable:
            return np.zeros(self.pair.count)
        rows = self._rows(_pairs.affinity, self.q.log_masses / 2)
        total = logsumexp(rows + self.p.log_masses / 2)
        return np.fmin(total + self._slack(np.maximum(total, -1e300)), 0.0)

    @cached_property
    def _least_tv(self) -> np.ndarray:
        """Le Cam's bound, or the least that two laws with these means and variances can have."""
        gap, first, second = self._moments
        with np.errstate(over="ignore", invalid="ignore"):
            by_moments = (gap**2 / (gap**2 + (first + second) ** 2)).max(axis=1) * (1 - 1e-9)
        return np.fmax(-np.expm1(self._log_affinity), by_moments)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gap between the means, and both standard deviations, of each coordinate (B, d)."""
        if any(stack.moments() is None for stack in (*self.p.stacks, *self.q.stacks)):
            return np.zeros((self.pair.count, 1)), np.ones(1), np.ones(1)
        with np.errstate(over="ignore", invalid="ignore"):
            (first, spread), (second, other) = map(_mean_and_deviation, (self.p, self.q))
        rounding = 1e-14 * (np.abs(first) + np.abs(second) + spread + other)
        return np.maximum(np.abs(first - second) - rounding, 0), spread, other

    def _coupled(self) -> np.ndarray:
        """Hershey and Olsen's variational upper bound. Every round of theirs gives one."""
        p, q = self.p, self.q
        size = p.size * q.size
        if not self._is_affordable or size * self.pair.count > _MOST_COUPLED + self._cycles / 2e3:
            return np.full(self.pair.count, np.inf)
        log_a, log_b = (np.maximum(m.log_masses, -1e200) for m in (p, q))
        with np.errstate(over="ignore", invalid="ignore"):
            closeness = _pairs.log_matrix(_pairs.expected_log, p.stacks, q.stacks)
        closeness = np.fmax(closeness + p.gather(lambda stack: stack.entropy())[..., None], -1e200)
        log_u = log_a[..., None] + np.zeros(closeness.shape)
        for _ in range(_COUPLING_ROUNDS):
            shares = log_u - log_u.max(axis=1, keepdims=True)
            scores = closeness + log_b[:, None] + shares - logsumexp(shares, axis=1)[:, None]
            rows = logsumexp(scores)
            log_u = log_a[..., None] + (scores - rows[..., None])
        total = weighted_sum(p.masses, log_a - rows)
        return np.where((np.where(p.masses > 0, rows, 0) > -1e150).all(axis=1), total, np.inf)

    def _rows(self, rule: _pairs.Rule, log_weights: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return _pairs.log_row_sums(rule, self.p.stacks, self.q.stacks, log_weights)

    def _slack(self, size: np.ndarray | float) -> np.ndarray:
        """How far rounding may have moved a bound of this size."""
        return self._rounding + 1e-13 * np.abs(size)

    @cached_property
    def _rounding(self) -> np.ndarray:
        return closed_form_rounding(self.pair)


def closed_form_rounding(pair: Pair) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        own = sum(pairwise.rounding(m, m.conditional_entropy()) for m in (pair.p, pair.q))
    return np.fmin(own + _pairs.ACCURACY, math.inf)


def has_exact_cross_entropy(pair: Pair) -> bool:
    """Whether q is one component under which the mean log density of all of p is known."""
    lone, stacks = pair.q.stacks[0], pair.p.stacks
    if pair.q.size > 1 or not isinstance(lone, UNBOUNDED):
        return False
    known = (
        (*UNBOUNDED, *BOUNDED) if isinstance(lone, Gaussian) else (Gaussian, Laplace, BOUNDED[0])
    )
    return all(isinstance(stack, known) for stack in stacks)


def component_means(m: Stacked) -> np.ndarray:
    """(B, K, d), for families that have moments."""
    return m.gather(lambda stack: stack.moments()[0], axis=1)  # type: ignore[index]


def _mean_and_deviation(m: Stacked) -> Interval:
    means, weights = component_means(m), m.masses[:, None]
    own = m.gather(lambda stack: np.broadcast_to(marginal_variances(stack), stack.shape), axis=1)
    mean = weights @ means
    return mean[:, 0], np.sqrt(weights @ (own + (means - mean) ** 2))[:, 0]


def _ordered(lower: np.ndarray, upper: np.ndarray) -> Interval:
    lower = np.maximum(lower, 0.0)
    return lower, np.maximum(upper, lower)
