"""Each divergence as an expectation of a plain function of log densities, in any array library."""

import math

from entromix._arrays import Array, namespace
from entromix._integration import Expectation, Probe
from entromix._mixture.stacked import Stacked

LN2 = math.log(2)
NOWHERE = -1e30
"""Below this a log density means 0. Compiled kernels give a huge negative number for −∞."""


def blend(parts: tuple[Stacked, ...]) -> Stacked:
    """The equal mixture of `parts`. Stacks stay apart, so that each keeps its fastest kernel."""
    xp, count = namespace(parts[0].masses), len(parts)
    return Stacked(
        tuple(stack for part in parts for stack in part.stacks),
        xp.concat([part.masses for part in parts], axis=-1) / count,
        xp.concat([part.log_masses for part in parts], axis=-1) - math.log(count),
    )


def kl(p: Stacked, q: Stacked) -> Expectation:
    return Expectation(p, _log_ratio, (q,))


def cross_entropy(p: Stacked, q: Stacked) -> Expectation:
    return Expectation(p, _surprisal, (q,))


def js(p: Stacked, q: Stacked) -> Expectation:
    return Expectation(blend((p, q)), _information_on_source, (p, q), surprise=LN2)


def tv(p: Stacked, q: Stacked) -> Expectation:
    integrand = _imbalance_and_sentinel if p.dimension <= 2 else _imbalance
    return Expectation(blend((p, q)), integrand, (q,), surprise=1.0)


def _surprisal(at: Probe) -> Array:
    # Supports are compared beforehand, so only rounding puts a point outside that of q.
    (log_q,) = at.log_others
    return -namespace(log_q).where(log_q > NOWHERE, log_q, at.log_law)


def _log_ratio(at: Probe) -> Array:
    return at.log_law + _surprisal(at)


def _information_on_source(at: Probe) -> Array:
    """ln 2 less the entropy of the coin that chose between p and q, given the point."""
    xp = namespace(*at.log_others)
    log_p, log_q = (xp.where(log > NOWHERE, log, NOWHERE) for log in at.log_others)
    gap = xp.abs(log_p - log_q)
    odds = xp.exp(-gap)
    return LN2 - xp.log1p(odds) - gap * odds / (1 + odds)


def _signed_imbalance(at: Probe) -> Array:
    """(q − p)/(q + p)."""
    (log_q,) = at.log_others
    xp, gap = namespace(log_q), log_q - at.log_law
    return xp.expm1(xp.where(gap < LN2, gap, LN2))


def _imbalance(at: Probe) -> Array:
    return abs(_signed_imbalance(at))


def _imbalance_and_sentinel(at: Probe) -> Array:
    """|u|, whose kink can hide beside the end of a panel, and u ln|u|, whose singularity cannot."""
    u = _signed_imbalance(at)
    xp = namespace(u)
    return xp.stack([abs(u), 0.1 * u * xp.log(abs(u) + 1e-30)])
