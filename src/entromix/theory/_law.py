"""What is known of the law of S, and what follows from it."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import NDArray

from entromix._cached import cached_property
from entromix.theory._arguments import MAX_DIMENSION, array, count, scale

NEEDS_CUBE = "cube=True, or box_sides of at most 2"
NEEDS_SUPPORT = "a bounded support (cube, box_sides or diameter)"
NEEDS_KAPPA = f"subgaussian, gaussian_std or {NEEDS_SUPPORT}"


@dataclass(frozen=True)
class Law:
    """What is known of the law of S. Facts combine, and each implies what it can of the others.

    No bound depends on where the law is centred.

    Parameters
    ----------
    d : int
        Dimension.
    cube : bool
        The support lies in [−1, 1]^d, as after tanh or a sigmoid.
    box_sides : float or sequence of d floats
        The support lies in a box whose sides have these lengths.
    diameter : float
        No two points of the support are further apart than this.
    subgaussian : float
        A constant κ with E exp(αᵀ(S − ES)) ≤ exp(κ²|α|²/2) for all α.
    atoms : int
        S takes at most this many values.
    total_variance : float
        E|S − ES|², the trace of the covariance, is at most this.
    gaussian_std : float
        S is Gaussian with this deviation in every direction. It excludes the other facts.

    Examples
    --------
    >>> corners = Law(4, cube=True, atoms=16)
    >>> corners.max_distance, corners.kappa
    (4.0, 2.0)
    """

    d: int
    _: KW_ONLY
    cube: bool = False
    box_sides: float | Sequence[float] | None = None
    diameter: float | None = None
    subgaussian: float | None = None
    atoms: int | None = None
    total_variance: float | None = None
    gaussian_std: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.cube, bool | np.bool_):
            raise ValueError(f"cube must be True or False; got {self.cube!r}. Use box_sides.")
        d = count("d", self.d, MAX_DIMENSION)
        facts: dict[str, object] = {
            name: scale(name, value, low=0)
            for name in ("diameter", "subgaussian", "total_variance", "gaussian_std")
            if (value := getattr(self, name)) is not None
        }
        if self.atoms is not None:
            facts["atoms"] = count("atoms", self.atoms)
        if self.box_sides is not None:
            sides = array("box_sides", self.box_sides)
            if sides.shape not in ((), (d,)):
                raise ValueError(f"box_sides must be one length or {d}; got shape {sides.shape}.")
            facts["box_sides"] = tuple(sides.tolist()) if sides.ndim else sides.item()
        if self.cube:
            facts["cube"] = True
        if "gaussian_std" in facts and len(facts) > 1:
            raise ValueError(f"gaussian_std fixes the law, so give it alone; got {facts}.")
        for name, value in {"d": d, **facts}.items():
            object.__setattr__(self, name, value)

    @cached_property
    def max_sides(self) -> NDArray[np.float64]:
        """Sides of a box that holds the support (∞ if unknown); one entry stands for all d."""
        common = _tightest(self.diameter, 2 if self.cube else None, 0 if self.atoms == 1 else None)
        return np.minimum(np.ravel(math.inf if self.box_sides is None else self.box_sides), common)

    @cached_property
    def in_cube(self) -> bool:
        """Whether some translate of the support is known to lie in [−1, 1]^d."""
        return bool(self.max_sides.max() <= 2)

    @cached_property
    def max_distance(self) -> float:
        """The least diameter D that the facts imply (∞ if unknown)."""
        return _tightest(self.diameter, math.sqrt(self._squared_diagonal))

    @cached_property
    def kappa(self) -> float:
        """The least subgaussian constant κ that the facts imply (∞ if unknown)."""
        # Hoeffding's lemma: every projection lies in an interval of length D.
        return _tightest(self.subgaussian, self.gaussian_std, self.max_distance / 2)

    @cached_property
    def max_variance(self) -> float:
        """The least bound on E|S − ES|² that the facts imply (∞ if unknown)."""
        return _tightest(
            self.total_variance,
            self.d * self.kappa**2,
            self.max_distance**2 / 2,
            self._squared_diagonal / 4,
        )

    def max_information(self, sigma: float) -> float:
        """Bound I(S; S + Z) by that of a Gaussian of equal variance, and by ln(atoms)."""
        snr = self.max_variance / (self.d * scale("sigma", sigma) ** 2)
        return min(self.d / 2 * math.log1p(snr), math.log(self.atoms or math.inf))

    @cached_property
    def _squared_diagonal(self) -> float:
        return self.d * float(np.mean(self.max_sides**2))


def _tightest(*limits: float | None) -> float:
    return min((limit for limit in limits if limit is not None), default=math.inf)


def checked_sigma(law: Law, sigma: float) -> float:
    """Check the two arguments that every upper bound starts with, and return σ as a float."""
    if not isinstance(law, Law):
        raise ValueError(f"law must be a Law, such as Law(10, cube=True); got {law!r}.")
    return scale("sigma", sigma)
