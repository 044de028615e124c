"""The pair formulas against published vectors and quadrature."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import entromix as em
from entromix._measures.overlaps import log_overlap
from entromix._pairs import affinity, expected_log, formulas, log_matrix

VECTORS = [
    ("GG", 1, 1, 2, -1.8236574894217),
    ("LL", 1, 1, 2, -1.9599629034769),
    ("LL", 3, 1, 1 + 1e-12, -2.9999999999994),
    ("LL", 1000, 1, 2, -501.09861228867),
    ("UU", 2, 1, 2, -2.0794415416798),
    ("UU", 1, 1, 2.0**-27, -math.log(4)),
    ("GL", 1, 1, 0.5, -1.4594794827125),
    ("GL", 1, 1, 0.001, -1.4189385332067),
    ("GL", 1000, 1, 1, -1000.1931471806),
    ("GU", 1, 1, 2, -1.5606538815729),
    ("GU", 40, 1, 1, -765.77630374494),
    ("GU", 3, 1, 1e-9, -5.4189385332047),
    ("LU", 1, 1, 2, -1.6205408914777),
    ("LU", 1000, 1, 1, -1000.5317078190),
]


def one(kind, centre, scale):
    if kind == "U":
        return em.Mixture.uniform(centre - scale, centre + scale)
    if kind == "G":
        return em.Mixture.gaussian(centre, std=scale)
    return em.Mixture.laplace(centre, scale=scale)


def law(kind, centre, scale):
    if kind == "U":
        return stats.uniform(centre - scale, 2 * scale)
    return (stats.norm if kind == "G" else stats.laplace)(centre, scale)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("pair", "gap", "first", "second", "expected"), VECTORS)
def test_overlap_vectors(pair, gap, first, second, expected, compiled, compile_all):
    if compiled:
        compile_all()
    m = em.Mixture.combine([one(pair[0], gap, first), one(pair[1], 0, second)])
    assert log_overlap(m)[0, 1] == pytest.approx(expected, rel=1e-13)


def test_scaled_tail_has_fifteen_digits():
    x = np.concatenate([np.linspace(0, 40, 81), np.logspace(2, 9, 8)])
    with mpmath.workdps(50):
        expected = [float(mpmath.ncdf(-v) * mpmath.exp(v * v / 2)) for v in map(mpmath.mpf, x)]
    np.testing.assert_allclose(formulas.scaled_tail(x), expected, rtol=4e-15)


@pytest.mark.parametrize("gap", [0, 0.01, 0.9, 3, 30])
def test_gaussian_mass_in_boxes_of_every_width(gap):
    for half in np.logspace(-6, 2, 33):
        found = log_overlap(em.Mixture.combine([one("G", gap, 1), one("U", 0, half)]))[0, 1]
        with mpmath.workdps(50):
            a = mpmath.mpf(half)
            expected = float(mpmath.log((mpmath.ncdf(a - gap) - mpmath.ncdf(-a - gap)) / (2 * a)))
        assert found == pytest.approx(expected, rel=5e-13)


@pytest.mark.parametrize("pair", ["".join(p) for p in product("GLU", repeat=2)])
def test_chernoff_and_cross_entropy_match_quadrature(pair):
    ends = (pair[0], 0.3, 0.6), (pair[1], -0.2, 1.4)
    f, g = (law(*end) for end in ends)
    rows, columns = (one(*end).flat().stacks for end in ends)
    edges = np.array([-60, -8, -1.6, -0.3, -0.2, 0.3, 0.9, 1.2, 8, 60])

    def total(function):
        return integrate.tanhsinh(function, edges[:-1], edges[1:], atol=1e-14).integral.sum()

    power = total(lambda x: f.pdf(x) ** 0.3 * g.pdf(x) ** 0.7)
    found = log_matrix(lambda a, b: affinity(a, b, 0.3), rows, columns).item()
    assert found == pytest.approx(math.log(power), abs=1e-10)
    if pair in ("GU", "LU"):
        expected = -math.inf
    else:
        expected = total(lambda x: f.pdf(x) * np.where(f.pdf(x) > 0, g.logpdf(x), 0))
    assert log_matrix(expected_log, rows, columns).item() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("shared", [False, True])
def test_correlated_gaussians_match_scipy(shared):
    rng = np.random.default_rng(0)
    means, roots = rng.normal(size=(4, 3)), rng.normal(size=(4, 3, 5))
    covs = np.broadcast_to((roots @ roots.mT)[0], (4, 3, 3)) if shared else roots @ roots.mT
    m = em.Mixture.gaussian(means, cov=covs[0] if shared else covs)
    stacks = m.flat().stacks
    overlaps, logs = log_overlap(m), log_matrix(expected_log, stacks, stacks)[0]
    for i, j in product(range(4), repeat=2):
        joint = stats.multivariate_normal.logpdf(means[i], means[j], covs[i] + covs[j])
        at_mean = stats.multivariate_normal.logpdf(means[i], means[j], covs[j])
        assert overlaps[i, j] == pytest.approx(joint)
        assert logs[i, j] == pytest.approx(
            at_mean - np.trace(np.linalg.solve(covs[j], covs[i])) / 2
        )
