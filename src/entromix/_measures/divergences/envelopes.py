"""A mixture t and a number C with p²/q <= C·t everywhere.

C bounds 1 + χ², and draws from t reach the mass of p²/q, however far outside p and q it lies.
"""

from typing import Any, NamedTuple

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp
from entromix._families import Family, LocationScale
from entromix._measures.divergences import minorants
from entromix._measures.divergences.bounds import lowest_step
from entromix._measures.divergences.minorants import DIVERGENT, Minorants
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.supports import BOUNDED, UNBOUNDED
from entromix._mixture.stacked import Stacked
from entromix._pairs.block import Block, stackwise
from entromix._pairs.sets import hull

_ELEMENTS = 2**22  # held at once
_MOST_CANDIDATES = 16
_SEARCH_ELEMENTS = 2**23
_MOST_ROUNDS = 12
_STEPS = np.array([0.5, 0.25, 0.1, 0.03, 0.01])


class Envelope(NamedTuple):
    law: Stacked
    log_factor: np.ndarray  # (B,) ln C; +∞ if none was found, and `law` is then only a guide


def envelope(pair: Pair) -> Envelope:
    """For a pair in which q's support holds that of p."""
    stacks, logs = [], []
    with np.errstate(over="ignore", invalid="ignore"):
        for stack, span in pair.p.spans():
            log_weights = pair.p.log_masses[:, span]
            find = _tilts if isinstance(stack, UNBOUNDED) else _plateaus
            found, log_masses = find(stack, log_weights, pair.q)
            stacks.append(found)
            logs.append(np.where(log_weights > -np.inf, np.fmin(log_masses, np.inf), -np.inf))
    is_bounded = (np.hstack(logs) < np.inf).all(axis=1)
    logs = [np.where(x < np.inf, x, 0.0) for x in logs]
    # Minkowski's inequality joins the stacks, each of which has used all of q.
    roots = [np.maximum(logsumexp(x)[:, None] / 2, -1e200) for x in logs]
    total = logsumexp(np.hstack(roots))
    shares = np.hstack([x - root for x, root in zip(logs, roots, strict=True)])
    shares -= shares.max(axis=1, keepdims=True)
    shares -= logsumexp(shares)[:, None]
    law = Stacked(tuple(stacks), np.exp(shares), shares)
    return Envelope(law, np.where(is_bounded, 2 * total, np.inf))


def best_minorants(f: LocationScale, q: Stacked) -> tuple[Minorants, np.ndarray, np.ndarray]:
    """For each component, the averaged bound that gives f²/q about the least mass.

    Also returns the shares (B, K, C) in that average, and the components of q that they go to.
    """
    is_correlated = f.is_correlated or any(g.is_correlated for g, _ in minorants.rivals(f, q))
    size = f.loc.size * (f.dimension if is_correlated else 1)
    most = int(np.clip(_ELEMENTS // size - 1, 1, _MOST_CANDIDATES))
    bounds, numbers = minorants.minorants(f, q, most)
    corners = np.eye(numbers.shape[-1])
    masses = minorants.log_mass(f, bounds)
    shares, least = corners[masses.argmin(axis=-1)], masses.min(axis=-1)
    # The log mass is convex in the shares, so steps towards each corner find its minimum.
    work = bounds.decay.size * len(_STEPS) * (8 if is_correlated else 1)
    for _ in range(min(_MOST_ROUNDS, _SEARCH_ELEMENTS // work) if len(corners) > 1 else 0):
        here = shares[:, :, None, None]
        trials = (here + _STEPS[:, None, None] * (corners - here)).reshape(
            *least.shape, -1, len(corners)
        )
        masses = minorants.log_mass(f, bounds.averaged(trials))
        best, found = masses.argmin(axis=-1)[..., None, None], masses.min(axis=-1)
        gains = (found < least - 0.02) & (found < least - 1e-9 * np.abs(least))
        if not gains.any():
            break
        chosen = np.take_along_axis(trials, best, axis=2)[:, :, 0]
        shares, least = np.where(gains[..., None], chosen, shares), np.where(gains, found, least)
    return bounds.averaged(shares[:, :, None]), shares, numbers


def _tilts(f: Any, log_weights: np.ndarray, q: Stacked) -> tuple[Family, np.ndarray]:
    """Densities t_i and ln c_i with (Σ a_i f_i)²/q <= Σ c_i t_i.

    Cauchy–Schwarz gives that once the weight of each component of q is divided among the f_i.
    """
    if not minorants.rivals(f, q):
        return f, np.full(log_weights.shape, np.inf)
    bound, shares, numbers = best_minorants(f, q)
    masses = minorants.log_mass(f, bound)[..., 0]
    is_finite = masses < DIVERGENT / 2
    own = np.where(is_finite, np.maximum(2 * log_weights + masses, -1e200), -1e200)
    claims = np.log(np.maximum(shares, 1e-300)) + own[..., None] / 2
    claims = np.where(shares > 0, claims, -1e250)
    totals, at = np.full(q.masses.shape, -np.inf), (np.arange(len(own))[:, None, None], numbers)
    np.logaddexp.at(totals, at, claims)
    crowding = np.vecdot(shares, totals[at] - claims)
    return minorants.tilted(f, bound, is_finite), np.where(is_finite, own + crowding, np.inf)


def _plateaus(f: Family, log_weights: np.ndarray, q: Stacked) -> tuple[Family, np.ndarray]:
    """The same for sets, which are their own t_i, from the least value of q on each."""
    if not isinstance(f, BOUNDED):
        return f, np.full(log_weights.shape, np.inf)
    floor = _pairs.log_row_sums(_least_log, [f], q.stacks, q.log_masses)
    roots = log_weights - (f.entropy() + np.fmax(floor, lowest_step(q)[:, None])) / 2
    roots = np.where(log_weights > -np.inf, roots, -np.inf)
    return f, roots + logsumexp(roots)[:, None]


def _least_log(f: Family, g: Family) -> Block:
    """A lower bound on ln g_j over the set f_i."""
    if not isinstance(g, UNBOUNDED):
        return _pairs.expected_log(f, g)
    return stackwise(_at_far_corner, f, g, f.dimension)


def _at_far_corner(f: Family, g: LocationScale) -> np.ndarray:
    box, centre = hull(f), g.loc[:, None]
    reach = np.maximum(centre - box.loc[:, :, None], box.high[:, :, None] - centre)
    gain = np.abs(g.gain())[:, None]
    u = minorants.apply(gain, reach) if g.is_correlated else gain * reach
    return g.log_peak()[:, None] + g.profile.log_shape(u[..., None])[..., 0]
