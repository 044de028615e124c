"""Samples in the coordinates that the estimators work in: unit noise, along principal axes."""

from dataclasses import dataclass, replace

import numpy as np

from entromix._families import Gaussian
from entromix._mixture.simplify import (
    WORTH_ARRANGING,
    equal_components,
    in_noise_units,
    principal_axes,
    spatial_order,
    unit_noise,
)
from entromix._mixture.stacked import Stacked

_NEGLIGIBLE_VARIANCE = 1e-10
_MOST_REACH = 1e100  # noise deviations; squares of more would overflow
_ROWS_PER_COVARIANCE = 20
_CHANCE = 4.5  # standard errors of a correlation


@dataclass(frozen=True)
class Cloud:
    """B sets of n samples each. Equal samples may be merged, which leaves K rows."""

    loc: np.ndarray  # (B, K, r), with uncorrelated coordinates
    copies: np.ndarray  # (B, K)
    dimension: int  # d, which also counts the directions in which no sample varies
    classes: np.ndarray | None = None  # (K,) numbered from 0, for a single set

    @classmethod
    def of(cls, noisy: Stacked, classes: np.ndarray | None = None) -> "Cloud":
        """From a flat NumPy batch of equally weighted points under one Gaussian noise each."""
        (stack,) = noisy.stacks
        assert isinstance(stack, Gaussian)
        loc, copies = stack.loc, np.ones(noisy.masses.shape)
        if len(loc) == 1:
            keyed = loc if classes is None else np.dstack([loc, classes[None]])
            order, starts = equal_components(unit_noise(keyed), np.arange(noisy.size))
            copies = np.diff(starts, append=noisy.size)[None].astype(float)
            loc, classes = loc[:, order[starts]], _take(classes, order[starts])
        loc = _uncorrelated(_whitened(loc, stack), copies)
        if len(loc) == 1 and loc.shape[1] >= WORTH_ARRANGING:
            order = spatial_order(unit_noise(loc))
            loc, copies, classes = loc[:, order], copies[:, order], _take(classes, order)
        return cls(loc, copies, noisy.dimension, classes)

    @property
    def n(self) -> int:
        return round(self.copies[0].sum())

    def law(self) -> Stacked:
        """The smoothed empirical measures."""
        return mixture(self.loc, self.copies / self.n)

    def under(self, sigma: float) -> "Cloud":
        """The same samples under `sigma` >= 1 times the noise."""
        return self if sigma == 1 else replace(self, loc=self.loc / sigma)

    def sets(self, which: slice) -> "Cloud":
        return replace(self, loc=self.loc[which], copies=self.copies[which])


def mixture(loc: np.ndarray, masses: np.ndarray) -> Stacked:
    """Unit Gaussians at `loc` (B, K, r)."""
    with np.errstate(divide="ignore"):
        return Stacked((unit_noise(loc),), masses, np.log(masses))


def _take(classes: np.ndarray | None, index: np.ndarray) -> np.ndarray | None:
    return None if classes is None else classes[index]


def _whitened(loc: np.ndarray, noise: Gaussian) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        # Centring on the mean would let one far outlier blur the gaps between all the others.
        loc = loc - np.median(loc[:, :: max(1, loc.shape[1] // 64)], axis=1, keepdims=True)
        loc = in_noise_units(loc, noise)
    if not max(loc.max(), -loc.min()) < _MOST_REACH:
        raise ValueError(
            f"samples lie more than {_MOST_REACH:g} noise deviations apart; check their units "
            "against those of the noise."
        )
    return loc


def _uncorrelated(loc: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Coordinates that are uncorrelated, without those that are constant."""
    if _keeps_its_axes(loc, copies):
        return loc
    loc, variances = principal_axes(loc, copies / copies[0].sum())
    varies = variances.max(axis=0) > _NEGLIGIBLE_VARIANCE
    varies[-1] = True
    return loc[..., varies]


def _keeps_its_axes(loc: np.ndarray, copies: np.ndarray) -> bool:
    """Whether one large set shows no correlation beyond chance.

    Its principal axes would be arbitrary, while its own often part the clusters, so that the
    kernels can skip whole boxes of them.
    """
    count, rows, d = loc.shape
    if count > 1 or d == 1 or rows < _ROWS_PER_COVARIANCE * d**2:
        return False
    cov = np.cov(loc[0].T, aweights=copies[0])
    spread = np.sqrt(np.diag(cov))
    chance = _CHANCE * np.outer(spread, spread) / np.sqrt(copies.sum())
    return bool(spread.min() ** 2 > _NEGLIGIBLE_VARIANCE and (abs(np.triu(cov, 1)) < chance).all())
