"""General estimators of differential entropy, which see only samples that include the noise.

They are here for comparison. Their bias is unknown and can be many nats, so each `Estimate` has an
infinite `error` and is not `converged`; its note gives the sampling part alone. Of the measures'
keywords, only `base` changes anything, and `device` is refused.
"""

import math
from typing import Any, Unpack

import numpy as np
from scipy import linalg, optimize, special
from scipy.spatial import KDTree, distance

from entromix._checks import count, non_negative
from entromix._estimate import Estimate
from entromix._families import Ball, Gaussian
from entromix._measures.options import Keywords, Options, warn
from entromix._mixture import smooth
from entromix._mixture.rows import sample_rows
from entromix._parallel import thread_count

__all__ = ["kde", "knn", "knn_weights", "weighted_knn"]

_LARGE_WEIGHTS = 10
_DIRECT_ROWS = 1024


def knn(samples: Any, *, k: int = 1, **keywords: Unpack[Keywords]) -> Estimate:
    """The Kozachenko–Leonenko estimate, ln(n − 1) + ln V_d − ψ(k) + d · mean ln ρ_k.

    Parameters
    ----------
    samples
        (n, d), with no two rows equal.
    k
        ρ_k is the distance from a sample to its k-th nearest neighbour.

    Examples
    --------
    >>> print(f"{knn(np.random.default_rng(0).normal(size=(10_000, 2)), k=4):.1f}")
    2.8
    """
    options, x = _options(**keywords), sample_rows("samples", samples)
    return _estimate(_neighbour_terms(x, np.array([_order(k, len(x))]))[:, 0], "knn", options)


def weighted_knn(samples: Any, *, k: int | None = None, **keywords: Unpack[Keywords]) -> Estimate:
    """The sum of `knn` for neighbours 1 to k, with the bias-cancelling `knn_weights`.

    The weights grow quickly with d, and the noise with them; a warning says when. The default
    `k` is 30, or n − 1 if that is less.

    Examples
    --------
    >>> h = weighted_knn(np.random.default_rng(0).normal(size=(5000, 4)))
    >>> abs(h.value - 2 * math.log(2 * math.pi * math.e)) < 0.1
    True
    """
    options, x = _options(**keywords), sample_rows("samples", samples)
    k = min(30, len(x) - 1) if k is None else _order(k, len(x))
    weights = knn_weights(k, x.shape[1])
    terms = _neighbour_terms(x, np.arange(1, k + 1)) @ weights
    if (norm := np.linalg.norm(weights)) > _LARGE_WEIGHTS:
        warn(
            f"The weights have a norm of {norm:.2g} in {x.shape[1]} dimensions, and amplify noise "
            "as much. Raise k, or use knn."
        )
    return _estimate(terms, "weighted knn", options)


def knn_weights(k: int, d: int) -> np.ndarray:
    """The least weights (k,) with Σ w_j = 1 and Σ w_j Γ(j + 2l/d)/Γ(j) = 0 for l = 1 to ⌊d/4⌋.

    Below four dimensions, the last neighbour has all the weight.

    Examples
    --------
    >>> knn_weights(2, 4)
    array([ 3., -2.])
    """
    orders = count("d", d) // 4
    if count("k", k) <= orders:
        raise ValueError(f"k must exceed d // 4 = {orders}, but got {k}. Raise k, or use knn.")
    j = np.arange(1, k + 1)
    if not orders:
        return (j == k).astype(float)
    rows = np.exp(special.gammaln(j + 2 * np.arange(orders + 1)[:, None] / d) - special.gammaln(j))
    rows[1:] /= np.linalg.norm(rows[1:], axis=1, keepdims=True)
    # The normal equations would square a condition number that is already huge.
    q, r = linalg.qr(rows.T, mode="economic")
    return q @ linalg.solve_triangular(r, np.eye(orders + 1)[0], trans="T")


