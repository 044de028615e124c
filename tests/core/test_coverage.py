"""The error of sampling covers the truth in at least 99% of runs."""

import numpy as np
import pytest
from scipy import stats
from truths import UNIT_GAUSSIAN, cube, gaussian_line_entropy, line_entropy

import entromix as em

RUNS = 200


def misses(h, truth):
    return int((np.abs(h.value - truth) > h.error).sum())


@pytest.mark.parametrize("work", [{"tol": 2e-3}, {"draws": 256}, {"method": "mc", "tol": 0.03}])
@pytest.mark.parametrize("gap", [0.5, 2, 4, 6, 7, 8])
def test_two_components_from_heavy_overlap_to_far_apart(gap, work):
    # The deviations differ by a trifle, so that all four dimensions are integrated.
    means = np.broadcast_to([[0] * 4, [gap / 2] * 4], (RUNS, 2, 4))
    m = em.Mixture.gaussian(means, std=[[1], [1 + 1e-12]], weights=[0.4, 0.6])
    truth = gaussian_line_entropy([0, gap], weights=[0.4, 0.6]) + 3 * UNIT_GAUSSIAN
    assert misses(em.entropy(m, rng=0, **{"method": "sampling", **work}), truth) <= 5


@pytest.mark.parametrize(("std", "weight"), [(30, 2e-3), (1e-3, 2e-3), (1e-3, 0.5)])
def test_a_rare_or_narrow_component(std, weight):
    weights = [1 - weight, weight]
    m = em.Mixture.gaussian(np.zeros((RUNS, 2)), std=[1, std], weights=weights, univariate=True)
    truth = gaussian_line_entropy([0, 0], [1, std], weights)
    assert misses(em.entropy(m, method="sampling", tol=2e-3, rng=0), truth) <= 5


def test_laplace_product():
    m = em.Mixture.laplace(np.broadcast_to(cube(3), (RUNS, 8, 3)), scale=0.4)
    truth = 3 * line_entropy([stats.laplace(-1, 0.4), stats.laplace(1, 0.4)], [1, 1])
    assert misses(em.entropy(m, tol=5e-3, rng=0), truth) <= 5


def test_more_centres_than_draws():
    line = np.random.default_rng(0).normal(size=14)
    m = em.smooth(np.stack(np.meshgrid(line, line, line), axis=-1).reshape(-1, 3), 0.3)
    truth = 3 * gaussian_line_entropy(line, 0.3)
    runs = (em.entropy(m, tol=0.05, method="sampling", rng=seed) for seed in range(RUNS))
    assert sum(misses(h, truth) for h in runs) <= 5
