"""The best probabilities for fixed points under a power limit."""

import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from entromix._arrays import Array, like, logsumexp
from entromix._checks import non_negative
from entromix._integration import Goal, aliasing, tiling
from entromix._measures.options import Keywords, warn
from entromix.channel._alphabet import Alphabet
from entromix.channel._rate import Rates, kind_of, noise_levels, options_for, sweep, usual_tolerance

_MOST_TRANSITIONS = 2**24
_SAMPLED_TRANSITIONS = 2**22
_MOST_WORK = 2e10  # transitions visited, over all iterations
_MOST_ITERATIONS = 20_000


@dataclass(frozen=True)
class Capacity:
    """The best `probabilities`, their `rates` and their mean `power` E|X|².

    No probabilities within the power limit beat these by more than `gap` on the quantised channel
    that was searched. `rates` are those of the true channel.
    """

    probabilities: Array
    rates: Rates
    power: float
    gap: float


def blahut_arimoto(
    points: Any,
    *,
    sigma: float,
    power: float | None = None,
    bits: Any = None,
    **keywords: Unpack[Keywords],
) -> Capacity:
    """The probabilities that maximise I(X;Y) subject to E|X|² <= `power`.

    The points and `sigma` stay as they are; without `power` there is no limit. The search stops
    when the duality gap is below `tol`, by default 1e-4 bit. The other arguments are those of
    `rate`.

    Examples
    --------
    >>> import entromix as em
    >>> best = em.channel.blahut_arimoto(em.channel.pam(4), sigma=1, power=3)
    >>> best.probabilities.round(3), round(best.power, 6)
    (array([0.125, 0.375, 0.375, 0.125]), 3.0)
    """
    uniform = Alphabet.of(points, None, bits)
    options = options_for(keywords, 1e-4)
    level = noise_levels(uniform, None, sigma)[1]
    if level.ndim:
        raise ValueError("sigma must be one number here; call once for each noise level.")
    energy = np.sum(uniform.points**2, axis=1)
    limit = energy.max() if power is None else non_negative("power", power)
    if limit < energy.min() * (1 - 1e-12) or not limit:
        raise ValueError(
            f"power is {limit:g}, but it must be positive and at least {energy.min():g}, the "
            "least |x|² among the points."
        )
    excess = energy / limit - 1
    excess[np.abs(excess) < 1e-11] = 0
    usable = excess <= (math.inf if excess.min() < 0 else 0)
    masses = np.zeros(len(energy))
    channel = _quantised(uniform.points[usable] / level, options.goal)
    masses[usable], gap = _iterate(channel, excess[usable], options.goal)
    if gap > max(options.goal.tol, options.goal.rtol):
        warn(f"Blahut–Arimoto ran out of work at a gap of {gap / options.unit.nats:.2g}.")
    best, kind = uniform.with_masses(masses), kind_of(points)
    final = options_for(keywords, usual_tolerance(best, keywords, kind))
    rates = sweep(best, *noise_levels(best, None, level), final, kind)
    return Capacity(like(masses, kind), rates, float(masses @ energy), gap / options.unit.nats)


def _quantised(x: np.ndarray, goal: Goal) -> Any:
    """Sparse transition probabilities (K, outputs) from the points x under unit noise.

    The outputs are lattice nodes near the points or, where those are too many, random draws. An
    error in the channel moves the best rate only at second order, so they can be coarse.
    """
    from scipy.sparse import csr_array
    from scipy.spatial.distance import cdist

    (size, d), x = x.shape, x - x.min(axis=0)
    error = math.sqrt(max(goal.tol, 1e-9)) / 10
    step, radius = aliasing.step_for(error / d, math.inf)[0], aliasing.radius_for(error, d, 0)
    if d <= 4 and x.max() < 1e12 and size * (1.7 * radius / step) ** d <= _MOST_TRANSITIONS:
        centre, reach = (x + radius) / step, np.full(x.shape, radius / step)
        nodes = tiling.cover(centre, reach, np.zeros(size, np.intp), (1,) * d)
        order = np.argsort(nodes.start)
        row, column = nodes.members, np.repeat(order, nodes.size[order])
        squares = step**2 * np.sum((nodes.corner[column] - centre[row]) ** 2, axis=1)
        weights = csr_array((np.exp(-squares / 2), (row, column)), (size, len(order)))
        return csr_array(weights / weights.sum(axis=1)[:, None])
    if 16 * size**2 > _MOST_TRANSITIONS:
        raise ValueError(
            f"points has {size} points in {d} dimensions, too many for Blahut–Arimoto; use "
            "best_maxwell_boltzmann."
        )
    pairs = int(np.clip(_SAMPLED_TRANSITIONS // (2 * size**2), 8, 2**13))
    noise = np.random.default_rng(goal.rng).standard_normal((pairs, size, d))
    scores = cdist(x, np.vstack([x + noise, x - noise]).reshape(-1, d), "sqeuclidean") / -2
    shares = np.exp(np.maximum(scores - logsumexp(scores, axis=0), -200))
    return csr_array(shares / shares.sum(axis=1, keepdims=True))


def _iterate(channel: Any, excess: np.ndarray, goal: Goal) -> tuple[np.ndarray, float]:
    """Blahut–Arimoto with momentum, holding E excess <= 0. Also returns the duality gap."""
    sharpness = channel.copy()
    sharpness.data *= np.log(sharpness.data)
    sharpness, backward = sharpness.sum(axis=1), channel.T.tocsr()
    ahead = last = _within_limit(np.zeros(len(excess)), excess)[0]
    best, best_rate, ceiling, previous, run = ahead, -math.inf, math.inf, -math.inf, 0
    for _ in range(min(_MOST_ITERATIONS, int(_MOST_WORK / channel.nnz))):
        masses = np.exp(ahead)
        divergence = sharpness - channel @ np.log(np.maximum(backward @ masses, 1e-300))
        rate = float(masses @ divergence)
        step, price = _within_limit(ahead + divergence, excess)
        # Momentum may have left a tilt in the probabilities, but any price gives a valid ceiling.
        ceiling = min(ceiling, float(np.max(divergence - price * excess)))
        if rate > best_rate:
            best, best_rate = ahead, rate
        if ceiling - best_rate <= max(goal.tol, goal.rtol * best_rate):
            break
        run = run + 1 if rate >= previous else 0
        pushed = np.maximum(step + run / (run + 3) * (step - last), -200)
        ahead, last, previous = _within_limit(pushed, excess)[0], step, rate
    return np.exp(best), max(ceiling - best_rate, 0.0)


def _within_limit(logits: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, float]:
    """Log probabilities ∝ logits − price · excess, at the least price that meets the limit."""
    from scipy.optimize import brentq

    def overshoot(price: float) -> float:
        tilted = logits - price * excess
        return float(np.exp(tilted - tilted.max()) @ excess)

    price = 0.0
    if overshoot(0) > 0:
        price = 1.0
        while overshoot(price) > 0:
            price *= 4
        price = brentq(overshoot, 0, price, xtol=1e-14)
    tilted = logits - price * excess
    return tilted - logsumexp(tilted), price
