import json

import numpy as np
import pytest
from cases import entropy_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import entromix as em

Mixture = em.Mixture
TRIANGLE = [[-1, 0], [0, -1], [1, 1]], [0, 0, 2]


def every_family():
    return Mixture.combine(
        [
            Mixture.gaussian([[0, 0]], cov=[[2, 1], [1, 1]]),
            Mixture.uniform([[0, 1]], [[2, 5]]),
            Mixture.gaussian([[3, 0]], std=[1, 2]),
            Mixture.laplace([[-1, 1]], scale=[0.5, 1]),
            Mixture.uniform([[-2, -2]], [[-1, 0]]),
            Mixture.balls([[1, -1]], 2),
            Mixture.polytopes([TRIANGLE[0]], [TRIANGLE[1]]),
        ],
        weights=np.arange(1, 8),
    )


@pytest.mark.parametrize("n", [20, 200_000])
def test_density_of_every_family(n):
    x = np.random.default_rng(0).normal(size=(n, 2)) * 2
    parts = [
        stats.multivariate_normal([0, 0], [[2, 1], [1, 1]]).pdf(x),
        stats.uniform([0, 1], [2, 4]).pdf(x).prod(1),
        stats.norm([3, 0], [1, 2]).pdf(x).prod(1),
        stats.laplace([-1, 1], [0.5, 1]).pdf(x).prod(1),
        stats.uniform([-2, -2], [1, 2]).pdf(x).prod(1),
        (np.hypot(*(x - [1, -1]).T) <= 2) / (4 * np.pi),
        ((x >= 0).all(1) & (x.sum(1) <= 2)) / 2,
    ]
    expected = np.log(np.arange(1, 8) / 28 @ parts)
    np.testing.assert_allclose(every_family().log_prob(x), expected, atol=1e-10)


def test_draws_have_the_mean_and_covariance_of_every_family():
    means = np.array([[0, 0], [1, 3], [3, 0], [-1, 1], [-1.5, -1], [1, -1], [2 / 3, 2 / 3]])
    covs = [[[2, 1], [1, 1]], np.diag([4, 16]) / 12, np.diag([1, 4]), np.diag([0.5, 2])]
    covs += [np.diag([1, 4]) / 12, np.eye(2), np.array([[2, -1], [-1, 2]]) / 9]
    weights = np.arange(1, 8) / 28
    cov = np.tensordot(weights, covs, 1) + np.cov(means.T, aweights=weights, bias=True)
    x = every_family().sample(200_000, rng=0)
    np.testing.assert_allclose(x.mean(0), weights @ means, atol=0.015)
    np.testing.assert_allclose(np.cov(x.T), cov, atol=0.04)


def test_file_format_keeps_components_in_order():
    spelled = json.loads(json.dumps(every_family().to_dict()))
    families = [c["family"] for c in spelled["components"]]
    assert families == ["gaussian", "uniform", "gaussian", "laplace", "uniform", "ball", "polytope"]
    assert spelled["version"] == 1
    assert spelled["components"][5] == {"family": "ball", "center": [1, -1], "radius": 2}
    again = Mixture.from_dict(spelled)
    assert again.to_dict()["components"] == spelled["components"]
    np.testing.assert_allclose(again.weights, np.arange(1, 8) / 28, rtol=1e-15)


@pytest.mark.parametrize("case", entropy_cases)
def test_reference_files_come_back_unchanged(case):
    spelled = Mixture.from_dict(case["mixture"]).to_dict()
    assert spelled["components"] == case["mixture"]["components"]


@pytest.mark.parametrize(
    ("mean", "std", "univariate", "expected"),
    [
        ([0, 1, 2], [1, 2, 3], False, [[1], [2], [3]]),
        ([0, 1], [[1], [2]], False, [[1], [2]]),
        (np.zeros((3, 2)), [1, 2, 3], False, [[1, 1], [2, 2], [3, 3]]),
        (np.zeros((3, 2)), [1, 2], False, [[1, 2]] * 3),
        (np.zeros((2, 2)), [[1], [2]], False, [[1, 1], [2, 2]]),
        (np.zeros((2, 2)), [[1, 2]], False, [[1, 2], [1, 2]]),
        (np.zeros((2, 3)), [[1], [2]], True, [[[1]] * 3, [[2]] * 3]),
        (np.zeros((2, 3)), [1, 2, 3], True, [[[1], [2], [3]]] * 2),
    ],
)
def test_scales_broadcast_against_means(mean, std, univariate, expected):
    m = Mixture.gaussian(mean, std=std, univariate=univariate)
    np.testing.assert_array_equal(m.stacks[0].unshared().scale, expected)


