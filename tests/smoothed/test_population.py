"""Accuracy and coverage against laws whose information is known."""

import math

import numpy as np
import pytest
from scipy import special, stats

import entromix as em
from entromix._integration import Goal
from entromix.smoothed._bracket import bracket
from entromix.smoothed._job import Job

pytestmark = pytest.mark.filterwarnings("ignore::entromix.ConvergenceWarning")

BPSK = {0.5: 0.632720, 1: 0.336831, 2: 0.111421}
ATOMS = np.random.default_rng(0).normal(size=(300, 8))


def gaussian(d, sigma):
    return lambda rng, n: rng.normal(size=(n, d)), sigma, d / 2 * math.log1p(sigma**-2)


def cube(d, sigma):
    return lambda rng, n: rng.choice([-1, 1], size=(n, d)), sigma, d * BPSK[sigma]


def atoms(weights):
    p = np.divide(weights, np.sum(weights))
    return lambda rng, n: ATOMS[rng.choice(len(p), n, p=p)], 0.05, special.entr(p).sum()


def corners(d):
    def draw(rng, n):
        return rng.choice([-1, 1], size=(n, d)) + 0.02 * rng.normal(size=(n, d))

    return draw, 0.1, d * (-0.170889 - stats.norm.entropy(scale=0.1))


def embedded(law, d):
    """The law in a slanted subspace of d dimensions."""
    basis = stats.ortho_group.rvs(d, random_state=0)

    def draw(rng, n):
        samples = law[0](rng, n)
        return samples @ basis[: samples.shape[1]]

    return draw, *law[1:]


def cauchy():
    t = np.arange(-30, 30, 0.01)
    h = special.entr(special.voigt_profile(np.sinh(t), 0.3, 1)) @ np.cosh(t) * 0.01
    return lambda rng, n: rng.standard_cauchy((n, 1)), 0.3, h - stats.norm.entropy(scale=0.3)


def runs(law, n, count):
    rng = np.random.default_rng(n)
    return np.stack([law[0](rng, n) for _ in range(count)])


@pytest.mark.parametrize(
    ("law", "n"),
    [
        (corners(8), 600),
        (embedded(corners(8), 8), 600),
        (embedded(cube(16, 1), 16), 800),
        (cube(32, 2), 300),
        (gaussian(10, 1), 200),
        (embedded(gaussian(3, 0.2), 20), 400),
        (atoms(np.random.default_rng(0).dirichlet(np.ones(300))), 400),
    ],
)
def test_the_default_halves_the_plug_in_error(law, n):
    samples, (_, sigma, truth) = runs(law, n, 12), law
    plugin = em.information(em.smooth(samples, sigma), tol=0.02, rng=0).value
    ours = [em.smoothed.information(x, sigma, rng=i).value for i, x in enumerate(samples)]
    assert 0.1 < truth - plugin.mean() < 0.5
    assert np.linalg.norm(np.subtract(ours, truth)) < np.linalg.norm(plugin - truth) / 2


@pytest.mark.parametrize(
    ("law", "n"),
    [
        (gaussian(2, 1), 100),
        (gaussian(2, 1), 4),
        (gaussian(200, 5), 12),
        (gaussian(12, 0.2), 50),
        (cube(4, 0.5), 100),
        (cauchy(), 100),
        (atoms([99, 1]), 2),
        (atoms([9, 1]), 100),
        (atoms([1] + [1e-4] * 299), 100),
    ],
)
def test_the_interval_covers(law, n):
    e = em.smoothed.information(runs(law, n, 200), law[1], rng=0)
    assert np.sum((law[2] < e.lower) | (law[2] > e.upper)) <= 5
    assert np.sum(abs(e.value - law[2]) > e.error) <= 5


@pytest.mark.parametrize("law", [(cube(12, 1)[0], 0.7), atoms(np.ones(256))])
def test_the_interval_is_narrow(law):
    e = em.smoothed.information(runs(law, 1000, 5), law[1], rng=0)
    assert np.median(e.upper - e.lower) < 1.4


@pytest.mark.parametrize(("count", "share"), [(1, 0.02), (20, 0.05), (256, 0.02), (256, 0.12)])
def test_a_continuous_part_beside_atoms_is_not_taken_for_atoms(count, share):
    rng = np.random.default_rng(0)
    x = ATOMS[rng.integers(count, size=(10, 1000))]
    is_continuous = rng.random(x.shape[:2]) < share
    x[is_continuous] = rng.normal(size=(is_continuous.sum(), 8))
    parts = (1 - share) * math.log(count) + share * gaussian(8, 1e-4)[2]
    truth = stats.entropy([share, 1 - share]) + parts
    e = em.smoothed.information(x, 1e-4, rng=0)
    assert np.all((e.lower < truth) & (truth < e.upper))


