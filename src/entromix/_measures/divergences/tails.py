"""Whether p²/q has finite mass. Draws never get far enough out to tell, so parameters decide."""

from operator import itemgetter
from typing import Any

import numpy as np

from entromix._families import Custom, Laplace, Polytopes
from entromix._measures.divergences import minorants
from entromix._measures.divergences.envelopes import best_minorants
from entromix._measures.divergences.minorants import BORDERLINE, DIVERGENT, Minorants
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.supports import UNBOUNDED, Verdict, holds
from entromix._mixture.stacked import Stacked

_DIRECTIONS = 128
_ELEMENTS = 2**22
_MOST_SUSPECTS = 16


def compare_tails(pair: Pair) -> np.ndarray:
    """The `Verdict` on χ²(p‖q) for each mixture (B,), given that q's support holds that of p."""
    p, q = pair.p, pair.q
    p_has_own, q_has_own = ((holds(m, Custom) & ~holds(m, Polytopes)).any(axis=1) for m in (p, q))
    verdict = np.where(p_has_own, Verdict.UNDECIDED, Verdict.FINITE)
    for stack, span in p.spans():
        if isinstance(stack, UNBOUNDED):
            with np.errstate(over="ignore", invalid="ignore"):
                found = _for_stack(stack, p.log_masses[:, span] > -np.inf, q)
            verdict = np.maximum(verdict, found)
    verdict = np.where(q_has_own, np.minimum(verdict, Verdict.UNDECIDED), verdict)
    if (verdict == Verdict.UNDECIDED).any():
        verdict[pair.matching.log_ratio() < np.inf] = Verdict.FINITE
    return verdict


def _for_stack(f: Any, is_present: np.ndarray, q: Stacked) -> np.ndarray:
    has_rivals = holds(q, Laplace if isinstance(f, Laplace) else UNBOUNDED).any(axis=1)
    verdict = np.where(is_present.any(axis=1) & ~has_rivals, Verdict.INFINITE, Verdict.FINITE)
    if not has_rivals.any():
        return verdict
    widest = minorants.log_mass(f, minorants.minorants(f, q, 0)[0]).min(axis=-1)
    if (widest < DIVERGENT / 2).all():
        return verdict
    bound = best_minorants(f, q)[0]
    masses = np.where(is_present, minorants.log_mass(f, bound)[..., 0], 0.0)
    is_open = has_rivals & (masses.max(axis=1) > DIVERGENT / 2)
    verdict[is_open] = Verdict.UNDECIDED
    is_correlated = bound.is_correlated
    size = q.size * max(f.dimension ** (1 + is_correlated), f.dimension + _DIRECTIONS)
    # The components whose tails are hardest to match are the likeliest to escape.
    for suspect in np.argsort(-masses, axis=1).T[:_MOST_SUSPECTS]:
        is_open &= masses[np.arange(len(masses)), suspect] > DIVERGENT / 2
        left, step = np.flatnonzero(is_open), max(1, _ELEMENTS // size)
        for entry in (left[i : i + step] for i in range(0, len(left), step)):
            one = f.unshared().map(itemgetter((entry[:, None], suspect[entry, None])))
            every, _ = minorants.minorants(one, q.entries(entry), q.size)
            escaped = entry[_escapes(one, every, bound.decay[entry, suspect[entry], 0])]
            verdict[escaped], is_open[escaped] = Verdict.INFINITE, False
    return verdict


def _escapes(f: Any, every: Minorants, best_decay: np.ndarray) -> np.ndarray:
    """Whether along some ray f² outlasts every component of q. f has one component a mixture."""
    level, slope, decay = (x[:, 0] for x in every)
    d = f.dimension
    rates, axes = np.linalg.eigh(best_decay) if every.is_correlated else (best_decay, None)
    # Such a ray lies among the directions in which even the best bound on q falls too fast.
    leaning = np.clip(rates / rates.max(axis=-1, keepdims=True), 0, 1)[:, None]
    noise = np.random.default_rng(0).standard_normal((_DIRECTIONS, d))
    powers = 2.0 ** (np.arange(_DIRECTIONS) % 8 - 1)[:, None]
    rays = np.concatenate(
        [np.broadcast_to(np.eye(d), (len(rates), d, d)), noise * leaning**powers], 1
    )
    if isinstance(f, Laplace):
        falls = decay @ (np.abs(rays) / np.abs(rays).sum(axis=-1, keepdims=True)).mT
    else:
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        if axes is None:
            falls = decay @ (rays * rays).mT
        else:
            rays = rays @ axes.mT
            squares = rays[..., None] * rays[..., None, :]
            falls = decay.reshape(*slope.shape[:2], -1) @ squares.reshape(*rays.shape[:2], -1).mT
    is_beaten = (falls > 2 + BORDERLINE) | (level < -1e190)[..., None]
    # At a tie in the leading order, the side away from a component of q decides.
    is_tied, drift = falls >= 2 - BORDERLINE, slope @ rays.mT
    sides = [(is_beaten | (is_tied & (sign * drift <= 0))).all(axis=1) for sign in (-1, 1)]
    return np.any(sides, axis=(0, 2))
