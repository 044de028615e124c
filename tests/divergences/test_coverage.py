"""Error bars cover where a sample variance, or a quadrature rule, would be fooled."""

import numpy as np
import pytest
from divergence_oracle import HARD, G, build, covers, truths
from scipy import integrate, stats

import entromix as em

RUNS = 200


@pytest.mark.parametrize("case", HARD)
def test_hard_pairs(case):
    name, first, second = HARD[case]
    measure, p, q = getattr(em, name), build(first), build(second)
    truth = truths(first, second)[name]
    assert covers(measure(p, q), truth, 1e-7 * truth)
    copies = p.broadcast((RUNS,))  # each has draws of its own
    fixed = measure(copies, q, draws=128, rng=0)
    adaptive = measure(copies, q, method="sampling", tol=2 * np.median(fixed.error), rng=1)
    for found in (fixed, adaptive):
        # With 99% coverage, 7 or more misses in 200 have a chance below 0.5%.
        assert np.count_nonzero(np.abs(found.value - truth) > found.error) < 7


def test_tv_wherever_the_densities_cross():
    centre, gap = np.random.default_rng(0).uniform(0.01, 4, (2, RUNS, 1))
    p, q = (em.smooth(x, 1.0, univariate=True) for x in (centre, centre + gap))
    for tol in (1e-3, 1e-9):
        found = em.tv(p, q, tol=tol)
        assert (np.abs(found.value - (2 * stats.norm.cdf(gap[:, 0] / 2) - 1)) <= found.error).all()


@pytest.mark.parametrize("distance", [30, 300, 3000])
def test_kl_on_the_ridge_between_distant_modes(distance):
    def bend(t):
        return 2 * stats.norm.pdf(t / distance) * np.log1p(np.exp(-2 * t)) / distance

    # ln cosh(y) = |y| − ln 2 + ln(1 + exp(−2|y|))
    log_cosh = distance * np.sqrt(2 / np.pi) - np.log(2) + integrate.quad(bend, 0, 30)[0]
    q = build([(G, -distance, 1, 1), (G, distance, 1, 1)])
    assert covers(em.kl(build([(G, 0, 1, 1)]), q), distance**2 / 2 - log_cosh)
