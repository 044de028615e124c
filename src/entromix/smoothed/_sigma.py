"""The noise level, from samples with and without the noise."""

import math
from typing import Any

import numpy as np

from entromix._estimate import Estimate
from entromix._mixture.rows import sample_rows

_TAIL = 0.004  # at each end; the margin under 0.005 pays for skew


def estimate_sigma(clean: Any, noisy: Any, *, paired: bool = False) -> Estimate:
    """The standard deviation σ of the noise, from σ² = (tr Cov Y − tr Cov S)/d.

    Using a wrong σ' moves an entropy or an information by at most d·|ln(σ'/σ)|.

    Parameters
    ----------
    clean, noisy
        Samples (n, d) of S and (m, d) of Y = S + Z.
    paired
        Each row of `noisy` is the same row of `clean` plus noise. Then σ² is the mean square of
        their difference, which is far more accurate.

    Examples
    --------
    >>> clean, noise = np.random.default_rng(0).normal(size=(2, 1000, 10))
    >>> print(f"{estimate_sigma(clean, clean + 0.3 * noise, paired=True):.2f}")
    0.30
    """
    clean, noisy = sample_rows("clean", clean), sample_rows("noisy", noisy)
    if clean.shape[not paired :] != noisy.shape[not paired :]:
        raise ValueError(
            f"clean has shape {clean.shape} and noisy {noisy.shape}, but they need the same "
            + ("shape to be paired." if paired else "number of columns.")
        )
    variances = _from_pairs(noisy - clean) if paired else _from_spreads(clean, noisy)
    if not variances[0] > 0:
        raise ValueError(
            "noisy varies no more than clean, so the noise cannot be measured. Check their order, "
            "use more samples, or pass paired=True with rows that match."
        )
    value, lower, upper = (math.sqrt(max(variance, 0)) for variance in variances)
    error, method = max(value - lower, upper - value), "paired" if paired else "variances"
    note = "" if lower else "The noise is lost in the spread of the samples; use more, or pairs."
    return Estimate(value, error, lower, upper, "", method, lower > 0, note)


def _from_pairs(noise: np.ndarray) -> tuple[float, float, float]:
    from scipy.special import chdtri

    total = float(np.vdot(noise, noise))
    high, low = chdtri(noise.size, [_TAIL, 1 - _TAIL])
    return total / noise.size, total / high, total / low


def _from_spreads(clean: np.ndarray, noisy: np.ndarray) -> tuple[float, float, float]:
    from scipy.special import stdtrit

    before, after = (
        np.mean((x - x.mean(axis=0)) ** 2, axis=1) * len(x) / (len(x) - 1) for x in (clean, noisy)
    )
    deviation = math.sqrt(sum(x.var(ddof=1) / len(x) for x in (before, after)))
    reach = stdtrit(min(len(clean), len(noisy)) - 1, 1 - _TAIL) * deviation
    # A mean of squares is skewed: when it falls short, so does its own deviation.
    skew = reach**2 / after.mean() if after.any() else 0.0
    value = after.mean() - before.mean()
    return value, value - reach - skew, value + reach + skew
