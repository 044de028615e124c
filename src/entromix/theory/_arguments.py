"""Checks on arguments. Within these limits the logarithm of every bound fits in a float."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entromix.theory._bound import Bound
from entromix.theory._logs import ln

MIN_SCALE, MAX_SCALE = 1e-50, 1e50
MAX_DIMENSION = 10**12


def number(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """Return a finite number in [low, high]. Integers stay exact, since they may exceed 1e308."""
    if isinstance(value, Bound):
        value = value.value
    elif getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, bool):
        result = int(value) if isinstance(value, Integral) else float(value)
        if low <= result <= high and result < math.inf:
            return result
    span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
    raise ValueError(f"{name} must be one finite number {span}; got {value!r}.")


def scale(name: str, value: Any, low: float = MIN_SCALE) -> float:
    """Return a length, deviation or tolerance as a float."""
    return float(number(name, value, low, MAX_SCALE))


def count(name: str, value: Any, high: float = math.inf) -> int:
    """Return a positive whole number, which may be written as a float such as 1e4."""
    result = number(name, value, 1, high)
    if result != int(result):
        raise ValueError(f"{name} must be a whole number; got {value!r}.")
    return int(result)


def log_number(name: str, value: Any, low: float = 1) -> float:
    """Return the logarithm of a number or of a `Bound`, which must be at least `low`."""
    if isinstance(value, Bound) and value.log >= ln(low):
        return value.log
    return ln(number(name, value, low))


def array(name: str, values: ArrayLike, low: float = 0) -> NDArray[np.float64]:
    """Return a non-empty float array with entries from `low` to the largest scale."""
    try:
        result = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers; got {values!r}.") from error
    if not result.size or not np.all((low <= result) & (result <= MAX_SCALE)):
        raise ValueError(f"{name} must hold numbers from {low:g} to {MAX_SCALE:g}; got {result}.")
    return result


def probabilities(name: str, weights: ArrayLike) -> NDArray[np.float64]:
    """Return relative weights, normalised."""
    result = array(name, weights)
    if result.ndim != 1 or not result.any():
        raise ValueError(f"{name} must be a 1-D array with a positive entry; got {result}.")
    return result / result.sum()
