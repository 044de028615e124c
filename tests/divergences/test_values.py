"""Known values, and the laws that every divergence obeys."""

import math

import numpy as np
import pytest
from cases import divergence_cases
from divergence_oracle import B, G, L, build, covers, truths
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import entromix as em
from entromix import Mixture

DIVERGENCES = [em.kl, em.js, em.tv, em.chi2]


@pytest.mark.parametrize("case", divergence_cases)
def test_reference_cases(case):
    p, q = Mixture.from_dict(case["p"]), Mixture.from_dict(case["q"])
    for name in ("kl", "tv", "chi2"):
        if case[name] is not None:
            is_costly = name == "chi2" and p.dimension > 8
            found = getattr(em, name)(p, q, rng=0, **{"rtol": 0.01} if is_costly else {})
            assert found.converged
            assert covers(found, float(case[name]), case["error"]), name


@pytest.mark.parametrize("case", [c for c in divergence_cases if c.id.endswith("d1")])
def test_tight_tolerances_on_the_line(case):
    p, q = Mixture.from_dict(case["p"]), Mixture.from_dict(case["q"])
    for name in ("kl", "tv"):
        found = getattr(em, name)(p, q, tol=1e-8)
        assert found.error <= 1e-8
        assert covers(found, float(case[name]), case["error"])


def test_kl_of_reweighted_modes():
    p, q = (Mixture.gaussian([-1, 1], std=[0.1, 0.5], weights=w) for w in ([0.3, 0.7], [0.1, 0.9]))
    assert em.kl(p, q, tol=1e-6).value == pytest.approx(0.15321, abs=6e-6)


def test_a_lone_normal_is_one_component():
    normal, mixture = [(G, 0.5, 2.0, 1)], [(G, -1, 1, 1), (G, 2, 1.5, 1)]
    model = stats.norm(0.5, 2.0)
    assert covers(em.kl(model, build(mixture)), truths(normal, mixture)["kl"], 1e-7)
    assert covers(em.kl(build(mixture), model), truths(mixture, normal)["kl"], 1e-7)


def test_two_correlated_gaussians_are_exact():
    rng = np.random.default_rng(0)
    roots, gap = rng.normal(size=(2, 6, 6)), rng.normal(size=6)
    first = roots[0] @ roots[0].T + np.eye(6)
    second = first + roots[1] @ roots[1].T
    p, q = Mixture.gaussian([gap], cov=first), Mixture.gaussian([0 * gap], cov=second)
    ratio, wide = np.linalg.solve(second, first), 2 * second - first
    kl = (
        np.trace(ratio) + gap @ np.linalg.solve(second, gap) - 6 - np.linalg.slogdet(ratio)[1]
    ) / 2
    chi2 = np.exp(gap @ np.linalg.solve(wide, gap)) * np.linalg.det(second)
    chi2 = chi2 / np.sqrt(np.linalg.det(first) * np.linalg.det(wide)) - 1
    for found, truth in ((em.kl(p, q), kl), (em.chi2(p, q), chi2)):
        assert found.method == "exact"
        assert covers(found, truth)
    assert covers(em.chi2(p, q, method="sampling", rtol=0.02, rng=0), chi2)


@pytest.mark.parametrize("measure", DIVERGENCES)
@pytest.mark.parametrize("method", ["auto", "sampling", "approx"])
def test_equal_distributions_give_exactly_zero(measure, method):
    x = np.random.default_rng(0).normal(size=(3, 4))
    boxes = Mixture.uniform(x, x + 1)
    p = Mixture.combine([Mixture.gaussian(x, std=0.7, weights=[3, 5, 2]), boxes])
    split = Mixture.gaussian(x[[2, 0, 1, 0, 1]], cov=0.7**2 * np.eye(4), weights=[2, 1, 5, 2, 0])
    for q in (p, Mixture.from_dict(p.to_dict()), Mixture.combine([boxes, split])):
        found = measure(p, q, method=method)
        assert (found.value, found.error, found.lower, found.upper) == (0, 0, 0, 0)


