"""Users' models become mixtures with their own log density, or are refused by name."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import KernelDensity
from torch import distributions as td

import entromix as em
from entromix._mixture import as_mixture

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]
RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(90, 3)) @ RNG.normal(size=(3, 3)) + 3 * RNG.integers(3, size=(90, 1))
WEIGHTS = RNG.random(90)


def log_density(model, x):
    return as_mixture(model, "m").log_prob(x)


@pytest.mark.parametrize("d", [1, 3])  # K = d = 3 is the shape that could be misread
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_gaussian_mixture(kind, d):
    model = GaussianMixture(3, covariance_type=kind, init_params="random", random_state=0)
    x = DATA[:, :d]
    assert_allclose(log_density(model.fit(x), x), model.score_samples(x), atol=1e-9)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_a_bayesian_mixture_is_the_law_of_its_samples(kind):
    model = BayesianGaussianMixture(
        n_components=3, covariance_type=kind, tol=1, init_params="random", random_state=0
    ).fit(DATA)
    plain = GaussianMixture(3, covariance_type=kind)
    plain.weights_, plain.means_ = model.weights_, model.means_
    plain.precisions_cholesky_ = model.precisions_cholesky_
    assert_allclose(log_density(model, DATA), plain.score_samples(DATA), atol=1e-9)
    values = -plain.score_samples(model.sample(20_000)[0])
    assert em.entropy(model, tol=0.01, rng=0).value == pytest.approx(values.mean(), abs=0.05)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["equal", "weighted"])
@pytest.mark.parametrize(
    "settings",
    [{"bandwidth": 0.7}, {"bandwidth": "scott", "algorithm": "ball_tree"}, {"metric": "l2"}],
)
def test_kernel_density(settings, weights):
    model = KernelDensity(**settings).fit(DATA, sample_weight=weights)
    assert_allclose(log_density(model, DATA + 0.1), model.score_samples(DATA + 0.1), atol=1e-7)


@pytest.mark.parametrize("d", [1, 3])
def test_gaussian_kde(d):
    model = stats.gaussian_kde(DATA[:, :d].T, bw_method=0.4, weights=WEIGHTS)
    assert_allclose(log_density(model, DATA[:, :d]), model.logpdf(DATA[:, :d].T), atol=1e-9)


LAPLACE = stats.make_distribution(stats.laplace)()
SCIPY_LAWS = [
    stats.norm(1, 2),
    stats.laplace(scale=3, loc=-1),
    stats.uniform(-1, 2.5),
    stats.Normal(),
    stats.Normal(mu=1, sigma=0.5),
    stats.Uniform(a=-1, b=2),
    1 - 2 * stats.Uniform(a=0, b=1),
    3 * LAPLACE + 1,
    stats.multivariate_normal(1, 4),
    stats.Mixture([stats.Normal(), stats.Uniform(a=0, b=1), LAPLACE], weights=[0.2, 0.5, 0.3]),
]


@pytest.mark.parametrize("law", SCIPY_LAWS)
def test_scipy_laws(law):
    x = np.linspace(-3.01, 3.02, 25)
    assert_allclose(log_density(law, x), law.logpdf(x), atol=1e-12)


def test_scipy_multivariate_normal():
    law = stats.multivariate_normal([0, 1, 2], np.cov(DATA.T))
    assert_allclose(log_density(law, DATA), law.logpdf(DATA))
    assert em.entropy(law).value == pytest.approx(law.entropy(), abs=1e-12)


@pytest.mark.parametrize("law", [stats.norm([0, 1], [[1], [2]]), stats.Normal(mu=0, sigma=[1, 2])])
def test_array_parameters_are_a_batch(law):
    assert_allclose(em.entropy(law).value, law.entropy(), strict=True)


def torch_law(family, shape):
    generator = torch.Generator().manual_seed(0)
    loc, other = torch.randn(2, *shape, generator=generator, dtype=torch.float64)
    if family is td.MultivariateNormal:
        return family(loc, other[..., None] * other[..., None, :] + torch.eye(shape[-1]))
    return family(loc, other.exp() + (loc + 2 if family is td.Uniform else 0), validate_args=False)


def mixed(components, *label_shape):
    logits = torch.arange(float(np.prod(label_shape))).double().reshape(label_shape).sin()
    return td.MixtureSameFamily(td.Categorical(logits=logits), components, validate_args=False)


TORCH_LAWS = [
    *(torch_law(family, shape) for family in (td.Normal, td.Laplace) for shape in [(), (2, 3)]),
    td.Independent(torch_law(td.Uniform, (2, 3)), 1),
    td.Independent(torch_law(td.Normal, (4, 2, 3)), 2),
    td.Independent(td.Independent(torch_law(td.Laplace, (2, 3)), 1), 1),
    torch_law(td.MultivariateNormal, (3,)),
    torch_law(td.MultivariateNormal, (2, 3)),
    mixed(torch_law(td.Normal, (3,)), 3),
    mixed(torch_law(td.Uniform, (3, 3)), 3, 3),
    mixed(td.Independent(torch_law(td.Normal, (3, 3)), 1), 3),
    mixed(td.Independent(torch_law(td.Laplace, (2, 4, 3, 2)), 1), 3),
    mixed(torch_law(td.MultivariateNormal, (2, 4, 3)), 2, 4),
]


@pytest.mark.parametrize("law", TORCH_LAWS)
def test_torch_laws(law):
    m = as_mixture(law, "m")
    x = m.sample(6, rng=0)
    assert m.batch_shape == law.batch_shape
    expected = law.log_prob(x.movedim(-2, 0).reshape(6, *law.batch_shape, *law.event_shape))
    assert_allclose(m.log_prob(x), expected.movedim(0, -1), atol=1e-10)


def test_a_probability_of_zero_stays_zero():
    label = td.Categorical(torch.tensor([1.0, 0.0]))
    assert label.logits.isfinite().all()
    law = td.MixtureSameFamily(label, td.Normal(torch.tensor([0.0, 9.0]), 1.0))
    assert as_mixture(law, "m").weights.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("draws", [None, 1024])
def test_half_precision_is_widened_and_keeps_its_graph(dtype, draws):
    loc = torch.tensor([-1.0, 1.0], dtype=dtype, requires_grad=True)
    label = td.Categorical(torch.full((2,), 0.4998, dtype=dtype), validate_args=False)
    h = em.entropy(td.MixtureSameFamily(label, td.Normal(loc, 1)), draws=draws, rng=0)
    h.value.backward()
    assert h.value.dtype == torch.float32
    assert float(h) == pytest.approx(1.75576935, abs=1e-3)
    assert loc.grad.tolist() == pytest.approx([-0.2248, 0.2248], abs=2e-3)


class Squashed(td.Normal):
    def log_prob(self, value):
        return super().log_prob(value.atanh()) - (-value * value).log1p()


POLICY = mixed(torch_law(td.Normal, (3,)), 3)
TANH = td.TanhTransform()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (td.TransformedDistribution(POLICY, TANH), "TransformedDistribution.*TanhTransform"),
        (mixed(td.TransformedDistribution(torch_law(td.Normal, (3,)), TANH), 3), "TanhTransform"),
        (Squashed(0.0, 1.0), "Squashed"),
        (td.LogNormal(0.0, 1.0), "LogNormal"),
        (mixed(td.Gamma(torch.ones(2), 1.0), 2), "Gamma"),
        (td.Independent(mixed(torch_law(td.Normal, (2, 3)), 3), 1), "MixtureSameFamily inside"),
        (td.Independent(torch_law(td.MultivariateNormal, (2, 3)), 1), "MultivariateNormal inside"),
        (td.Normal(0.0, -1.0, validate_args=False), "scales must be positive"),
        (td.Normal(torch.inf, 1.0), "locations must be finite"),
        (GaussianMixture(), "GaussianMixture that is not fitted"),
        (BayesianGaussianMixture(), "BayesianGaussianMixture that is not fitted"),
        (KernelDensity(), "KernelDensity that is not fitted"),
        (KernelDensity(kernel="tophat").fit(DATA), "tophat"),
        (KernelDensity(metric="manhattan").fit(DATA), "manhattan"),
        (stats.t(3), "scipy.stats.t"),
        (stats.norm(0, -1), "scipy.stats.norm that cannot be used"),
        (stats.truncate(stats.Normal(), 0, 1), "Truncated"),
        (stats.exp(stats.Normal()), "Transformed"),
        (stats.Mixture([stats.Normal(), stats.abs(stats.Normal())]), "Folded"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), "singular"),
        (stats.Normal, "class, Normal"),
        (DATA, "ndarray.*entromix.smooth"),
    ],
)
def test_anything_else_is_refused_by_name(model, words):
    with pytest.raises(ValueError, match=f"^m .*{words}"):
        em.entropy(model)


def test_no_library_is_imported_to_look_at_a_model():
    script = (
        "import sys, entromix as em\n"
        "try: em.uncertainty(object())\n"
        "except ValueError: print(*{'torch', 'jax', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout.split(
        b"\n"
    ) == [b"", b""]
