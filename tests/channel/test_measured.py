import math

import numpy as np
import pytest

from entromix.channel import maxwell_boltzmann, measured_rate, pam, qam


def link(c, snr_db, n, rng, p=None):
    """The indices sent, and the symbols received."""
    index = rng.choice(len(c), n, p=p)
    d = 2 if np.iscomplexobj(c) else 1
    sigma = math.sqrt(np.average(abs(c) ** 2, weights=p) / d / 10 ** (snr_db / 10))
    return index, c[index] + sigma * rng.normal(size=(n, d)) @ [1, 1j][:d]


@pytest.mark.parametrize(
    ("c", "snr_db", "n", "truth"),
    [(qam(16), 5, 1000, [1.97317, 1.93157]), (pam(2), 10, 500, [0.996756326] * 2)],
)
def test_errors_cover(c, snr_db, n, truth):
    misses = np.zeros(2)
    for seed in range(200):
        index, y = link(c, snr_db, n, np.random.default_rng(seed))
        found = measured_rate(c[index], y, points=c)
        both = zip((found.mi, found.gmi), truth, strict=True)
        misses += [abs(e.value - value) > e.error for e, value in both]
    assert misses.max() <= 4


def test_a_shaped_link_with_gain_phase_offset_and_imbalance():
    c = qam(64)
    index, y = link(c, 12, 50_000, np.random.default_rng(0), maxwell_boltzmann(c, 0.03))
    distorted = 1e-3 * np.exp(0.7j) * (y + 0.2 * y.conj()) + 0.5
    found = measured_rate(np.complex64(c[index] / math.sqrt(42)), distorted, points=c)
    assert abs(found.mi.value - 4.0206) <= found.mi.error < 0.04
    assert abs(found.gmi.value - 4.0122) <= found.gmi.error < 0.04
    assert found.snr_db == pytest.approx(12, abs=0.1)
    by_symbol = measured_rate(c[index], y, bits=c.bits[index])
    assert by_symbol.gmi.value == pytest.approx(found.gmi.value, abs=1e-8)
    assert measured_rate(c[index], y).gmi is None


def test_slow_fading_widens_the_error():
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], 20_000)
    noise = rng.normal(size=len(x)) * np.repeat(rng.uniform(0.2, 1.5, 100), 200)
    order = rng.permutation(len(x))
    in_time, shuffled = measured_rate(x, x + noise), measured_rate(x[order], (x + noise)[order])
    assert in_time.mi.error > 2 * shuffled.mi.error


def test_a_perfect_link_and_a_dead_one():
    x = np.tile(qam(16), 50)
    assert measured_rate(x, x, points=qam(16)).gmi.value == pytest.approx(4)
    dead = measured_rate(x, np.random.default_rng(0).normal(size=(len(x), 2)))
    assert dead.mi.lower == 0
    assert 0 <= dead.mi.value < 0.01


def test_bad_records():
    x = np.tile(qam(16), 50)
    with pytest.raises(ValueError, match="align"):
        measured_rate(x, x[1:])
    with pytest.raises(ValueError, match="ideal symbols"):
        measured_rate(x + np.arange(len(x)) / 1e3, x)
    with pytest.raises(ValueError, match="not among points"):
        measured_rate(x, x, points=qam(4))
