"""Lower bounds on the plug-in's bias, and the sample sizes that they make necessary.

All rest on one fact: the plug-in's information is at most ln n, so its bias is at least I − ln n.
"""

import math
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from entromix.theory._arguments import MAX_DIMENSION, MIN_SCALE, count, log_number, number, scale
from entromix.theory._bound import MAX_PRACTICAL_SAMPLES, Bound, Details, SampleSize, check_method
from entromix.theory._logs import ln


def saturation_bias(information: float | Bound, n: float | Bound) -> Bound:
    """Bound the plug-in's bias from below by max(0, I − ln n), for one particular law.

    Parameters
    ----------
    information : float or Bound
        I(S; S + Z) in nats, or a lower bound on it.
    n : number or SampleSize
        Number of samples.

    Examples
    --------
    >>> print(saturation_bias(16 * math.log(2), n=1024))
    at least 4.159 (saturation, derived)
    """
    gap = max(0, _nats(information) - log_number("n", n))
    return Bound(ln(gap), "saturation", "derived", vacuous=gap == 0, side="lower")


def saturation_samples(information: float | Bound, error: float) -> SampleSize:
    """Return exp(I − error), rounded up: with fewer samples the plug-in's bias exceeds `error`.

    Parameters
    ----------
    information : float or Bound
        I(S; S + Z) in nats, or a lower bound on it.
    error : float
        The target, in nats.

    Examples
    --------
    >>> print(saturation_samples(10, error=0.1))
    at least 19,931 (saturation, derived)
    """
    log_n = max(0, _nats(information) - scale("error", error, low=0))
    if log_n < ln(MAX_PRACTICAL_SAMPLES):
        # The margin keeps rounding in exp from pushing a whole number up to the next.
        log_n = ln(math.ceil(math.exp(log_n) * (1 - 1e-14)))
    return SampleSize(log_n, "saturation", "derived", vacuous=log_n == 0, side="lower")


def capacity(
    d: int, sigma: float, *, method: str | None = None, epsilon: float | None = None
) -> Bound:
    """Bound from below the greatest I(S; S + Z) of any law on the cube [−1, 1]^d.

    Parameters
    ----------
    d : int
        Dimension.
    sigma : float
        Standard deviation of the noise.
    method : str, optional
        The default is the greater of:

        - "bpsk": d·(ln 2 − E ln(1 + exp(−2/σ² − 2G/σ))), G standard normal, which is the
          information of the uniform law on the corners;
        - "fano": d(1 − ε) ln k* − H_b(ε), from a grid of `k_star` points per coordinate.
    epsilon : float, optional
        Selects "fano" with this ε. By default ε is optimised. ``details`` holds ε and k*.

    Examples
    --------
    >>> print(capacity(1, sigma=1))
    at least 0.3368 (bpsk, derived)
    """
    d, sigma = count("d", d, MAX_DIMENSION), scale("sigma", sigma)
    check_method(method, ["bpsk", "fano"] if epsilon is None else ["fano"])
    options: list[tuple[str, float, Details]] = []
    if method != "fano" and epsilon is None:
        options.append(("bpsk", d * _bpsk_information(sigma), {}))
    if method != "bpsk":
        k, epsilon = (
            _best_grid(d, sigma) if epsilon is None else (k_star(d, sigma, epsilon), epsilon)
        )
        fano = max(0, float(_fano(d, np.float64(k), np.float64(epsilon))))
        options.append(("fano", fano, {"k_star": k, "epsilon": epsilon}))
    name, nats, details = max(options, key=lambda option: option[1])
    return Bound(ln(nats), name, "derived", vacuous=nats == 0, side="lower", details=details)


def worst_bias(
    d: int,
    sigma: float,
    n: float | Bound,
    *,
    method: str | None = None,
    epsilon: float | None = None,
) -> Bound:
    """Bound from below, by `capacity` − ln n, the plug-in's bias for the worst law on the cube.

    Parameters
    ----------
    d, sigma, method, epsilon
        As for `capacity`.
    n : number or SampleSize
        Number of samples.

    Examples
    --------
    >>> print(worst_bias(1, sigma=0.1, n=2, epsilon=0.01))
    at least 0.3385 (fano, derived)
    """
    witness = capacity(d, sigma, method=method, epsilon=epsilon)
    return replace(saturation_bias(witness, n), name=witness.name, details=witness.details)


