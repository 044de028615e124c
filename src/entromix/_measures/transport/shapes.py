"""The laws on the line from which components are built, each with mean 0 and variance 1."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

_ROOT2, _ROOT3 = math.sqrt(2), math.sqrt(3)


class Kind(IntEnum):
    GAUSSIAN = 0
    LAPLACE = 1
    BOX = 2
    BALL = 3
    POLYTOPE = 4


class Shape(NamedTuple):
    tail: Callable[[np.ndarray], np.ndarray]  # Pr(Z > z), for z >= 0
    excess: Callable[[np.ndarray], np.ndarray]  # E max(Z − z, 0), for z >= 0
    reach: Callable[[np.ndarray | float], np.ndarray]  # a z with at most this much mass outside ±z
    bell: Callable[[np.ndarray, np.ndarray], np.ndarray]  # E exp(−(m + s·Z)²), for m >= 0, s > 0
    kinks: tuple[float, ...]
    step: float  # a panel this long holds the CDF to rounding; 0 if any does

    def cdf(self, z: np.ndarray) -> np.ndarray:
        tail = self.tail(np.abs(z))
        return np.where(z < 0, tail, 1 - tail)


def _normal_tail(z: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return ndtr(-z)


def _laplace_bell(m: np.ndarray, s: np.ndarray) -> np.ndarray:
    from scipy.special import erfcx

    half = 1 / (_ROOT2 * s)  # of the rate at which the density falls
    far, near = (erfcx(np.abs(half + shift)) * np.exp(-m * m) for shift in (m, -m))
    near = np.where(half > m, near, 2 * np.exp(np.minimum(half * (half - 2 * m), 0)) - near)
    return math.sqrt(math.pi) / 2 * half * (far + near)


def _box_bell(m: np.ndarray, s: np.ndarray) -> np.ndarray:
    from scipy.special import erf

    return math.sqrt(math.pi / 3) * (erf(m + _ROOT3 * s) - erf(m - _ROOT3 * s)) / (4 * s)


SHAPES = {
    Kind.GAUSSIAN: Shape(
        _normal_tail,
        lambda z: np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * _normal_tail(z),
        lambda mass: np.sqrt(-2 * np.log(mass)),
        lambda m, s: np.exp(-m * m / (1 + 2 * s * s)) / np.sqrt(1 + 2 * s * s),
        kinks=(),
        step=1.2,
    ),
    Kind.LAPLACE: Shape(
        lambda z: np.exp(-_ROOT2 * z) / 2,
        lambda z: np.exp(-_ROOT2 * z) / (2 * _ROOT2),
        lambda mass: -np.log(mass) / _ROOT2,
        _laplace_bell,
        kinks=(0.0,),
        step=2.0,
    ),
    Kind.BOX: Shape(
        lambda z: np.maximum(1 - z / _ROOT3, 0) / 2,
        lambda z: np.maximum(_ROOT3 - z, 0) ** 2 / (4 * _ROOT3),
        lambda mass: np.full(np.shape(mass), _ROOT3),
        _box_bell,
        kinks=(-_ROOT3, _ROOT3),
        step=0.0,
    ),
}