@given(st.integers(0, 1000), st.sampled_from([3, 3000]))
def test_a_batch_is_its_mixtures_side_by_side(seed, n):
    rng = np.random.default_rng(seed)
    mean, std, logits = (
        rng.normal(size=(2, 3, 40, 2)),
        rng.uniform(1, 2, (3, 40, 2)),
        rng.normal(size=40),
    )
    x = rng.normal(size=(n, 2))
    m = Mixture.gaussian(mean, std=std, logits=logits)
    scores = stats.norm(mean[1, 2], std[2]).logpdf(x[:, None]).sum(-1) + special.log_softmax(logits)
    assert m.log_prob(x).shape == (2, 3, n)
    np.testing.assert_allclose(m.log_prob(x)[1, 2], special.logsumexp(scores, axis=1), atol=1e-10)


def test_batched_draws_follow_their_own_weights():
    m = Mixture.gaussian([[0, 100], [0, 100]], std=1, weights=[[1, 0], [1, 3]], univariate=True)
    share = (m.sample(20_000, rng=0)[..., 0] > 50).mean(axis=1)
    assert share[0] == 0
    assert share[1] == pytest.approx(0.75, abs=0.015)


@pytest.mark.parametrize("n", [1, 100_000])
def test_box_edges_are_inside(n):
    m = Mixture.uniform(np.arange(20) + 0.1, np.arange(20) + 0.7)
    values = m.log_prob(np.tile([3 + 0.1, 3 + 0.7, 3.71], n))
    np.testing.assert_allclose(values[-3:], [-np.log(12), -np.log(12), -np.inf])


def test_float32_points_give_float32_densities():
    rng = np.random.default_rng(0)
    centres, x = (1000 + rng.normal(size=(n, 4)).astype(np.float32) for n in (500, 4000))
    found = em.smooth(centres, 0.5).log_prob(x)
    scores = stats.norm(centres.astype(float), 0.5).logpdf(x[:50, None]).sum(-1)
    assert found.dtype == np.float32
    np.testing.assert_allclose(
        found[:50], special.logsumexp(scores, axis=1) - np.log(500), atol=1e-4
    )


def test_integers_do_not_wrap_and_arguments_are_copied():
    points = np.array([0, 200], np.uint8)
    floats = points.astype(float)
    models = em.smooth(points, 50), em.smooth(floats, 50)
    floats[:] = 7
    for m in models:
        assert m.log_prob(100) == pytest.approx(stats.norm.logpdf(100, 0, 50))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_rounded_weights_are_accepted(dtype):
    m = Mixture.gaussian([0, 1, 2], std=1, weights=np.full(3, 1 / 3, dtype))
    np.testing.assert_allclose(m.weights, 1 / 3, rtol=1e-15)


@pytest.mark.parametrize(
    ("noise", "law"),
    [("laplace", stats.laplace(0, 2**0.5)), ("uniform", stats.uniform(-(12**0.5), 48**0.5))],
)
def test_sigma_is_a_standard_deviation_for_any_noise(noise, law):
    assert law.std() == pytest.approx(2)
    assert em.entropy(em.smooth([5.0], 2, noise=noise)).value == pytest.approx(law.entropy())


def test_a_point_too_distant_to_square_has_density_zero():
    x = np.zeros((5000, 2), np.float32)
    x[0] = 3e38
    values = em.smooth(np.random.default_rng(0).normal(size=(500, 2)), 0.5).log_prob(x)
    assert values[0] == -np.inf
    assert np.isfinite(values[1:]).all()


@pytest.mark.parametrize("tracked", [False, True])
def test_many_tensor_points(tracked):
    import torch

    rng = np.random.default_rng(0)
    centres, x = (torch.tensor(rng.normal(size=(n, 3)), dtype=torch.float32) for n in (500, 4000))
    found = em.smooth(centres.requires_grad_(tracked), 0.5).log_prob(x)
    scores = torch.distributions.Normal(centres, 0.5).log_prob(x[:50, None]).sum(-1)
    assert (found.dtype, found.requires_grad) == (torch.float32, tracked)
    assert torch.allclose(found[:50], scores.logsumexp(1) - np.log(500), atol=1e-4)
