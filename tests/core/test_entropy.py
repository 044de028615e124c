import numpy as np
import pytest
from cases import entropy_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from truths import UNIT_GAUSSIAN, cube, gaussian_line_entropy, line_entropy

import entromix as em

M = em.Mixture


def assert_right(estimate, truth, tol=1e-3, slack=1e-11):
    assert estimate.converged is True
    assert estimate.error <= tol
    assert abs(estimate.value - truth) <= estimate.error + slack
    assert estimate.lower - slack <= truth <= estimate.upper + slack


@pytest.mark.parametrize("case", entropy_cases)
def test_reference_cases(case):
    m, slack = M.from_dict(case["mixture"]), case["error"] + case.get("float64_slack", 0)
    assert_right(em.entropy(m, rng=0), case["entropy"], slack=slack)
    information = case["entropy"] - case["conditional_entropy"]
    assert_right(em.information(m, tol=0.01, method="sampling", rng=0), information, 0.01, slack)
    if m.dimension <= 2:
        assert_right(em.entropy(m, tol=1e-9), case["entropy"], 1e-9, slack)


@pytest.mark.parametrize(
    ("means", "std", "truth"),
    [
        ([0, 1000], 1, 2.112086),
        ([0, 50], 0.01, -2.493084),
        ([10000, 10001], 1, 1.530360),
        ([-0.5, 0.5], 1, 1.53036002),
        ([-1, 1], 1, 1.75576935),
        ([-1.5, 1.5], 1, 1.94571584),
        ([-2, 2], 1, 2.05165873),
        ([-3, 3], 1, 2.10823647),
    ],
)
def test_two_gaussians_near_and_far(means, std, truth):
    assert_right(em.entropy(M.gaussian(means, std=std)), truth, slack=5e-7)
    assert_right(em.entropy(M.gaussian(means, std=std), tol=1e-9), truth, 1e-9, slack=5e-7)


def test_modes_too_narrow_for_any_grid():
    gap = 2.0**-20
    m = M.gaussian([0, gap, 1e9, 1e9 + gap], std=gap / 2)
    assert_right(em.information(m, rng=0), np.log(2) + 1.75576935 - UNIT_GAUSSIAN, slack=1e-8)


def test_determinants_do_not_underflow():
    means = np.zeros((2, 512))
    means[1, 0] = 0.2
    truth = 1.75576935 + 511 * UNIT_GAUSSIAN + 512 * np.log(0.1)
    assert_right(em.entropy(M.gaussian(means, cov=0.01 * np.eye(512))), truth, slack=1e-8)


@pytest.mark.parametrize(("d", "sigma"), [(3, 0.6), (9, 1.0), (11, 0.4)])
def test_rotated_cube_with_repeated_rows(d, sigma):
    rotation = stats.ortho_group.rvs(d + 2, random_state=0)
    points = np.tile(cube(d) @ rotation[:d], (2, 1)) + 1e4
    truth = d * (gaussian_line_entropy([-1, 1], sigma) - UNIT_GAUSSIAN - np.log(sigma))
    assert_right(em.information(em.smooth(points, sigma), tol=3e-3, rng=0), truth, 3e-3)


def test_batch_entries_each_meet_the_tolerance():
    rng = np.random.default_rng(0)
    mean, std, weights = (
        3 * rng.normal(size=(2, 3, 4)),
        rng.uniform(0.1, 2, (2, 3, 4)),
        rng.random((2, 3, 4)),
    )
    weights[0, :, 0] = 0
    m = M.gaussian(mean, std=std, weights=weights, univariate=True)
    truth = [gaussian_line_entropy(mean[i], std[i], weights[i]) for i in np.ndindex(2, 3)]
    for method, tol in [("auto", 1e-8), ("sampling", 1e-3)]:
        h = em.entropy(m, tol=tol, method=method, rng=0)
        assert h.value.shape == h.converged.shape == (2, 3)
        assert (np.abs(h.value.ravel() - truth) <= h.error.ravel() + 1e-11).all()
        assert (h.error <= tol).all()


def test_units_and_relative_tolerance():
    m = em.smooth([-1, 1], 10**1.5)
    i = em.information(m, tol=0, rtol=1e-7, base=2)
    assert i.unit == "bit"
    assert_right(i, 0.000720987, 1e-7 * 0.000721, slack=5e-10)


def test_the_papers_methods():
    m = M.gaussian([0, 2], std=1)
    closed = em.entropy(m, method="approx")
    assert closed.value == pytest.approx(1.798824, abs=1e-6)
    assert abs(closed.value - 1.755769) <= closed.error
    plain = em.entropy(m, method="mc", draws=20_000, rng=0)
    assert plain.method == "monte carlo"
    assert abs(plain.value - 1.755769) <= plain.error < 0.02


def test_a_hopeless_tolerance_ends_with_a_warning():
    with pytest.warns(em.ConvergenceWarning, match="Raise tol") as caught:
        h = em.entropy(M.laplace(cube(3), scale=1), tol=1e-12, rng=0)
    assert caught[0].filename == __file__
    assert not h.converged
    assert abs(h.value - 3 * line_entropy([stats.laplace(-1), stats.laplace(1)], [1, 1])) <= h.error


LAWS = {
    "gaussian": (lambda a, s: M.gaussian([a], std=s), stats.norm),
    "laplace": (lambda a, s: M.laplace([a], scale=s), stats.laplace),
    "uniform": (lambda a, s: M.uniform([a], [a + s]), stats.uniform),
}
component = st.tuples(
    st.sampled_from(list(LAWS)), st.floats(-8, 8), st.floats(0.05, 5), st.floats(0.01, 1)
)


@given(st.lists(component, min_size=1, max_size=5), st.sampled_from([1e-2, 1e-4, 1e-8]))
def test_any_hybrid_on_a_line(components, tol):
    weights = [w for *_, w in components]
    m = M.combine([LAWS[family][0](a, s) for family, a, s, _ in components], weights)
    truth = line_entropy([LAWS[family][1](a, s) for family, a, s, _ in components], weights)
    assert_right(em.entropy(m, tol=tol), truth, tol, slack=1e-9)


@given(st.integers(0, 10**6))
def test_a_linear_map_adds_its_log_determinant(seed):
    rng = np.random.default_rng(seed)
    mean, std = 2 * rng.normal(size=(2, 2)), np.exp(rng.uniform(-2, 1, (2, 2)))
    truth = sum(map(gaussian_line_entropy, mean, std))
    i, j = np.divmod(np.arange(4), 2)
    matrix = rng.normal(size=(2, 2))
    factors = matrix * np.column_stack([std[0, i], std[1, j]])[:, None]
    m = M.gaussian(np.column_stack([mean[0, i], mean[1, j]]) @ matrix.T, cov=factors @ factors.mT)
    assert_right(em.entropy(m, tol=1e-6), truth + np.linalg.slogdet(matrix)[1], 1e-6, slack=1e-8)


def test_shared_covariance_with_one_very_distant_centre():
    cov = [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]]
    m = M.gaussian([[-1, 0, 0], [1, 0, 0], [0, 1e8, 0]], cov=cov, weights=[1, 1, 2])
    assert_right(em.information(m, rng=0), np.log(2) + (1.75576935 - UNIT_GAUSSIAN) / 2, slack=1e-8)


def test_identical_components_carry_exactly_nothing():
    i = em.information(M.laplace(np.zeros((3, 6)), scale=1), tol=0, rtol=0.01)
    assert (i.value, i.error, i.converged) == (0, 0, True)
