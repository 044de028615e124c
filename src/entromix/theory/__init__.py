"""Proven bounds on smoothed empirical measures, and the sample sizes that follow from them.

State what is known of the law of S in a `Law`; each function then returns the best `Bound` that
applies, or the one named by ``method``. Throughout, Z ~ N(0, σ²I), q is the density of S + Z, r is
the same density with the empirical law of n samples in place of S, and the unit is the nat.

>>> from entromix import theory
>>> law = theory.Law(5, cube=True)
>>> print(theory.tv(law, sigma=1, n=10_000))
at most 0.1002 (sharp, derived)
"""

from entromix.theory._bound import Bound, SampleSize
from entromix.theory._distances import chi2, kl, tv, w1, w2_squared
from entromix.theory._information import chi2_information, convexity_bound
from entromix.theory._law import Law
from entromix.theory._necessary import (
    capacity,
    k_star,
    necessary_samples,
    saturation_bias,
    saturation_samples,
    worst_bias,
)
from entromix.theory._networks import input_risk, label_risk
from entromix.theory._plugin import bias, monte_carlo_error, risk, sigma_error
from entromix.theory._sufficient import sufficient_samples

__all__ = [
    "Bound",
    "Law",
    "SampleSize",
    "bias",
    "capacity",
    "chi2",
    "chi2_information",
    "convexity_bound",
    "input_risk",
    "k_star",
    "kl",
    "label_risk",
    "monte_carlo_error",
    "necessary_samples",
    "risk",
    "saturation_bias",
    "saturation_samples",
    "sigma_error",
    "sufficient_samples",
    "tv",
    "w1",
    "w2_squared",
    "worst_bias",
]
