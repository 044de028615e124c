"""Required SNR, shaping and Blahut–Arimoto."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize

from entromix.channel import (
    best_maxwell_boltzmann,
    blahut_arimoto,
    maxwell_boltzmann,
    pam,
    psk,
    qam,
    rate,
    reed_muller,
    required_snr,
)


@pytest.mark.parametrize(
    ("order", "published"),
    [(16, [10.156, 10.161]), (64, [15.425, 15.430]), (256, [20.469, 20.488])],
)
def test_published_thresholds(order, published):
    found = [required_snr(qam(order), 0.8 * math.log2(order), metric=m) for m in ("mi", "gmi")]
    assert [t.snr_db for t in found] == pytest.approx(published, abs=0.015)


@pytest.mark.parametrize(("points", "target"), [(pam(2), 0.5), (psk(2), 0.5), (qam(4), 1)])
def test_the_binary_limit_at_rate_one_half(points, target):
    assert required_snr(points, target).ebn0_db == pytest.approx(0.1871, abs=1.5e-4)


def test_the_gap_and_the_ultimate_limit():
    assert required_snr(pam(2), 0.5).gap_db == pytest.approx(0.1871, abs=1.5e-4)
    low = required_snr(qam(16), 1e-5)
    assert low.ebn0_db == pytest.approx(10 * math.log10(math.log(2)), abs=2e-4)


@pytest.mark.parametrize(("snr_db", "target"), [(-30, 0.000720987), (10, 0.996756326)])
def test_thresholds_invert_published_rates(snr_db, target):
    found = required_snr(pam(2), target * math.log(2), base=math.e)
    assert abs(found.snr_db - snr_db) <= found.error_db == 1e-4


def test_a_sampled_threshold():
    found = required_snr(reed_muller(0, 5), 0.485944154, tol=0.05, rng=0)
    assert abs(found.snr_db + 10 * math.log10(32)) <= found.error_db == 0.05


@pytest.mark.parametrize(
    ("points", "target", "given", "message"),
    [
        (qam(16), 4, {}, "between 0 and 4"),
        (qam(16), 0, {}, "between 0 and 4"),
        ([-1, -1, 1, 1], 1.5, {}, "between 0 and 1;"),
        (pam(4), 1.9, {"probabilities": [0, 1, 1, 0]}, "between 0 and 1;"),
        ([-1, 1], 0.5, {"metric": "gmi"}, "needs labels"),
        ([-1, 1], math.nan, {}, "target must be"),
    ],
)
def test_unreachable_targets(points, target, given, message):
    with pytest.raises(ValueError, match=message):
        required_snr(points, target, **given)


@pytest.mark.parametrize("metric", ["mi", "gmi"])
@pytest.mark.parametrize("snr_db", [3, 12, 20])
def test_no_parameter_beats_the_best(metric, snr_db):
    c = qam(64)
    best = best_maxwell_boltzmann(c, snr_db=snr_db, metric=metric)
    weights = np.exp(-best.nu * abs(c) ** 2)
    assert best.probabilities == pytest.approx(weights / weights.sum())
    for nu in [*np.linspace(0, 0.3, 16), 0.97 * best.nu, 1.03 * best.nu]:
        other = rate(c, snr_db=snr_db, probabilities=maxwell_boltzmann(c, nu))
        assert getattr(other, metric).value <= getattr(best.rates, metric).value + 2e-6
    assert best.rates.mi.value < math.log2(1 + 10 ** (snr_db / 10))


def test_points_of_one_energy_stay_uniform():
    assert best_maxwell_boltzmann(psk(8), snr_db=5).nu == 0


@pytest.mark.parametrize("power", [4, 12, None])
def test_blahut_arimoto_matches_a_general_optimiser(power):
    x = np.array([-5, -2, -1, 0.5, 3, 4.5])
    y = np.arange(-13, 13, 0.1)
    channel = np.exp(-((y - x[:, None]) ** 2) / 2) * 0.1 / math.sqrt(2 * math.pi)
    constraints = [
        {"type": "eq", "fun": lambda p: p.sum() - 1},
        {"type": "ineq", "fun": lambda p: (power or 25) - p @ x**2},
    ]
    expected = minimize(
        lambda p: -p @ np.sum(channel * np.log2(channel / (p @ channel)), axis=1),
        np.full(6, 1 / 6),
        bounds=[(1e-12, 1)] * 6,
        constraints=constraints,
        tol=1e-10,
    )
    found = blahut_arimoto(x, sigma=1, power=power)
    assert found.rates.mi.value == pytest.approx(-expected.fun, abs=1e-4)
    assert found.power <= (power or 25) * (1 + 1e-9)
    assert found.gap <= 1e-4


def test_a_weak_peak_limited_channel_wants_the_two_ends():
    found = blahut_arimoto(np.linspace(-1, 1, 9), sigma=1)
    assert found.rates.mi.value == pytest.approx(0.485944154, abs=1e-4)


@pytest.mark.parametrize("d", [2, 5])
def test_the_power_limit_in_more_dimensions(d):
    # Independent coordinates are best, and the power limit fixes their probabilities.
    side = [0, 1] if d > 2 else [-1, 0, 1]
    p = [3, 1] if d > 2 else [1, 2, 1]
    power = d * np.average(np.square(side), weights=p)
    points = list(itertools.product(side, repeat=d))
    found = blahut_arimoto(points, sigma=0.5, power=power, tol=5e-3, rng=0)
    expected = d * rate(side, sigma=0.5, probabilities=p).mi.value
    assert found.rates.mi.value == pytest.approx(expected, abs=0.01)


def test_the_least_power():
    assert blahut_arimoto(pam(4), sigma=1, power=1).probabilities == pytest.approx([0, 0.5, 0.5, 0])
    with pytest.raises(ValueError, match="at least 1"):
        blahut_arimoto(pam(4), sigma=1, power=0.9)
