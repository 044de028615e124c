"""Two mixtures side by side, and the changes to both that keep every divergence."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from entromix._arrays import Array
from entromix._cached import cached_property
from entromix._checks import as_floats
from entromix._families import (
    Box,
    CorrelatedGaussian,
    Custom,
    Gaussian,
    Laplace,
    Polytopes,
)
from entromix._measures.pairwise import has_squarable_scales, simplified
from entromix._mixture.simplify import arranged, distinct, essential
from entromix._mixture.stacked import Stacked

_ROUNDED_WEIGHT = 1e-12  # relative; what summing many copies of a component can lose
_ROUNDED_DIRECTION = 1e-11  # in units of the components' scale
_MOST_WHITENED = 2**23  # matrix entries


class Matching(NamedTuple):
    """The log weights that p and q give to each distinct component, sorted by mixture."""

    log_p: np.ndarray
    log_q: np.ndarray
    starts: np.ndarray  # (B,) where each mixture's components begin

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def log_ratio(self) -> np.ndarray:
        """A bound (B,) on ln(p/q), which is finite if q lists every component of p."""
        ratios = self.log_p - np.where(self.log_p > -np.inf, self.log_q, 0.0)
        return np.maximum.reduceat(ratios, self.starts)


def result_template(p: Stacked, q: Stacked) -> Array:
    """An array (..., 1) with the batch shape and kind of results. It reads no values."""
    if p.dimension != q.dimension:
        raise ValueError(
            f"p has d = {p.dimension}, but q has d = {q.dimension}; "
            "both must describe the same coordinates."
        )
    try:
        np.broadcast_shapes(p.batch_shape, q.batch_shape)
    except ValueError:
        raise ValueError(
            f"The batch shapes of p and q, {p.batch_shape} and {q.batch_shape}, do not "
            "broadcast together. For all pairs, give them the shapes (m, 1) and (n,)."
        ) from None
    first, second = as_floats(p=p.masses[..., :1], q=q.masses[..., :1])
    return first + second


@dataclass(frozen=True, eq=False)
class Pair:
    """Two flat NumPy batches of one length and one dimension."""

    p: Stacked
    q: Stacked

    @classmethod
    def of(cls, p: Stacked, q: Stacked) -> tuple["Pair", Array]:
        """The pair, and a template (..., 1) with the batch shape and kind of array of results."""
        template = result_template(p, q)
        batch = tuple(template.shape[:-1])
        p, q = (simplified(m.on_host().broadcast(batch).flat()) for m in (p, q))
        return cls(p, q), template

    @property
    def count(self) -> int:
        return len(self.p.masses)

    def entries(self, chosen: np.ndarray) -> "Pair":
        """The mixtures that the flags `chosen` pick."""
        return self if chosen.all() else Pair(self.p.entries(chosen), self.q.entries(chosen))

    @cached_property
    def matching(self) -> Matching:
        stacks = (*self.p.stacks, *self.q.stacks)
        labels = np.hstack(_component_labels(stacks)).ravel()
        width = self.p.size + self.q.size
        entry = np.repeat(np.arange(self.count), width)
        order = np.lexsort((labels, entry))
        is_new = (np.diff(labels[order], prepend=-1) != 0) | (np.diff(entry, prepend=-1) != 0)
        logs = np.hstack([self.p.log_masses, self.q.log_masses]).ravel()[order]
        in_p, runs = order % width < self.p.size, np.flatnonzero(is_new)
        log_p, log_q = (
            np.logaddexp.reduceat(np.where(side, logs, -np.inf), runs) for side in (in_p, ~in_p)
        )
        return Matching(log_p, log_q, np.searchsorted(entry[runs], np.arange(self.count)))

    def is_identical(self) -> np.ndarray:
        """Whether the two list the same components with the same weights, in any order or split."""
        found = self.matching
        differs = ~np.isclose(found.log_p, found.log_q, _ROUNDED_WEIGHT, _ROUNDED_WEIGHT)
        return found.total(differs.astype(np.intp)) == 0

    def rescaled(self) -> "Pair":
        """In units in which variances are ordinary floats. A power of two changes no digit."""
        if all(map(has_squarable_scales, (self.p, self.q))):
            return self
        stacks = (*self.p.stacks, *self.q.stacks)
        if any(isinstance(stack, Custom | CorrelatedGaussian) for stack in stacks):
            return self
        octaves = self.p.conditional_entropy() / self.p.dimension / np.log(2)
        unit = np.exp2(np.round(octaves))[:, None, None]
        p, q = (
            replace(m, stacks=tuple(stack.map(lambda a: a / unit) for stack in m.stacks))
            for m in (self.p, self.q)
        )
        return Pair(p, q)

    def reduced(self) -> "Pair":
        """Without duplicates or directions in which all components agree, and in spatial order."""
        p, q = merged(self.p), merged(self.q)
        if p.dimension > 1:
            p, q = _essential(p, q)
        return Pair(arranged(p), arranged(q))


def merged(m: Stacked) -> Stacked:
    """`distinct`, but a weight that only its logarithm can hold still counts."""
    masses = np.where(m.log_masses > -np.inf, np.maximum(m.masses, 1e-300), 0.0)
    return distinct(replace(m, masses=masses))


def _component_labels(stacks: tuple[Any, ...]) -> list[np.ndarray]:
    """Numbers (B, K) for each stack, equal where components are."""
    labels: dict[int, np.ndarray] = {}
    for kind in dict.fromkeys(map(type, stacks)):
        places = [i for i, stack in enumerate(stacks) if type(stack) is kind]
        alike, used = [stacks[i] for i in places], sum(x.size for x in labels.values())
        if issubclass(kind, Custom):
            known: dict[Any, int] = {}
            found = [
                np.broadcast_to([known.setdefault(k, len(known)) for k in _keys(s)], s.shape[:-1])
                for s in alike
            ]
        else:  # scales first, since a shared one need not be repeated
            scales = _row_labels([s.high if kind is Box else s.scale for s in alike])
            columns = [
                np.broadcast_to(x, s.shape[:-1])[..., None]
                for s, x in zip(alike, scales, strict=True)
            ]
            found = _row_labels(
                [np.concatenate([s.loc, x], axis=-1) for s, x in zip(alike, columns, strict=True)]
            )
        labels.update({i: used + x for i, x in zip(places, found, strict=True)})
    return [labels[i] for i in range(len(stacks))]


def _keys(stack: Custom) -> list[Any]:
    if isinstance(stack, Polytopes):
        return [(region.A.tobytes(), region.b.tobytes()) for region in stack.regions]
    return [id(getattr(member, "region", member)) for member in stack.members]


def _row_labels(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Numbers (B, K) for arrays (B, K, ...), equal where their trailing parts are."""
    # Adding 0 turns −0 into 0, so that equal values have equal bytes.
    rows = np.concatenate([a.reshape(a.shape[0] * a.shape[1], -1) for a in arrays]) + 0.0
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    ends = np.cumsum([a.shape[0] * a.shape[1] for a in arrays])
    parts = np.split(np.unique(whole, return_inverse=True)[1], ends[:-1])
    return [part.reshape(a.shape[:2]) for part, a in zip(parts, arrays, strict=True)]


