"""The public estimators."""

from typing import Any, Unpack

from entromix._checks import choice
from entromix._estimate import Estimate
from entromix._measures.options import Keywords
from entromix.smoothed._job import Job


def entropy(
    samples: Any,
    sigma: Any = None,
    *,
    cov: Any = None,
    estimator: str = "jackknife",
    alphabet: bool = False,
    **keywords: Unpack[Keywords],
) -> Estimate:
    """h(S + Z) of the population behind independent samples of S, for Gaussian noise Z.

    Parameters
    ----------
    samples
        (..., n, d), without the noise. A 1-D array is n points on a line, and leading axes are a
        batch of sets.
    sigma
        The standard deviation of the noise: a number, or one for each coordinate.
    cov
        Its covariance (d, d), in place of `sigma`.
    estimator
        "jackknife" corrects the bias. "plugin" is the smoothing paper's: the entropy of the
        samples plus noise, which is low on average. Both have the same interval.
    alphabet
        The rows are the whole distribution. The result is then that of `entromix.entropy`.
    tol, rtol
        By default, integration stops once its error is small beside the sample's, and `converged`
        is false if `error` exceeds 1 nat. A tolerance that you give is for the whole `error`:
        integration goes to half of it, and `converged` is false if the sample cannot do the rest.
    draws, method, base, rng, executor, device, progress
        As for `entromix.entropy`.

    Returns
    -------
    Estimate
        `lower` and `upper` are a 99% confidence interval that covers bias, sampling and
        integration. `error` is the distance from `value` to the further end.

    Examples
    --------
    >>> import numpy as np
    >>> samples = np.random.default_rng(0).normal(size=(2000, 2))
    >>> h = entropy(samples, 1.0, rng=0)
    >>> bool(h.lower < np.log(4 * np.pi * np.e) < h.upper), h.error < 0.1
    (True, True)
    """
    return Job.of(samples, sigma, cov).estimates(["entropy"], estimator, alphabet, **keywords)[0]


def information(
    samples: Any,
    sigma: Any = None,
    *,
    cov: Any = None,
    labels: Any = None,
    estimator: str = "jackknife",
    alphabet: bool = False,
    **keywords: Unpack[Keywords],
) -> Estimate:
    """I(S; S + Z) = h(S + Z) − h(Z) of the population, or with `labels` I(label; S + Z).

    Parameters
    ----------
    labels
        (n,) whole numbers or words, or (n, classes) one-hot rows; for a batch, also (..., n).
        `value` then lies between 0 and the entropy of these labels, and by default `converged`
        is false if `error` exceeds half of that entropy.
    samples, sigma, cov, estimator, alphabet, keywords
        As for `entropy`.

    Examples
    --------
    >>> import numpy as np
    >>> bits = np.random.default_rng(0).integers(2, size=1000)
    >>> print(f"{information(2 * bits - 1, 1.0, labels=bits, base=2, rng=0):.1f}")
    0.5
    """
    job = Job.of(samples, sigma, cov, labels)
    return job.estimates(["information"], estimator, alphabet, **keywords)[0]


def sweep(
    samples: Any,
    sigmas: Any,
    *,
    quantity: str = "information",
    cov: Any = None,
    labels: Any = None,
    estimator: str = "jackknife",
    alphabet: bool = False,
    **keywords: Unpack[Keywords],
) -> Estimate:
    """`information` or `entropy` at several noise levels, along a new first axis.

    The samples are merged, rotated and ordered once, and every level starts from the same random
    numbers. On an `executor`, each level is one task.

    Parameters
    ----------
    sigmas
        (L,) standard deviations of the noise.
    quantity
        "information" or "entropy".
    cov
        The shape (d, d) of the noise: each level has the covariance σ² · cov.
    samples, labels, estimator, alphabet, keywords
        As for `information`.

    Examples
    --------
    >>> sweep([-1, 1] * 500, [0.5, 1, 2], rng=0).value.round(1)
    array([0.6, 0.3, 0.1])
    """
    choice("quantity", quantity, ("information", "entropy"))
    if labels is not None and quantity == "entropy":
        raise ValueError("labels do not change the entropy; pass quantity='information'.")
    job = Job.over(samples, sigmas, cov, labels)
    return job.estimates([quantity], estimator, alphabet, **keywords)[0]
