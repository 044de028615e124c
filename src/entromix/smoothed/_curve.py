"""How the error falls with the number of samples, measured on parts of a pilot sample."""

import math
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from entromix._checks import non_negative
from entromix._measures.options import Keywords, Options
from entromix.smoothed._bracket import Bracket, bracket
from entromix.smoothed._cloud import Cloud, mixture
from entromix.smoothed._job import Job
from entromix.smoothed._verdict import is_saturated

_PARTS = (8, 4, 2, 1)
_LEAST_SAMPLES = 64
_SLOWEST = 0.1  # a bias that falls more slowly than this power of n gives no forecast
_GROWTH = 1.02 ** np.arange(-400, 2000)


@dataclass(frozen=True)
class LearningCurve:
    """The estimate of I(S; S + Z) and its error at several sample sizes, from small to large.

    Attributes
    ----------
    sizes
        n/8, n/4, n/2 and n.
    plugin, value
        The plug-in and the corrected estimate, averaged over disjoint parts of each size.
    lower, upper
        The ends of the interval, averaged in the same way.
    bias, sampling, unseen
        The parts of `error`: the reach of the bias bracket, the 99% sampling margin, and the
        allowance for rare parts of the population that no sample has hit.
    saturated
        Whether the plug-in is still pinned at ln n with the whole pilot sample.
    unit
        That of the estimates and errors.
    """

    sizes: np.ndarray
    plugin: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    bias: np.ndarray
    sampling: np.ndarray
    unseen: np.ndarray
    saturated: bool
    unit: str

    @property
    def error(self) -> np.ndarray:
        """The `error` that `information` reports with each number of samples."""
        return self.bias + self.sampling + self.unseen

    @property
    def exponent(self) -> float:
        """α in bias ∝ n^−α, fitted to the three largest sizes. It tends to 1 as n grows."""
        bias = np.maximum(self.bias, self.unseen / 100)  # anything less is lost in the integration
        return float(np.clip(-np.polyfit(np.log(self.sizes[1:]), np.log(bias[1:]), 1)[0], 0, 1))

    def samples_for(self, error: float) -> int | None:
        """A forecast of the n at which `information` reports `error`; None if there is none.

        The bias is taken to go on falling as n^−α, which errs towards too many samples.
        """
        if not non_negative("error", error):
            raise ValueError("error must be positive, but got 0.")
        sizes = np.maximum(self.sizes[-1] * _GROWTH, self.sizes[0])
        growth = sizes / self.sizes[-1]
        if self.saturated or (self.exponent < _SLOWEST and self.bias[-1] > error / 2):
            return None
        forecast = self.bias[-1] * growth ** -max(self.exponent, _SLOWEST)
        forecast += self.sampling[-1] / np.sqrt(growth)
        forecast += self.unseen[-1] * np.log(sizes) / math.log(self.sizes[-1]) / growth
        return math.ceil(sizes[np.argmax(forecast <= error)]) if forecast[-1] <= error else None


def learning_curve(
    samples: Any, sigma: Any = None, *, cov: Any = None, **keywords: Unpack[Keywords]
) -> LearningCurve:
    """Measure how the error of `information` falls with n, to forecast the samples needed.

    The arguments are those of `information`, for one pilot sample (n, d) of at least 64 rows.

    Examples
    --------
    >>> pilot = np.random.default_rng(0).normal(size=(1000, 3))
    >>> curve = learning_curve(pilot, 1.0, rng=0)
    >>> curve.sizes, 10_000 < curve.samples_for(0.02) < 100_000
    (array([ 125,  250,  500, 1000]), True)
    """
    options, (cloud,) = Options.of(**keywords), Job.of(samples, sigma, cov).clouds
    if len(cloud.loc) > 1 or cloud.n < _LEAST_SAMPLES:
        raise ValueError(
            f"samples must be one pilot sample (n, d) of at least {_LEAST_SAMPLES} rows, but got "
            f"{len(cloud.loc)} of {cloud.n}."
        )
    rng = np.random.default_rng(options.goal.rng)
    goal = replace(options.goal, tol=options.goal.tol * ("tol" in keywords), rng=rng)
    rows = rng.permutation(np.repeat(cloud.loc[0], cloud.copies[0].astype(np.intp), axis=0))
    with goal.progress:
        found = [bracket(_split(rows, parts, cloud.dimension), goal) for parts in _PARTS]
    columns = np.transpose([_summary(x) for x in found]) / options.unit.nats
    saturated = bool(is_saturated(found[-1])[0])
    sizes = cloud.n // np.array(_PARTS)
    return LearningCurve(sizes, *columns, saturated, options.unit.name)  # type: ignore[call-arg]


def _split(rows: np.ndarray, parts: int, dimension: int) -> Cloud:
    size = len(rows) // parts
    sets = rows[: parts * size].reshape(parts, size, -1)
    return replace(Cloud.of(mixture(sets, np.full((parts, size), 1 / size))), dimension=dimension)


def _summary(found: Bracket) -> np.ndarray:
    value = found.jackknife.value
    bias = np.maximum(found.high.value - value, value - found.low.value)
    errors = bias, found.margin(found.high), found.above
    return np.mean([found.plugin.value, value, *found.interval(), *errors], axis=1)
