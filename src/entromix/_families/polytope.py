"""Uniform components on bounded convex polytopes {x : Ax <= b}."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from entromix._arrays import Array
from entromix._families.custom import Sets

MAX_DIMENSION = 8  # a cube alone splits into d! simplices


@dataclass(frozen=True, eq=False)
class Polytope:
    """A `Region` with an exact triangulation."""

    A: np.ndarray
    b: np.ndarray
    simplices: np.ndarray  # (n, d + 1, d)
    volumes: np.ndarray  # (n,)

    @classmethod
    def from_half_spaces(cls, A: np.ndarray, b: np.ndarray) -> "Polytope | None":
        """The polytope, or None if it has no interior. An unbounded one is a ValueError."""
        d = A.shape[1]
        extent = _bounding_box(A, b)
        if extent is None:
            return None
        # Solvers have absolute tolerances, so they work in the frame of the bounding box.
        low, side = extent[0], extent[1] - extent[0]
        simplices = _triangulate(A * side, b - A @ low) if (side > 0).all() else None
        if simplices is None:
            return None
        volumes = np.abs(np.linalg.det(simplices[:, 1:] - simplices[:, :1])) / math.factorial(d)
        return cls(A, b, low + side * simplices, volumes * side.prod())

    @property
    def vertices(self) -> np.ndarray:
        return np.unique(self.simplices[:, 1:].reshape(-1, self.A.shape[1]), axis=0)

    def volume(self) -> float:
        return float(self.volumes.sum())

    def contains(self, x: np.ndarray) -> np.ndarray:
        slack = 8 * np.finfo(float).eps * (np.abs(x) @ np.abs(self.A).T)
        return (x @ self.A.T <= self.b + slack).all(axis=-1)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.volumes), n, p=self.volumes / self.volume())
        barycentric = rng.dirichlet(np.ones(self.simplices.shape[1]), n)
        return np.einsum("nv,nvd->nd", barycentric, self.simplices[chosen])

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        share, corners = self.volumes / self.volume(), self.simplices.shape[1]
        mean = share @ self.simplices.mean(axis=1)
        v = self.simplices - mean
        sums = v.sum(axis=1, keepdims=True)
        second = (v.mT @ v + sums.mT @ sums) / (corners * (corners + 1))
        return mean, np.tensordot(share, second, axes=1)


@dataclass(frozen=True, eq=False)
class Polytopes(Sets):
    """A stack of uniform distributions on `Polytope` regions."""

    name = "polytope"

    @property
    def regions(self) -> list[Polytope]:
        return [member.region for member in self.members]

    def moments(self) -> tuple[Array, Array]:
        means, covs = zip(*(region.moments() for region in self.regions), strict=True)
        return np.broadcast_to(means, self.shape), np.broadcast_to(covs, (*self.shape, self.d))

    def records(self) -> list[dict[str, Any]]:
        return [{"family": self.name, "A": r.A.tolist(), "b": r.b.tolist()} for r in self.regions]


def _unit_normals(A: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    norms = np.linalg.norm(A, axis=1)
    return A / norms[:, None], b / norms


def _bounding_box(A: np.ndarray, b: np.ndarray) -> np.ndarray | None:
    """The lower and upper corners (2, d), or None if no point meets the constraints."""
    from scipy.optimize import linprog

    d = A.shape[1]
    normals, offsets = _unit_normals(A, b)
    near = np.linalg.lstsq(normals, offsets)[0]
    offsets = offsets - normals @ near
    unit = np.abs(offsets).max() or 1.0
    ends = []
    for direction in np.vstack([np.eye(d), -np.eye(d)]):
        result = linprog(
            direction, normals, offsets / unit, bounds=(None, None), options={"presolve": False}
        )
        if result.status == 2:
            return None
        if not result.success:
            raise ValueError("is unbounded; add constraints that close it")
        ends.append(result.x @ np.abs(direction))
    return near + unit * np.reshape(ends, (2, d))


def _triangulate(A: np.ndarray, b: np.ndarray) -> np.ndarray | None:
    """Simplices that join an inner point to the facets, for a polytope that spans the unit cube."""
    from scipy.optimize import linprog
    from scipy.spatial import ConvexHull, HalfspaceIntersection

    d = A.shape[1]
    A, b = _unit_normals(A, b)
    widest = linprog(
        -np.eye(d + 1)[-1], np.column_stack([A, np.ones(len(A))]), b, bounds=(None, None)
    )
    if not widest.success or np.min(b - A @ widest.x[:d]) < 1e-10:
        return None
    centre = widest.x[:d]
    if d == 1:
        facets = np.array([-b[A[:, 0] < 0].min(), b[A[:, 0] > 0].min()]).reshape(2, 1, 1)
    else:
        corners = HalfspaceIntersection(np.column_stack([A, -b]), centre).intersections
        # Joggling triangulates flat faces consistently; the corners themselves stay exact.
        facets = corners[ConvexHull(corners, qhull_options="QJ").simplices]
    return np.concatenate([np.broadcast_to(centre, (len(facets), 1, d)), facets], axis=1)
