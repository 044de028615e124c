import math

import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist

import entromix as em
from entromix.baselines import kde, knn, knn_weights, weighted_knn

X = np.random.default_rng(0).normal(size=(500, 4))
X[0] += 6  # an isolated point
DISTANCES = np.sort(cdist(X, X), axis=1)[:, 1:]


def by_neighbour(j):
    return (
        math.log(499 * math.pi**2 / 2) - special.digamma(j) + 4 * np.log(DISTANCES[:, j - 1]).mean()
    )


def by_kernel(b):
    log_sums = special.logsumexp(-((DISTANCES / b) ** 2) / 2, axis=1)
    return math.log(499) + 2 * math.log(2 * math.pi * b * b) - log_sums.mean()


def test_neighbour_estimates_follow_their_formulas():
    assert knn(X).value == pytest.approx(by_neighbour(1))
    assert knn(X, k=4, base=2).value == pytest.approx(by_neighbour(4) / math.log(2))
    assert weighted_knn(X, k=2).value == pytest.approx(3 * by_neighbour(1) - 2 * by_neighbour(2))
    assert weighted_knn(X[:, :3], k=5).value == pytest.approx(knn(X[:, :3], k=5).value)


def test_reference_weights():
    expected = [1.298071, 0.615774, 0.104052, -0.322383, -0.695514]
    assert knn_weights(5, 4) == pytest.approx(expected, abs=1e-6)
    norms = [np.linalg.norm(knn_weights(30, d)) for d in (5, 10, 15, 32)]
    assert norms == pytest.approx([0.66, 4.8, 56, 2.7e8], rel=0.02)
    with pytest.warns(em.ConvergenceWarning, match="weights"):
        weighted_knn(X.reshape(125, 16))


def test_the_kernel_estimate_and_its_bandwidth():
    assert kde(X, bandwidth=0.1).value == pytest.approx(by_kernel(0.1))
    assert kde(X).value == pytest.approx(min(map(by_kernel, np.arange(0.4, 1, 0.01))), abs=1e-3)


@pytest.mark.parametrize("estimator", [knn, weighted_knn, kde])
def test_duplicates_are_refused(estimator):
    with pytest.raises(ValueError, match="duplicate, first row 7"):
        estimator(np.r_[X, X[7:8]])


def test_too_many_or_too_few_neighbours():
    with pytest.raises(ValueError, match="less than the number"):
        knn(X, k=500)
    with pytest.raises(ValueError, match="must exceed"):
        weighted_knn(X, k=1)
