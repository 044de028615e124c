"""Maxwell–Boltzmann shaping."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Unpack

import numpy as np

from entromix._arrays import Array, like
from entromix._checks import non_negative
from entromix._measures.options import Keywords
from entromix._progress import Progress
from entromix.channel._alphabet import Alphabet, real_points
from entromix.channel._rate import (
    Rates,
    kind_of,
    noise_levels,
    options_for,
    rates_at,
    sweep,
    usual_tolerance,
)
from entromix.channel._threshold import metric_index

# ν times the range of |x|². The rate can have more than one peak, so these are scanned first.
_STRENGTHS = np.r_[0, np.geomspace(0.25, 512, 12)]


@dataclass(frozen=True)
class Shaping:
    """The best `nu`, the `probabilities` ∝ exp(−ν|x|²) that it gives, and their `rates`."""

    nu: float
    probabilities: Array
    rates: Rates


def maxwell_boltzmann(points: Any, nu: float) -> Array:
    """The probabilities ∝ exp(−ν|x|²) of `points`.

    >>> maxwell_boltzmann([-3, -1, 1, 3], 0.1).round(3)
    array([0.155, 0.345, 0.345, 0.155])
    """
    energy = np.sum(real_points("points", points) ** 2, axis=1)
    return like(_weights(energy, non_negative("nu", nu)), kind_of(points))


def best_maxwell_boltzmann(
    points: Any,
    *,
    snr_db: float,
    metric: str = "mi",
    bits: Any = None,
    **keywords: Unpack[Keywords],
) -> Shaping:
    """The Maxwell–Boltzmann probabilities with the highest MI or GMI at one SNR.

    The power is taken under each candidate, so the spacing of the points is optimised with ν.
    `metric` is "mi" or "gmi"; the other arguments are those of `rate`.

    Examples
    --------
    >>> import entromix as em
    >>> best = em.channel.best_maxwell_boltzmann(em.channel.qam(64), snr_db=12)
    >>> print(f"{best.nu:.2f} {best.rates.mi:.2f}")
    0.05 4.05
    """
    from scipy.optimize import minimize_scalar

    uniform = Alphabet.of(points, None, bits)
    which, kind = metric_index(metric, uniform), kind_of(points)
    options = options_for(keywords, usual_tolerance(uniform, keywords, kind))
    if noise_levels(uniform, snr_db, None)[0].ndim:
        raise ValueError("snr_db must be one number here; call once for each SNR.")
    searched = uniform if which else uniform.without_labels()
    energy = np.sum(uniform.points**2, axis=1)
    span = float(np.ptp(energy))
    # One seed for every candidate keeps sampling noise from passing for a peak.
    seed = np.random.default_rng(options.goal.rng).integers(2**63)
    goal = replace(options.goal, rng=seed, progress=Progress(False))

    @cache
    def loss(strength: float) -> float:
        shaped = searched.with_masses(_weights(energy, strength / span))
        sigma = noise_levels(shaped, snr_db, None)[1]
        return -rates_at(shaped, float(sigma), goal)[which].value.item()

    nu = 0.0
    if span > 1e-9 * energy.max():  # points of one energy cannot be shaped
        peak = int(np.argmin(list(map(loss, _STRENGTHS))))
        ends = _STRENGTHS[np.clip([peak - 1, peak + 1], 0, len(_STRENGTHS) - 1)]
        found = minimize_scalar(loss, bounds=ends, options={"xatol": goal.tol**0.5 * ends[1] / 8})
        nu = float(min(_STRENGTHS[peak], found.x, key=loss)) / span
    masses = _weights(energy, nu)
    best = uniform.with_masses(masses)
    rates = sweep(best, *noise_levels(best, snr_db, None), options, kind)
    return Shaping(nu, like(masses, kind), rates)


def _weights(energy: np.ndarray, nu: float) -> np.ndarray:
    weights = np.exp(-nu * (energy - energy.min()))
    return weights / weights.sum()