def test_integration_does_not_blur_a_large_balanced_sample():
    x = np.tile([-1, 1], 50_000)
    found = [em.smoothed.information(x, 1, estimator="plugin", rng=i).value for i in range(4)]
    assert found == pytest.approx([BPSK[1]] * 4, abs=0.5 / len(x))  # the plug-in's mean bias


def test_a_large_uncorrelated_sample_agrees_with_its_rotation():
    x = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 2, 3]
    plain, turned = (
        em.smoothed.information(x @ basis, 1, draws=4, rng=0)
        for basis in (np.eye(3), stats.ortho_group.rvs(3, random_state=0))
    )
    assert plain.lower < math.log(2 * 5 * 10) / 2 < plain.upper
    assert (plain.value, plain.upper) == pytest.approx((turned.value, turned.upper), abs=0.02)


def test_separate_atoms_get_the_delete_one_jackknife():
    def entropy(x):
        return stats.entropy(np.unique(x, return_counts=True)[1])

    x = np.random.default_rng(0).integers(12, size=30)
    deleted = np.mean([entropy(np.delete(x, i)) for i in range(30)])
    for estimator, truth in ("plugin", entropy(x)), ("jackknife", 30 * entropy(x) - 29 * deleted):
        e = em.smoothed.information(x, 0.01, estimator=estimator, rng=0)
        assert e.value == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("method", ["auto", "mc", "quadrature"])
def test_the_plug_in_is_the_entropy_of_the_smoothed_sample(method):
    x = np.random.default_rng(0).normal(size=(60, 2))
    e = em.smoothed.entropy(x, 0.4, estimator="plugin", tol=4e-3, method=method, rng=0)
    assert e.value == pytest.approx(em.entropy(em.smooth(x, 0.4), tol=1e-5).value, abs=2e-3)


def test_a_rare_scattered_part_of_a_large_sample_is_not_missed():
    rng = np.random.default_rng(0)
    x = 0.01 * rng.normal(size=(20_000, 3))
    x[:40] += 50 * rng.normal(size=(40, 3))
    truth = stats.entropy([998, 2]) + 0.002 * 1.5 * math.log(2501) + 1.5e-4
    e = em.smoothed.information(x, 1, rng=0)
    assert e.lower < truth < e.upper


@pytest.mark.parametrize("sampled", [False, True])
def test_an_average_over_sets_has_a_smaller_error(sampled):
    law = gaussian(2, 1)
    found = bracket(Job.of(runs(law, 64, 100), 1, None).clouds[0], Goal(0, rng=0))
    (lower,), (upper,) = found.average(sampled=sampled).interval()
    assert lower < law[2] < upper
    assert upper - lower < np.mean(np.diff(found.interval(), axis=0)) / 3


def test_the_forecast_from_a_pilot_is_about_right():
    rng = np.random.default_rng(0)
    n = em.smoothed.learning_curve(rng.normal(size=(600, 3)), 0.7, rng=0).samples_for(0.06)
    assert 0.04 < em.smoothed.information(rng.normal(size=(n, 3)), 0.7, rng=0).error < 0.075
    assert em.smoothed.learning_curve(rng.normal(size=(99, 30)), 0.1, rng=0).samples_for(1) is None


@pytest.mark.parametrize("paired", [False, True])
def test_sigma_from_clean_and_noisy_samples(paired):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(200):
        clean, other, noise = rng.normal(size=(3, 300, 4))
        e = em.smoothed.estimate_sigma(clean, (clean if paired else other) + noise, paired=paired)
        misses += not e.lower < 1 < e.upper
    assert misses <= 5
    assert e.error < (0.07 if paired else 0.3)
    with pytest.raises(ValueError, match="varies no more"):
        em.smoothed.estimate_sigma(clean, clean, paired=paired)


@pytest.mark.parametrize("alphabet", [False, True])
def test_the_closed_form_can_stand_in_for_the_integral(alphabet):
    e = em.smoothed.information(np.tile([-1, 1], 500), 1, method="approx", alphabet=alphabet, rng=0)
    assert abs(e.value - BPSK[1]) <= e.error < 0.5
