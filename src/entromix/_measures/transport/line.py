"""Transport on a line: W1 = ∫|F − G| dx and W2² = ∫(F⁻¹ − G⁻¹)² du."""

import math
from dataclasses import replace

import numpy as np

from entromix._integration.panels import NODES, ORDER, Panels, apply_rule, integrate_lines
from entromix._measures.transport.bracket import Bracket
from entromix._measures.transport.law import EPS, NEGLIGIBLE, Law

_FINEST = 2.0**-50  # of the distance from the origin: narrower components are widened to this
_CDF_ROUNDING = 16 * EPS
_BRANCHES = 4

# Values at the nodes to Legendre coefficients, and those to powers. As one matrix the two would
# amplify rounding by 10¹⁰.
_TO_LEGENDRE = np.linalg.inv(np.polynomial.legendre.legvander(2 * NODES - 1, ORDER - 1))
_TO_POWERS = np.array(
    [
        [(-1) ** (n + k) * math.comb(n, k) * math.comb(n + k, k) for n in range(ORDER)]
        for k in range(ORDER)
    ],
    dtype=float,
)


class Cdf:
    """A CDF as one polynomial between each pair of knots, exact to rounding.

    Large mixtures are sums of the tables of their parts, so the cost grows as K log K.
    """

    def __init__(self, law: Law) -> None:
        from scipy.interpolate import PPoly

        knots, parts = _knots(law) if len(law) <= 2048 else None, []
        if knots is None or (len(law) > 16 and len(knots) > 128):
            runs = np.array_split(np.argsort(law.mean[:, 0]), _BRANCHES)
            parts = [Cdf(law.take(run)) for run in runs]
            knots = np.unique(np.concatenate([part.knots for part in parts]))
        self.knots: np.ndarray = knots
        width = np.diff(self.knots)
        x = self.knots[:-1, None] + width[:, None] * NODES
        values = np.sum([part(x) for part in parts], axis=0) if parts else _direct(law, x)
        legendre = _TO_LEGENDRE @ (values - values[:, :1]).T
        powers = _TO_POWERS @ legendre
        powers[0] += values[:, 0]
        self.mass = law.weights.sum()
        # A steep panel turns rounding in x into mass, so each knot's level is the flatter side's.
        left, right = powers[0], legendre.sum(axis=0) + values[:, 0]
        slope = np.abs(right - left) / width
        inner = np.where(slope[:-1] < slope[1:], right[:-1], left[1:])
        self.levels = np.minimum(np.maximum.accumulate(np.r_[0, inner, np.inf]), self.mass)
        powers /= width ** np.arange(ORDER)[:, None]
        self._polynomial = PPoly.construct_fast(np.ascontiguousarray(powers[::-1]), self.knots)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = np.where(x <= self.knots[0], 0.0, self.mass)
        inside = (self.knots[0] < x) & (x < self.knots[-1])
        values[inside] = self._polynomial(x[inside])
        return values

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """Newton's method within each panel, with bisection where it strays."""
        shape, u = u.shape, u.ravel()
        panel = np.clip(np.searchsorted(self.levels, u) - 1, 0, len(self.knots) - 2)
        low, high = self.knots[panel], self.knots[panel + 1]
        x = np.interp(u, self.levels, self.knots)
        result, unsolved = x.copy(), np.arange(len(u))
        for _ in range(60):
            miss = self._polynomial(x) - u
            low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
            with np.errstate(all="ignore"):
                newton = x - miss / self._polynomial(x, 1)
            going = (np.abs(miss) > 2 * EPS) & (newton != x) & (high - low > EPS * np.abs(x))
            x = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
            unsolved, x, u, low, high = (a[going] for a in (unsolved, x, u, low, high))
            result[unsolved] = x
            if not len(x):
                break
        return result.reshape(shape)


def on_line(p: Law, q: Law, order: int, rtol: float) -> Bracket:
    """The distance between two laws with d = 1, to a relative tolerance."""
    # A shift adds its square to W2², so only the centred laws need integrating.
    centres = [float(law.centre()[0]) for law in (p, q if order == 2 else p)]
    size = max(
        float(np.max(np.abs(law.mean - c) + law.std))
        for law, c in zip((p, q), centres, strict=True)
    )
    size = max(size, _FINEST * abs(centres[0] - centres[1]))
    first, second = (Cdf(_framed(*pair, size)) for pair in zip((p, q), centres, strict=True))
    shift = (centres[0] - centres[1]) / size
    span = max(first.knots[-1], second.knots[-1]) - min(first.knots[0], second.knots[0])
    rounding = _CDF_ROUNDING * min(span, 12) ** order

    def evaluate(panels: Panels) -> np.ndarray:
        width = panels.right - panels.left
        at = panels.left[:, None] + width[:, None] * NODES
        if order == 2:
            gap = first.quantile(at) - second.quantile(at)
            return apply_rule(gap[None] ** 2, 64 * EPS * np.abs(gap).max(axis=1) + rounding, width)
        gap = first(at) - second(at)
        result = apply_rule(np.abs(gap)[None], _CDF_ROUNDING, width)
        # A crossing between an end and its nearest node is invisible to the rule.
        for end, node in ((panels.left, 0), (panels.right, -1)):
            edge = first(end) - second(end)
            result[1] += np.abs(edge) * (edge * gap[:, node] < 0) * width * 2 * NODES[0]
        return result

    knots = np.union1d(*(cdf.levels if order == 2 else cdf.knots for cdf in (first, second)))
    tolerance = math.inf
    while True:
        value, error = (x.item() for x in integrate_lines(knots[None], np.r_[tolerance], evaluate))
        wanted = max(rtol * (value + shift**2) / 2, rounding)
        if error <= wanted or wanted > tolerance / 2:
            break
        tolerance = wanted
    low, high = (max(shift**2 + value + sign * error, 0) ** (1 / order) for sign in (-1, 1))
    return Bracket.proven((low - 4 * _FINEST) * size, (high + 4 * _FINEST) * size, "quadrature")


def _framed(law: Law, centre: float, size: float) -> Law:
    return replace(law, mean=(law.mean - centre) / size, std=np.maximum(law.std / size, _FINEST))


def _knots(law: Law) -> np.ndarray:
    """Every kink, and lattices with steps that are powers of two, so that most points coincide."""
    knots = []
    for shape, part in law.by_shape():
        knots.append(part.mean + part.std * shape.kinks)
        if shape.step:
            step = np.ldexp(0.5, np.frexp(shape.step * part.std)[1])
            reach = shape.reach(NEGLIGIBLE) * part.std
            first, last = np.floor((part.mean - reach) / step), np.ceil((part.mean + reach) / step)
            knots.append(np.minimum(first + np.arange((last - first).max() + 1), last) * step)
    # Knots closer than this would overflow the coefficients between them.
    return np.unique(np.round(np.concatenate(knots, axis=None) * 2.0**60)) / 2.0**60


def _direct(law: Law, x: np.ndarray) -> np.ndarray:
    total = np.zeros_like(x)
    for shape, part in law.by_shape():
        z = (x[..., None] - part.mean[:, 0]) / part.std[:, 0]
        total += (shape.cdf(z) * part.weights).sum(axis=-1)
    return total
