"""Upper bounds on the expected distance between the smoothed sample r and its population q."""

import math

from entromix.theory._arguments import log_number
from entromix.theory._bound import Bound, Formula, least
from entromix.theory._information import resolve_i2
from entromix.theory._law import NEEDS_CUBE, NEEDS_KAPPA, NEEDS_SUPPORT, Law, checked_sigma
from entromix.theory._logs import ln, log_log1p, log_sum


def subgaussian_constants(law: Law, sigma: float) -> tuple[float, float, float]:
    """Return β = κ + σ/√2, ln A = ln((β/σ)^(d/2) e^(3d/16)) and ln A' = ln (1 + 2κ²/σ²)^(d/4)."""
    beta = law.kappa + sigma / math.sqrt(2)
    log_a = law.d * (ln(beta / sigma) / 2 + 3 / 16)
    return beta, log_a, law.d / 4 * math.log1p(2 * (law.kappa / sigma) ** 2)


def cube_formula(law: Law, sigma: float, log_n: float) -> Formula:
    """Return 2^(d+2) √d / (min(1, σ^d) √n), which bounds both W1 and the risk."""
    log = (law.d + 2) * ln(2) + (ln(law.d) - log_n) / 2 - law.d * min(0, ln(sigma))
    return Formula("cube", "published", log if law.in_cube else math.inf, NEEDS_CUBE)


def w1(law: Law, sigma: float, n: float | Bound, *, method: str | None = None) -> Bound:
    """Bound E W1(r, q).

    Parameters
    ----------
    law : Law
        What is known of S.
    sigma : float
        Standard deviation of the noise.
    n : number or SampleSize
        Number of samples.
    method : str, optional
        The default is the least that applies. With β = κ + σ/√2, A = (β/σ)^(d/2) e^(3d/16) and
        A' = (1 + 2κ²/σ²)^(d/4):

        - "subgaussian": √(2d) β A/√n, published;
        - "cube": 2^(d+2) √d / (min(1, σ^d) √n), published;
        - "sharp": √(d(2κ² + σ²)) A'/√n.

    Examples
    --------
    >>> print(w1(Law(1, cube=True), sigma=1, n=100, method="cube"))
    at most 0.8 (cube, published)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    beta, log_a, log_a_sharp = subgaussian_constants(law, sigma)
    published = log_a + (ln(2 * law.d * beta**2) - log_n) / 2
    sharp = log_a_sharp + (ln(law.d * (2 * law.kappa**2 + sigma**2)) - log_n) / 2
    formulas = [
        Formula("subgaussian", "published", published, NEEDS_KAPPA),
        cube_formula(law, sigma, log_n),
        Formula("sharp", "derived", sharp, NEEDS_KAPPA),
    ]
    return least(formulas, method, trivial=math.sqrt(2 * law.max_variance))


def tv(law: Law, sigma: float, n: float | Bound, *, method: str | None = None) -> Bound:
    """Bound E TV(r, q) = ½ E∫|r − q|.

    Parameters
    ----------
    law, sigma, n
        As for `w1`, which also defines A and A'.
    method : str, optional
        "subgaussian", the published A/√n, or "sharp", A'/(2√n), which is always less.

    Examples
    --------
    >>> print(tv(Law(1, subgaussian=1), sigma=1, n=100))
    at most 0.0658 (sharp, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    _, log_a, log_a_sharp = subgaussian_constants(law, sigma)
    formulas = [
        Formula("subgaussian", "published", log_a - log_n / 2, NEEDS_KAPPA),
        Formula("sharp", "derived", log_a_sharp - ln(2) - log_n / 2, NEEDS_KAPPA),
    ]
    return least(formulas, method, trivial=1)


def chi2(law: Law, sigma: float, n: float | Bound, *, i2: float | Bound | None = None) -> Bound:
    """Bound E χ²(r‖q), which equals I₂/n.

    Parameters
    ----------
    law, sigma, n
        As for `w1`.
    i2 : float or Bound, optional
        The χ² information I₂ at this σ, or a bound on it. The default is `chi2_information`.

    Examples
    --------
    >>> print(chi2(Law(3, atoms=11), sigma=0.1, n=100))
    at most 0.1 (identity, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    information = resolve_i2(law, sigma, i2)
    return least([information._replace(name="identity", log=information.log - log_n)], None)


def kl(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    method: str | None = None,
    i2: float | Bound | None = None,
) -> Bound:
    """Bound E KL(r‖q).

    Parameters
    ----------
    law, sigma, n, i2
        As for `chi2`.
    method : str, optional
        "linear", the published I₂/n, or "sharp", ln(1 + I₂/n), which is always less.

    Examples
    --------
    >>> print(kl(Law(3, atoms=101), sigma=0.1, n=100))
    at most 0.6931 (sharp, derived)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    information = resolve_i2(law, sigma, i2)
    log_chi2 = information.log - log_n
    formulas = [
        information._replace(name="linear", log=log_chi2),
        information._replace(name="sharp", status="derived", log=log_log1p(log_chi2)),
    ]
    return least(formulas, method, trivial=law.max_information(sigma))


def w2_squared(
    law: Law,
    sigma: float,
    n: float | Bound,
    *,
    method: str | None = None,
    i2: float | Bound | None = None,
) -> Bound:
    """Bound E W2²(r, q).

    Parameters
    ----------
    law, sigma, n, i2
        As for `chi2`.
    method : str, optional
        The default is the least that applies. With β and A as in `w1`:

        - "diameter": 2σ²(1 + exp(D²/σ²)) I₂/n;
        - "subgaussian": 4β² √(d(d+2)) A/√n.

    Examples
    --------
    >>> print(w2_squared(Law(1, subgaussian=1), sigma=1, n=100))
    at most 3.182 (subgaussian, derived, vacuous)
    """
    sigma, log_n = checked_sigma(law, sigma), log_number("n", n)
    information = resolve_i2(law, sigma, i2)
    beta, log_a, _ = subgaussian_constants(law, sigma)
    log_transport = ln(2 * sigma**2) + log_sum(0, (law.max_distance / sigma) ** 2)
    bounded = log_transport + information.log - log_n
    subgaussian = ln(4 * beta**2) + log_a + (ln(law.d * (law.d + 2)) - log_n) / 2
    formulas = [
        Formula("diameter", "derived", bounded, NEEDS_SUPPORT, information.details),
        Formula("subgaussian", "derived", subgaussian, NEEDS_KAPPA),
    ]
    return least(formulas, method, trivial=2 * law.max_variance)
