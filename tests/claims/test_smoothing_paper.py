"""The smoothing paper's claims that hold."""

import distances
import estimators
import laws
import make
import monte_carlo
import numpy as np
import pytest
import samples
from PIL import Image

import entromix as em

pytestmark = pytest.mark.filterwarnings("ignore::entromix.ConvergenceWarning")


@pytest.mark.parametrize("truncated", [True, False])
def test_the_corner_law_is_sampled_and_integrated_alike(truncated):
    points = laws.corner_samples(20_000, 1, np.random.default_rng(0), truncated=truncated)
    found = em.entropy(em.smooth(points, 0.1), rng=0).value
    assert found == pytest.approx(laws.corner_entropy(1, 0.1, truncated=truncated), abs=3e-3)


def test_the_plug_in_beats_the_baselines_and_errors_grow_with_dimension():
    low, high = (samples.corner_trial(d, 0.1, {150: 4}, truncated=True) for d in (5, 10))
    for trial in low, high:
        assert all(trial.rms("plug-in") < trial.rms(name) for name in estimators.BASELINES)
        assert trial.rms("jackknife") < trial.rms("plug-in")
        assert all(trial.covered)
    assert all(low.rms(name) < high.rms(name) for name in ("plug-in", "kNN", "KDE"))


def test_the_plug_in_is_low_by_at_least_what_ln_n_cannot_hold():
    trial = samples.corner_trial(15, 0.1, {60: 2, 180: 2}, truncated=False)
    assert np.all(-trial.bias("plug-in") > 15 * np.log(2) - np.log(trial.sizes))
    assert np.all(trial.rms("plug-in") < trial.rms("kNN"))


def test_monte_carlo_error_falls_as_the_root_of_the_draws_whatever_sigma():
    d, n, draws = 5, 40, monte_carlo.PLAIN_DRAWS
    for sigma in 0.01, 0.1:
        plain, default = monte_carlo.errors(d, sigma, n, repeats=20)
        assert np.polyfit(np.log(draws), np.log(plain), 1)[0] == pytest.approx(-0.5, abs=0.1)
        assert plain * np.sqrt(2 * n * draws / d) == pytest.approx(1, abs=0.4)
        assert default[0] < plain[1]  # two draws each


def test_a_code_sample_saturates_at_ln_n_and_converges_sooner_under_more_noise():
    sigmas, words = [0.1, 1, 3], em.channel.reed_muller(4, 4).sample(200, rng=0)
    found = em.smoothed.sweep(words, sigmas, estimator="plugin", rng=0).value
    assert found[0] == pytest.approx(np.log(200), abs=0.02)
    misses = [laws.cube_information(16, sigma) for sigma in sigmas] - found
    assert np.all(np.diff(np.abs(misses)) < 0)


def test_the_plug_in_is_far_ahead_on_the_long_code():
    trial = samples.code_trial(5, 2, {180: 2})
    assert 3 * trial.rms("plug-in") < trial.rms("kNN") < trial.rms("KDE")


def test_the_plug_in_beats_the_kde_on_a_noisy_layer():
    pytest.importorskip("torch")
    import network

    example = network.example
    sampler = network.last_layer(example.network())
    reference = em.smoothed.entropy(sampler(2000, np.random.default_rng(1)), example.SIGMA, rng=0)
    trial = estimators.compare(sampler, example.SIGMA, reference.value, {180: 4}, ("kNN", "KDE"))
    assert trial.rms("plug-in") < trial.rms("KDE")


@pytest.mark.parametrize(
    ("name", "slope"), [("W₁", -0.5), ("TV", -0.5), ("KL", -1), ("χ²", -1), ("W₂²", -1)]
)
def test_smoothed_distances_fall_at_the_proven_rates(name, slope):
    sizes = [10, 100_000]
    means = distances.measure(name, sizes, repeats=16).mean(axis=1)
    assert np.log10(means[1] / means[0]) / 4 == pytest.approx(slope, abs=0.15)
    bound = distances.DISTANCES[name].bound
    assert np.all(means < [float(bound(distances.LAW, distances.SIGMA, n)) for n in sizes])


def test_the_script_writes_the_figure_that_is_named(tmp_path):
    assert make.render("mixture-4", long=False, folder=tmp_path).count("closed form off by") == 6
    with Image.open(tmp_path / "mixture-4.png") as image:
        assert image.width > 1000