def _essential(p: Stacked, q: Stacked) -> tuple[Stacked, Stacked]:
    stacks: tuple[Any, ...] = (*p.stacks, *q.stacks)
    first, d = stacks[0], p.dimension
    is_one_family = all(type(stack) is type(first) for stack in stacks)
    both = None
    if all(isinstance(stack, Gaussian) for stack in stacks):
        if is_one_family and all((stack.scale == first.scale[:, :1]).all() for stack in stacks):
            loc = np.concatenate([stack.loc for stack in stacks], axis=1)
            both = essential_stack(replace(first.map(lambda a: a[:, :1]), loc=loc))
        elif any(stack.is_correlated for stack in stacks):
            both = (
                _differing_directions(stacks) if p.size + q.size < _MOST_WHITENED / d**2 else None
            )
    if both is not None:
        return (
            replace(p, stacks=(both.take(np.arange(p.size)),)),
            replace(q, stacks=(both.take(p.size + np.arange(q.size)),)),
        )
    if not is_one_family or type(first) not in (Gaussian, Laplace, Box):
        return p, q
    varies = np.zeros(d, bool)
    for stack in stacks:
        for name, array in stack.arrays().items():
            varies |= (array != getattr(first, name)[:, :1]).any(axis=(0, 1))
    varies[0] |= not varies.any()
    p, q = (
        replace(m, stacks=tuple(stack.map(lambda a: a[..., varies]) for stack in m.stacks))
        for m in (p, q)
    )
    return p, q


def essential_stack(*stacks: Any) -> Any:
    """`essential` with equal weights, since even a light component can dominate a divergence."""
    size = sum(stack.size for stack in stacks)
    masses = np.full((stacks[0].shape[0], size), 1 / size)
    found = essential(Stacked(stacks, masses, np.log(masses)), _ROUNDED_DIRECTION**2)[0].stacks
    return found[0] if len(found) == 1 else None


def _differing_directions(stacks: tuple[Any, ...]) -> CorrelatedGaussian | None:
    """All the Gaussians, in the subspace in which they differ, if that is a smaller one."""
    white = essential_stack(*stacks)
    if not isinstance(white, CorrelatedGaussian):
        return None
    (batch, _, d), cov = white.shape, white.cov
    changes = np.concatenate([white.loc, (cov - np.eye(d)).reshape(batch, -1, d)], axis=1)
    _, sizes, axes = np.linalg.svd(np.linalg.qr(changes, mode="r"))
    rank = max(1, int((sizes > _ROUNDED_DIRECTION).sum(axis=1).max()))
    if rank == d:
        return None
    kept = axes[:, :rank]
    cov = kept[:, None] @ cov @ kept[:, None].mT
    return CorrelatedGaussian(white.loc @ kept.mT, np.linalg.cholesky(cov), cov)
