"""Upper bounds on the error of information estimates in a layer T = S + Z of a noisy network."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from entromix.theory._arguments import count, log_number, probabilities
from entromix.theory._bound import Bound, Formula, least
from entromix.theory._law import NEEDS_CUBE, Law, checked_sigma
from entromix.theory._logs import exp, ln, log_sum
from entromix.theory._plugin import risk_formulas


def input_risk(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    passes: float | Bound | None = None,
    draws: float | None = None,
) -> Bound:
    """Bound the mean error of the plug-in estimate of I(X; T) by Δ(n) + Δ(passes) + t.

    Δ is the best `risk` of one entropy, and t = d ln(1 + 1/σ²)/(4√n). In the first noisy layer
    h(T|X) is known, and `risk` alone bounds the error.

    Parameters
    ----------
    law : Law
        The layer before its noise. It must lie in the cube.
    sigma : float
        Standard deviation of the noise.
    n : number or SampleSize
        Number of inputs.
    passes : number, optional
        Noisy passes per input; n by default.
    draws : number, optional
        Monte Carlo draws per centre, whose error is added to Δ. By default entropies are exact.

    Examples
    --------
    >>> print(input_risk(Law(1, cube=True), sigma=0.5, n=10_000))
    at most 0.04824 (nested, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    log_passes = log_n if passes is None else log_number("passes", passes)
    delta = _entropy_risk(law, sigma, draws)
    log = log_sum(delta(log_n), delta(log_passes), _log_t(law.d, sigma, log_n))
    return least([Formula("nested", "derived", log)], None, law.max_information(sigma) / 2)


def label_risk(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    classes: int | ArrayLike,
    draws: float | None = None,
    method: str | None = None,
) -> Bound:
    """Bound the mean error of the plug-in estimate of I(label; T).

    Parameters
    ----------
    law, sigma, n, draws
        As for `input_risk`, which also defines Δ and t.
    classes : int or array of shape (K,)
        The number of classes, or their relative probabilities.
    method : str, optional
        The default is the least that applies.

        - "simple": Δ(n) + Δ(n/K) + t;
        - "chernoff": Δ(n) + c√((K−1)/n) + K[Δ(n p_l/2) + Δ(1) exp(−n p_l²/(8p_u))], where p_l and
          p_u are the least and greatest probabilities and
          c = (d/2) max(−ln(2πeσ²), ln(2πe(1 + σ²))).

    Examples
    --------
    >>> print(label_risk(Law(1, cube=True), sigma=0.5, n=10_000, classes=3))
    at most 0.06463 (simple, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    delta = _entropy_risk(law, sigma, draws)
    if np.ndim(classes) == 0:
        k, chernoff = count("classes", classes), math.inf
    else:
        p = probabilities("classes", classes)
        p = p[p > 0]
        k, log_rarest = len(p), ln(p.min())
        unit = ln(math.tau * math.e)
        max_entropy = law.d / 2 * max(-unit - 2 * ln(sigma), unit + math.log1p(sigma**2))
        log_shortfall = -exp(log_n + 2 * log_rarest - ln(8 * p.max()))
        chernoff = log_sum(
            delta(log_n),
            ln(max_entropy) + (ln(k - 1) - log_n) / 2,
            ln(k) + delta(log_n + log_rarest - ln(2)),
            ln(k) + delta(0) + log_shortfall,
        )
    simple = log_sum(delta(log_n), delta(log_n - ln(k)), _log_t(law.d, sigma, log_n))
    formulas = [
        Formula("simple", "derived", simple),
        Formula("chernoff", "derived", chernoff, "classes to be probabilities, not a count"),
    ]
    return least(formulas, method, min(law.max_information(sigma), ln(k)) / 2)


def _entropy_risk(law: Law, sigma: float, draws: float | None) -> Callable[[float], float]:
    """Return ln Δ as a function of ln n, valid for the layer given any input or label."""
    if not law.in_cube:
        raise ValueError(f"law needs {NEEDS_CUBE}; got {law}. Use risk for each entropy instead.")
    # Conditioning keeps the support, but can raise the variance and the subgaussian constant.
    support = replace(law, subgaussian=None, total_variance=None)
    log_variance = -math.inf if draws is None else ln(law.d) - log_number("draws", draws)

    def delta(log_n: float) -> float:
        exact = min(formula.log for formula in risk_formulas(support, sigma, log_n))
        return log_sum(exact, (log_variance - log_n) / 2)

    return delta


def _log_t(d: int, sigma: float, log_n: float) -> float:
    """Bound, in logs, the mean error of an average of n conditional entropies."""
    return ln(d * math.log1p(sigma**-2) / 4) - log_n / 2
