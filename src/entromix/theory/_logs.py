"""Arithmetic on logarithms of non-negative numbers, with 0 and ∞ allowed."""

import math
import sys

_LOG_MAX = math.log(sys.float_info.max)


def ln(x: float) -> float:
    """Return ln x, with ln 0 = −∞."""
    return math.log(x) if x else -math.inf


def exp(x: float) -> float:
    """Return e^x, or ∞ where that overflows."""
    return math.exp(x) if x < _LOG_MAX else math.inf


def log_sum(*logs: float) -> float:
    """Return ln Σ e^x."""
    *rest, top = sorted(logs)
    return top if math.isinf(top) else top + math.log1p(sum(math.exp(x - top) for x in rest))


def log_expm1(x: float) -> float:
    """Return ln(e^x − 1) for x ≥ 0."""
    return x + ln(-math.expm1(-x))


def log_log1p(x: float) -> float:
    """Return ln ln(1 + e^x)."""
    # Below −40, ln(1 + e^x) is e^x to rounding, and e^x may underflow.
    return x if x < -40 else math.log(log_sum(0, x))
