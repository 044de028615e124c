"""The Array API for NumPy, PyTorch and JAX, plus the few functions it lacks."""

import importlib
import sys
from types import ModuleType
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

Array: TypeAlias = Any
"""A NumPy, PyTorch or JAX array. They share no static type."""


def is_foreign(value: object) -> bool:
    """Whether `value` is a PyTorch or JAX array."""
    if isinstance(value, np.ndarray | np.generic | float):
        return False
    return compat.is_torch_array(value) or compat.is_jax_array(value)


def namespace(*values: object) -> Any:
    """The Array API namespace of the first foreign array, or else NumPy itself."""
    for value in values:
        if is_foreign(value):
            return compat.array_namespace(value)
    return np


def special(array: Array) -> ModuleType:
    """The special functions (`erf`, `log_ndtr`, ...) of the library that owns `array`."""
    if compat.is_torch_array(array):
        return importlib.import_module("torch.special")
    return importlib.import_module("jax.scipy.special" if is_foreign(array) else "scipy.special")


def detach(array: Array) -> Array:
    """The same values, with no gradient."""
    if not is_foreign(array):
        return array
    if compat.is_torch_array(array):
        return array.detach()
    return sys.modules["jax"].lax.stop_gradient(array)


def is_readable(array: Array) -> bool:
    """Whether the values exist yet: under `jax.jit` or `jax.vmap` they do not."""
    if not is_foreign(array) or compat.is_torch_array(array):
        return True
    return not isinstance(detach(array), sys.modules["jax"].core.Tracer)


def to_numpy(array: Array) -> np.ndarray:
    """The values as float64 on the host, with no gradient."""
    if is_foreign(array):
        array = detach(array)
        if compat.is_torch_array(array):
            array = array.cpu().double().numpy()
    return np.asarray(array, dtype=np.float64)


def like(values: Any, template: Array) -> Array:
    """`values` in the library, dtype and device of `template`."""
    if not is_foreign(template):
        return np.asarray(values, dtype=template.dtype)
    xp = namespace(template)
    if is_foreign(values):
        return xp.astype(values, template.dtype, copy=False)
    return xp.asarray(np.array(values), dtype=template.dtype, device=_device(template))


def take(array: Array, index: np.ndarray, axis: int) -> Array:
    """Select along one axis with a NumPy index, whatever the library of `array`."""
    if not is_foreign(array):
        return array.take(index, axis=axis)
    xp = namespace(array)
    return xp.take(array, xp.asarray(index, device=_device(array)), axis=axis)


def safe_log(x: Array) -> Array:
    """ln x for x >= 0, with no warning and a finite gradient at zero."""
    xp = namespace(x)
    positive = x > 0
    return xp.where(positive, xp.log(xp.where(positive, x, 1.0)), -np.inf)


def logsumexp(x: Array, axis: int = -1) -> Array:
    """ln Σ exp x. A slice that is all −∞ gives −∞, with a finite gradient."""
    xp = namespace(x)
    top = detach(xp.max(x, axis=axis, keepdims=True))
    top = xp.where(xp.isfinite(top), top, 0.0)
    return safe_log(xp.sum(xp.exp(x - top), axis=axis)) + xp.squeeze(top, axis=axis)


def weighted_sum(weights: Array, values: Array, axis: int = -1) -> Array:
    """Σ weights · values, where a zero weight cancels even an infinite value."""
    xp = namespace(weights, values)
    return xp.sum(weights * xp.where(weights > 0, values, 0.0), axis=axis)


def invert_lower(factor: Array) -> Array:
    """The inverses of a stack of lower triangular matrices."""
    xp = namespace(factor)
    # An upper triangle needs no pivoting, so this is plain back substitution.
    return xp.linalg.inv(factor.mT).mT


def _device(array: Array) -> Any:
    # JAX moves uncommitted arrays by itself, and its tracers have no device.
    return array.device if compat.is_torch_array(array) else None
