"""The smoothing paper's identities and rates, and the two-sample test."""

import math

import numpy as np
import pytest
from divergence_oracle import covers
from scipy import stats

import entromix as em

ATOMS = np.array([-1.0, 1.0])


def diverging(m):
    atoms = np.append(0, (2 + math.sqrt(2)) ** np.arange(m))
    logits = -(atoms**2) / 4 - math.log(math.pi) / 2
    logits[0] = math.log1p(-np.exp(logits[1:]).sum())
    return atoms, logits


def over_samples(n):
    """Every smoothed sample of n fair signs that is not vanishingly rare, and its probability."""
    ones = np.arange(n + 1)
    chance = stats.binom.pmf(ones, n, 0.5)
    ones, chance = ones[chance > 1e-7], chance[chance > 1e-7]
    return np.stack([n - ones, ones], axis=1), chance


def expected(measure, n, power=1):
    weights, chance = over_samples(n)
    found = measure(em.smooth(ATOMS, 1.0, weights=weights), em.smooth(ATOMS, 1.0), tol=1e-7)
    return chance @ found.value**power


@pytest.mark.parametrize(("sigma", "truth"), [(1.0, 0.550400), (2.5, 0.13935)])
def test_chi2_information_of_a_sign(sigma, truth):
    assert covers(em.chi2_information(ATOMS, sigma), truth, 6e-6)


@pytest.mark.parametrize(
    ("m", "truth"), [*enumerate([0.2023, 0.7005, 1.3356, 2.2214, 3.2214], 1), (10, 8.2214)]
)
def test_diverging_example(m, truth):
    atoms, logits = diverging(m)
    for sigma in (1.0, 0.01):
        assert covers(em.chi2_information(sigma * atoms, sigma, logits=logits), truth, 6e-5)


def test_chi2_information_multiplies_over_independent_coordinates():
    cube = np.array(np.meshgrid(*[ATOMS] * 4)).reshape(4, -1).T
    assert covers(em.chi2_information(cube, 1.0, rtol=3e-3, rng=0), 1.5504**4 - 1, 1e-5)


def test_chi2_information_of_atoms_deep_within_the_noise():
    """To first order it is the total variance of the atoms."""
    atoms, weights = 1e-3 * np.random.default_rng(0).normal(size=(7, 5)), np.arange(1, 8)
    found = em.chi2_information(atoms, 1.0, weights=weights, rtol=3e-2, rng=0)
    assert covers(found, np.trace(np.cov(atoms.T, aweights=weights, ddof=0)), 1e-10)


def test_chi2_information_refuses_gradients():
    torch = pytest.importorskip("torch")
    tracked, plain = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor([1.0, 2.0])
    for points, sigma, logits in (
        (tracked, 1, None),
        (plain, tracked[0], None),
        (plain, 1, tracked),
    ):
        with pytest.raises(ValueError, match="chi2_information has no gradient"):
            em.chi2_information(points, sigma, logits=logits)


def test_chi2_information_ignores_copies_and_absent_atoms():
    found = em.chi2_information([-1, 1, 1, 50], 1.0, weights=[2, 1, 1, 0])
    assert covers(found, 0.550400, 1e-6)
    assert em.chi2_information([[3, 4]], 1.0).value == 0


@pytest.mark.parametrize("n", [1, 5, 100])
def test_expected_chi2_is_the_information_over_n(n):
    assert n * expected(em.chi2, n) == pytest.approx(em.chi2_information(ATOMS, 1.0).value, 1e-4)


@pytest.mark.parametrize(
    ("measure", "bound", "slope", "at_100"),
    [
        (em.tv, em.theory.tv, -0.5, 0.02717),
        (em.kl, em.theory.kl, -1, 0.002763),
        (em.chi2, em.theory.chi2, -1, 0.005504),
    ],
)
def test_rates(measure, bound, slope, at_100):
    sizes, law = [25, 100, 400], em.theory.Law(1, cube=True)
    means = [expected(measure, n) for n in sizes]
    assert means[1] == pytest.approx(at_100, rel=3e-4)
    assert np.polyfit(np.log(sizes), np.log(means), 1)[0] == pytest.approx(slope, abs=0.02)
    assert all(mean <= float(bound(law, 1.0, n)) for mean, n in zip(means, sizes, strict=True))


@pytest.mark.parametrize("measure", ["tv", "js"])
def test_two_sample_test_holds_its_level(measure):
    rng = np.random.default_rng(0)
    options = {"measure": measure, "permutations": 39, "draws": 64, "rng": rng}
    pvalues = np.array(
        [
            em.two_sample_test(x[:10], x[10:], 0.7, **options).pvalue
            for x in rng.exponential(size=(400, 35, 2))
        ]
    )
    for level in (0.05, 0.25, 0.5):
        assert stats.binomtest(int((pvalues <= level).sum()), 400, level).pvalue > 0.002


@pytest.mark.parametrize("measure", ["tv", "js"])
def test_two_sample_test_finds_a_change_of_spread(measure):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(500, 2)), 1.4 * rng.normal(size=(300, 2))
    result = em.two_sample_test(a, b, 0.6, measure=measure, permutations=199, rng=0)
    assert result.pvalue == 1 / 200
    direct = getattr(em, measure)(em.smooth(a, 0.6), em.smooth(b, 0.6), rng=0)
    assert abs(result.statistic - direct.value) <= result.error + direct.error


def test_two_sample_test_of_very_unequal_samples():
    """The points are only 0 and 1, so TV is that of a unit shift."""
    found = em.two_sample_test(np.zeros(2), np.ones(2000), 1.0, permutations=9, rng=0)
    assert abs(found.statistic - (2 * stats.norm.cdf(0.5) - 1)) <= found.error < 0.02


def test_two_sample_test_takes_a_jax_key():
    key = pytest.importorskip("jax").random.key
    first, same, other = (
        em.two_sample_test([0, 1, 2], [1, 3], 1.0, permutations=9, rng=key(seed)).statistic
        for seed in (0, 0, 1)
    )
    assert first == same != other


def test_two_sample_test_with_nothing_to_tell():
    a, b = np.random.default_rng(2).normal(size=(2, 40, 30))
    assert em.two_sample_test(a, a, 3.0, permutations=99, rng=0).pvalue == 1
    assert em.two_sample_test([1, 1], [1, 1, 1], 1.0, permutations=99, rng=0).pvalue == 1
    apart = em.two_sample_test(a, b, 0.01, permutations=99, rng=0)
    assert apart.pvalue == 1
    assert "Raise sigma" in apart.note
    for measure in ("tv", "js"):
        assert "Raise sigma" in em.two_sample_test(a[:9], b, 0.01, measure=measure, rng=0).note


@pytest.mark.parametrize(
    ("b", "sigma", "message"),
    [
        (np.zeros((4, 3)), 1, r"\(5, 2\) and \(4, 3\)"),
        (np.zeros((4, 2)), 0, "sigma must be positive"),
        (np.zeros((4, 2)), np.ones(9), "one for each of 2"),
        (np.full((4, 2), np.nan), 1, "b must be finite"),
    ],
)
def test_two_sample_mistakes(b, sigma, message):
    with pytest.raises(ValueError, match=message):
        em.two_sample_test(np.zeros((5, 2)), b, sigma)
