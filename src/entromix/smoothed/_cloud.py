"""Samples in the coordinates that the estimators work in: unit noise, along principal axes."""

from dataclasses import dataclass, replace

import numpy as np

from entromix._families import Gaussian
from entromix._mixture.simplify import equal_components, spatial_order
from entromix._mixture.stacked import Stacked

_NEGLIGIBLE_VARIANCE = 1e-10
_MOST_REACH = 1e100  # noise deviations; squares of more would overflow
_WORTH_ARRANGING = 256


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
        loc = _principal_axes(_whitened(loc, stack), copies)
        if len(loc) == 1 and loc.shape[1] >= _WORTH_ARRANGING:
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


def unit_noise(loc: np.ndarray) -> Gaussian:
    return Gaussian(loc, np.ones((len(loc), 1, loc.shape[-1])))


def mixture(loc: np.ndarray, masses: np.ndarray) -> Stacked:
    """Unit Gaussians at `loc` (B, K, r)."""
    with np.errstate(divide="ignore"):
        return Stacked((unit_noise(loc),), masses, np.log(masses))


def _take(classes: np.ndarray | None, index: np.ndarray) -> np.ndarray | None:
    return None if classes is None else classes[index]


def _whitened(loc: np.ndarray, noise: Gaussian) -> np.ndarray:
    gain = noise.gain()[:, 0]
    with np.errstate(over="ignore", invalid="ignore"):
        # Centring on the mean would let one far outlier blur the gaps between all the others.
        loc = loc - np.median(loc[:, :: max(1, loc.shape[1] // 64)], axis=1, keepdims=True)
        loc = loc @ gain.mT if noise.is_correlated else np.multiply(loc, gain[:, None], out=loc)
    if not max(loc.max(), -loc.min()) < _MOST_REACH:
        raise ValueError(
            f"samples lie more than {_MOST_REACH:g} noise deviations apart; check their units "
            "against those of the noise."
        )
    return loc


def _principal_axes(loc: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Rotate so that coordinates are uncorrelated, and drop those that are constant."""
    if loc.shape[1] < loc.shape[2]:
        loc = np.asarray(np.linalg.qr(loc.mT, mode="r")).mT
    weights = copies[:, None] / copies[0].sum()
    gap = loc - weights @ loc
    gap *= np.sqrt(weights.mT)
    axes = np.linalg.eigh(gap.mT @ gap)[1]
    gap = gap @ axes
    varies = np.einsum("bkd,bkd->bd", gap, gap).max(axis=0) > _NEGLIGIBLE_VARIANCE
    varies[-1] = True
    return loc @ axes[..., varies]
