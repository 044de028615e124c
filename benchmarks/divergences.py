"""KL between two large full-covariance mixtures to ±0.001 nat, and smoothed distances."""

import sys

import gmm_divergence as peer
import numpy as np
from common import plain_monte_carlo_time, point_sets, report, timed

import entromix as em


def full_covariance_mixture(rng, k=100, d=10):
    roots = rng.normal(size=(k, d, d))
    cov = roots @ roots.mT / d + 0.2 * np.eye(d)
    return rng.dirichlet(np.full(k, 5)), rng.normal(size=(k, d)), cov


def time_kl(seed):
    rng = np.random.default_rng(seed)
    both = full_covariance_mixture(rng), full_covariance_mixture(rng)

    def ours():
        p, q = (em.Mixture.gaussian(mean, cov=cov, weights=w) for w, mean, cov in both)
        return em.kl(p, q, rng=seed)

    models = [peer.GaussianMixture(weights=w, means=mean, covariances=cov) for w, mean, cov in both]

    def theirs(n):
        estimator = peer.divergence.MonteCarlo(sampling=peer.sampling.Draw(n_samples=n, rng=seed))
        found = peer.kl_divergence(*models, estimator=estimator)
        return found.value, n * found.monte_carlo.standard_error**2

    seconds, kl = timed(ours, repeats=1)
    slow, mean, margin = plain_monte_carlo_time(theirs, 20_000)
    assert kl.error <= 1e-3
    assert abs(kl.value - mean) <= 2 * margin
    report("KL, 100 full covariances in 10-D", seconds, slow, target=20, call=ours, scaled=True)


def time_smoothed(seed):
    points, sigma = point_sets(seed, n=20_000)["8-D clusters"]
    a, b = np.split(points, 2)
    sigma = 1.5 * sigma
    for measure in (em.kl, em.tv):
        seconds, found = timed(
            lambda f=measure: f(em.smooth(a, sigma), em.smooth(b, sigma), rng=seed), repeats=1
        )
        assert found.error <= 1e-3
        report(f"Smoothed {measure.__name__.upper()}, 2 × 10,000 points in 8-D", seconds)
    seconds, _ = timed(lambda: em.two_sample_test(a, b, sigma, rng=seed), repeats=1)
    report("Two-sample test on the same points, 999 permutations", seconds)


def main(seed):
    time_kl(seed)
    time_smoothed(seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
