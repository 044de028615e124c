"""Conversion and validation of what users pass in. Everything past here can trust its input."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from entromix._arrays import Array, is_foreign, is_readable, like, namespace, to_numpy


def as_floats(**named: Any) -> list[Array]:
    """Copies of the arguments as float arrays of one library, dtype and device. None stays None.

    NumPy input becomes float64. PyTorch and JAX input keeps its widest float type, or float32.
    """
    foreign = [value for value in named.values() if is_foreign(value)]
    if not foreign:
        return [None if v is None else _as_numpy(name, v) for name, v in named.items()]
    xp = namespace(*foreign)
    if any(namespace(value) is not xp for value in foreign):
        raise ValueError(f"{', '.join(named)} mix PyTorch and JAX arrays; use one library.")
    is_double = any(value.dtype == xp.float64 for value in foreign)
    template = xp.astype(foreign[0], xp.float64 if is_double else xp.float32, copy=False)

    def convert(name: str, value: Any) -> Array:
        if not is_foreign(value):
            return like(_as_numpy(name, value), template)
        if xp.isdtype(value.dtype, "complex floating"):
            raise _complex_error(name)
        return xp.astype(value, template.dtype, copy=True)

    return [None if value is None else convert(name, value) for name, value in named.items()]


def require(
    name: str,
    array: Array,
    test: Callable[[np.ndarray], np.ndarray],
    rule: str,
    *,
    axis: int | None = None,
    item: str = "component",
) -> None:
    """Refuse the first element that fails `test`. Items lie along `axis`, which is negative."""
    if not is_readable(array):
        return
    values = to_numpy(array)
    passed = test(values)
    if not passed.all():
        index = np.unravel_index(np.argmin(passed), passed.shape)
        where = "" if axis is None else locate(index[: len(index) + axis + 1], item)
        raise ValueError(f"{name} must be {rule}, but got {values[index]:g}{where}.")


def require_finite(
    name: str, array: Array, *, axis: int | None = None, item: str = "component"
) -> None:
    require(name, array, np.isfinite, "finite", axis=axis, item=item)


def require_positive(name: str, array: Array, *, axis: int | None = None) -> None:
    require(name, array, lambda v: (v > 0) & (v < np.inf), "positive and finite", axis=axis)


def locate(index: tuple[Any, ...], item: str = "component") -> str:
    """Words for an index (*batch, item), to follow a noun in a message."""
    if not index:
        return ""
    batch = ", ".join(str(int(i)) for i in index[:-1])
    return f" at {item} {int(index[-1])}" + (f" of mixture [{batch}]" if batch else "")


def count(name: str, value: Any, *, least: int = 1) -> int:
    """`value` as a whole number of at least `least`."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}.")
    return int(value)


def non_negative(name: str, value: Any) -> float:
    """`value` as a finite number that is at least zero."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, but got {value!r}.")
    return float(value)


def choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, but got {value!r}.")
    return value


def _as_numpy(name: str, value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ValueError(f"{name} has masked entries; fill or drop them first.")
    try:
        array = np.asarray(value)
        if array.dtype.kind in "USMm":
            raise TypeError(f"it holds {'text' if array.dtype.kind in 'US' else 'dates or times'}")
        if array.dtype.kind != "c":
            return np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers, but {error}") from None
    raise _complex_error(name)


def _complex_error(name: str) -> ValueError:
    return ValueError(f"{name} is complex; pass its real and imaginary parts as two coordinates.")
