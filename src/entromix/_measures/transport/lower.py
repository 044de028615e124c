"""Lower bounds in any dimension: moments, projections, and transport between the centres."""

from dataclasses import replace

import numpy as np

from entromix._measures.transport.law import EPS, Law, groups
from entromix._measures.transport.line import on_line
from entromix._measures.transport.shapes import Kind
from entromix._measures.transport.simplex import optimal_plan

LARGEST_MATRIX = 1024  # dimensions; above this, no covariance is decomposed
_PROJECTION_WORK = 2e5  # components, over all projections; each costs at least 1,000


def root(cov: np.ndarray) -> np.ndarray:
    """The symmetric square roots of (..., d, d)."""
    values, vectors = np.linalg.eigh(cov)
    return vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ vectors.mT


def bures(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """W2 between centred Gaussians with covariances a aᵀ and b bᵀ, with no cancellation."""
    left, _, right = np.linalg.svd(b.mT @ a)
    return np.linalg.norm(a - b @ left @ right, axis=(-2, -1))


def root_rounding(factor: np.ndarray) -> np.ndarray:
    """How far rounding in a covariance can have moved its `root`."""
    values = np.linalg.eigvalsh(factor)
    noise = 8 * EPS * factor.shape[-1] * values[..., -1:] ** 2
    return np.linalg.norm(noise / (np.abs(values) + np.sqrt(noise)), axis=-1)


def by_means(p: Law, q: Law) -> float:
    return float(np.linalg.norm(p.centre() - q.centre()))


def by_moments(p: Law, q: Law) -> float:
    """Gelbrich's bound on W2: the distance between the Gaussians with the same moments."""
    spread = np.linalg.norm(np.sqrt(p.variance()) - np.sqrt(q.variance()))
    if p.dimension <= LARGEST_MATRIX:
        roots = root(np.stack([p.covariance(), q.covariance()]))
        spread = max(spread, bures(*roots) - root_rounding(roots).sum())
    return float(np.hypot(by_means(p, q), spread))


def by_projections(p: Law, q: Law, order: int, rtol: float) -> float:
    """√Σ W², over the marginals along orthogonal axes. This bounds W1 as well as W2."""
    if not (p.has_marginals and q.has_marginals):
        return 0.0
    best = _by_axes(p, q, order, rtol)
    is_gaussian = all((law.kind == Kind.GAUSSIAN).all() for law in (p, q))
    if is_gaussian and p.dimension <= LARGEST_MATRIX:
        shift = p.centre() - q.centre()
        basis = np.linalg.eigh(p.covariance() - q.covariance() + np.outer(shift, shift))[1]
        best = max(best, _by_axes(_turned(p, basis), _turned(q, basis), order, rtol))
    return best


def by_centres(p: Law, q: Law, order: int) -> float:
    """The distance between the centres, from a feasible dual, less the `blur` of both laws."""
    from scipy.spatial.distance import cdist

    cost = cdist(p.mean, q.mean) ** order
    prices = optimal_plan(p.weights, q.weights, cost).prices
    dual = p.weights @ prices + q.weights @ (cost - prices[:, None]).min(axis=0)
    rounding = 16 * EPS * (cost.max() + np.abs(prices).max())
    return max(dual - rounding, 0) ** (1 / order) - blur(p) - blur(q)


def blur(law: Law) -> float:
    """W2 between a law and its centres."""
    return float(np.sqrt(law.weights @ (law.std**2).sum(axis=1)))


def _by_axes(p: Law, q: Law, order: int, rtol: float) -> float:
    """Moments stand in for the axes that there is no time to integrate."""
    shift, spread = p.centre() - q.centre(), np.sqrt(p.variance()) - np.sqrt(q.variance())
    each = np.hypot(shift, spread * (order == 2))
    affordable = int(_PROJECTION_WORK / (len(p) + len(q) + 1000))
    for axis in np.argsort(-np.hypot(shift, spread))[:affordable]:
        found = on_line(p.marginal([axis]), q.marginal([axis]), order, rtol)
        each[axis] = max(each[axis], found.lower)
    return float(np.linalg.norm(each))


def _turned(law: Law, basis: np.ndarray) -> Law:
    """Gaussian components with the right marginals along the columns of `basis`."""
    variance = law.std**2 @ basis**2
    for form, rows in groups(law.form):
        if form >= 0:
            for std in np.unique(law.std[rows], axis=0):
                scaled = std[:, None] * basis
                same = rows[(law.std[rows] == std).all(axis=1)]
                variance[same] = (scaled * (law.correlations[form] @ scaled)).sum(axis=0)
    std = np.sqrt(np.maximum(variance, 0))
    return replace(
        law,
        mean=law.mean @ basis,
        std=std,
        form=np.full(len(law), -1),
        correlations=law.correlations[:0],
    )
