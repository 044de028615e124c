"""Randomly shifted Sobol nets, and their transform to a family's noise."""

from functools import cache, lru_cache

import numpy as np

from entromix._arrays import Array, like, namespace, on_device, special
from entromix._families import Noise

NET_ELEMENTS = 2**18
_SOBOL_DIMENSIONS = 21_201
_DROPPED_BITS = 14  # of a float32, leaving 512 table cells to an octave


def largest_net(d: int) -> int:
    """The most points, a power of two, that one net in d dimensions has."""
    return min(2**16, 1 << (max(1, NET_ELEMENTS // d).bit_length() - 1))


def shifted_nets(rng: np.random.Generator, rows: int, d: int, m: int) -> np.ndarray:
    """Independent digital shifts of one net, (rows, d, m), as fractions of 2³²."""
    shifts = random_bits(rng, (rows, d, 1))
    return shifts if m == 1 else shifts ^ _net(d)[:, :m]


def random_bits(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    # The low bit keeps every fraction away from 0, where quantiles are infinite.
    return rng.integers(2**32, size=shape, dtype=np.uint32) | np.uint32(1)


def to_noise(bits: np.ndarray, noise: Noise, *, single: bool) -> np.ndarray:
    """The quantiles of the fractions `bits`; with `single`, to 1e-6 and several times faster."""
    signed = bits.view(np.int32)  # small in magnitude in either tail
    if not single:
        return _quantile(signed.astype(np.float64), noise)
    v = signed.astype(np.float32)
    if noise is Noise.UNIFORM:
        return np.multiply(v, 2.0**-31, out=v)  # the two halves swapped, which keeps nets even
    # A float's leading bits index cells that shrink into the tails.
    cell = np.right_shift(v.view(np.uint32), _DROPPED_BITS, dtype=np.intp)
    intercept, slope = _chords(noise)
    v *= slope.take(cell, mode="wrap")
    v += intercept.take(cell, mode="wrap")
    return v


def tensor_noise(bits: Array, length: int, noise: Noise, template: Array) -> Array:
    """Noise like `template`: nets of `length` points, shifted by int32 `bits` (rows, d, ·, 1)."""
    xp = namespace(template)
    if length > 1:
        net = shifted_nets(np.random.default_rng(0), 1, bits.shape[1], length)[0, :, None]
        bits = bits ^ on_device(net.view(np.int32), template)
    # Odd numerators, which the float holds exactly, keep v off the infinite quantiles at ±1.
    spare = 0 if xp.finfo(template.dtype).bits == 64 else 7
    v = like((bits >> spare) | 1, template) * 2.0 ** (spare - 31)
    if noise is Noise.NORMAL:
        return 2**0.5 * special(v).erfinv(v)
    return -xp.sign(v) * xp.log1p(-xp.abs(v)) if noise is Noise.LAPLACE else v


def _quantile(signed: np.ndarray, noise: Noise) -> np.ndarray:
    return np.copysign(noise.upper_quantile(np.abs(signed) * 2.0**-31), -signed)


@cache
def _chords(noise: Noise) -> np.ndarray:
    """The quantile function as intercept + slope · v on each cell."""
    first, last = (np.array([1, 2**31], np.float32).view(np.uint32) >> _DROPPED_BITS).tolist()
    ends = (np.arange(first, last + 2, dtype=np.uint32) << _DROPPED_BITS).view(np.float32)
    v = ends.astype(np.float64)
    z = -noise.upper_quantile(v * 2.0**-31)
    slope = np.diff(z) / np.diff(v)
    table = np.zeros((2, 2, 2 ** (31 - _DROPPED_BITS)), np.float32)
    table[0, :, first : last + 1] = np.outer([1, -1], z[:-1] - slope * v[:-1])
    table[1, :, first : last + 1] = slope
    return table.reshape(2, -1)


@lru_cache(maxsize=16)
def _net(d: int) -> np.ndarray:
    """(d, m), with even entries. Every prefix whose length is a power of two is a net too."""
    from scipy.stats import qmc

    engine = qmc.Sobol(min(d, _SOBOL_DIMENSIONS), bits=31, rng=0)
    points = engine.random(largest_net(d)).T
    return np.resize((points * 2.0**32).astype(np.uint32), (d, points.shape[1]))
