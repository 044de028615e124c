"""Estimates from samples against the kNN peer, and their growth with n. Needs `infomeasure`."""

import warnings
from functools import partial

import numpy as np
from common import report, timed

import entromix as em


def main(seed=0):
    import infomeasure

    warnings.simplefilter("ignore", em.ConvergenceWarning)
    rng, shape = np.random.default_rng(seed), (10_000, 10)
    laws = {
        "Gaussian": (rng.normal(size=shape), 1.0),
        "corner law": (rng.choice([-1.0, 1.0], shape) + 0.02 * rng.normal(size=shape), 0.2),
    }
    for name, (samples, sigma) in laws.items():
        noisy = samples + sigma * rng.normal(size=shape)
        peer, _ = timed(partial(infomeasure.entropy, noisy, approach="metric", k=4, minkowski_p=2))
        for job, call in {
            "Entropy from 10,000 samples": partial(em.smoothed.entropy, samples, sigma, rng=seed),
            "kNN baseline": partial(em.baselines.knn, noisy, k=4),
        }.items():
            report(f"{job}, 10-D {name}", timed(call)[0], peer, target=1, call=call)
    times = []
    for n in 100_000, 1_000_000:
        call = partial(em.smoothed.entropy, rng.normal(size=(n, 10)), 1.0, tol=0.01, rng=seed)
        times.append(timed(call, repeats=1)[0])
        growth = f": {times[1] / times[0]:.1f}× that time (at most 12×)" if n > 100_000 else ""
        report(f"Entropy from {n:,} samples, tol=0.01{growth}", times[-1], call=call)


if __name__ == "__main__":
    main()
