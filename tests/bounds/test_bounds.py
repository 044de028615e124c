"""The fields of `bounds`: reference values, their order, batches, and both code paths."""

import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from cases import entropy_cases
from hypothesis import given
from hypothesis import strategies as st

import entromix as em
from entromix._measures.bounds import bounds, information_interval
from entromix._measures.overlaps import confusion, log_overlap

FIELDS = ["collision", "jensen", "approximation", "chernoff", "kl", "max_entropy", "lower", "upper"]


def build(kind, loc, scale, weights=None):
    """Diagonal Gaussian, Correlated, Shared, Isotropic, Laplace, Uniform or Ball components."""
    d = loc.shape[-1]
    if kind in "CS":
        cov = (np.eye(d) + 0.4) * scale[..., None] * scale[..., None, :]
        return em.Mixture.gaussian(
            loc, cov=cov if kind == "C" else np.eye(d) + 0.4, weights=weights
        )
    if kind in "GI":
        return em.Mixture.gaussian(loc, std=scale if kind == "G" else 0.8, weights=weights)
    if kind == "L":
        return em.Mixture.laplace(loc, scale=scale, weights=weights)
    if kind == "B":
        return em.Mixture.balls(loc, 2 * scale[..., 0], weights=weights)
    return em.Mixture.uniform(loc - scale, loc + scale, weights=weights)


def hybrid(kinds, shape, seed=0, spread=0.7, entry=...):
    rng = np.random.default_rng(seed)
    parts = []
    for kind in kinds:
        arrays = rng.normal(0, spread, shape), rng.lognormal(0, 0.5, shape), rng.random(shape[:-1])
        parts.append(build(kind, *(a[entry] for a in arrays)))
    return parts[0] if len(parts) == 1 else em.Mixture.combine(parts)


def fields(m):
    b = bounds(m)
    return np.array([getattr(b, name) for name in FIELDS])


@pytest.mark.parametrize("case", entropy_cases)
def test_reference_cases(case):
    m = em.Mixture.from_dict(case["mixture"])
    b, slack = bounds(m), min(case.get("float64_slack", 1e-9), 1e-6)
    assert b.conditional == pytest.approx(case["conditional_entropy"], abs=slack, rel=0)
    assert b.label == pytest.approx(case["label_entropy"], abs=1e-12)
    assert b.jensen == pytest.approx(case["jensen"], abs=slack, rel=0)
    assert b.approximation == pytest.approx(case["approximation"], abs=slack, rel=0)
    assert b.lower - case["error"] <= case["entropy"] <= b.upper + case["error"]
    information = case["entropy"] - case["conditional_entropy"]
    for cycles in (0, math.inf):
        (lower,), (upper,) = information_interval(m.flat(), cycles)
        assert lower - case["error"] <= information <= upper + case["error"]
    assert (lower, upper) == pytest.approx(
        (b.lower - b.conditional, b.upper - b.conditional), abs=1e-10
    )


def test_two_gaussians():
    b = bounds(em.Mixture.gaussian([0, 2], std=1))
    found = b.conditional, b.chernoff, b.jensen, b.max_entropy, b.approximation, b.kl
    assert found == pytest.approx(
        (1.418939, 1.638009, 1.645398, 1.765512, 1.798824, 1.985158), abs=1e-6
    )
    assert (b.lower, b.upper, b.bounded_approximation) == pytest.approx(
        (b.jensen, *[b.max_entropy] * 2)
    )
    assert b.offset == pytest.approx((1 - math.log(2)) / 2)
    assert b.information == pytest.approx(-math.log((1 + math.exp(-1)) / 2))
    assert (type(b.lower), b.estimated, b.jensen_error) == (float, False, 0)


def test_base_and_alpha():
    b = bounds(em.Mixture.gaussian([0, 2], std=1), base=2, alpha=0.25)
    assert (b.unit, b.label) == ("bit", 1)
    assert b.chernoff - b.conditional == pytest.approx(-math.log2((1 + math.exp(-3 / 8)) / 2))


@given(
    st.sampled_from(["G", "L", "U", "C", "S", "B", "GL", "GU", "LU", "GLU", "CG"]),
    st.integers(1, 4),
    st.integers(1, 5),
    st.sampled_from([0, 0.3, 2, 50]),
    st.integers(0, 1000),
)
def test_the_bounds_are_ordered(kinds, k, d, spread, seed):
    m = hybrid(kinds, (k, d), seed, spread)
    b = bounds(m)
    for chain in (
        [b.collision, b.jensen, b.lower, b.bounded_approximation, b.upper, b.max_entropy],
        [b.conditional, b.chernoff, b.lower, b.upper, b.kl, b.conditional + b.label],
    ):
        assert (np.diff(chain) > -1e-9).all()
    surprisal = -m.log_prob(m.sample(1000, rng=seed))
    margin = 5 * surprisal.std() / math.sqrt(1000) + 0.01
    assert b.lower - margin <= surprisal.mean() <= b.upper + margin


