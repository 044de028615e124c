"""How fine and how wide a grid must be for the entropy of a Gaussian mixture.

The trapezoid rule errs by the integrand's Fourier transform at ω = 2π/step. Where dominance
passes between unit Gaussians a distance D apart, p has a zero at π/D from the real axis, and
p ln p a branch point. That adds about

    5 D / (ω − π/D)² · exp(π²/2D² − D²/8 − πω/D)

per unit of weight. Near neighbours switch gently and far ones where there is no mass, so one
distance is worst, and its error holds for every arrangement of the centres. Comparing two grids
would not do: the error oscillates with the step, and they can agree by chance.
"""

import math
from functools import cache

import numpy as np

_STEPS = np.geomspace(1, 1 / 16, 96)
_DISTANCES = np.geomspace(0.25, 16, 96)
_MARGIN = 2.0


def step_for(error: float, diameter: float) -> tuple[float, float]:
    """The longest step that keeps one axis within `error`, and the error that it has.

    Lengths are in standard deviations; no two centres are more than `diameter` apart.
    """
    errors = _worst_errors()[min(int(_DISTANCES.searchsorted(diameter)), len(_DISTANCES) - 1)]
    best = min(int(np.sum(errors > error)), len(_STEPS) - 1)
    return float(_STEPS[best]), float(errors[best])


def radius_for(error: float, d: int, span: float) -> float:
    """The radius at which Gaussians may be cut off, if their log peaks lie within `span`."""
    fall = 1 - math.log(error)
    for _ in range(3):
        # The mass left out is below (1 + fall)·exp(−fall) up to four dimensions.
        fall = math.log((1 + fall * (d > 2)) * (fall + span) / error)
    return math.sqrt(2 * fall)


@cache
def _worst_errors() -> np.ndarray:
    """By the greatest distance, then by step."""
    omega, distance = 2 * np.pi / _STEPS, _DISTANCES[:, None]
    depth = np.minimum(np.pi / distance, omega)
    exponent = depth**2 / 2 - distance**2 / 8 - depth * omega
    switch = 5 * distance / np.maximum(omega - depth, 1) ** 2 * np.exp(exponent)
    lone = omega**2 * np.exp(-(omega**2) / 2)
    return _MARGIN * (np.maximum.accumulate(switch) + lone)
