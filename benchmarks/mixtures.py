"""The entropy of fitted mixtures, from one small one to hybrids in 32 dimensions."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import case_g, plain_monte_carlo_time, report, timed
from scipy import special, stats
from sklearn.mixture import GaussianMixture

import entromix as em


def time_case_g(seed):
    weights, means, covs = case_g(np.random.default_rng(seed))
    model = GaussianMixture(len(weights), random_state=seed)
    model.weights_, model.means_, model.covariances_ = weights, means, covs
    model.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(covs)).mT

    def sample_and_score(n):
        values = -model.score_samples(model.sample(n)[0])
        return values.mean(), values.var()

    compare("Entropy of case G", lambda: em.entropy(model, rng=seed), sample_and_score, target=100)


def time_laplace_and_boxes(seed, k=32, d=32):
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(k, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    b, a = np.sqrt(0.5), np.sqrt(3)  # unit variance

    for name, laplaces, separation in [
        ("Laplace", k, 2.0),
        ("box", 0, 1.0),
        ("hybrid", k // 2, 1.5),
    ]:
        loc, is_laplace = separation * directions, np.arange(k) < laplaces

        def ours(loc=loc, n=laplaces):
            parts = [em.Mixture.laplace(loc[:n], scale=b)] if n else []
            parts += [em.Mixture.uniform(loc[n:] - a, loc[n:] + a)] if n < k else []
            return em.entropy(em.Mixture.combine(parts), rng=seed)

        def numpy_monte_carlo(n, loc=loc, is_laplace=is_laplace):
            values = []
            for _ in range(n // 500):
                label = rng.integers(k, size=500)
                x, chosen = loc[label], is_laplace[label]
                x[chosen] += rng.laplace(0, b, (chosen.sum(), d))
                x[~chosen] += rng.uniform(-a, a, ((~chosen).sum(), d))
                laplace = -np.abs(x[:, None] - loc[is_laplace]).sum(-1) / b - d * np.log(2 * b)
                inside = (np.abs(x[:, None] - loc[~is_laplace]) <= a).all(-1)
                scores = np.hstack([laplace, np.where(inside, -d * np.log(2 * a), -np.inf)])
                values.append(np.log(k) - special.logsumexp(scores, axis=1))
            return np.mean(values), np.var(values)

        compare(f"Entropy, {name}, K = d = 32", ours, numpy_monte_carlo, target=30)


def compare(job, ours, monte_carlo, target):
    seconds, h = timed(ours)
    peer, mean, margin = plain_monte_carlo_time(monte_carlo, 20_000)
    assert h.error <= 1e-3
    assert abs(h.value - mean) <= 2 * margin
    report(job, seconds, peer, target=target, call=ours, scaled=True)


def time_small_mixture(seed):
    rng = np.random.default_rng(seed)
    means, stds, weights = 2 * rng.normal(size=3), rng.uniform(0.5, 1.5, 3), rng.dirichlet([5] * 3)

    def ours():
        return em.entropy(em.Mixture.gaussian(means, std=stds, weights=weights))

    def scipy_entropy():
        parts = [stats.Normal(mu=mu, sigma=sigma) for mu, sigma in zip(means, stds, strict=True)]
        return stats.Mixture(parts, weights=weights).entropy()

    seconds, results = timed(lambda: [ours() for _ in range(50)])
    peer, expected = timed(lambda: [scipy_entropy() for _ in range(50)])
    assert abs(results[0].value - expected[0]) <= results[0].error
    report("One small 1-D mixture", seconds / 50, peer / 50, target=5, call=ours)


def time_command_line(seed):
    def run(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout

    example = Path(__file__).parents[1] / "examples" / "mixture.json"
    peer, _ = timed(lambda: run("-c", "import scipy.stats"), repeats=5)
    seconds, out = timed(lambda: run("-m", "entromix", "entropy", example, "--json"), repeats=5)
    assert json.loads(out)["entropy"]["converged"]
    report("Command line, small 2-D hybrid", seconds, peer, target=1)

    points = np.random.default_rng(seed).normal(size=(10_000, 3))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(table := Path(folder) / "points.csv", points, delimiter=",")
        command = "-m", "entromix", "smooth", table, "--sigma", "0.25", "--alphabet", "--json"
        seconds, out = timed(lambda: run(*command))
    printed, h = json.loads(out)["entropy"], em.entropy(em.smooth(points, 0.25), rng=0)
    assert abs(printed["value"] - h.value) <= printed["error"] + h.error
    report("Command line, 10,000 × 3 CSV", seconds)


def main(seed):
    for job in (time_case_g, time_laplace_and_boxes, time_small_mixture, time_command_line):
        job(seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
