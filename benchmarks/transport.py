"""Wasserstein distances with known answers, against POT between two clouds of draws.

More draws do not bring the clouds to our accuracy in any reasonable time, so each row gives the
relative error of both. Run: python benchmarks/transport.py [seed]
"""

import itertools
import sys
import warnings
from functools import partial

import numpy as np
from common import report, timed
from scipy import stats

import entromix as em

CLOUD = 2000


def between_clouds(p, q, order):
    import ot

    cost = ot.dist(p.sample(CLOUD, rng=0), q.sample(CLOUD, rng=1)) ** (order / 2)
    return ot.emd2([], [], cost, numItermax=10**8) ** (1 / order)


def rotated_grids(rng, d, n, order, sigma=0.5):
    """Smoothed products of samples. A rotation hides that the answer follows from the lines."""
    first, second = rng.normal(size=(2, d, n))
    if order == 1:  # only one coordinate may differ
        second[1:] = first[1:]
    lines = [
        em.wasserstein(em.smooth(a, sigma), em.smooth(b, sigma), order).value
        for a, b in zip(first, second, strict=True)
    ]
    rotation = stats.ortho_group.rvs(d, random_state=rng)
    p, q = (em.smooth(list(itertools.product(*axes)) @ rotation, sigma) for axes in (first, second))
    return p, q, np.linalg.norm(lines)


def jobs(rng):
    a = rng.normal(size=10_000)
    truth = 0.1 * np.sqrt(np.mean(a**2) + 0.25)
    yield "W2, 1-D, n = 10,000", 2, em.smooth(a, 0.5), em.smooth(1.1 * a, 0.55), truth
    for order, (d, n) in itertools.product((1, 2), ((2, 3), (2, 100), (3, 2), (3, 22))):
        yield f"W{order}, {d}-D, n = {n**d:,}", order, *rotated_grids(rng, d, n, order)
    a = rng.normal(size=(10_000, 16))
    yield "W2, 16-D translate, n = 10,000", 2, em.smooth(a, 0.5), em.smooth(a + 0.1, 0.5), 0.4


def main(seed=0):
    for name, order, p, q, truth in jobs(np.random.default_rng(seed)):
        with warnings.catch_warnings(action="ignore", category=em.ConvergenceWarning):
            ours, found = timed(partial(em.wasserstein, p, q, order), repeats=1)
        peer, guess = timed(partial(between_clouds, p, q, order), repeats=1)
        np.testing.assert_allclose(found.value, truth, rtol=1e-5, atol=found.error, err_msg=name)
        misses = f"±{found.error / truth:.0e}; the clouds miss by {abs(guess / truth - 1):.0%}"
        report(f"{name} ({misses})", ours, peer)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
