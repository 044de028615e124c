"""RMS error against the plug-in's, and misses of the interval, on laws with known answers.

Run it as `python benchmarks/sample_coverage.py [RUNS]`. Each line takes some seconds.
"""

import math
import sys
import warnings

import numpy as np
from sample_laws import atoms, cauchy, cube, gaussian, line_information, rotated

import entromix as em

CASES = [
    (cube(10, 0.1, jitter=0.02), 2000),
    (cube(12, 0.7), 1000),
    (cube(16, 1), 1000),
    (cube(32, 1.6), 1000),
    (gaussian(5, 0.35), 1000),
    (gaussian(10, 0.7), 2000),
    (gaussian(3, 0.2, ambient=20), 500),
    (atoms("256 atoms", np.ones(256)), 1000),
    (atoms("256 Zipf atoms, d = 64", 1 / np.arange(1, 257), d=64), 1000),
    (atoms("300 Zipf atoms", 1 / np.arange(1, 301)), 400),
]
AWKWARD = [
    (gaussian(2, 1), 200),
    (gaussian(2, 1), 5),
    (gaussian(200, 5), 30),
    (gaussian(20, 0.2), 200),
    (cauchy(0.3), 200),
    (atoms("2 atoms, 1 rare", [99, 1]), 2),
    (atoms("500 rare atoms", [1] + [0.006 / 500] * 500), 500),
]


def summary(name, n, truth, estimates, plugin):
    value, error, lower, upper = (
        np.array([getattr(e, field) for e in estimates])
        for field in ("value", "error", "lower", "upper")
    )
    bias, spread = truth - np.mean(plugin), np.std(plugin)
    ours, theirs = (math.sqrt(np.mean((np.array(x) - truth) ** 2)) for x in (value, plugin))
    target = 0.5 if 4 * spread <= bias < 0.5 and n >= 100 else 1.1
    misses = np.sum((truth < lower) | (truth > upper) | (abs(value - truth) > error))
    is_short = ours > target * theirs or misses > max(1, len(value) / 40)
    print(
        f"| {name} | {n} | {theirs:.3f} | {ours:.3f} | {ours / theirs:.2f} | {target} | {misses} "
        f"| {np.median(upper - lower):.2f} |" + " (short)" * bool(is_short),
        flush=True,
    )


def check(name, n, truth, sigma, draw, runs, rng):
    estimates, plugin = [], []
    for _ in range(runs):
        samples, labels = draw(rng, n)
        estimates.append(em.smoothed.information(samples, sigma, labels=labels, rng=rng))
        # The plug-in is integrated finely, so that its noise does not flatter the ratio.
        tol = min(estimates[-1].error / 15, 0.02)
        exact = em.smoothed.information(
            samples, sigma, labels=labels, alphabet=True, tol=tol, rng=rng
        )
        plugin.append(exact.value)
    summary(name, n, truth, estimates, plugin)


def shifted_classes(shift, weights, d):
    """Classes `shift` apart in one coordinate, with a spread of 0.6 under noise of 0.8."""
    p = np.array(weights) / np.sum(weights)

    def draw(rng, n):
        labels = rng.choice(len(p), n, p=p)
        return 0.6 * rng.normal(size=(n, d)) + shift * labels[:, None] * np.eye(d)[0], labels

    return line_information(shift * np.arange(len(p)), p, 1.0), 0.8, draw


def main(runs=200, seed=0):
    warnings.simplefilter("ignore", em.ConvergenceWarning)
    rng = np.random.default_rng(seed)
    print(f"| Law | n | Plug-in RMS | Default RMS | Ratio | Target | Misses in {runs} | Width |")
    print("|---" * 8 + "|")
    for law, n in AWKWARD + CASES + [(rotated(law), n) for law, n in CASES]:

        def draw(rng, n, law=law):
            return law.draw(rng, n), None

        check(f"{law.name}, σ = {law.sigma}", n, law.information, law.sigma, draw, runs, rng)
    for name, n, law in [
        ("independent labels", 300, shifted_classes(0, [1, 1], 5)),
        ("two classes", 300, shifted_classes(2, [1, 1], 8)),
        ("a rare class", 200, shifted_classes(10, [99, 1], 2)),
        ("100 Zipf classes", 300, shifted_classes(3, 1 / np.arange(1, 101), 2)),
        ("saturated classes", 200, shifted_classes(12, [1, 2], 100)),
    ]:
        check(name, n, *law, runs, rng)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
