"""The closed forms against blocked NumPy and mixentropy."""

import sys
from functools import partial

import numpy as np
from common import case_g, report, timed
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


def compare(job, ours, peer, peer_repeats):
    (seconds, answer), (peer_seconds, expected) = timed(ours, 10), timed(peer, peer_repeats)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=1e-9, err_msg=job)
    report(job, seconds, peer_seconds, target=10, call=ours)


def main(seed=0):
    rng = np.random.default_rng(seed)
    for name, kinds in {"Gaussian": "G", "Laplace": "L", "box": "U", "hybrid": "GL"}.items():
        shape = (K // len(kinds), D)
        parts = [(kind, rng.normal(0, 0.4, shape), rng.uniform(0.7, 1.4, shape)) for kind in kinds]
        ours, peer = partial(our_jensen, parts), partial(numpy_jensen, parts)
        compare(f"Jensen, {name}, K = {K:,}", ours, peer, 1)
    case = case_g(rng)
    compare("All bounds, case G", partial(our_bounds, *case), partial(mixentropy_bounds, *case), 5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
