"""Expectations that also need the posterior probabilities of the components' label bits."""

from dataclasses import dataclass, field

import numpy as np

from entromix._cached import cached_property
from entromix._integration.problem import Expectation, Probe

_TILE_ELEMENTS = 2**18


@dataclass(frozen=True)
class Labelled(Expectation):
    """An expectation whose integrands are sums of ±ln p(x) and of the bits' posterior entropies."""

    bits: np.ndarray = field(kw_only=True)  # (S, K), zeros and ones

    @cached_property
    def cost(self) -> float:
        return super().cost + self.law.size * (2 + len(self.bits) / 8) + 30 * len(self.bits)


@dataclass
class Nodes(Probe):
    """A probe on a grid, where the sums are already done."""

    shares: np.ndarray  # (S, R, m)


def bit_shares(at: Probe, bits: np.ndarray) -> np.ndarray:
    """The posterior probability that each of `bits` (S, K) is 1, as (S, R, m)."""
    if isinstance(at, Nodes):
        return at.shares
    rows, m = at.log_law.shape
    width = max(1, min(m, _TILE_ELEMENTS // bits.shape[1]))
    height = max(1, _TILE_ELEMENTS // (bits.shape[1] * width))
    shares = np.empty((len(bits), rows, m))
    for r in range(0, rows, height):
        points = at.points.rows(slice(r, r + height))
        for c in range(0, m, width):
            tile = np.s_[..., r : r + height, c : c + width]
            some = points._replace(offset=points.offset[..., c : c + width])
            posteriors = at.densities[0].posteriors(some, at.log_law[tile]).swapaxes(0, 1)
            shares[tile] = np.tensordot(bits.astype(posteriors.dtype), posteriors, 1)
    return shares