def necessary_samples(
    d: int, sigma: float, error: float, *, method: str | None = None, epsilon: float | None = None
) -> SampleSize:
    """Return exp(`capacity` − error), the least n at which `worst_bias` is at most `error`.

    With fewer samples, the plug-in's bias exceeds `error` for some law on the cube. The "fano"
    form, k*^(d(1−ε)) exp(−error − H_b(ε)), is published.

    Parameters
    ----------
    d, sigma, method, epsilon
        As for `capacity`.
    error : float
        The target, in nats.

    Examples
    --------
    >>> print(necessary_samples(10, sigma=0.1, error=0.1, epsilon=0.01))
    at least 45,264 (fano, published)
    """
    witness = capacity(d, sigma, method=method, epsilon=epsilon)
    size = replace(saturation_samples(witness, error), name=witness.name, details=witness.details)
    return replace(size, status="published") if witness.name == "fano" else size


def k_star(d: int, sigma: float, epsilon: float) -> int:
    """Return k* = ⌊1/(σ Q⁻¹((1 − (1−ε)^(1/d))/2))⌋, Q being the normal tail.

    The centres of the k*^d equal cells of the cube are told apart through the noise with a
    probability of error of at most ε.

    Parameters
    ----------
    d, sigma
        As for `capacity`.
    epsilon : float
        Between 1 − (1 − 2Q(1/(2σ)))^d and 1, so that k* ≥ 2.

    Examples
    --------
    >>> k_star(11, sigma=0.1, epsilon=0.01), k_star(12, sigma=0.1, epsilon=0.01)
    (3, 2)
    """
    d, sigma = count("d", d, MAX_DIMENSION), scale("sigma", sigma)
    epsilon = number("epsilon", epsilon, MIN_SCALE, 1)
    lowest = _decoding_error(d, sigma, np.float64(2))
    if not lowest < epsilon < 1:
        raise ValueError(
            f"epsilon must lie strictly between {lowest:.6g} and 1 for d = {d} and "
            f"sigma = {sigma:g}; got {epsilon!r}."
        )
    per_coordinate = -math.expm1(math.log1p(-epsilon) / d)
    return max(2, math.floor(1 / (sigma * math.sqrt(2) * scipy.special.erfcinv(per_coordinate))))


def _nats(information: float | Bound) -> float:
    if isinstance(information, Bound) and information.side != "lower":
        raise ValueError(f"information must be a value or a lower bound; got {information}.")
    return scale("information", information, low=0)


_Floats = NDArray[np.float64] | np.float64


def _decoding_error(d: int, sigma: float, k: _Floats) -> _Floats:
    """Return the probability that the noise leaves a cell of side 2/k from its centre."""
    per_coordinate = scipy.special.erfc(1 / (k * sigma * math.sqrt(2)))
    return -np.expm1(d * scipy.special.log1p(-per_coordinate))


def _fano(d: int, k: _Floats, epsilon: _Floats) -> _Floats:
    binary_entropy = scipy.special.entr(epsilon) + scipy.special.entr(1 - epsilon)
    return d * (1 - epsilon) * np.log(k) - binary_entropy


def _best_grid(d: int, sigma: float) -> tuple[int, float]:
    """Return the k* and ε that maximise Fano's bound."""
    # The bound is convex in ε between the jumps of k*, so only the least ε of each k can win.
    # Half-cells outside 0.1σ to 10σ never do; this grid skips no k below 2,000 in between.
    k = np.unique(np.floor(1 / (sigma * np.geomspace(0.1, 10, 10_000))).clip(min=2))
    # Stepping just past each jump makes `k_star` give the same k back.
    epsilon = np.clip(_decoding_error(d, sigma, k) * (1 + 1e-12), MIN_SCALE, 1)
    best = np.argmax(_fano(d, k, epsilon))
    return int(k[best]), float(epsilon[best])


def _bpsk_information(sigma: float) -> float:
    snr = sigma**-2
    if snr < 1e-5:  # The integral cancels against ln 2; the series, cut here, errs low.
        return snr / 2 - snr**2 / 4
    # The trapezoid rule converges geometrically here, and is exact to rounding at this step.
    g = np.linspace(-12, 12, 1201)
    loss = np.logaddexp(0, -2 * snr - 2 * g / sigma)
    return ln(2) - float(np.average(loss, weights=np.exp(-(g**2) / 2)))
