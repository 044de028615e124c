"""Closed-form bounds on the entropy of a mixture."""

import math
from numbers import Real
from typing import Any

import numpy as np

from entromix import _pairs
from entromix._arrays import (
    Array,
    is_foreign,
    is_readable,
    like,
    logsumexp,
    namespace,
    to_numpy,
    weighted_sum,
)
from entromix._cached import cached_property
from entromix._measures import overlaps, pairwise
from entromix._measures.max_entropy import max_entropy
from entromix._mixture import as_mixture
from entromix._mixture.stacked import Stacked
from entromix._units import Unit


def bounds(m: Any, *, base: float | None = None, alpha: float = 0.5) -> "Bounds":
    """Closed-form bounds on the entropy h(X) of a mixture, and the mixture paper's approximation.

    Parameters
    ----------
    m
        A mixture, or a batch of them.
    base
        The base of the logarithm: 2 for bits. The default is nats.
    alpha
        The order of the Chernoff bound, between 0 and 1. The default is Bhattacharyya's.

    Returns
    -------
    Bounds
        Its fields are computed on first use. `lower` <= h(X) <= `upper` is proven.

    Examples
    --------
    >>> from entromix._mixture import Mixture
    >>> b = bounds(Mixture.gaussian([0, 2], std=1))
    >>> b
    Bounds(lower=1.6454, upper=1.76551, conditional=1.41894, label=0.693147, unit='nat')
    >>> round(b.approximation, 4)
    1.7988
    """
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise ValueError(f"alpha must be a number strictly between 0 and 1, but got {alpha!r}.")
    return Bounds(as_mixture(m, "m"), Unit.of(base), float(alpha))


