import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, linalg, special, stats
from transport_cases import (
    FAMILIES,
    build,
    dilation,
    mean_norm,
    on_line,
    parameters,
    product,
    rotated,
)

import entromix as em
from entromix._measures.transport import radial

ORDERS = pytest.mark.parametrize("order", [1, 2])


@pytest.fixture
def no_radial_bounds(monkeypatch):
    """They settle a dilation at once, and so would hide the other methods."""
    monkeypatch.setattr(radial, "is_affordable", lambda law: False)


def check(found, truth, rtol, slack=1e-12):
    assert abs(found.value - truth) <= found.error + slack * truth
    assert found.error <= rtol * truth
    assert found.lower * (1 - slack) <= truth <= found.upper * (1 + slack)


def every_family(d, shift=0.0, factor=1.0):
    rng = np.random.default_rng(d)
    centre, scale = factor * rng.normal(size=(5, 2, d)) + shift, factor * rng.uniform(1, 2, (2, d))
    roots = factor * rng.normal(size=(2, d, 2 * d))
    parts = [build(family, [1, 2], c, scale) for family, c in zip(FAMILIES, centre, strict=False)]
    parts += [
        em.Mixture.gaussian(centre[3], cov=roots @ roots.mT),
        em.Mixture.balls(centre[4], factor),
    ]
    if d <= 3:
        A = np.vstack([-np.eye(d), np.ones(d)])
        parts.append(em.Mixture.polytopes([A], [factor + A @ np.broadcast_to(shift, d)]))
    return em.Mixture.combine(parts)


@ORDERS
@pytest.mark.parametrize("d", [2, 3, 40])
def test_a_translates_bounds_close(d, order):
    shift = np.linspace(-1, 2, d)
    check(em.wasserstein(every_family(d), every_family(d, shift), order), linalg.norm(shift), 1e-8)


def test_a_shuffled_translate_of_a_large_sample():
    rng = np.random.default_rng(0)
    a = rng.integers(9, size=(3000, 3))
    check(em.wasserstein(em.smooth(a, 0.5), em.smooth(rng.permutation(a) + 2, 0.5)), 12**0.5, 1e-8)


@pytest.mark.parametrize("d", [2, 3, 12])
def test_w2_of_a_dilation(d):
    p = every_family(d)
    size = np.sqrt((p.sample(100_000, rng=0) ** 2).sum(axis=1).mean())
    found = em.wasserstein(p, every_family(d, factor=1.5), 2)
    assert found.value == pytest.approx(size / 2, rel=1e-2)
    assert found.upper - found.lower < 1e-8


@given(
    st.integers(0, 999),
    st.sampled_from(FAMILIES),
    st.sampled_from([2, 3, 9]),
    st.sampled_from([0.5, 1.01, 2, 100]),
)
def test_w1_bounds_close_for_a_dilation_about_any_point(seed, family, d, factor):
    rng = np.random.default_rng(seed)
    weights, centre, scale = parameters(rng, 4, d)
    scale, point = scale * [[3], [1], [0.1], [0.01]], rng.normal(size=d)
    p = build(family, weights, centre + point, scale)
    q = build(family, weights[::-1], factor * centre[::-1] + point, factor * scale[::-1])
    truth = abs(factor - 1) * mean_norm(family, weights, centre, scale)
    check(em.wasserstein(p, q), truth, 1e-4, slack=1e-6)


def test_w1_of_dilated_correlated_gaussians():
    weights, centre, scale = parameters(np.random.default_rng(0), 3, 5)
    rotation = stats.ortho_group.rvs(5, random_state=0)
    p, q = (rotated(weights, a * centre, a * scale, rotation) for a in (1, 1.3))
    truth = 0.3 * mean_norm("gaussian", weights, centre, scale)
    check(em.wasserstein(p, q), truth, 1e-5, slack=1e-7)


@pytest.mark.usefixtures("no_radial_bounds")
@pytest.mark.parametrize(
    ("d", "family", "factor"),
    [
        (2, "uniform", 1.02),
        (3, "gaussian", 2),
        (3, "laplace", 1.02),
        (3, "laplace", 100),
        (3, "uniform", 0.7),
    ],
)
def test_w1_on_a_lattice(d, family, factor):
    p, q, truth = dilation(np.random.default_rng(d), family, d, factor)
    check(em.wasserstein(p, q, rtol=1e-2), truth, 1e-2)


def test_w2_of_a_product_of_thousands_of_coordinates():
    """Only the first coordinate is a mixture. The others add W2² between single components."""
    rng = np.random.default_rng(0)
    (m, n), (b, s) = rng.normal(size=(2, 3000)), rng.uniform(1, 2, (2, 3000))
    m[0] = n[0] = 0
    gap = np.outer([0, 3], np.arange(3000) == 0)
    p, q = build("laplace", [1, 1], m + gap, b), build("gaussian", [1, 3], n + gap, s)
    half = integrate.quad(lambda u: np.log(2 * u) * special.ndtri(u), 0, 0.5, epsabs=1e-13)[0]
    rest = ((m - n) ** 2 + 2 * b**2 + s**2 - 4 * half * b * s)[1:].sum()
    lines = build("laplace", [1, 1], [0, 3], b[0]), build("gaussian", [1, 3], [0, 3], s[0])
    truth = np.hypot(rest**0.5, em.wasserstein(*lines, 2).value)
    check(em.wasserstein(p, q, 2), truth, 1e-9, slack=1e-10)


