"""Divergences between two mixtures."""

from typing import Any, Unpack

from entromix._estimate import Estimate
from entromix._measures.divergences.bounded import JS, TV
from entromix._measures.divergences.chi_square import CHI2
from entromix._measures.divergences.logarithmic import CROSS_ENTROPY, KL
from entromix._measures.divergences.run import compare, relative_options
from entromix._measures.options import Keywords, Options
from entromix._units import NO_UNIT

__all__ = ["chi2", "cross_entropy", "js", "kl", "tv"]


def kl(p: Any, q: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The Kullback–Leibler divergence KL(p‖q) = ∫ p ln(p/q).

    Parameters
    ----------
    p, q
        Mixtures of any families in the same dimension, or scikit-learn, SciPy or PyTorch models.
        Batches broadcast against each other.
    **keywords
        As for `entropy`. `method="approx"` gives Hershey and Olsen's variational approximation.

    Returns
    -------
    Estimate
        Infinite, with the reason in `note`, if p has mass where q has none. If the parameters
        cannot show whether it does, `error` and `upper` are infinite and `converged` is false.

    Examples
    --------
    >>> import entromix as em
    >>> p = em.Mixture.gaussian([-1, 1], std=[0.1, 0.5], weights=[0.3, 0.7])
    >>> q = em.Mixture.gaussian([-1, 1], std=[0.1, 0.5], weights=[0.1, 0.9])
    >>> print(f"{em.kl(p, q, tol=1e-6):.5f}", em.kl(p, p).value)
    0.15321 0.0
    """
    return compare(KL, p, q, Options.of(**keywords))


def cross_entropy(p: Any, q: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The cross-entropy −∫ p ln q = h(p) + KL(p‖q). Arguments and result are as for `kl`.

    Examples
    --------
    >>> import entromix as em
    >>> p, q = em.Mixture.uniform([0], [1]), em.Mixture.uniform([0], [8])
    >>> print(f"{em.cross_entropy(p, q, base=2):.6f}")
    3.000000
    """
    return compare(CROSS_ENTROPY, p, q, Options.of(**keywords))


def js(p: Any, q: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The Jensen–Shannon divergence ½ KL(p‖m) + ½ KL(q‖m), with m = (p + q)/2.

    It lies between 0 and ln 2, and its square root is a metric. Arguments are as for `kl`;
    `method="approx"` gives the middle of the bounds.

    Examples
    --------
    >>> import entromix as em
    >>> p, q = em.Mixture.uniform([0], [2]), em.Mixture.uniform([1], [3])
    >>> print(f"{em.js(p, q, base=2):.6f}")
    0.500000
    """
    return compare(JS, p, q, Options.of(**keywords))


def tv(p: Any, q: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The total variation distance ½ ∫ |p − q|, between 0 and 1.

    Arguments are as for `js`. It has no unit, so `base` changes nothing.

    Examples
    --------
    >>> import entromix as em
    >>> print(f"{em.tv(em.smooth([-1], 1.0), em.smooth([1], 1.0), tol=1e-6):.4f}")
    0.6827
    """
    return compare(TV, p, q, Options.of(NO_UNIT, **keywords))


def chi2(p: Any, q: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The χ² divergence χ²(p‖q) = ∫ (p − q)²/q.

    Arguments are as for `tv`, but unless `tol` is given the defaults are `rtol=1e-3` and
    `tol=1e-10`. The result is as for `kl`, and is also infinite if in some direction the tail of
    q falls at least as fast as that of p².

    Examples
    --------
    >>> import entromix as em
    >>> print(f"{em.chi2(em.smooth([1], 1.0), em.smooth([0], 1.0)):.6f}")  # e − 1
    1.718282
    >>> em.chi2(em.smooth([0], 2.0), em.smooth([0], 1.0)).value
    inf
    """
    return compare(CHI2, p, q, relative_options(keywords))
