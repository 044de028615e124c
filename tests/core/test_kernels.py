import numpy as np
import pytest
from scipy import special

import entromix as em
from entromix._kernels import Points
from entromix._mixture.simplify import arranged


def build(kind, shape, seed=0):
    rng = np.random.default_rng(seed)
    loc, scale = 2 * rng.normal(size=shape), rng.uniform(1, 4, shape)
    factor = rng.normal(size=(*shape, shape[-1]))
    cov = factor @ factor.mT + np.eye(shape[-1])
    weights = rng.random(shape[:-1]) * (np.arange(shape[-2]) != 1)
    return {
        "isotropic": lambda: em.Mixture.gaussian(loc, std=0.7, weights=weights),
        "far isotropic": lambda: em.Mixture.gaussian(loc, std=0.1, weights=weights),
        "shared": lambda: em.Mixture.gaussian(loc, cov=cov[0, 0], weights=weights),
        "diagonal": lambda: em.Mixture.gaussian(loc, std=scale, weights=weights),
        "full": lambda: em.Mixture.gaussian(loc, cov=cov, weights=weights),
        "laplace": lambda: em.Mixture.laplace(loc, scale=scale, weights=weights),
        "box": lambda: em.Mixture.uniform(loc - scale, loc + scale, weights=weights),
        "ball": lambda: em.Mixture.balls(loc, 2 * scale[..., 0], weights=weights),
        "hybrid": lambda: em.Mixture.combine([build(k, shape) for k in ("box", "full", "laplace")]),
    }[kind]()


KINDS = [
    "isotropic",
    "far isotropic",
    "shared",
    "diagonal",
    "full",
    "laplace",
    "box",
    "ball",
    "hybrid",
]


@pytest.mark.parametrize("accuracy", [1e-4, 1e-11])
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_compiled_reductions_match_the_reference(kind, batch, accuracy):
    m, rng = build(kind, (batch, 70, 3)), np.random.default_rng(1)
    owner = np.sort(rng.integers(batch, size=11))
    points = Points(rng.normal(size=(11, 3)), rng.normal(size=(11, 3, 7)), owner)
    skip = rng.integers(m.size, size=11)
    plain = m.density(accuracy=0, compiled=False)
    fast = m.density(accuracy=accuracy, compiled=True)
    assert type(fast.kernels[0]) is not type(plain.kernels[0])
    total = plain.log_total(points)
    close = {"atol": 3 * accuracy, "rtol": accuracy / 10}
    np.testing.assert_allclose(fast.log_total(points), total, **close)
    np.testing.assert_allclose(
        fast.posteriors(points, total), plain.posteriors(points, total), **close
    )
    rest, expected = (k.sums(points, skip=skip, floor=total) for k in (fast, plain))
    np.testing.assert_allclose(*(np.exp(s.log_total - total) for s in (rest, expected)), **close)
    means = (k.sums(points).mean_score for k in (fast, plain))
    np.testing.assert_allclose(*means, atol=30 * accuracy, rtol=accuracy)


@pytest.mark.parametrize("sigma", [0.02, 0.3])
def test_skipping_distant_centres_stays_within_the_stated_rounding(sigma):
    rng = np.random.default_rng(0)
    m = arranged(em.smooth(rng.normal(size=(3000, 2)), sigma).flat())
    centres = m.stacks[0].loc[0]
    noise = sigma * rng.normal(size=(300, 2, 2))
    density = m.density(accuracy=1e-4, compiled=True)
    found = density.log_total(Points(centres[:300], noise, np.zeros(300, int)))
    x = (centres[:300, :, None] + noise).mT
    squares = ((x[:, :, None] - centres) ** 2).sum(-1) / sigma**2
    expected = special.logsumexp(-squares / 2, axis=-1) - np.log(3000 * 2 * np.pi * sigma**2)
    assert np.abs(found - expected).max() <= density.rounding <= 2e-4


def test_a_skipped_term_does_not_drown_faint_neighbours():
    m = em.smooth([0.0, 30.0], 1).flat()
    at_first = Points(np.zeros((1, 1)), np.zeros((1, 1, 1)), np.zeros(1, int))
    rest = m.density(accuracy=1e-3, compiled=True).sums(at_first, skip=np.zeros(1, int))
    assert rest.log_total.item() == pytest.approx(-450 - np.log(2 * np.sqrt(2 * np.pi)), abs=1e-3)