@pytest.mark.parametrize("kinds", ["GLU", "CG", "S", "I"])
def test_compiled_matches_arrays(kinds, compile_all):
    m = hybrid(kinds, (2, 11, 10), spread=0.2)
    expected, matrix = fields(m), log_overlap(m)
    compile_all()
    np.testing.assert_allclose(fields(m), expected, atol=1e-11, rtol=0)
    np.testing.assert_allclose(log_overlap(m), matrix, atol=1e-11, rtol=0)


@pytest.mark.parametrize("unit", [1e-100, 1e-30, 1e30, 1e100])
def test_compiled_products_survive_any_unit(unit, compile_all):
    loc, scale = np.random.default_rng(0).uniform(1, 2, (2, 5, 9))
    expected = [bounds(build(kind, loc, scale)).jensen for kind in "GLU"]
    compile_all()
    found = [bounds(build(kind, loc * unit, scale * unit)).jensen for kind in "GLU"]
    assert np.array(found) - 9 * math.log(unit) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("kinds", ["G", "GU", "I"])
def test_tiled_sums_match_the_matrix(kinds):
    m = hybrid(kinds, (1100 // len(kinds), 3))
    expected = -m.weights @ np.log(np.exp(log_overlap(m)) @ m.weights)
    assert bounds(m).jensen == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("kinds", ["G", "I"])
def test_no_square_array_is_held(kinds):
    m = hybrid(kinds, (4000, 2))
    fields(hybrid(kinds, (1200, 2)))  # compile first
    tracemalloc.start()
    fields(m)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 2


@pytest.mark.parametrize("kinds", ["GLU", "CL", "S", "B"])
def test_a_batch_equals_its_members(kinds):
    whole = fields(hybrid(kinds, (2, 3, 2, 2)))
    assert whole.shape == (len(FIELDS), 2, 3)
    assert whole[:, 1, 2] == pytest.approx(fields(hybrid(kinds, (2, 3, 2, 2), entry=(1, 2))))


@pytest.mark.parametrize("kind", "GLUCB")
def test_zero_weights_change_nothing(kind):
    loc, scale = np.array([[0, 0], [1, 0.5], [1e6, 0]]), np.ones((3, 2))
    padded = fields(build(kind, loc, scale, [1, 2, 0]))
    assert padded == pytest.approx(fields(build(kind, loc[:2], scale[:2], [1, 2])))


def test_determinants_do_not_underflow():
    b = bounds(em.Mixture.gaussian(np.zeros((2, 512)), cov=0.01 * np.eye(512)))
    assert (b.lower, b.upper) == pytest.approx([256 * math.log(2 * math.pi * math.e * 0.01)] * 2)
    assert np.isfinite(fields(hybrid("C", (3, 400)))).all()


def test_nested_boxes():
    b = bounds(em.Mixture.uniform([-5, -0.5], [5, 0.5], weights=[0.1, 0.9]))
    assert b.lower <= -0.91 * math.log(0.91) - 0.09 * math.log(0.01) <= b.upper


@pytest.mark.parametrize("k", [2, 9])
def test_max_entropy_with_more_or_fewer_components_than_coordinates(k):
    loc, scale = np.random.default_rng(0).uniform(1, 3, (2, k, 4))
    cov = np.cov(loc.T, bias=True) + np.diag(2 * (scale**2).mean(axis=0))
    expected = np.linalg.slogdet(2 * math.pi * math.e * cov)[1] / 2
    assert bounds(build("L", loc, scale)).max_entropy == pytest.approx(expected)


def test_matrices_keep_the_given_order():
    components = [
        {"family": "uniform", "low": [0], "high": [2]},
        {"family": "laplace", "loc": [0], "scale": [1]},
        {"family": "uniform", "low": [1], "high": [5]},
    ]
    m = em.Mixture.from_dict({"weights": [1, 2, 3], "components": components})
    a, c = (1 - math.exp(-2)) / 4, (math.exp(-1) - math.exp(-5)) / 8
    z = np.array([[1 / 2, a, 1 / 8], [a, 1 / 4, c], [1 / 8, c, 1 / 4]])
    np.testing.assert_allclose(log_overlap(m), np.log(z))
    np.testing.assert_allclose(confusion(m), z * [1, 2, 3] / (z @ [1, 2, 3])[:, None])


def test_a_lone_component_of_no_weight_is_taken_for_itself():
    assert confusion(em.Mixture.uniform([0, 5], [1, 6], weights=[1, 0])).tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_bad_input():
    m = em.Mixture.gaussian([0, 1], std=1)
    for alpha in (0, 1, math.nan, "half"):
        with pytest.raises(ValueError, match="alpha"):
            bounds(m, alpha=alpha)
    with pytest.raises(ValueError, match="m must be"):
        bounds([1, 2])
    tiny = em.Mixture.gaussian([0, 1e-200], std=1e-200)
    with pytest.raises(ValueError, match="change the units"):
        bounds(tiny)
    assert information_interval(tiny.flat(), math.inf) == (0, pytest.approx(math.log(2)))


def test_small_jobs_import_nothing_heavy():
    script = """
import sys, entromix as em
from entromix._measures.bounds import bounds
M = em.Mixture
b = bounds(M.combine([M.gaussian(0, std=1), M.laplace(1, scale=1), M.uniform(0, 2)]))
b.lower, b.upper, b.approximation
sys.exit(bool({"numba", "scipy.special"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
