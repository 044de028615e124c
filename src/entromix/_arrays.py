"""The Array API for NumPy, PyTorch and JAX, plus the few functions it lacks."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

Array: TypeAlias = Any
"""A NumPy, PyTorch or JAX array. They share no static type."""

_namespaces: dict[type, Any] = {}


def is_foreign(value: object) -> bool:
    """Whether `value` is a PyTorch or JAX array."""
    if isinstance(value, np.ndarray | np.generic | float):
        return False
    return compat.is_torch_array(value) or compat.is_jax_array(value)


def namespace(*values: object) -> Any:
    """The Array API namespace of the first foreign array, or else NumPy itself."""
    for value in values:
        if is_foreign(value):
            if type(value) not in _namespaces:  # the lookup takes longer than a small operation
                _namespaces[type(value)] = compat.array_namespace(value)
            return _namespaces[type(value)]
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
    """Whether the values exist yet: under `jax.jit`, `jax.vmap` or `torch.func` they do not."""
    if not is_foreign(array):
        return True
    if compat.is_torch_array(array):
        is_traced = sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(array)
        return not (is_traced or array.is_meta)
    return not isinstance(detach(array), sys.modules["jax"].core.Tracer)


def to_numpy(array: Array) -> np.ndarray:
    """The values as float64 on the host, with no gradient."""
    if is_foreign(array):
        if not is_readable(array):
            raise ValueError(
                "This call reads the values of its arrays, which do not exist under jax.jit, "
                "jax.vmap or torch.func. Call it outside them."
            )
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


def on_device(values: np.ndarray, template: Array) -> Array:
    """`values` in the library and on the device of `template`, with their own kind of number."""
    return namespace(template).asarray(values, device=_device(template))


def is_accelerated(array: Array) -> bool:
    """Whether work on `array` runs on something other than the processor."""
    if compat.is_torch_array(array):
        return array.device.type != "cpu"
    return is_foreign(array) and sys.modules["jax"].default_backend() != "cpu"


def map_tiles(function: Callable[..., Array], *stacked: Array) -> Array:
    """Stack `function` over the first axis of tensors. A gradient recomputes each tile in turn."""
    if not compat.is_torch_array(stacked[0]):
        jax = sys.modules["jax"]
        return jax.lax.map(jax.checkpoint(lambda tile: function(*tile)), stacked)
    torch, tiles = sys.modules["torch"], zip(*stacked, strict=True)
    if torch.is_grad_enabled() and not torch._C._are_functorch_transforms_active():
        from torch.utils.checkpoint import checkpoint

        function = partial(checkpoint, function, use_reentrant=False, preserve_rng_state=False)
    return torch.stack([function(*tile) for tile in tiles])


def take(array: Array, index: np.ndarray, axis: int) -> Array:
    """Select along one axis with a NumPy index, whatever the library of `array`."""
    if not is_foreign(array):
        return array.take(index, axis=axis)
    return namespace(array).take(array, on_device(index, array), axis=axis)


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
    # A finite value is the derivative in its weight, even where that weight is 0.
    counts = weights > 0 if xp is np else (weights > 0) | xp.isfinite(values)
    return xp.sum(weights * xp.where(counts, values, 0.0), axis=axis)


def invert_lower(factor: Array) -> Array:
    """The inverses of a stack of lower triangular matrices."""
    if compat.is_torch_array(factor):  # `inv` would read a status back from the device
        torch = sys.modules["torch"]
        eye = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
        return torch.linalg.solve_triangular(factor, eye, upper=False)
    # An upper triangle needs no pivoting, so this is plain back substitution.
    return namespace(factor).linalg.inv(factor.mT).mT


def _device(array: Array) -> Any:
    # JAX moves uncommitted arrays by itself, and its tracers have no device.
    return array.device if compat.is_torch_array(array) else None