class Bounds:
    """What `bounds` returns, with π the weights and z the overlaps of `log_overlap`.

    A field is a float for one NumPy mixture, and otherwise an array of the batch's shape, in the
    mixture's own library.
    """

    def __init__(self, m: Stacked, unit: Unit, alpha: float) -> None:
        self._given, self._m, self._unit, self._alpha = m, overlaps.prepared(m), unit, alpha

    @property
    def unit(self) -> str:
        """The name of the unit of every field."""
        return self._unit.name

    @property
    def conditional(self) -> Array:
        """h(X|C) = Σ π_i h(f_i), a lower bound."""
        return self._present(self._conditional)

    @property
    def label(self) -> Array:
        """H(C) = −Σ π_i ln π_i. With `conditional` added, it is an upper bound."""
        return self._present(self._label)

    @property
    def collision(self) -> Array:
        """The Rényi entropy of order 2, −ln(πᵀzπ), which is at most `jensen`."""
        return self._present(-logsumexp(overlaps.pooled(self._rows) + self._m.log_masses))

    @property
    def jensen(self) -> Array:
        """−Σ π_i ln Σ π_j z_ij, a lower bound unless it is `estimated`."""
        return self._present(self._jensen)

    @property
    def estimated(self) -> bool:
        """Whether some overlaps are sampled. That touches no field that is called proven."""
        return overlaps.is_sampled(self._m)

    @property
    def jensen_error(self) -> Array:
        """The standard error of `jensen`; 0 unless it is `estimated`."""
        values = weighted_sum(self._m.masses, self._rows)
        xp, count = namespace(values), values.shape[0]
        gaps = values - values.mean(axis=0)
        variance = (gaps * gaps).sum(axis=0) / max(1, count * (count - 1))
        root = xp.sqrt(xp.where(variance > 0, variance, 1.0))
        return self._present(xp.where(variance > 0, root, 0.0))

    @property
    def offset(self) -> Array:
        """Σ π_i (h(f_i) + ln z_ii): what `jensen` misses when the components coincide."""
        return self._present(self._offset)

    @property
    def unclipped(self) -> Array:
        """`jensen` + `offset`. It is no bound, and may even leave the sandwich."""
        return self._present(self._jensen + self._offset)

    @property
    def information(self) -> Array:
        """The proxy for I(X;C): `approximation` − `conditional`."""
        return self._present(self._information)

    @property
    def approximation(self) -> Array:
        """`unclipped`, kept between `conditional` and `conditional` + `label`."""
        return self._present(self._conditional + self._information)

    @property
    def bounded_approximation(self) -> Array:
        """`unclipped`, kept between `lower` and `upper`."""
        return self._present(self._conditional + _clip(self._information, self._least, self._most))

    @property
    def chernoff(self) -> Array:
        """The proven lower bound from pairwise Chernoff divergences."""
        return self._present(self._conditional + self._chernoff)

    @property
    def kl(self) -> Array:
        """The proven upper bound from pairwise KL divergences."""
        return self._present(self._conditional + self._kl)

    @property
    def max_entropy(self) -> Array:
        """The proven upper bound ½ ln det(2πe Cov X); +∞ if that covariance is unknown."""
        return self._present(self._cap)

    @property
    def lower(self) -> Array:
        """The best proven lower bound."""
        return self._present(self._conditional + self._least)

    @property
    def upper(self) -> Array:
        """The best proven upper bound."""
        return self._present(self._conditional + self._most)

    def __repr__(self) -> str:
        names = ("lower", "upper", "conditional", "label")
        shown = ", ".join(f"{name}={_spell(getattr(self, name))}" for name in names)
        return f"Bounds({shown}, unit={self.unit!r})"

    # The rest is in nats, for the flat batch.

    @cached_property
    def _conditional(self) -> Array:
        return self._m.conditional_entropy()

    @cached_property
    def _label(self) -> Array:
        return self._m.label_entropy()

    @cached_property
    def _rows(self) -> Array:
        return overlaps.estimating(overlaps.overlap_rows, self._m)

    @cached_property
    def _jensen(self) -> Array:
        return weighted_sum(self._m.masses, -overlaps.pooled(self._rows))

    @cached_property
    def _offset(self) -> Array:
        own = self._m.gather(_pairs.estimated_self_overlap)
        return self._conditional + weighted_sum(self._m.masses, own)

    @cached_property
    def _information(self) -> Array:
        return _clip(self._jensen + self._offset - self._conditional, 0.0, self._label)

    @cached_property
    def _chernoff(self) -> Array:
        return pairwise.chernoff_information(self._m, self._alpha)

    @cached_property
    def _kl(self) -> Array:
        return pairwise.kl_information(self._m)

    @cached_property
    def _cap(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            cap = max_entropy(self._m)
        return namespace(cap).where(cap < math.inf, cap, math.inf)

    @cached_property
    def _rounding(self) -> Array:
        return pairwise.rounding(self._m, self._conditional) + _pairs.ACCURACY

    @cached_property
    def _least(self) -> Array:
        is_exact = overlaps.all_pairs(_pairs.has_exact_overlap, self._m)
        jensen = self._jensen if is_exact else pairwise.proven_jensen(self._m)
        best = namespace(jensen).maximum(jensen - self._conditional, self._chernoff)
        return _clip(best - self._rounding, 0.0, self._label)

    @cached_property
    def _most(self) -> Array:
        best = namespace(self._kl).minimum(self._cap - self._conditional, self._kl)
        return _clip(best + self._rounding, 0.0, self._label)

    def _present(self, nats: Array) -> Array:
        given = self._given
        values = like(nats / self._unit.nats, given.masses).reshape(given.batch_shape)
        return values if given.batch_shape or is_foreign(values) else float(values)


def information_interval(m: Stacked, cycles: float) -> tuple[np.ndarray, np.ndarray]:
    """Proven bounds (B,) on I(X;C) in nats, for a flat NumPy batch. Nothing is sampled.

    The sandwich and the maximum-entropy cap always take part. The Chernoff, KL and Jensen bounds
    join, in that order, as far as they fit in `cycles` processor cycles for the whole batch.
    """
    # Plain dot products, since the smallest mixtures spend most of their time in this function.
    label = 0.0 - np.vecdot(m.masses, np.maximum(m.log_masses, -1e300))
    lower = np.zeros(label.shape)
    if m.size == 1 or not pairwise.has_squarable_scales(m):
        return lower, label
    with np.errstate(over="ignore", invalid="ignore"):
        m = pairwise.simplified(m)
        conditional = np.vecdot(m.masses, m.gather(lambda stack: stack.entropy()))
        upper, rounding = max_entropy(m, cycles) - conditional, pairwise.rounding(m, conditional)
        if cycles >= _pairs.SETUP_CYCLES and cycles >= (whole := pairwise.pass_cycles(m)):
            lower = np.fmax(pairwise.chernoff_information(m), lower)
            if cycles >= 2 * whole:
                upper = np.fmin(pairwise.kl_information(m), upper)
            if cycles >= 3 * whole:
                lower = np.fmax(pairwise.proven_jensen(m) - conditional, lower)
            rounding = rounding + _pairs.ACCURACY
            lower = _clip(lower - rounding, 0.0, label)
    return lower, np.maximum(np.fmin(upper + rounding, label), lower)


def _clip(x: Array, low: Array, high: Array) -> Array:
    xp = namespace(x)
    return xp.where(x < low, low, xp.where(x > high, high, x))


def _spell(value: Array) -> str:
    if not is_readable(value):
        return "..."
    return np.array2string(to_numpy(value), formatter={"all": "{:.6g}".format}, threshold=6)
