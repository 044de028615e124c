import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from torch import distributions as td

import entromix as em
from entromix._kernels import reference

M = em.Mixture
ROUTES = pytest.mark.parametrize(
    "keywords", [{}, {"method": "sampling"}, {"draws": 4096}], ids=["default", "sampling", "draws"]
)
H, SLOPE = 1.75576935, 0.4496  # of unit Gaussians at ±a, at a = 1


def leaf(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def pair(a):
    return M.gaussian(torch.stack([-a, a], dim=-1), std=1, univariate=True)


def gradient(estimate, *leaves):
    return torch.cat([g.flatten() for g in torch.autograd.grad(estimate.value.sum(), leaves)])


@ROUTES
@pytest.mark.parametrize("measure", [em.entropy, em.information])
def test_a_useful_gradient(measure, keywords):
    a = leaf(1.0)
    found = measure(pair(a), base=2, rng=0, **keywords)
    assert_allclose(gradient(found, a) * math.log(2), SLOPE, atol=5e-4)


@ROUTES
@pytest.mark.parametrize("piece", [M.uniform([0], [1]), M.polytopes([[[1], [-1]]], [[1, 0]])])
def test_beside_a_box(piece, keywords):
    m = leaf([1.5])
    h = em.entropy(M.combine([M.gaussian(m, std=1), piece]), rng=0, **keywords)
    assert_allclose(gradient(h, m), 0.187, atol=4e-3 if keywords else 5e-4)


@ROUTES
def test_at_a_zero_weight_the_gradient_is_the_one_sided_derivative(keywords):
    weights, loc = leaf([1.0, 0.0]), leaf([0.0, 1.0])
    m, other = M.gaussian(loc, std=[1, 0.5], weights=weights), M.gaussian([0.5], std=0.8)
    h = em.entropy(m, rng=0, **keywords)
    assert float(h) == pytest.approx(stats.norm.entropy(), abs=1e-9)
    # The cross-entropy of the second component less the entropy of the first.
    assert_allclose(gradient(h, weights, loc), [0, (1 + 0.25 - 1) / 2, 0, 0], atol=2e-3)
    m = M.gaussian(loc, std=[1, 0.5], weights=weights)
    p, first, second = stats.norm(0.5, 0.8).pdf, stats.norm.pdf, stats.norm(1, 0.5).pdf
    ratio = integrate.quad(lambda x: p(x) * second(x) / first(x), -9, 9)[0]
    found = gradient(em.kl(other, m, rng=0, **keywords), weights, loc)
    assert_allclose(found, [0, 1 - ratio, -0.5, 0], atol=2e-3)


@pytest.mark.parametrize("keywords", [{}, {"draws": 1024}, {"method": "approx"}])
def test_padding_changes_nothing(keywords):
    a, logits = leaf(1.0, torch.float32), leaf([0, 0, -math.inf], torch.float32)
    m = M.gaussian(torch.stack([-a, a, 1e4 * a]), std=[1, 1, 1e-3], logits=logits)
    padded, plain = (em.entropy(x, rng=0, **keywords) for x in (m, pair(a)))
    assert float(padded) == pytest.approx(float(plain), abs=1e-3)
    assert_allclose(gradient(padded, a, logits), [*gradient(plain, a), 0, 0, 0], atol=2e-3)


@pytest.mark.parametrize("draws", [None, 64])
@pytest.mark.parametrize("measure", ["entropy", "kl", "js"])
def test_a_zero_weight_outside_the_support(measure, draws):
    weights = leaf([1.0, 0.0])
    m = M.uniform([0, 5], [2, 6], weights=weights)
    found = getattr(em, measure)(*[m] * (1 if measure == "entropy" else 2), draws=draws, rng=0)
    assert float(found) == pytest.approx(math.log(2) * (measure == "entropy"), abs=1e-9)
    assert gradient(found, weights).isfinite().all()


@ROUTES
def test_a_lone_gaussian_on_either_side(keywords):
    mean, std = leaf(0.5), leaf(2.0)
    both = M.gaussian([-1, 1], std=1)
    found = em.kl(both, td.Normal(mean, std), rng=0, **keywords)
    expected = math.log(2 * math.pi * 4) / 2 + 2.25 / 8 - H
    assert abs(float(found) - expected) <= found.error + 1e-8
    assert_allclose(gradient(found, mean, std), [0.5 / 4, 1 / 2 - 2.25 / 8], atol=1e-3)
    p, q = td.Normal(mean, std), td.Normal(*torch.tensor([0.0, 1.5]).double())
    expected = torch.autograd.grad(td.kl_divergence(p, q), (mean, std))
    found = em.kl(p, M.gaussian([0, 0], std=1.5), rng=0, **keywords)
    assert_allclose(gradient(found, mean, std), expected, atol=2e-3)


@pytest.mark.parametrize("draws", [None, 8])
def test_one_component_has_a_closed_form_even_in_its_edges(draws):
    low, high = leaf(1.0), leaf(5.0)
    h, i = (f(td.Uniform(low, high), draws=draws) for f in (em.entropy, em.information))
    assert_allclose(gradient(h, low, high), [-0.25, 0.25])
    assert_allclose(gradient(i, low, high), [0, 0])


@ROUTES
def test_a_batch_keeps_its_entries_apart(keywords):
    a = leaf([[1.0, 0.0], [-1.0, 30.0]])
    h = em.entropy(pair(a), rng=0, **keywords)
    (h.value * torch.tensor([[1, 1], [2, 1]])).sum().backward()
    assert_allclose(a.grad, [[SLOPE, 0], [-2 * SLOPE, 0]], atol=2e-3)


def test_gradients_from_the_fewest_draws_are_unbiased():
    a = torch.full((20_000,), 1.0, requires_grad=True)
    assert gradient(em.entropy(pair(a), draws=4, rng=0), a).mean() == pytest.approx(SLOPE, abs=5e-3)
    m = M.combine([M.gaussian(1.5 * a[:, None, None], std=1), M.uniform([0], [1])])
    assert gradient(em.entropy(m, draws=4, rng=0), a).mean() == pytest.approx(1.5 * 0.187, abs=0.01)


@given(st.integers(0, 2**16), st.sampled_from([M.gaussian, M.laplace]))
def test_shifts_change_nothing_and_scalings_add_their_logarithm(seed, family):
    rng = np.random.default_rng(seed)
    loc, scale = leaf(3 * rng.normal(size=3)), leaf(np.exp(rng.normal(size=3)))
    m = family(loc, **{"std" if family == M.gaussian else "scale": scale}, weights=rng.random(3))
    em.entropy(m, tol=1e-8).value.backward()
    assert loc.grad.sum().item() == pytest.approx(0, abs=1e-7)
    assert (loc @ loc.grad + scale @ scale.grad).item() == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("measure", ["entropy", "cross_entropy", "kl"])
def test_approximations_differentiate_their_own_values(measure):
    def value(loc, std, logits):
        both = M.gaussian(loc, std=std, logits=logits), M.gaussian(2 * loc + 1, std=std)
        return getattr(em, measure)(
            *both[: 1 if measure == "entropy" else 2], method="approx"
        ).value

    assert torch.autograd.gradcheck(value, (leaf([0, 3]), leaf([1, 0.5]), leaf([0, 1])))


def test_the_error_covers_float32():
    with pytest.warns(em.ConvergenceWarning):
        h = em.entropy(pair(torch.tensor(1.0)), tol=1e-10)
    assert abs(float(h) - 1.755769353551) <= h.error < 1e-5
    assert not h.value.requires_grad


def test_float32_leaves_room_for_its_rounding():
    torch.manual_seed(0)
    m = M.gaussian(torch.randn(300, 3, 5) * 1e-20, std=torch.rand(300, 3, 5) * 1e-20 + 1e-20)
    assert em.entropy(m, tol=5e-3).converged.all()


def test_the_error_covers_a_float32_factorisation():
    torch.manual_seed(0)
    spread = torch.randn(200, 1, 6, 2)
    cov = spread @ spread.mT + 1e-3 * torch.eye(6)
    cov = (cov + cov.mT) / 2
    h = em.entropy(M.gaussian(torch.zeros(1, 6), cov=cov), tol=1)
    expected = (2 * math.pi * math.e * cov[:, 0].double()).logdet() / 2
    assert ((h.value - expected).abs() <= h.error).all()


@pytest.mark.parametrize("draws", [4, 16, 200])
@pytest.mark.parametrize("measure", ["entropy", "cross_entropy", "kl", "js"])
def test_errors_of_fixed_draws_cover(measure, draws):
    rng = np.random.default_rng(1)
    loc, std = rng.normal(size=(2, 3, 2)), np.exp(rng.normal(size=(2, 3, 2)) / 2)
    count, call = 1 if measure == "entropy" else 2, getattr(em, measure)
    truth = call(*(M.gaussian(loc[i], std=std[i]) for i in range(count)), tol=1e-6).value
    copies = torch.zeros(1000, 1, 1)
    given = (M.gaussian(copies + torch.tensor(loc[i]).float(), std=std[i]) for i in range(count))
    found = call(*given, draws=draws, rng=0)
    assert ((found.value - truth).abs() <= found.error).float().mean() >= 0.99
    assert found.value.std() > 0


@pytest.mark.parametrize("draws", [16, 512])
@pytest.mark.parametrize(
    ("measure", "mixtures"),
    [
        ("entropy", [M.gaussian([0] * 6, std=[1] + [0.003] * 5, weights=[100] + [1] * 5)]),
        ("kl", [M.laplace([0], scale=1), M.gaussian([0, 1], std=0.3)]),
        (
            "kl",
            [
                M.gaussian([0], std=1),
                M.combine([M.uniform([-2.8], [2.8]), M.gaussian([0], std=0.1)]),
            ],
        ),
        ("js", [M.gaussian([0], std=1), M.gaussian([0, 4], std=0.02)]),
    ],
    ids=["spikes", "heavy tail", "cliff", "spike"],
)
def test_errors_cover_rare_events(measure, mixtures, draws):
    call = getattr(em, measure)
    found = call(*(m.like(torch.zeros(1)).broadcast((1000,)) for m in mixtures), draws=draws, rng=0)
    assert ((found.value - call(*mixtures).value).abs() <= found.error).float().mean() >= 0.99


def test_a_gap_in_the_support_is_not_passed_over():
    narrow = M.uniform(torch.tensor([0.0]), torch.tensor([1.0]))
    assert em.kl(M.gaussian([0.5], std=0.01), narrow, draws=8).value == math.inf
    assert em.kl(M.uniform([0], [1.00001]), narrow, draws=8, rng=0).error == math.inf


@pytest.mark.parametrize("keywords", [{"draws": 16}, {"method": "sampling", "tol": 0.1}])
def test_seeds(keywords):
    m = M.gaussian(torch.eye(4), std=0.5)

    def run(seed, rng):
        torch.manual_seed(seed)
        return float(em.entropy(m, rng=rng, **keywords))

    assert run(0, None) == run(0, None) != run(1, None)
    for make in (int, np.random.default_rng, lambda seed: torch.Generator().manual_seed(seed)):
        assert run(0, make(5)) == run(1, make(5)) != run(0, make(6))


@pytest.mark.parametrize("measure", ["entropy", "cross_entropy", "kl", "js"])
def test_fixed_draws_read_nothing_back(measure):
    loc = torch.zeros(7, 3, 2, device="meta", requires_grad=True)  # tensors with no values
    label = td.Categorical(logits=loc[..., 0], validate_args=False)
    factor = torch.eye(2, device="meta")
    components = td.MultivariateNormal(loc, scale_tril=factor, validate_args=False)
    law = td.MixtureSameFamily(label, components, validate_args=False)
    found = getattr(em, measure)(*[law] * (1 if measure == "entropy" else 2), draws=16)
    assert gradient(found, loc).is_meta
    assert found.value.shape == found.error.shape == found.converged.shape == (7,)


def test_autocast_and_torch_func():
    def entropy(a):
        m = M.gaussian(torch.stack([-a, a])[:, None], cov=torch.ones(2, 1, 1))
        return em.entropy(m, draws=2048, rng=0).value

    with torch.autocast("cpu"):
        assert entropy(torch.tensor(1.0)).item() == pytest.approx(H, abs=2e-4)
    assert torch.func.grad(entropy)(torch.tensor(1.0)) == pytest.approx(SLOPE, abs=1e-3)


def test_tiles_keep_values_and_gradients(monkeypatch):
    torch.manual_seed(0)
    loc, x = torch.randn(3, 5, 4, requires_grad=True), torch.randn(3, 37, 4, requires_grad=True)
    label = td.Categorical(torch.ones(5))
    expected = td.MixtureSameFamily(label, td.Independent(td.Normal(loc, 1), 1))
    expected = expected.log_prob(x.transpose(0, 1)).T
    wanted = torch.autograd.grad(expected.square().sum(), (loc, x))
    for elements in (340, 1500):
        monkeypatch.setattr(reference, "tile_elements", lambda _, most=elements: most)
        found = M.gaussian(loc, std=1).log_prob(x)
        torch.testing.assert_close(found, expected)
        gradients = torch.autograd.grad(found.square().sum(), (loc, x))
        torch.testing.assert_close(gradients, wanted, atol=1e-4, rtol=1e-4)


def test_the_graph_does_not_grow_with_the_draws():
    def most_held(draws):
        sizes = [0, 0]

        class Saved:
            def __init__(self, tensor):
                self.tensor = tensor.detach()
                sizes[0] += tensor.numel()
                sizes[1] = max(sizes)

            def __del__(self):
                sizes[0] -= self.tensor.numel()

        with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
            em.entropy(M.gaussian(torch.eye(64, requires_grad=True), std=1), draws=draws)
        return sizes[1]

    assert 0 < most_held(256) <= 1.1 * most_held(32)


@pytest.mark.parametrize("draws", [None, 16])
def test_what_has_no_gradient_is_refused(draws):
    a = leaf(1.0)
    with pytest.raises(ValueError, match="no gradient in the edges of a uniform"):
        em.entropy(M.uniform(torch.stack([a - 1, a - 0.5]), 2), draws=draws)
    (slope,) = torch.autograd.grad(em.entropy(pair(a), draws=draws).value, a, create_graph=True)
    with pytest.raises(ValueError, match="no second derivative"):
        (slope + a).backward()
    for measure in (em.tv, em.chi2):
        with pytest.raises(ValueError, match="no gradient"):
            measure(pair(a), pair(2 * a), draws=draws)
    with torch.no_grad():
        assert em.tv(pair(a), pair(a), draws=draws).value == 0
    with pytest.raises(ValueError, match="no gradient"):
        em.js(pair(a), pair(2 * a), method="approx")


@pytest.mark.parametrize("d", [1, 2])
def test_remote_padding_does_not_stall_quadrature(d):
    std, weights = leaf([[0.01] * d] * 3), leaf([1, 1, 0])
    m = M.gaussian([[0] * d, [50] * d, [1e6] * d], std=std, weights=weights)
    em.entropy(m).value.backward()
    assert_allclose(std.grad[:, 0], [50, 50, 0], atol=0.1)  # weight / std, for separate modes
    assert weights.grad.isfinite().all()


def test_channel_rates_follow_the_seed():
    def run(seed):
        torch.manual_seed(seed)
        return float(em.channel.rate(torch.eye(6), sigma=0.5, draws=8).mi)

    assert run(0) == run(0) != run(1)
