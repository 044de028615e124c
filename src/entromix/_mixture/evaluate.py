"""The density of a mixture at given points, and independent draws from it."""

import math
from typing import Any

import numpy as np

from entromix._arrays import (
    Array,
    is_accelerated,
    is_foreign,
    is_readable,
    like,
    namespace,
    to_numpy,
)
from entromix._autodiff import is_tracked
from entromix._checks import as_floats, require_finite
from entromix._families import Custom, LocationScale
from entromix._kernels import Density, Points, Profile, worth_compiling
from entromix._mixture.stacked import Stacked
from entromix._parallel import TASK_CYCLES, run_tasks, serial_blas

_ACCURACY = {False: 1e-11, True: 2e-4}  # by whether the points are float32
_DRAW_ELEMENTS = 2**20


def log_prob(m: Stacked, points: Any) -> Array:
    x, template = as_floats(x=points, mixture=m.masses[..., :1])
    x, batch, result_shape = _as_rows(x, m)
    xp = namespace(x)
    m = m.like(template) if is_foreign(x) else m
    if m.batch_shape:
        m, x = m.broadcast(batch), xp.broadcast_to(x, (*batch, *x.shape[-2:]))
    m = m.flat()
    if 0 in result_shape:
        return xp.zeros_like(x[..., 0])
    x = x.reshape((m.batch_shape[0], -1, m.dimension))
    if not is_foreign(x):
        is_single = getattr(points, "dtype", None) == np.float32
        values = _on_threads(m, x, is_single).reshape(result_shape)
        return values.astype(np.float32 if is_single else np.float64, copy=False)[()]
    terms = m.terms()
    inputs = [x, *(array for t in terms for array in (t.log_height, t.loc, t.gain))]
    is_plain = not is_accelerated(x) and all(is_readable(a) and not is_tracked(a) for a in inputs)
    if is_plain and worth_compiling(math.prod(result_shape) * sum(t.cost for t in terms)):
        values = _on_threads(m.on_host(), to_numpy(x), x.dtype == xp.float32)
        return like(values, x).reshape(result_shape)
    return Density(terms, accuracy=0, compiled=False).log_total(_located(x)).reshape(result_shape)


def _located(x: Array) -> Points:
    return Points(namespace(x).zeros_like(x[:, 0]), x.mT, np.arange(len(x)))


def _as_rows(x: Array, m: Stacked) -> tuple[Array, tuple[int, ...], tuple[int, ...]]:
    """x as (..., n, d), the batch axes that it shares with m, and the shape of the result."""
    d, given = m.dimension, tuple(x.shape)
    is_one_point = x.ndim == 0 or (x.ndim == 1 and d > 1)
    if x.ndim < 2:
        x = x.reshape((1, -1) if is_one_point else (-1, 1))
    try:
        batch = np.broadcast_shapes(m.batch_shape, tuple(x.shape[:-2]))
    except ValueError:
        batch = None
    if x.shape[-1] != d or batch is None:
        wanted = ", ".join(map(str, (*m.batch_shape, "n", d)))
        raise ValueError(f"x has shape {given}, but this mixture takes points of shape ({wanted}).")
    require_finite("x", x, axis=-2, item="point")
    return x, batch, batch if is_one_point else (*batch, x.shape[-2])


def _on_threads(m: Stacked, x: np.ndarray, is_single: bool) -> np.ndarray:
    (rows, n, d), points, terms = x.shape, _located(x), m.terms()
    cost = sum(stack.cost for stack in terms) + 10 * d
    if not worth_compiling(rows * n * cost):
        with np.errstate(over="ignore"):  # a very distant point has density 0
            return Density(terms, accuracy=0, compiled=False).log_total(points)
    # Float32 would move the edge of a set, and with it the value by an infinite amount.
    is_single &= all(stack.profile in (Profile.GAUSSIAN, Profile.LAPLACE) for stack in terms)
    step = max(64, min(int(TASK_CYCLES / cost), 2**17 // d) // 64 * 64)
    height = max(1, step // n)
    tasks = [
        np.s_[r : r + height, c : c + step]
        for r in range(0, rows, height)
        for c in range(0, n, step)
    ]
    values = np.empty((rows, n))
    with serial_blas():
        density = Density(terms, accuracy=_ACCURACY[is_single], compiled=True)
        for at, part in zip(tasks, run_tasks(_log_total, (density, points), tasks), strict=True):
            values[at] = part
    return values


def _log_total(shared: tuple[Density, Points], at: tuple[slice, slice]) -> np.ndarray:
    density, points = shared
    anchor, offset, owner = points.rows(at[0])
    with np.errstate(over="ignore", invalid="ignore"):
        values = density.log_total(Points(anchor, offset[..., at[1]], owner))
    return np.where(
        values < np.inf, values, -np.inf
    )  # a point so distant that its square overflows


def pick_components(m: Stacked, entry: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Invert the distribution function of the label: u in [0, 1) to a component of each entry."""
    edges = np.cumsum(m.masses, axis=-1)
    edges /= edges[:, -1:]
    if len(edges) == 1:
        return np.searchsorted(edges[0], u, side="right")
    # NumPy orders complex numbers by real part first, which searches all entries at once.
    keys = (np.arange(len(edges))[:, None] + 1j * edges).ravel()
    return np.searchsorted(keys, entry + 1j * u, side="right") - entry * m.size


def select(stack: LocationScale, entry: np.ndarray, index: np.ndarray) -> LocationScale:
    """The unbatched stack of component `index[r]` of mixture `entry[r]`, from a flat batch."""

    def pick(array: np.ndarray) -> np.ndarray:
        if array is not stack.loc and array.shape[:2] == (1, 1):
            return array[0]
        return array[entry, index if array.shape[1] > 1 else 0]

    return stack.map(pick)


def sample(m: Stacked, n: int, rng: np.random.Generator) -> np.ndarray:
    """n draws from each mixture of a flat batch, (B, n, d)."""
    entry = np.repeat(np.arange(m.batch_shape[0]), n)
    component = pick_components(m, entry, rng.random(len(entry)))
    x = np.empty((len(entry), m.dimension))
    for stack, span in m.spans():
        chosen = np.flatnonzero((span.start <= component) & (component < span.stop))
        if isinstance(stack, Custom):
            x[chosen] = stack.draw(component[chosen] - span.start, 1, rng)[0][..., 0]
            continue
        assert isinstance(stack, LocationScale)
        step = max(1, _DRAW_ELEMENTS // math.prod(stack.scale.shape[2:]))
        for rows in np.split(chosen, range(step, len(chosen), step)):
            own = select(stack, entry[rows], component[rows] - span.start)
            z = stack.noise.sample(rng, (len(rows), stack.noise_dimension, 1))
            x[rows] = own.loc + own.stretch(own.standard_draws(z))[..., 0]
    return x.reshape(m.batch_shape[0], n, m.dimension)
