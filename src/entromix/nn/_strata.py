"""Chooses the inputs whose passes are repeated, and averages over them.

h(T | X = x) often lies near h(Z) for most inputs and far above it for a few, such as those on a
class boundary. So the inputs are ordered by a cheap proxy, and two are drawn from each stratum.
"""

from typing import NamedTuple

import numpy as np

from entromix.smoothed._bracket import Bracket
from entromix.smoothed._survey import Reading

_BY_PROXY = 0.3  # the share of strata spread evenly over the proxy's range, not over the inputs
_ONE_SIDE = 0.9975
_LEAST_FREEDOM = 4  # a gap that dwarfs all the others overstates the variance already


class Strata(NamedTuple):
    rows: np.ndarray  # (2H,) with the two of a stratum adjacent
    weights: np.ndarray  # (H,)

    @classmethod
    def of(cls, proxy: np.ndarray, picks: int, rng: np.random.Generator) -> "Strata":
        """About `picks` inputs. Where there are fewer, each is a stratum several times over."""
        order, count = np.argsort(proxy, kind="stable"), -(-picks // 2)
        if len(order) <= count:
            order = np.repeat(order, count // len(order))
            count = len(order)
        n, rise = len(order), proxy[order] - proxy.min()
        ranks = np.linspace(0, 1, n)
        places = (1 - _BY_PROXY) * ranks + _BY_PROXY * (rise / rise[-1] if rise[-1] else ranks)
        shares = np.interp(np.linspace(0, 1, count + 1), places, ranks)
        edges = np.arange(count + 1) + np.rint(shares * (n - count)).astype(np.intp)
        drawn = rng.integers(edges[:-1, None], edges[1:, None], size=(count, 2))
        return cls(order[drawn.ravel()], np.diff(edges) / n)

    def average(self, sets: Bracket, inputs: float) -> Bracket:
        """The mean over a population of which `inputs` were seen; infinity for an alphabet.

        The gap within a stratum holds the errors of choice, passes and integration together.
        """
        from scipy.special import stdtrit

        def pool(reading: Reading) -> Reading:
            pairs = reading.value.reshape(-1, 2)
            mean = self.weights @ pairs.mean(axis=1)
            between = max(self.weights @ (pairs - mean).prod(axis=1), 0.0)
            parts = (self.weights * (pairs[:, 0] - pairs[:, 1]) / 2) ** 2 + 1e-100
            # Welch and Satterthwaite, where each squared gap has one degree of freedom.
            freedom = max(2 * parts.sum() ** 2 / (parts**2).sum() - 2, _LEAST_FREEDOM)
            error = stdtrit(min(freedom, len(parts)), _ONE_SIDE) * np.sqrt(parts.sum())
            return Reading(*np.array([[mean], [np.sqrt(between / inputs)], [error]]))

        return sets.average(sampled=False)._replace(
            plugin=pool(sets.plugin),
            jackknife=pool(sets.jackknife),
            low=pool(sets.low),
            high=pool(sets.high),
        )
