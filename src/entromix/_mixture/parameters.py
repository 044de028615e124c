"""From users' arguments to checked stacks of components: shapes, broadcasting and weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from entromix._arrays import Array, is_readable, logsumexp, namespace, safe_log, to_numpy
from entromix._checks import as_floats, locate, require, require_finite, require_positive
from entromix._families import (
    Box,
    CorrelatedGaussian,
    Gaussian,
    LocationScale,
    Polytope,
    Polytopes,
    UniformOn,
)
from entromix._families.polytope import MAX_DIMENSION

SINGULAR = "its entropy is -inf. Added noise mends that, as in cov + 1e-6 * eye(d)"


def centres(name: str, array: Array, univariate: bool, item: str = "component") -> Array:
    """`array` as (..., K, d). A 1-D array is that many points on a line."""
    shape = tuple(_given(name, array).shape)
    if array.ndim == 0:
        array = array[None]
    if array.ndim == 1 or univariate:
        array = array[..., None]
    if 0 in array.shape:
        raise ValueError(f"{name} is empty, with shape {shape}; a mixture needs a component.")
    require_finite(name, array, axis=-2, item=item)
    return array


def scales(name: str, array: Array, loc: Array, on_a_line: bool) -> Array:
    """A positive `array` broadcast against `loc`, as (..., K or 1, d)."""
    xp, shape, (k, d) = namespace(array), tuple(_given(name, array).shape), loc.shape[-2:]
    if array.ndim == 1 and shape[0] == k == d > 1:
        raise ValueError(
            f"{name} has shape {shape}, which is ambiguous when K = d = {k}. Pass {name}[:, None] "
            f"for one value per component, or {name}[None, :] for one per coordinate."
        )
    if array.ndim == 1:
        array = array[:, None] if shape[0] == k else array[None, :]
    elif array.ndim == 0:
        array = array[None, None]
    elif on_a_line and not (array.ndim == 2 and shape == (k, 1) and loc.ndim == 2):
        array = array[..., None]
    if array.shape[-2] not in (1, k) or array.shape[-1] not in (1, d):
        raise ValueError(
            f"{name} has shape {shape}, which does not fit K = {k} components in d = {d} "
            f"dimensions. Pass a number, or shape ({k}, 1), (1, {d}) or ({k}, {d})."
        )
    require_positive(name, array, axis=-2 if array.shape[-2] == k else None)
    return xp.broadcast_to(array, (*array.shape[:-1], d))


def location_scale(
    family: type[LocationScale], univariate: bool, item: str = "component", **named: Array
) -> LocationScale:
    """A stack from two named arrays: locations, then scales."""
    (loc_name, loc), (scale_name, scale) = named.items()
    on_a_line = univariate or _given(loc_name, loc).ndim <= 1
    loc = centres(loc_name, loc, univariate, item)
    return family(*_common_batch(named, (loc, 2), (scales(scale_name, scale, loc, on_a_line), 2)))


def correlated_gaussian(
    cov: Array, univariate: bool, item: str = "component", **named: Array
) -> LocationScale:
    """Gaussians from a named array of means and `cov`: (d, d), (..., K, d, d), or 1-D variances."""
    ((name, mean),) = named.items()
    xp, loc = namespace(cov), centres(name, mean, univariate, item)
    k, d = loc.shape[-2:]
    on_a_line = univariate or mean.ndim <= 1
    if (
        d == 1
        and (cov.ndim < 2 or univariate or cov.shape[-1] == 1)
        and cov.ndim <= max(2, loc.ndim - on_a_line)
    ):
        scale = xp.sqrt(scales("cov", cov, loc, on_a_line))
        return Gaussian(*_common_batch({**named, "cov": cov}, (loc, 2), (scale, 2)))
    stack = cov[None] if cov.ndim == 2 else cov
    if stack.ndim < 3 or tuple(stack.shape[-2:]) != (d, d) or stack.shape[-3] not in (1, k):
        hint = f" For one Gaussian in {k} dimensions, pass {name}[None]." if mean.ndim == 1 else ""
        raise ValueError(
            f"cov has shape {tuple(cov.shape)}, but K = {k} components in d = {d} dimensions need "
            f"({d}, {d}) or ({k}, {d}, {d}).{hint}"
        )
    require_finite("cov", stack, axis=-3 if cov.ndim > 2 else None)
    condition = _checked_condition(to_numpy(cov)) if is_readable(stack) else 1.0
    stack = (stack + stack.mT) / 2
    factor = _long_cholesky(stack) if condition > 1e5 and xp is np else xp.linalg.cholesky(stack)
    parts = (loc, 2), (factor, 3), (stack, 3)
    return CorrelatedGaussian(*_common_batch({**named, "cov": cov}, *parts))


def boxes(low: Array, high: Array, univariate: bool) -> Box:
    xp, named = namespace(low), {"low": low, "high": high}
    shape = _broadcast(named, _given("low", low).shape, _given("high", high).shape)
    if low.ndim != high.ndim and min(low.ndim, high.ndim) == 1 and shape[-1] == shape[-2] > 1:
        raise ValueError(
            f"A 1-D low or high is ambiguous when K = d = {shape[-1]}. Index it with [:, None] for "
            "one value per component, or [None, :] for one per coordinate."
        )
    low, high = (centres(name, xp.broadcast_to(a, shape), univariate) for name, a in named.items())
    require_positive("high - low", high - low, axis=-2)
    return Box(low, high - low, high)


def polytopes(half_spaces: Sequence[tuple[Any, Any]]) -> Polytopes:
    members = []
    for i, (normals, offsets) in enumerate(half_spaces):
        A, b = map(to_numpy, as_floats(A=normals, b=offsets))
        if A.ndim != 2 or b.shape != A.shape[:1] or not 1 <= A.shape[1] <= MAX_DIMENSION:
            raise ValueError(
                f"A and b must be (n, d) and (n,), with d at most {MAX_DIMENSION}, but got "
                f"{A.shape} and {b.shape} at component {i}."
            )
        if not (np.isfinite(A).all() and np.isfinite(b).all() and A.any(axis=1).all() and len(A)):
            raise ValueError(f"A and b must be finite, with no zero row in A, at component {i}.")
        try:
            region = Polytope.from_half_spaces(A, b)
        except ValueError as error:
            raise ValueError(f"The polytope A x <= b at component {i} {error}.") from None
        if region is None:
            raise ValueError(f"The polytope A x <= b at component {i} has no interior.")
        members.append(UniformOn(region, math.log(region.volume())))
    return Polytopes.of(tuple(members), "A")


def masses(
    k: int, weights: Array | None, logits: Array | None, template: Array
) -> tuple[Array, Array]:
    """Normalised weights (..., K) and their logarithms, in the library of `template`."""
    xp = namespace(template)
    if weights is not None and logits is not None:
        raise ValueError("Pass weights or logits, not both.")
    if weights is None and logits is None:
        uniform = xp.broadcast_to(xp.ones_like(template[(0,) * template.ndim]), (k,))
        return uniform / k, uniform * -math.log(k)
    name, given = ("logits", logits) if weights is None else ("weights", weights)
    assert given is not None
    if given.ndim == 0 and k == 1:
        given = given[None]
    if given.ndim == 0 or given.shape[-1] != k:
        raise ValueError(
            f"{name} has shape {tuple(given.shape)}, but its last axis must have one entry for "
            f"each of the {k} components."
        )
    top = xp.max(given, axis=-1, keepdims=True)
    if weights is None:
        require(name, given, lambda v: v < np.inf, "finite or -inf", axis=-1)
        _require_some(name, top > -np.inf, "-inf")
        log_masses = given - top
        log_masses = log_masses - logsumexp(log_masses)[..., None]
        return xp.exp(log_masses), log_masses
    require(name, given, lambda v: (v >= 0) & (v < np.inf), "non-negative and finite", axis=-1)
    _require_some(name, top > 0, "zero")
    given = given / xp.where(top > 1e30, top, 1.0)  # the sum must not overflow
    normalised = given / xp.sum(given, axis=-1, keepdims=True)
    return normalised, safe_log(normalised)


def _require_some(name: str, has_mass: Array, nothing: str) -> None:
    if is_readable(has_mass) and not (passed := to_numpy(has_mass)[..., 0]).all():
        where = f" in mixture {np.argwhere(passed == 0)[0].tolist()}" if passed.ndim else ""
        raise ValueError(f"{name} must not be all {nothing}, but they are{where}.")


def _given(name: str, array: Array) -> Array:
    if array is None:
        raise ValueError(f"{name} is None; pass a number or an array.")
    return array


def _broadcast(named: dict[str, Array], *shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        given = " and ".join(f"{name} {tuple(a.shape)}" for name, a in named.items())
        raise ValueError(f"The shapes of {given} do not broadcast together.") from None


def _common_batch(named: dict[str, Array], *parts: tuple[Array, int]) -> list[Array]:
    """Broadcast the axes that come before each array's given number of trailing ones."""
    if all(array.ndim == trailing for array, trailing in parts):
        return [array for array, _ in parts]
    batch = _broadcast(named, *(array.shape[:-trailing] for array, trailing in parts))
    return [namespace(a).broadcast_to(a, (*batch, *a.shape[-trailing:])) for a, trailing in parts]