def kde(samples: Any, *, bandwidth: float | None = None, **keywords: Unpack[Keywords]) -> Estimate:
    """The mean of −ln p(x_i), where p is a Gaussian kernel estimate from the other samples.

    It is high on average, so the default `bandwidth`, a standard deviation, is the one that
    makes it least.

    Examples
    --------
    >>> print(f"{kde(np.random.default_rng(0).uniform(size=1000)):.1f}")
    0.0
    """
    options, x = _options(**keywords), sample_rows("samples", samples)
    nearest = _neighbour_distances(x, np.array([1]))

    def terms(width: float) -> np.ndarray:
        peak = Gaussian.standard_log_peak(x.shape[1]) - x.shape[1] * math.log(width)
        return math.log(len(x) - 1) - peak - _log_sum_of_others((x - x[0]) / width)

    if bandwidth is None:
        # The best variance is a weighted mean square distance, so it is at least this one.
        least = math.sqrt(np.mean(nearest**2) / x.shape[1])
        best = optimize.minimize_scalar(
            lambda t: terms(least * math.exp(t - 1)).mean(), (1, 1.3), tol=5e-3
        )
        bandwidth = least * math.exp(best.x - 1)
    elif not non_negative("bandwidth", bandwidth):
        raise ValueError("bandwidth must be positive, but got 0. Leave it out to have it chosen.")
    return _estimate(terms(bandwidth), f"kde, bandwidth {bandwidth:.3g}", options)


def _log_sum_of_others(x: np.ndarray) -> np.ndarray:
    """ln Σ_{j≠i} exp(−|x_i − x_j|²/2).

    Each half is summed at the other, so that no point meets its own term.
    """
    if len(x) <= _DIRECT_ROWS:
        scores = -distance.cdist(x, x, "sqeuclidean") / 2
        np.fill_diagonal(scores, -np.inf)
        return special.logsumexp(scores, axis=1)
    first, second = np.array_split(x, 2)
    parts = []
    for here, there in (first, second), (second, first):
        scale = math.log(len(there)) - Gaussian.standard_log_peak(x.shape[1])
        across = smooth(there, 1.0).log_prob(here) + scale
        parts.append(np.logaddexp(_log_sum_of_others(here), across))
    return np.concatenate(parts)


def _options(**keywords: Unpack[Keywords]) -> Options:
    if (device := keywords.get("device")) is not None:
        raise ValueError(f"device is {device!r}, but the baselines run on the host; leave it out.")
    return Options.of(**keywords)


def _order(k: Any, n: int) -> int:
    if count("k", k) >= n:
        raise ValueError(f"k must be less than the number of samples, {n}, but got {k}.")
    return int(k)


def _neighbour_terms(x: np.ndarray, orders: np.ndarray) -> np.ndarray:
    n, d = x.shape
    level = math.log(n - 1) + Ball.standard_entropy(d) - special.digamma(orders)
    return level + d * np.log(_neighbour_distances(x, orders))


def _neighbour_distances(x: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """(n, len(orders)), in an order of rows that keeps the search in cache."""
    order = KDTree(x, leafsize=32).indices
    x = x[order]
    found = KDTree(x, leafsize=32).query(x, [2, *(orders + 1)], workers=thread_count())[0]
    if not found[:, 0].all():
        rows = np.sort(order[found[:, 0] == 0])
        raise ValueError(
            f"samples has {len(rows)} rows with a duplicate, first row {rows[0]}, so its entropy "
            "would be -inf. Add the noise first, or use em.smoothed.entropy(samples, sigma)."
        )
    if not np.isfinite(found).all():
        raise ValueError("samples lie so far apart that their distances overflow; rescale them.")
    return found[:, 1:]


def _estimate(terms: np.ndarray, method: str, options: Options) -> Estimate:
    terms, unit = terms / options.unit.nats, options.unit.name
    margin = 2.576 * terms.std(ddof=1) / math.sqrt(len(terms))
    note = f"Sampling alone gives about ± {margin:.2g} {unit}; the bias is unknown."
    return Estimate(float(terms.mean()), math.inf, -math.inf, math.inf, unit, method, False, note)