@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from([1e-100, 1.0, 1e100]))
def test_gaussians_follow_the_bures_formula(seed, d, unit):
    rng = np.random.default_rng(seed)
    means, roots = rng.normal(size=(2, 1, d)), rng.normal(size=(2, d, d + 2))
    a, b = roots @ roots.mT
    squared = np.trace(a + b) - 2 * np.sqrt(linalg.eigvals(a @ b).real).sum()
    p, q = (
        em.Mixture.gaussian(unit * m, cov=unit**2 * c) for m, c in zip(means, (a, b), strict=True)
    )
    truth = unit * np.sqrt(squared + np.sum(np.diff(means, axis=0) ** 2))
    check(em.wasserstein(p, q, 2), truth, 1e-8, slack=1e-10)


def rotated_products(seed, d, change, offset=0.0):
    """A rotation hides that both laws are products, whose W2² is the sum over coordinates."""
    rng = np.random.default_rng(seed)
    first, other = ([parameters(rng, 2, 1) for _ in range(d)] for _ in range(2))
    second = [
        tuple(x + change * (y - x) for x, y in zip(*lines, strict=True))
        for lines in zip(first, other, strict=True)
    ]
    truth = linalg.norm(
        [on_line("gaussian", *lines, 2) for lines in zip(first, second, strict=True)]
    )
    rotation = stats.ortho_group.rvs(d, random_state=rng)
    pair = (rotated(w, c + offset, s, rotation) for w, c, s in map(product, (first, second)))
    return *pair, truth


@pytest.mark.parametrize(("d", "change", "offset"), [(2, 1, 1e8), (2, 0.02, 0), (3, 0.3, 0)])
def test_w2_on_a_lattice(d, change, offset):
    p, q, truth = rotated_products(d, d, change, offset)
    found = em.wasserstein(p, q, 2)
    assert found.method == "lattice"
    check(found, truth, 1e-3, slack=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_above_three_dimensions(seed):
    p, q, truth = rotated_products(seed, 4, 1)
    with pytest.warns(em.ConvergenceWarning, match="only the bounds"):
        found = em.wasserstein(p, q, 2)
    check(found, truth, 0.25)
    assert not found.converged
    assert found.error == pytest.approx((found.upper - found.lower) / 2)


@pytest.mark.usefixtures("no_radial_bounds")
@pytest.mark.parametrize("family", FAMILIES)
def test_w1_bounds_hold_above_three_dimensions(family):
    p, q, truth = dilation(np.random.default_rng(0), family, 6, 1.5)
    check(em.wasserstein(p, q, method="approx"), truth, 0.3)


@ORDERS
def test_a_ball_against_a_gaussian(order):
    """Between isotropic laws the optimal map is radial."""
    gap = integrate.quad(lambda u: abs(u**0.5 - np.sqrt(-np.log1p(-u) / 2)) ** order, 0, 1)[0]
    ball, gaussian = em.Mixture.balls([[0, 0]], 1), em.smooth([[0, 0]], 0.5)
    check(em.wasserstein(ball, gaussian, order, rtol=2e-2), gap ** (1 / order), 2e-2)


def test_slightly_dilated_sets():
    small, large = (em.Mixture.balls([[0, 0]], radius) for radius in (1, 1.01))
    check(em.wasserstein(small, large, rtol=1e-2), 0.01 * 2 / 3, 1e-2)
    A = np.array([[3, 4], [-3, -4], [4, -3], [-4, 3]]) / 5
    small, large = (em.Mixture.polytopes([A], [np.full(4, side)]) for side in (1, 1.01))
    check(em.wasserstein(small, large, rtol=1e-2), 0.01 * (2**0.5 + np.arcsinh(1)) / 3, 1e-2)


@pytest.mark.usefixtures("no_radial_bounds")
def test_thin_correlated_gaussians():
    """Nearly a line: W1 is that of the standard deviations along it."""
    cov = np.array([[1, 1 - 1e-8], [1 - 1e-8, 1]]) / 2
    p, q = (em.Mixture.gaussian([[0, 0]], cov=a * cov) for a in (1, 4))
    check(em.wasserstein(p, q, rtol=0.1), np.sqrt(2 / np.pi), 0.1, slack=1e-6)


def test_ten_thousand_smoothed_points_in_a_plane():
    rng = np.random.default_rng(0)
    lines = [
        [(np.full(100, 0.01), x, np.full((100, 1), 0.5)) for x in xs]
        for xs in rng.normal(size=(2, 2, 100, 1))
    ]
    truth = linalg.norm([on_line("gaussian", *pair, 2, 4001) for pair in zip(*lines, strict=True)])
    embedding = stats.ortho_group.rvs(6, random_state=rng)[:2]
    p, q = (em.smooth(product(axes)[1] @ embedding, 0.5) for axes in lines)
    check(em.wasserstein(p, q, 2, rtol=5e-3), truth, 5e-3, slack=5e-4)


def test_noisy_clouds_are_never_the_answer():
    """Two draws of 2,000 points from this law lie far apart, yet its distance from itself is 0."""
    points = np.random.default_rng(0).normal(size=(2000, 10))
    p = em.smooth(points, 0.5)
    for same in (p, em.smooth(np.vstack([points[::-1], points]), 0.5)):
        found = em.wasserstein(p, same, 2)
        assert (found.value, found.error, found.upper, found.converged) == (0, 0, 0, True)
    check(em.wasserstein(p, em.smooth(points + 1e-3, 0.5), 2), 1e-3 * 10**0.5, 1e-6)
