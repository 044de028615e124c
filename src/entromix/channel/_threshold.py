"""The SNR at which a rate reaches a target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Unpack

import numpy as np

from entromix._checks import choice, non_negative
from entromix._integration import Goal
from entromix._measures.options import Keywords, warn
from entromix._progress import Progress
from entromix.channel._alphabet import Alphabet
from entromix.channel._rate import MOST_DB, Source, as_source, is_planar, options_for, rates_at

METRICS = ("mi", "gmi")
_LEAST_RATE_ERROR = 1e-12
_ATTEMPTS = 4

_Excess = Callable[[float], tuple[float, float]]  # the rate less the target, and its error


@dataclass(frozen=True, repr=False)
class Threshold:
    """Where a rate reaches its target. All three figures are within `error_db` of the truth.

    Attributes
    ----------
    snr_db
        E|X|²/(d σ²), which is Es/N0 for complex symbols and 2 Es/N0 for real ones.
    ebn0_db
        Eb/N0 = SNR · d/(2R), at R bits in d real dimensions.
    gap_db
        The excess over the SNR at which the capacity (d/2) log₂(1 + SNR) is R.
    """

    snr_db: float
    ebn0_db: float
    gap_db: float
    error_db: float
    converged: bool

    def __float__(self) -> float:
        return self.snr_db

    def texts(self) -> list[str]:
        """The four figures, to the digits that the error supports."""
        digits = max(0, -math.floor(math.log10(self.error_db))) + 1
        figures = self.snr_db, self.ebn0_db, self.gap_db
        return [*(f"{x:z.{digits}f}" for x in figures), f"{self.error_db:.2g}"]

    def __repr__(self) -> str:
        return "SNR {} dB, Eb/N0 {} dB, {} dB from capacity, each ± {} dB".format(*self.texts())


def required_snr(
    points: Any,
    target: float,
    *,
    metric: str = "mi",
    probabilities: Any = None,
    bits: Any = None,
    **keywords: Unpack[Keywords],
) -> Threshold:
    """The SNR at which the MI or the GMI reaches `target`, with Eb/N0 and the gap to capacity.

    Parameters
    ----------
    points, probabilities, bits
        As for `rate`.
    target
        The rate, in bits per symbol or codeword unless `base` says otherwise.
    metric
        "mi" or "gmi".
    tol
        The error allowed, in dB. The default is 1e-4 in up to two dimensions, and else 0.01.
    base, method, rng, executor, progress
        As for `rate`.

    Examples
    --------
    >>> import entromix as em
    >>> round(em.channel.required_snr([-1, 1], 0.5).ebn0_db, 4)
    0.1871
    """
    source = as_source(points, probabilities, bits)
    which = metric_index(metric, source)
    if isinstance(source, Alphabet) and not which:
        source = source.without_labels()
    if keywords.get("rtol") or keywords.get("draws") or keywords.get("method") == "approx":
        raise ValueError("required_snr works to tol, in dB; leave out rtol, draws and 'approx'.")
    tol = keywords.get("tol", 1e-4 if is_planar(source, keywords) else 0.01)
    options = options_for(keywords, tol)
    nats, ceiling = non_negative("target", target) * options.unit.nats, source.noiseless_rates()
    headroom = ceiling[which] - nats
    if min(nats, headroom) <= 100 * _LEAST_RATE_ERROR:
        raise ValueError(
            f"target is {target:.12g} {options.unit.name}, but a finite SNR gives these points an "
            f"{metric.upper()} only between 0 and {ceiling[which] / options.unit.nats:.12g}; "
            "choose a target inside that range."
        )
    d = source.dimension
    shannon = 10 * math.log10(math.expm1(2 * nats / d))
    # Nearly always, the rate rises by at least this in `tol` dB.
    rise = tol * min(0.12 * nats, 0.12 * headroom, 0.06 * d)
    with options.goal.progress as bar:
        goal = replace(options.goal, progress=Progress(False))
        goal = replace(goal, rng=np.random.default_rng(goal.rng))

        def curve(accuracy: float) -> _Excess:
            finer = replace(goal, tol=max(accuracy, _LEAST_RATE_ERROR))
            return cache(lambda db: _excess(source, which, nats, db, finer, bar))

        snr_db, error = _solve(curve, shannon, tol, rise / 2)
    if error > tol:
        warn(f"The SNR is known only to {error:.2g} dB: the rate is too flat or too rough there.")
    ebn0_db = snr_db + 10 * math.log10(d * math.log(2) / (2 * nats))
    return Threshold(snr_db, ebn0_db, snr_db - shannon, error, error <= tol)


def metric_index(metric: str, source: Source) -> int:
    """The place of the metric in what `rates_at` returns."""
    if choice("metric", metric, METRICS) == "gmi" and not source.is_labelled:
        raise ValueError("metric='gmi' needs labels; pass bits, or use metric='mi'.")
    return METRICS.index(metric)


def _excess(
    source: Source, which: int, target: float, snr_db: float, goal: Goal, bar: Progress
) -> tuple[float, float]:
    if snr_db > MOST_DB:
        raise ValueError(f"target is not seen to be reached at {MOST_DB} dB; choose a lower one.")
    bar.expect(4)
    found = rates_at(source, source.amplitude * 10 ** (-snr_db / 20), goal)[which]
    bar.advance(1)
    return found.value.item() - target, found.error.item()


def _solve(
    curve: Callable[[float], _Excess], least: float, tol: float, accuracy: float
) -> tuple[float, float]:
    """The root, and a distance either side of it at which the sign of the excess is certain."""
    root = _root(curve(max(accuracy, min(30 * accuracy, 0.02))), least, 1.0, tol)
    for attempt in range(_ATTEMPTS):
        excess = curve(accuracy / 8**attempt)
        root = _root(excess, root, 4 * tol, tol)
        if _brackets(excess, root, tol):
            return root, tol
        if excess(root)[1] > 2 * accuracy / 8**attempt:  # more work would not help
            break
    error = 2 * tol
    while not _brackets(excess, root, error) and root - error > least:
        error *= 2
    while excess(root + error)[0] <= excess(root + error)[1]:
        error *= 2
    return root, error


def _brackets(excess: _Excess, root: float, distance: float) -> bool:
    (below, below_error), (above, above_error) = excess(root - distance), excess(root + distance)
    return below + below_error < 0 < above - above_error


def _root(excess: _Excess, start: float, step: float, tol: float) -> float:
    from scipy.optimize import brentq

    def sign(db: float) -> float:
        value, error = excess(db)
        return value if abs(value) > min(error / 4, 1e-3) else 0.0  # the rest is noise

    if not sign(start):
        return start
    step = math.copysign(step, -sign(start))
    while sign(start) * sign(start + step) > 0:
        start, step = start + step, 2 * step
    return float(brentq(sign, start, start + step, xtol=tol / 8))
