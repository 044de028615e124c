"""Gradients against central differences of sums over fixed nodes, made with SciPy alone."""

from functools import cache

import numpy as np
import pytest
import torch
from scipy import special, stats

import entromix as em

FAMILIES = ["diagonal", "full", "shared", "laplace", "box", "ball", "beside a box", "beside a ball"]
LOW, HIGH, RADIUS = np.array([[-1.5], [-1.25]]), np.array([[1.0], [1.75]]), np.array([3.0, 3.5])


def parameters(family, d, seed):
    rng = np.random.default_rng(seed)
    found = {"logits": rng.normal(size=4 if "beside" in family else 2) / 2}
    if family not in ("box", "ball"):
        found["loc"] = (rng.normal(size=(2, d)) / d**0.5).round(2)  # kinks fall between nodes
        shape = {"full": (2, d, d), "shared": (d, d)}.get(family, (2, d))
        found["spread"] = rng.normal(size=shape) * 0.4 / d**0.5
    return found


def covariance(spread, eye):
    return spread @ spread.mT + eye * 0.7


def mixture(family, d, logits, loc=None, spread=None):
    if family in ("full", "shared"):
        return em.Mixture.gaussian(loc, cov=covariance(spread, torch.eye(d)), logits=logits)
    if family == "diagonal":
        return em.Mixture.gaussian(loc, std=spread.exp(), logits=logits)
    if family == "laplace":
        return em.Mixture.laplace(loc, scale=spread.exp(), logits=logits)
    if family == "box":
        return em.Mixture.uniform(LOW * np.ones(d), HIGH, logits=logits)
    if family == "ball":
        return em.Mixture.balls(np.zeros((2, d)), RADIUS, logits=logits)
    parts = mixture("diagonal", d, logits[:2], loc, spread), mixture(family[9:], d, logits[2:])
    return em.Mixture.combine(parts, logits=logits.reshape(2, 2).logsumexp(1))


def densities(family, x, loc=None, spread=None):
    """Each component's density (K, n) at the rows of x."""
    d = x.shape[1]
    if family in ("full", "shared"):
        covs = np.broadcast_to(covariance(spread, np.eye(d)), (2, d, d))
        return np.array([stats.multivariate_normal(loc[k], covs[k]).pdf(x) for k in (0, 1)])
    if family in ("diagonal", "laplace"):
        u = (x - loc[:, None]) / np.exp(spread[:, None])
        log = -np.abs(u) - np.log(2) if family == "laplace" else -(u**2 + np.log(2 * np.pi)) / 2
        return np.exp(log.sum(-1) - spread.sum(-1, keepdims=True))
    if family == "box":
        return ((x.min(1) > LOW) & (x.max(1) < HIGH)) / (HIGH - LOW) ** d
    if family == "ball":
        volumes = np.pi ** (d / 2) / special.gamma(d / 2 + 1) * RADIUS**d
        return (np.linalg.norm(x, axis=1) < RADIUS[:, None]) / volumes[:, None]
    return np.vstack([densities("diagonal", x, loc, spread), densities(family[9:], x)])


def density(family, x, weights, logits, **rest):
    """Normalised on the nodes, which cancels most of their error."""
    values = special.softmax(logits) @ densities(family, x, **rest)
    return values / np.sum(weights * values)


@cache
def nodes(family, d):
    """Points and weights: midpoints that respect every edge, or importance draws in 9-D."""
    if d == 1:
        return (np.arange(-20_000, 20_000)[:, None] + 0.5) / 800, np.full(40_000, 1 / 800)
    u = stats.qmc.Sobol(d + 1, rng=0).random(2**14) + 2.0**-31
    z, wide = special.ndtri(u[:, 1:]), 1.2
    law = stats.laplace(0, wide) if family == "laplace" else stats.norm(0, wide)
    parts = [law.ppf(u[:, 1:])]
    if "box" in family:
        parts += [LOW[k] + (HIGH - LOW)[k] * u[:, 1:] for k in (0, 1)]
    if "ball" in family:
        unit = z / np.linalg.norm(z, axis=1, keepdims=True) * u[:, :1] ** (1 / d)
        parts += [radius * unit for radius in RADIUS]
    x = np.vstack(parts)
    sets = densities(family.split()[-1], x).sum(0) if len(parts) > 1 else 0
    return x, 1 / (len(u) * (law.pdf(x).prod(1) + sets))


INTEGRANDS = {
    "entropy": lambda p: special.entr(p),
    "kl": special.rel_entr,
    "cross_entropy": lambda p, q: -special.xlogy(p, q),
    "js": lambda p, q: (special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2)) / 2,
}


def check(measure, family, d, keywords, allowed):
    given = [parameters(family, d, seed) for seed in range(1 if measure == "entropy" else 2)]
    live = [{k: torch.tensor(v, requires_grad=True) for k, v in one.items()} for one in given]
    found = getattr(em, measure)(*(mixture(family, d, **one) for one in live), rng=0, **keywords)
    found.value.backward()
    x, weights = nodes(family, d)
    base = [density(family, x, weights, **one) for one in given]
    assert float(found) == pytest.approx(
        weights @ INTEGRANDS[measure](*base), abs=float(found.error) + (1e-6 if d == 1 else 0.03)
    )
    rng = np.random.default_rng(0)
    for which, one in enumerate(given):
        for name, array in one.items():
            gradient = live[which][name].grad.numpy()
            # Partly along the gradient, or in many dimensions the slope would be near 0.
            direction = unit(unit(rng.normal(size=array.shape)) + 2 * unit(gradient))
            ends = []
            for step in (1e-5, -1e-5):
                moved = list(base)
                moved[which] = density(
                    family, x, weights, **{**one, name: array + step * direction}
                )
                ends.append(weights @ INTEGRANDS[measure](*moved))
            slope = (ends[0] - ends[1]) / 2e-5
            assert np.sum(gradient * direction) == pytest.approx(slope, abs=allowed), (which, name)


def unit(array):
    return array / np.linalg.norm(array)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("measure", INTEGRANDS)
@pytest.mark.parametrize(
    ("d", "keywords", "allowed"),
    [(1, {"tol": 1e-6}, 2e-6), (1, {"draws": 2**16}, 3e-3), (9, {"tol": 0.01}, 0.02)],
    ids=["1-D", "1-D draws", "9-D"],
)
def test_every_family(measure, family, d, keywords, allowed):
    check(measure, family, d, keywords, allowed)


@pytest.mark.parametrize("family", ["full", "beside a box"])
@pytest.mark.parametrize("measure", ["entropy", "kl"])
def test_draws_in_nine_dimensions(measure, family):
    check(measure, family, 9, {"draws": 2**14}, 0.02)


@pytest.mark.parametrize("family", ["diagonal", "full", "shared"])
def test_the_plane_is_as_accurate_as_the_line(family):
    given = parameters(family, 2, 0)
    live = {k: torch.tensor(v, requires_grad=True) for k, v in given.items()}
    em.entropy(mixture(family, 2, **live), tol=1e-7).value.backward()
    x = np.mgrid[-12:12:0.2, -12:12:0.2].reshape(2, -1).T
    for name, array in given.items():
        for step in 1e-5 * np.eye(array.size).reshape(-1, *array.shape):
            up, down = (
                density(family, x, 0.04, **{**given, name: array + s}) for s in (step, -step)
            )
            change = 0.04 * np.sum(special.entr(up) - special.entr(down)) / 2
            assert np.sum(live[name].grad.numpy() * step) == pytest.approx(change, abs=1e-12)
