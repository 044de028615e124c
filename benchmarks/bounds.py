"""The closed forms against blocked NumPy and mixentropy. Run: python benchmarks/bounds.py [SEED]"""

import sys
import time
from functools import partial

import numpy as np
from mixentropy.np import elk_estimator, pairwise_dist_estimator
from scipy.special import log_ndtr, logsumexp

import entromix as em

K, D = 2000, 24
ROWS, COLUMNS = 4, 125  # the NumPy peer's blocks stay in cache; larger ones are slower


# The peer: ln z for a block, from distances (r, c, d) and two scales. Boxes have half-widths.


def gaussian_gaussian(gap, s, t):
    v = s * s + t * t
    return -0.5 * (gap * gap / v + np.log(2 * np.pi * v)).sum(axis=-1)


def laplace_laplace(gap, s, t):
    wide, narrow = np.maximum(s, t), np.minimum(s, t)
    decay = gap / wide
    x = np.minimum(decay - gap / narrow, -1e-300)
    return (np.log((1 + decay * np.expm1(x) / x) / (2 * (s + t))) - decay).sum(axis=-1)


def box_box(gap, s, t):
    length = np.maximum(np.minimum(2 * np.minimum(s, t), s + t - gap), 0)
    with np.errstate(divide="ignore"):
        return np.log(length / (4 * s * t)).sum(axis=-1)


def gaussian_laplace(gap, s, b):
    u, v = s / b, gap / s
    tails = np.logaddexp(u * v + log_ndtr(-u - v), log_ndtr(v - u) - u * v)
    return (tails + u * u / 2 - np.log(2 * b)).sum(axis=-1)


FORMULAS = {
    "GG": gaussian_gaussian,
    "LL": laplace_laplace,
    "UU": box_box,
    "GL": gaussian_laplace,
    "LG": lambda gap, b, s: gaussian_laplace(gap, s, b),
}
BUILDERS = {
    "G": lambda loc, scale: em.Mixture.gaussian(loc, std=scale),
    "L": lambda loc, scale: em.Mixture.laplace(loc, scale=scale),
    "U": lambda loc, scale: em.Mixture.uniform(loc - scale, loc + scale),
}


def numpy_jensen(parts):
    columns = [
        (kind, loc[start : start + COLUMNS], scale[start : start + COLUMNS])
        for kind, loc, scale in parts
        for start in range(0, len(loc), COLUMNS)
    ]
    rows = []
    for kind, loc, scale in parts:
        for start in range(0, len(loc), ROWS):
            x, s = loc[start : start + ROWS, None], scale[start : start + ROWS, None]
            logs = [FORMULAS[kind + other](np.abs(x - y), s, t) for other, y, t in columns]
            rows.append(logsumexp(np.hstack(logs), axis=1))
    return np.log(K) - np.concatenate(rows).mean()


def our_jensen(parts):
    return em.bounds(em.Mixture.combine([BUILDERS[kind](*rest) for kind, *rest in parts])).jensen


def our_bounds(weights, means, covs):
    b = em.bounds(em.Mixture.gaussian(means, cov=covs, weights=weights))
    _ = b.collision, b.approximation, b.max_entropy, b.lower, b.upper
    return b.kl, b.chernoff, b.jensen


def mixentropy_bounds(*case):
    kl, chernoff = (pairwise_dist_estimator.estimate(*case, dist=d) for d in ("kl", "chernoff"))
    return kl, chernoff, elk_estimator.estimate(*case)


def timed(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return answer, min(times)


def compare(name, ours, peer, peer_repeats):
    (answer, our_time), (expected, peer_time) = timed(ours, 10), timed(peer, peer_repeats)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=1e-9, err_msg=name)
    print(f"{name:32}{our_time * 1e3:9.1f} ms{peer_time * 1e3:9.1f} ms{peer_time / our_time:8.1f}x")


def main(seed=0):
    rng = np.random.default_rng(seed)
    print(f"{'job':32}{'ours':>12}{'peer':>12}{'ratio':>9}")
    for name, kinds in {"Gaussian": "G", "Laplace": "L", "box": "U", "hybrid": "GL"}.items():
        shape = (K // len(kinds), D)
        parts = [(kind, rng.normal(0, 0.4, shape), rng.uniform(0.7, 1.4, shape)) for kind in kinds]
        ours, peer = partial(our_jensen, parts), partial(numpy_jensen, parts)
        compare(f"Jensen, {name}, K = {K}", ours, peer, 2)
    roots = rng.standard_normal((100, 10, 10))
    covs = roots @ roots.mT / 10 + 0.2 * np.eye(10)
    case = rng.dirichlet(np.full(100, 5)), rng.standard_normal((100, 10)), covs
    compare("All bounds, case G", partial(our_bounds, *case), partial(mixentropy_bounds, *case), 5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