@pytest.mark.parametrize("rotated", [False, True])
def test_directions_in_which_all_agree_are_dropped(rotated):
    first, second = [(G, 0, 1, 1), (G, 2, 0.5, 1)], [(G, -1, 2, 1), (G, 1, 1, 3)]
    rng, d = np.random.default_rng(1), 40
    turn = np.linalg.qr(rng.normal(size=(d, d)))[0] if rotated else np.eye(d)
    rest, stds = rng.normal(size=d - 1), rng.uniform(0.5, 2, d - 1)

    def padded(parts):
        mean = np.array([[c, *rest] for _, c, _, _ in parts]) @ turn.T
        cov = [turn * np.array([s, *stds]) ** 2 @ turn.T for _, _, s, _ in parts]
        return Mixture.gaussian(mean, cov=cov, weights=[w for *_, w in parts])

    expected = truths(first, second)
    expected["cross_entropy"] += stats.norm(scale=stds).entropy().sum()
    for name, truth in expected.items():
        found = getattr(em, name)(padded(first), padded(second))
        assert found.method == "quadrature"
        assert covers(found, truth, 1e-6), name


def test_smoothed_samples_of_ten_thousand_points():
    # A flat cloud against itself, lifted out of its plane by 0.3 σ.
    a = np.zeros((10_000, 3))
    a[:, :2] = np.random.default_rng(0).normal(size=(10_000, 2))
    p, q = em.smooth(a, 0.5), em.smooth(a + np.array([0, 0, 0.15]), 0.5)
    assert covers(em.kl(p, q, tol=5e-3, rng=0), 0.3**2 / 2)
    assert covers(em.tv(p, q, tol=5e-3, rng=0), 2 * stats.norm.cdf(0.15) - 1)


def test_one_outlier_among_many_points_is_not_missed():
    a = np.random.default_rng(0).normal(size=(3000, 3))
    far = np.array([[200.0, 0, 0]])
    p, q = em.smooth(np.vstack([a, far]), 1.0), em.smooth(a, 1.0)
    x = em.smooth(far, 1.0).sample(2000, rng=0)
    x = np.vstack([x, 2 * far - x])
    truth = np.mean(p.log_prob(x) - q.log_prob(x)) / 3001 + 3000 / 3001 * math.log(3000 / 3001)
    assert truth > 6
    for seed in range(3):
        assert covers(em.kl(p, q, tol=0.05, rng=seed), truth, 1e-4)


components = st.tuples(
    st.sampled_from([G, L, B]), st.floats(-4, 4), st.floats(0.3, 2), st.floats(0.01, 1)
)
mixtures = st.lists(components, min_size=1, max_size=3)


@settings(max_examples=15)
@given(mixtures, mixtures)
def test_any_families_on_the_line(first, second):
    second = [*second, (L, 0, 3, 0.1)]  # heavy enough to keep every divergence finite
    p, q = build(first), build(second)
    for name, truth in truths(first, second).items():
        for method in ("auto", "approx"):
            found = getattr(em, name)(p, q, method=method)
            assert covers(found, truth, 1e-6 * (1 + truth)), (name, method)


def test_approx_is_the_variational_kl():
    a, b, weights = np.array([0.0, 2.0]), np.array([1.0, 4.0, 5.0]), np.array([0.25, 0.75])
    p, q = Mixture.gaussian(a, std=1, weights=weights), Mixture.gaussian(b, std=1)
    own = np.exp(-((a[:, None] - a) ** 2) / 2) @ weights
    other = np.exp(-((a[:, None] - b) ** 2) / 2).mean(axis=1)
    assert em.kl(p, q, method="approx").value == pytest.approx(weights @ np.log(own / other))


def test_cross_entropy_with_itself_is_the_entropy():
    p = Mixture.gaussian([-1, 1], std=1)
    assert covers(em.cross_entropy(p, p, tol=1e-7), 1.75576935, 1e-8)


def test_chi2_is_relative_by_default():
    p, q = em.smooth([0, 0.001], 1.0), em.smooth([0, 0.002], 1.0)
    small = em.chi2(p, q)
    assert small.value == pytest.approx(0.0005**2, rel=2e-3)
    large = em.chi2(em.smooth([10], 1.0), em.smooth([0, -50], 1.0))
    assert large.converged
    assert covers(large, 2 * math.exp(100))
