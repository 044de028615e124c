"""Gradients of KL, cross-entropy and JS, and their values from a fixed number of draws."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix import _pairs
from entromix._arrays import Array, detach, like, logsumexp, namespace, weighted_sum
from entromix._autodiff import tangent
from entromix._estimate import Estimate
from entromix._integration import Expectation, Goal, Probe
from entromix._integration.gradients import differentiate, integrate_on_device
from entromix._integration.leaves import has_objects, is_smooth
from entromix._measures import tensors
from entromix._measures.divergences.integrands import LN2
from entromix._measures.options import Options, rounding_unit
from entromix._mixture.stacked import Stacked


class Differentiable(NamedTuple):
    """The mean of `integrand` under p, or with `is_symmetric` under p and q in turn."""

    integrand: Callable[[Probe], Array]
    approximation: Callable[[Stacked, Stacked], Array] | None
    """What method="approx" gives, if that is a formula."""
    is_symmetric: bool = False
    includes_entropy: bool = False

    def gradient(
        self, p: Stacked, q: Stacked, goal: Goal, template: Array, value: np.ndarray
    ) -> Array | None:
        """Zeros (B,) with the gradient of the `value` that the host found, if one is tracked."""
        if not tensors.tracks_gradients(p, q):
            return None
        p, q = _aligned(p, template), _aligned(q, template)
        if goal.method != "approx":
            parts = [differentiate(part, goal, self._pull) for part in self._parts(p, q)]
            return sum(parts) / len(parts)
        if self.approximation and not has_objects(p, q):
            closed = self.approximation(p, q)
            xp = namespace(closed)
            # Elsewhere the host has put the middle of its bounds in the formula's place.
            if bool(xp.all(xp.isfinite(closed) | xp.isinf(like(value, closed)))):
                return tangent(closed)
        raise ValueError(
            "method='approx' gives the middle of the bounds here, which has no gradient. "
            "Use draws= for a quick value that has one."
        )

    def on_device(self, p: Stacked, q: Stacked, options: Options, template: Array) -> Estimate:
        """The result from `draws`, with nothing read back."""
        p, q, goal = _aligned(p, template), _aligned(q, template), options.goal
        assert goal.draws is not None
        # A spike of one density that draws from the other can miss stands about this high.
        surprise = math.log(2 + goal.draws) if self.is_symmetric else 2.0
        parts = [replace(part, surprise=surprise) for part in self._parts(p, q)]
        found = [integrate_on_device(part, goal, self._pull) for part in parts]
        value, error, moves = (sum(column) / len(parts) for column in zip(*found, strict=True))
        p, q, xp = p.map(detach), q.map(detach), namespace(value)
        conditional = p.conditional_entropy()
        lower, upper = xp.zeros_like(value), xp.full_like(value, LN2)
        if not self.is_symmetric:
            origin = lower if self.includes_entropy else conditional
            # No draw need show that a density without bounds lies outside a few sets.
            value = xp.where((_smooth_mass(p) > 0) & (_smooth_mass(q) == 0), np.inf, value)
            ceiling, unseen = _tails(p, q, value + origin, goal.draws)
            lower = xp.where(value == np.inf, np.inf, conditional - origin)
            upper, error = xp.maximum(ceiling - origin, lower), error + unseen
        error = error + rounding_unit(template) * (xp.abs(conditional) + p.dimension)
        method = tensors.method_name(goal)
        return options.estimate(value, error, (lower, upper), method, template, tangent=moves)

    @property
    def _pull(self) -> float:
        return 0.0 if self.is_symmetric else -1.0

    def _parts(self, p: Stacked, q: Stacked) -> list[Expectation]:
        pairs = [(p, q), (q, p)] if self.is_symmetric else [(p, q)]
        return [Expectation(a, self.integrand, (b,)) for a, b in pairs]


def _tails(p: Stacked, q: Stacked, cross_entropy: Array, draws: int) -> tuple[Array, Array]:
    """A proven ceiling on the cross-entropy, and how much of it the draws may have missed.

    −ln q is unbounded. Its tail is as heavy as the ceiling stands above its least value, and
    whatever lies between the ceiling and the draws' mean may hide in a rare event. The ceiling
    is infinite unless it can rule out a gap in the support of q.
    """
    xp, ceilings = namespace(cross_entropy), _ceilings(p, q)
    peak = logsumexp(q.log_masses + q.gather(lambda stack: stack.log_peak()))  # type: ignore[attr-defined]
    # Of d/2 nats that are spread evenly over the coordinates, only the root is a tail.
    excess = ceilings + peak[:, None]
    tail = xp.maximum(excess / p.dimension**0.5, excess - (p.dimension - p.dimension**0.5) / 2)
    excess, tail = (
        xp.max(p.masses * xp.where(p.masses > 0, x, 0.0), axis=-1) for x in (excess, tail)
    )
    ceiling = weighted_sum(p.masses, ceilings)
    gap = xp.fmin(ceiling - cross_entropy, excess).clip(0.0, None)
    steepness = 1 if all(map(is_smooth, q.stacks)) else 3  # past an edge, all of it comes at once
    unseen = 3 * math.log(2 + draws) / draws * (tail + steepness * gap)
    return ceiling + xp.finfo(ceiling.dtype).eps ** 0.5 * (1 + xp.abs(ceiling)), unseen


def _aligned(m: Stacked, template: Array) -> Stacked:
    """The flat batch with the shape and kind of array of `template`."""
    return m.like(template).broadcast(tuple(template.shape[:-1])).flat()


def _surprisal(at: Probe) -> Array:
    return -at.log_others[0]


def _log_ratio(at: Probe) -> Array:
    return at.log_law - at.log_others[0]


def _log_ratio_to_blend(at: Probe) -> Array:
    gap = at.log_others[0] - at.log_law
    xp = namespace(gap)
    return LN2 - xp.logaddexp(gap, xp.zeros_like(gap))


def _ceilings(p: Stacked, q: Stacked) -> Array:
    """The variational upper bound (B, K) on −E ln q under each component of p."""
    return -_pairs.log_row_sums(_pairs.expected_log, p.stacks, q.stacks, q.log_masses)


def _variational_cross_entropy(p: Stacked, q: Stacked) -> Array:
    return weighted_sum(p.masses, _ceilings(p, q))


def _variational_kl(p: Stacked, q: Stacked) -> Array:
    value = _variational_cross_entropy(p, q) - _variational_cross_entropy(p, p)
    return namespace(value).where(value < 0, 0.0, value)


def _smooth_mass(m: Stacked) -> Array:
    return sum(m.masses[:, span].sum(axis=-1) * is_smooth(stack) for stack, span in m.spans())


KL = Differentiable(_log_ratio, _variational_kl)
CROSS_ENTROPY = Differentiable(_surprisal, _variational_cross_entropy, includes_entropy=True)
JS = Differentiable(_log_ratio_to_blend, None, is_symmetric=True)
