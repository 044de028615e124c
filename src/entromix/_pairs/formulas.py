"""Integrals over one coordinate of a pair of components.

Each formula takes two numbers for each component and returns (exponent, factor), which stand for
factor · e^exponent, so that many coordinates can share one logarithm. `xp` is an Array API
namespace or, in compiled code, the module of SIMD lanes. So there are no branches, and no unary
minus. Both arms of a `where` stay finite, and ties fall wholly to one smooth arm, which keeps
gradients right. A rate is the inverse of a scale.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from entromix._arrays import Array

Factored: TypeAlias = tuple[Array, Array]
Formula: TypeAlias = Callable[[Any, Array, Array, Array, Array], Factored]

_PEAK = 1 / math.sqrt(2 * math.pi)
# A Chebyshev fit of (x + 5) Q(x) e^(x²/2) in t = (x − 5)/(x + 5): (odd, even) powers, descending.
_TAIL = (
    (5.392100173813092e-10, 4.947336669726478e-09),
    (-5.202503225073669e-09, -5.711796434987178e-08),
    (3.6240290289274555e-08, 4.1962366223156837e-07),
    (-3.3160315902959126e-07, -2.757305876450297e-06),
    (3.978326243548298e-06, 1.6674640405053982e-05),
    (-4.976197383820408e-05, -5.937344603000179e-05),
    (0.0005448988931801902, -0.0007978698884942293),
    (-0.0029933767497392827, 0.02079506686107183),
    (-0.06911863870764244, 0.16502036616646917),
    (-0.3135331566712685, 0.4953056159700742),
    (-0.665382502890057, 0.7691930497500625),
)


def scaled_tail(x: Array) -> Array:
    """Q(x) e^(x²/2) for x >= 0, to 15 digits. The libraries' erfcx neither compile nor agree."""
    u = 1 / (x + 5)
    t = 1 - 10 * u
    square = t * t
    odd = even = 0 * t
    for odd_coefficient, even_coefficient in _TAIL:
        odd, even = odd * square + odd_coefficient, even * square + even_coefficient
    return (odd * t + even) * u


def mean_decay(xp: Any, t: Array) -> Array:
    """(1 − e^−t) / t for t >= 0."""
    large = t > 0.03
    x, s = xp.where(large, t, 1.0), xp.where(large, 0.0, t)
    series = 1 / 24 - s * (1 / 120 - s * (1 / 720 - s * (1 / 5040)))
    return xp.where(large, (1 - xp.exp(0 - x)) / x, 1 - s * (0.5 - s * (1 / 6 - s * series)))


def distance(xp: Any, x: Array, y: Array) -> Array:
    gap = x - y
    return xp.maximum(gap, 0 - gap)


def gaussian_gaussian(xp: Any, x: Array, var: Array, y: Array, other_var: Array) -> Factored:
    """The square of the overlap, times 2π: squaring spares a root."""
    precision = 1 / (var + other_var)
    return (x - y) * precision * (y - x), precision


def laplace_laplace(xp: Any, x: Array, rate: Array, y: Array, other_rate: Array) -> Factored:
    """The overlap, over the product of the peaks."""
    gap, swap = distance(xp, x, y), rate > other_rate
    slow, fast = xp.where(swap, other_rate, rate), xp.where(swap, rate, other_rate)
    decay = gap * slow
    return 0 - decay, (1 + decay * mean_decay(xp, gap * (fast - slow))) * (2 / (slow + fast))


def box_box(xp: Any, low: Array, high: Array, other_low: Array, other_high: Array) -> Factored:
    """The overlap, over the product of the peaks: the common length."""
    length = xp.minimum(high, other_high) - xp.maximum(low, other_low)
    return 0.0, xp.where(length > 0, length, 0.0)


def gaussian_laplace(xp: Any, x: Array, std: Array, y: Array, rate: Array) -> Factored:
    """The overlap, over the Laplace peak."""
    u, v = std * rate, distance(xp, x, y) / std
    near = u > v
    excess = xp.where(near, u - v, v - u)
    beyond, before = scaled_tail(u + v), scaled_tail(excess)
    return (
        xp.where(near, -0.5 * v * v, u * (0.5 * u - v)),
        xp.where(near, beyond + before, 1 + xp.exp(-0.5 * excess * excess) * (beyond - before)),
    )


def gaussian_box(xp: Any, x: Array, rate: Array, low: Array, high: Array) -> Factored:
    """The overlap, over the box's peak: the Gaussian mass in the box."""
    edge, width = xp.maximum(low - x, x - high) * rate, (high - low) * rate
    middle, outside = edge + 0.5 * width, edge > 0
    near_tail = scaled_tail(xp.where(outside, edge, 0 - edge))
    far_tail = scaled_tail(edge + width) * xp.exp(0 - width * distance(xp, middle, 0.0))
    fall = -0.5 * edge * edge
    mass = xp.where(outside, near_tail - far_tail, 1 - xp.exp(fall) * (near_tail + far_tail))
    # The two tails of a narrow box cancel, so there the density is expanded about the middle.
    wide = width * xp.where(middle > 1, middle, 1.0) > 0.03
    w = xp.where(wide, 0.0, width)
    a, b = w * w, (w * middle) * (w * middle)
    series = 1 + (b - a) * (1 / 24) + (b * (b - 6 * a) + 3 * a * a) * (1 / 1920)
    return (
        xp.where(wide, xp.where(outside, fall, 0.0), -0.5 * middle * middle),
        xp.where(wide, mass, _PEAK * w * series),
    )


def laplace_box(xp: Any, x: Array, rate: Array, low: Array, high: Array) -> Factored:
    """The overlap, over the box's peak: the Laplace mass in the box."""
    edge = xp.maximum(low - x, x - high) * rate
    outside = edge > 0
    near = xp.where(outside, 0.0, 0 - edge)
    far = (high - low) * rate - near
    mass = near * mean_decay(xp, near) + far * mean_decay(xp, far)
    return xp.where(outside, 0 - edge, 0.0), 0.5 * mass


# The rest give exp E ln(g / sup g), where the first component is averaged over and g is the second.


def any_under_gaussian(xp: Any, x: Array, var: Array, y: Array, precision: Array) -> Factored:
    return -0.5 * precision * (var + (x - y) * (x - y)), 1.0


def gaussian_under_laplace(xp: Any, x: Array, std: Array, y: Array, rate: Array) -> Factored:
    v = distance(xp, x, y) / std
    return rate * std * (2 * xp.exp(-0.5 * v * v) * (v * scaled_tail(v) - _PEAK) - v), 1.0


def laplace_under_laplace(xp: Any, x: Array, scale: Array, y: Array, rate: Array) -> Factored:
    gap = distance(xp, x, y)
    return 0 - rate * (gap + scale * xp.exp(0 - gap / scale)), 1.0


def box_under_laplace(xp: Any, low: Array, high: Array, y: Array, rate: Array) -> Factored:
    width, edge = high - low, xp.maximum(low - y, y - high)
    depth = xp.where(edge > 0, 0.0, edge)
    return 0 - rate * (edge + 0.5 * width + depth * depth / width), 1.0


def any_under_laplace(xp: Any, x: Array, var: Array, y: Array, rate: Array) -> Factored:
    """A lower bound, since a mean distance is at most the root of the mean square."""
    return 0 - rate * xp.sqrt(var + (x - y) * (x - y)), 1.0


def box_under_box(
    xp: Any, low: Array, high: Array, other_low: Array, other_high: Array
) -> Factored:
    overhang = xp.maximum(other_low - low, high - other_high)
    return 0.0, xp.where(overhang > 0, 0 * overhang, 1.0)
