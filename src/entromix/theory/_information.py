"""Upper bounds on the χ² information I₂, which sets the rate of χ², KL, W2 and the risk."""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from entromix.theory._arguments import MAX_SCALE, array, log_number, probabilities, scale
from entromix.theory._bound import Bound, Formula, least
from entromix.theory._law import NEEDS_SUPPORT, Law, checked_sigma
from entromix.theory._logs import ln, log_expm1, log_sum

_PAIRS_PER_BLOCK = 2**20


def chi2_information(law: Law, sigma: float, *, method: str | None = None) -> Bound:
    """Bound I₂ = ∫ E φ_σ(z − S)² / q(z) dz − 1, the χ² information between S and S + Z.

    Parameters
    ----------
    law : Law
        What is known of S.
    sigma : float
        Standard deviation of the noise.
    method : str, optional
        The default is the least that applies. With u = κ²/σ²:

        - "subgaussian", for κ < σ/2: exp(2du(1 − 2u)/(1 − 4u)), published;
        - "subgaussian-sharp", for κ < σ/2: (1 − 4u)^(−d/2) − 1;
        - "diameter": exp(D²/σ²), published, and "diameter-sharp", which is 1 less;
        - "box": Π (1 + L_k/(σ√(2π))) − 1 over the sides L_k;
        - "atoms": their number less 1;
        - "gaussian": (1 + u)^d − 1, which is exact.

    Examples
    --------
    >>> print(chi2_information(Law(1, cube=True), sigma=1))
    at most 0.7979 (box, derived)
    """
    return least(_formulas(law, checked_sigma(law, sigma)), method)


def _formulas(law: Law, sigma: float) -> list[Formula]:
    d, u = law.d, (law.kappa / sigma) ** 2
    published = sharp = math.inf
    if 4 * u < 1:
        published = 2 * d * u * (1 - 2 * u) / (1 - 4 * u)
        sharp = log_expm1(-d / 2 * math.log1p(-4 * u))
    needs_small = f"a subgaussian constant below sigma/2 = {sigma / 2:g}, not {law.kappa:g}"
    reach = (law.max_distance / sigma) ** 2
    box = d * float(np.mean(np.log1p(law.max_sides / (sigma * math.sqrt(math.tau)))))
    gaussian = math.inf if law.gaussian_std is None else d * math.log1p(u)
    return [
        Formula("subgaussian", "published", published, needs_small),
        Formula("subgaussian-sharp", "derived", sharp, needs_small),
        Formula("diameter", "published", reach, NEEDS_SUPPORT),
        Formula("diameter-sharp", "derived", log_expm1(reach), NEEDS_SUPPORT),
        Formula("box", "derived", log_expm1(box), NEEDS_SUPPORT),
        Formula("atoms", "derived", ln((law.atoms or math.inf) - 1), "atoms"),
        Formula("gaussian", "derived", log_expm1(gaussian), "gaussian_std"),
    ]


def resolve_i2(law: Law, sigma: float, i2: float | Bound | None) -> Formula:
    """Return the caller's I₂, or else the least bound on it, which is ∞ if none applies."""
    if i2 is None:
        best = min(_formulas(law, sigma), key=lambda formula: formula.log)
    elif isinstance(i2, Bound):
        best = Formula(i2.name, i2.status, i2.log)
    else:  # A plain number brings no constant of ours into the result.
        best = Formula("given", "published", log_number("i2", i2, low=0))
    needs = f"i2, atoms, gaussian_std, subgaussian < sigma/2 = {sigma / 2:g} or {NEEDS_SUPPORT}"
    return best._replace(needs=needs, details={"i2": best.name})


def convexity_bound(points: ArrayLike, sigma: float, *, weights: ArrayLike | None = None) -> Bound:
    """Bound I₂ of a fully known discrete law by E exp(|S − S'|²/σ²) − 1, S' a copy of S.

    Pass the result to other bounds as ``i2``. Time grows as M²d.

    Parameters
    ----------
    points : array of shape (M, d) or (M,)
        The atoms of the law, not a sample from it.
    sigma : float
        Standard deviation of the noise.
    weights : array of shape (M,), optional
        Relative weights; equal by default.

    Examples
    --------
    >>> print(convexity_bound([-1, 1], sigma=2))
    at most 0.8591 (convexity, derived)
    """
    sigma = scale("sigma", sigma)
    atoms = array("points", points, low=-MAX_SCALE)
    if atoms.ndim not in (1, 2):
        raise ValueError(f"points must have shape (M, d) or (M,); got {atoms.shape}.")
    p = probabilities("weights", np.ones(len(atoms)) if weights is None else weights)
    if len(p) != len(atoms):
        raise ValueError(f"weights must have one entry per point, {len(atoms)}; got {len(p)}.")
    atoms, log_p = atoms.reshape(len(p), -1)[p > 0], np.log(p[p > 0])

    log, step = -math.inf, max(1, _PAIRS_PER_BLOCK // len(atoms))
    for start in range(0, len(atoms), step):
        rows = slice(start, start + step)
        reach = scipy.spatial.distance.cdist(atoms[rows], atoms, "sqeuclidean") / sigma**2
        with np.errstate(divide="ignore"):  # Coincident atoms contribute ln 0.
            terms = log_p[rows, None] + log_p + reach + np.log(-np.expm1(-reach))
        log = log_sum(log, float(np.logaddexp.reduce(terms, axis=None)))
    return Bound(log, "convexity", "derived", vacuous=False)
