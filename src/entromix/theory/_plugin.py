"""Upper bounds on the errors of the plug-in estimate h(r) of h(q)."""

import math

from entromix.theory._arguments import log_number, scale
from entromix.theory._bound import Bound, Formula, least
from entromix.theory._distances import cube_formula, kl, subgaussian_constants
from entromix.theory._information import resolve_i2
from entromix.theory._law import NEEDS_CUBE, NEEDS_KAPPA, Law, checked_sigma
from entromix.theory._logs import ln, log_log1p, log_sum


def risk(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    method: str | None = None,
    i2: float | Bound | None = None,
) -> Bound:
    """Bound E|h(r) − h(q)|, the plug-in's mean error in h(S + Z) and so in I(S; S + Z).

    Parameters
    ----------
    law : Law
        What is known of S.
    sigma : float
        Standard deviation of the noise.
    n : number or SampleSize
        Number of samples.
    method : str, optional
        The default is the least that applies. With M = 8d² + d(d+2)σ²(4 + σ²), and β and A as
        in `w1`:

        - "sharp": v/√n + ln(1 + I₂/n), v = min(D²/(4σ²), √(1 + (1 + ln(1 + I₂))²));
        - "cube": 2^(d+2) √d / (min(1, σ^d) √n), published;
        - "cube-chi2": √(M I₂/n)/σ²;
        - "cube-exponential": √(M/n) exp(2d/σ²)/σ²;
        - "subgaussian": √(M'/n) A/σ², M' = 16d²κ⁴ + 4d(d+2)β²(κ² + β²).
    i2 : float or Bound, optional
        The χ² information I₂ at this σ, or a bound on it. The default is `chi2_information`.

    Examples
    --------
    >>> print(risk(Law(1, cube=True), sigma=1, n=100))
    at most 0.1079 (sharp, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    # Guessing the middle of the information's range errs by at most half of it.
    return least(risk_formulas(law, sigma, log_n, i2), method, law.max_information(sigma) / 2)


def risk_formulas(
    law: Law, sigma: float, log_n: float, i2: float | Bound | None = None
) -> list[Formula]:
    """Return every bound on the risk, for any real n > 0."""
    d, kappa = law.d, law.kappa
    information = resolve_i2(law, sigma, i2)
    log_i2, details = information.log, information.details

    deviation = min((law.max_distance / (2 * sigma)) ** 2, math.hypot(1, 1 + log_sum(0, log_i2)))
    sharp = log_sum(ln(deviation) - log_n / 2, log_log1p(log_i2 - log_n))

    moment = 8 * d**2 + d * (d + 2) * sigma**2 * (4 + sigma**2)
    cube = (ln(moment) - log_n) / 2 - 2 * ln(sigma) if law.in_cube else math.inf

    beta, log_a, _ = subgaussian_constants(law, sigma)
    moment = 16 * d**2 * kappa**4 + 4 * d * (d + 2) * beta**2 * (kappa**2 + beta**2)
    subgaussian = (ln(moment) - log_n) / 2 - 2 * ln(sigma) + log_a
    return [
        Formula("sharp", "derived", sharp, information.needs, details),
        cube_formula(law, sigma, log_n),
        Formula("cube-chi2", "derived", cube + log_i2 / 2, NEEDS_CUBE, details),
        Formula("cube-exponential", "derived", cube + 2 * d / sigma**2, NEEDS_CUBE),
        Formula("subgaussian", "derived", subgaussian, NEEDS_KAPPA),
    ]


def bias(law: Law, sigma: float, n: float | Bound, *, i2: float | Bound | None = None) -> Bound:
    """Bound the plug-in's bias h(q) − E h(r) = E KL(r‖q) ≥ 0 by ln(1 + I₂/n).

    Parameters
    ----------
    law, sigma, n, i2
        As for `risk`.

    Examples
    --------
    >>> print(bias(Law(8, atoms=256), sigma=0.1, n=1000))
    at most 0.2271 (sharp, derived)
    """
    return kl(law, sigma, n, method="sharp", i2=i2)


def monte_carlo_error(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    draws: float | Bound = 1,
    method: str | None = None,
) -> Bound:
    """Bound the RMS error √(c/(n·draws)) of evaluating h(r) with independent noise draws.

    Parameters
    ----------
    law : Law
        What is known of the centres; ``Law(d)`` is enough.
    sigma : float
        Standard deviation of the noise.
    n : number or SampleSize
        Number of centres.
    draws : number, default 1
        Draws per centre.
    method : str, optional
        With V the total variance of the centres, or their mean squared norm, c is:

        - "any", the default: d;
        - "cube": 2d(2 + σ²)/σ²;
        - "moment": (3√(V + dσ²) + 4√V)²/σ²;
        - "control-variate": min(d, V/σ²). This holds only for the estimator that subtracts each
          centre's own log density, so it must be asked for by name.

    Examples
    --------
    >>> print(monte_carlo_error(Law(10), sigma=0.1, n=1000, draws=100))
    at most 0.01 (any, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    log_total = log_n + log_number("draws", draws)
    d, snr = law.d, law.max_variance / sigma**2
    constants = [
        ("any", d, ""),
        ("cube", 2 * d * (2 / sigma**2 + 1) if law.in_cube else math.inf, NEEDS_CUBE),
        ("moment", (3 * (snr + d) ** 0.5 + 4 * snr**0.5) ** 2, f"total_variance, {NEEDS_KAPPA}"),
        ("control-variate", min(d, snr), ""),
    ]
    formulas = [
        Formula(name, "derived", (ln(constant) - log_total) / 2, needs)
        for name, constant, needs in constants
    ]
    trivial = min(law.max_information(sigma), log_n) / 2
    return least(formulas, "any" if method is None else method, trivial)


def sigma_error(law: Law, sigma: float, assumed: float) -> Bound:
    """Bound by d·|ln(assumed/σ)| how far a wrong σ moves the entropy or the information.

    Parameters
    ----------
    law : Law
        Only its dimension matters.
    sigma, assumed : float
        The true standard deviation of the noise, and the one used in its place.

    Examples
    --------
    >>> print(sigma_error(Law(10), sigma=0.1, assumed=0.101))
    at most 0.0995 (fisher, derived)
    """
    shift = abs(ln(checked_sigma(law, sigma) / scale("assumed", assumed)))
    return Bound(ln(law.d * shift), "fisher", "derived", vacuous=False)
