"""Time and memory at ten times the usual n, K, d and batch, and the cost of a first run."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from common import case_g, report, timed

import entromix as em

FIRST_RUN = """
import numpy as np, entromix as em
em.entropy(em.smooth(np.random.default_rng(0).normal(size=(10_000, 8)), 1.0), tol=0.01)
"""


def mixtures(rng):
    """For each size, its usual value and the mixture of a given size."""

    def fitted(k):
        weights, means, covs = case_g(rng, k)
        return em.Mixture.gaussian(means, cov=covs, weights=weights)

    def wide(d):
        return em.Mixture.laplace(3 * rng.normal(size=(32, d)) / np.sqrt(d), scale=1)

    def ensembles(n):
        return em.Mixture.gaussian(
            rng.normal(size=(n, 5)), std=rng.uniform(0.3, 1, (n, 5)), univariate=True
        )

    return {
        "n": (100_000, lambda n: em.smooth(rng.normal(size=(n, 10)), 1.0)),
        "K": (100, fitted),
        "d": (32, wide),
        "batch": (100_000, ensembles),
    }


def main(seed):
    for name, (usual, build) in mixtures(np.random.default_rng(seed)).items():
        for size in usual, 10 * usual:
            m = build(size)

            def ours(m=m):
                return em.entropy(m, tol=0.005, rng=seed)

            seconds, h = timed(ours, repeats=1)
            assert np.all(h.converged)
            report(f"Growth: entropy to ±0.005, {name} = {size:,}", seconds, call=ours)
    with tempfile.TemporaryDirectory() as cache:
        for state in "first", "second":
            start = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIRST_RUN], env=environment, check=True)
            report(f"A whole script on 10,000 × 8 points, {state} run", time.perf_counter() - start)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
