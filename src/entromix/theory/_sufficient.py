"""The sample size that an upper bound makes sufficient."""

from bisect import bisect_left
from collections.abc import Callable

from entromix.theory._arguments import scale
from entromix.theory._bound import MAX_PRACTICAL_SAMPLES, Bound, SampleSize
from entromix.theory._law import Law
from entromix.theory._logs import ln
from entromix.theory._plugin import risk

_MAX_LOG_SAMPLES = 1e300


def sufficient_samples(
    law: Law,
    sigma: float,
    error: float,
    *,
    bound: Callable[[Law, float, Bound], Bound] = risk,
) -> SampleSize:
    """Find the least n at which an upper bound is at most `error`.

    Parameters
    ----------
    law : Law
        What is known of S.
    sigma : float
        Standard deviation of the noise.
    error : float
        The target, in the unit of the bound.
    bound : callable, default `risk`
        Any bound of (law, sigma, n) that falls with n. Set its keywords by `functools.partial`.

    Returns
    -------
    SampleSize
        With the name and status of the formula that reaches the target; vacuous above 10¹².

    Examples
    --------
    >>> from entromix.theory import w1
    >>> print(sufficient_samples(Law(1, cube=True), sigma=1, error=0.01, bound=w1))
    at most 51,962 (sharp, derived)
    """
    log_error = ln(scale("error", error))
    if not callable(bound):
        raise ValueError(f"bound must be a function, such as theory.risk; got {bound!r}.")

    def at(log_n: float) -> Bound:
        return bound(law, sigma, SampleSize(log_n, "trial", "derived", vacuous=False))

    def suffices(log_n: float) -> bool:
        return at(log_n).log <= log_error

    practical = suffices(ln(MAX_PRACTICAL_SAMPLES))
    if practical:
        log_n = ln(
            bisect_left(range(MAX_PRACTICAL_SAMPLES), True, 1, key=lambda n: suffices(ln(n)))
        )
    elif suffices(_MAX_LOG_SAMPLES):
        log_n = _threshold(suffices, ln(MAX_PRACTICAL_SAMPLES))
    else:
        floor = at(_MAX_LOG_SAMPLES).text
        raise ValueError(f"error must exceed {floor}, where this bound levels off; got {error!r}.")
    reached = at(log_n)
    return SampleSize(log_n, reached.name, reached.status, not practical, details=reached.details)


def _threshold(holds: Callable[[float], bool], low: float) -> float:
    """Return the least float above `low` > 0 from which `holds` is true."""
    while not holds(high := 2 * low):
        low = high
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
