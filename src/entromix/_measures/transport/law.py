"""One mixture as flat arrays, whatever its families: the form that transport works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from entromix._families import Ball, Box, Family, Gaussian, Laplace, Polytope, Polytopes
from entromix._measures.transport.shapes import SHAPES, Kind, Shape
from entromix._mixture.stacked import Stacked

EPS = float(np.finfo(float).eps)
NEGLIGIBLE = 1e-18
"""A mass that vanishes when added to 1."""

_THINNEST = 1e-70  # of the whole: far below rounding, and products of variances stay normal

_KINDS = {
    Gaussian: Kind.GAUSSIAN,
    Laplace: Kind.LAPLACE,
    Box: Kind.BOX,
    Ball: Kind.BALL,
    Polytopes: Kind.POLYTOPE,
}


@dataclass(frozen=True, eq=False)
class Law:
    """Components mean + std · U, where each coordinate of U has mean 0 and variance 1.

    `kind` and `form` fix the law of U. Two laws that are compared share their tables of forms.
    """

    weights: np.ndarray  # (K,)
    kind: np.ndarray  # (K,)
    mean: np.ndarray  # (K, d)
    std: np.ndarray  # (K, d)
    form: np.ndarray  # (K,): a row of the tables, or −1 if the coordinates are uncorrelated
    correlations: np.ndarray  # (S, d, d)
    regions: tuple[Polytope | None, ...]  # (S,)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.mean.shape[1]

    @property
    def has_marginals(self) -> bool:
        """Whether every coordinate is a mixture of `SHAPES`."""
        return bool((self.kind <= Kind.BOX).all())

    @property
    def is_plain(self) -> np.ndarray:
        """(K,): whether a component is a product of `SHAPES`."""
        return (self.kind <= Kind.BOX) & (self.form < 0)

    def take(self, index: np.ndarray | slice, weights: np.ndarray | None = None) -> Self:
        """Some components, with their weights as they are unless new ones are given."""
        return replace(
            self,
            weights=self.weights[index] if weights is None else weights,
            **{name: getattr(self, name)[index] for name in ("kind", "mean", "std", "form")},
        )

    def normalised(self) -> Self:
        return replace(self, weights=self.weights / self.weights.sum())

    def by_shape(self) -> Iterator[tuple[Shape, Self]]:
        for kind, shape in SHAPES.items():
            if (chosen := self.kind == kind).any():
                yield shape, self.take(chosen)

    def marginal(self, axes: np.ndarray | list[int]) -> Self:
        """The law of some coordinates. Needs `has_marginals`."""
        correlations = self.correlations[:, axes][:, :, axes]
        is_correlated = np.count_nonzero(correlations, axis=(1, 2)) > len(axes)
        form = np.where(np.append(is_correlated, False)[self.form], self.form, -1)
        mean, std = self.mean[:, axes], self.std[:, axes]
        return replace(self, mean=mean, std=std, form=form, correlations=correlations)

    def labels(self) -> np.ndarray:
        """(K, ·): rows that are equal where components are."""
        return np.column_stack([self.kind, self.form, self.mean, self.std]) + 0.0

    def merged(self) -> Self:
        """The same law with no component twice."""
        first, group = equal_rows(self.labels())
        order = np.argsort(first)
        return self.take(first[order], totals(group, self.weights)[order])

    def centre(self) -> np.ndarray:
        return self.weights @ self.mean

    def variance(self) -> np.ndarray:
        """(d,)."""
        return self.weights @ ((self.mean - self.centre()) ** 2 + self.std**2)

    def own_covariances(self) -> np.ndarray:
        """(K, d, d)."""
        table = np.concatenate([self.correlations, np.eye(self.dimension)[None]])
        return table[self.form] * self.std[:, :, None] * self.std[:, None]

    def covariance(self) -> np.ndarray:
        """(d, d)."""
        gap = self.mean - self.centre()
        total = (gap.T * self.weights) @ gap
        for form, rows in groups(self.form):
            std = self.std[rows]
            total += (
                (std.T * self.weights[rows]) @ std * self.correlations[form] if form >= 0 else 0
            )
        np.fill_diagonal(total, self.variance())
        return total

    def extent(self, mass: float) -> tuple[np.ndarray, np.ndarray]:
        """Corners (K, d) of boxes, outside which each coordinate has at most about `mass`."""
        # No convex body reaches further than this, in its own standard deviations.
        reach = np.full(len(self), np.sqrt(self.dimension * (self.dimension + 2)))
        reach[self.kind == Kind.BALL] = np.sqrt(self.dimension + 2)
        share = np.minimum(mass / (len(self) * self.weights), 0.01)
        for kind, shape in SHAPES.items():
            reach = np.where(self.kind == kind, shape.reach(share), reach)
        return self.mean - reach[:, None] * self.std, self.mean + reach[:, None] * self.std


def same_weight(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether weights differ by no more than normalising and summing them can explain."""
    return np.abs(a - b) <= 16 * EPS * np.maximum(a, b)


def equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and the number of each row's set."""
    rows = np.ascontiguousarray(rows)
    whole = rows.view(np.dtype((np.void, rows.strides[0] if len(rows) > 1 else rows.nbytes)))
    return np.unique(whole[:, 0], return_index=True, return_inverse=True)[1:]


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label, with the places where it stands."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return zip(values, np.split(order, starts[1:]), strict=False)


def totals(group: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of each group, summed pairwise so that rounding does not grow with its size."""
    order = np.argsort(group, kind="stable")
    return np.add.reduceat(weights[order], np.flatnonzero(np.diff(group[order], prepend=-1)))


def laws(p: Stacked, q: Stacked) -> tuple[Law, Law, float]:
    """Two unbatched NumPy mixtures about a common origin, and the length that is their unit."""
    forms, d = _Forms(), p.dimension
    heaviest = p.gather(_anchors, axis=0)[p.masses.argmax()]
    pair = []
    for m in (p, q):
        parts = [_columns(stack, heaviest, forms) for stack in m.stacks]
        columns = (m.masses, *map(np.concatenate, zip(*parts, strict=True)))
        pair.append([column[m.masses > 0] for column in columns])
    # A power of two, so that dividing by it is exact.
    size = max(np.abs(array).max() for columns in pair for array in columns[2:4])
    unit = float(np.ldexp(0.5, np.frexp(size)[1]))
    tables = np.reshape(forms.correlations, (-1, d, d)), tuple(forms.regions)
    first, second = (
        Law(weights, kind, mean / unit, np.maximum(std / unit, _THINNEST), form, *tables).merged()
        for weights, kind, mean, std, form in pair
    )
    return first, second, unit


class _Forms:
    """Collects correlation matrices and polytopes, and gives equal ones one number."""

    def __init__(self) -> None:
        self.correlations: list[np.ndarray] = []
        self.regions: list[Polytope | None] = []
        self._known: dict[bytes, int] = {}

    def number(self, cov: np.ndarray, region: Polytope | None = None) -> int:
        if region is None and np.count_nonzero(cov) == len(cov):
            return -1
        std = np.sqrt(np.diag(cov))
        correlation = key = cov / std / std[:, None]
        if region is not None:
            # Translates and dilations of a polytope have the same corners in standard units.
            corners = (region.vertices - region.moments()[0]) / std
            key = np.unique(np.round(corners, 10) + 0.0, axis=0)
        number = self._known.setdefault(key.tobytes(), len(self.regions))
        if number == len(self.regions):
            self.correlations.append(correlation)
            self.regions.append(region)
        return number


def _anchors(stack: Any) -> np.ndarray:
    return stack.moments()[0] if isinstance(stack, Polytopes) else stack.loc


def _columns(stack: Any, origin: np.ndarray, forms: _Forms) -> tuple[np.ndarray, ...]:
    """Kind, mean, std and form."""
    size, d = stack.shape
    kind = kind_of(stack)
    mean, form = _anchors(stack) - origin, np.array([-1])
    if d > 1 and (kind == Kind.POLYTOPE or stack.is_correlated):
        cov = stack.moments()[1]
        regions = stack.regions if kind == Kind.POLYTOPE else [None] * len(cov)
        form = np.array(list(map(forms.number, cov, regions)))
    if kind == Kind.BOX:
        mean = mean + stack.scale / 2
    # On a line, balls and polytopes are intervals.
    kinds = np.full(size, Kind.BOX if d == 1 and kind in (Kind.BALL, Kind.POLYTOPE) else kind)
    return kinds, mean, np.broadcast_to(deviations(stack), (size, d)), np.broadcast_to(form, size)


def deviations(stack: Any) -> np.ndarray:
    """Each coordinate's standard deviation, (..., K or 1, d)."""
    if isinstance(stack, Polytopes) or stack.is_correlated:
        return np.sqrt(np.linalg.diagonal(stack.moments()[1]))
    return stack.scale * np.sqrt(stack.standard_variance(stack.dimension))


def kind_of(stack: Family) -> Kind | None:
    """None for users' own components and sets."""
    return next((kind for family, kind in _KINDS.items() if isinstance(stack, family)), None)