def _long_cholesky(cov: np.ndarray) -> np.ndarray:
    """Cholesky in extended precision, since float64 loses 1e-16 nat times the condition number."""
    factor = np.tril(cov).astype(np.longdouble)
    for k in range(cov.shape[-1]):
        factor[..., k:, k] -= np.einsum("...ij,...j->...i", factor[..., k:, :k], factor[..., k, :k])
        factor[..., k:, k] /= np.sqrt(factor[..., k, k, None])
    return factor.astype(np.float64)


def _checked_condition(cov: np.ndarray) -> float:
    """The worst condition number of the correlations. Refuses what is no covariance."""

    def refuse(failed: Array, fault: str) -> None:
        if failed.any():
            where = locate(np.unravel_index(np.argmax(failed), failed.shape)) if failed.ndim else ""
            raise ValueError(f"cov{where} {fault}.")

    variances = np.diagonal(cov, axis1=-2, axis2=-1)
    refuse((variances < 0).any(axis=-1), "has a negative variance, so it is not positive definite")
    refuse((variances == 0).any(axis=-1), f"is singular, so {SINGULAR}")
    # Correlations, so that coordinates in very different units are judged fairly.
    std = np.sqrt(variances)
    correlation = cov / std[..., None] / std[..., None, :]
    asymmetry = np.abs(correlation - correlation.mT).max(axis=(-2, -1))
    refuse(asymmetry > 1e-5, "is not symmetric; if it is a factor L, pass L @ L.T")
    eigenvalues = np.linalg.eigvalsh((correlation + correlation.mT) / 2)
    least = eigenvalues[..., 0] / eigenvalues[..., -1]
    refuse(least < -1e-6, "is not positive definite: it has a negative eigenvalue")
    refuse(
        least < 4 * np.finfo(float).eps * math.sqrt(cov.shape[-1]), f"is singular, so {SINGULAR}"
    )
    return float(1 / least.min())
