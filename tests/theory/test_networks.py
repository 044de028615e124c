"""X = label uniform on {−1, 0, 1}, S = tanh(2(X + Z₁)), σ = 0.5, n = 100."""

import math

import numpy as np
import pytest
from scipy import special

from entromix import theory
from entromix.theory import Law

LAYER, SIGMA, N = Law(1, cube=True), 0.5, 100
GRID, STEP = np.linspace(-4.5, 4.5, 46, retstep=True)


def entropy(centres, weights=None):
    kernels = np.exp(-((GRID - centres[..., None]) ** 2) / (2 * SIGMA**2))
    density = np.average(kernels, axis=-2, weights=weights) / (SIGMA * math.sqrt(math.tau))
    return special.entr(density).sum(axis=-1) * STEP


def test_reference_values():
    chernoff = theory.label_risk(LAYER, SIGMA, N, classes=[1, 1, 1, 0], method="chernoff")
    best = theory.label_risk(LAYER, SIGMA, N, classes=[1, 1, 1])
    assert float(theory.input_risk(LAYER, SIGMA, N)) == pytest.approx(0.51, abs=0.005)
    assert float(chernoff) == pytest.approx(2.49, abs=0.005)
    assert float(best) == pytest.approx(0.70, abs=0.005)
    assert best == theory.label_risk(LAYER, SIGMA, N, classes=3, method="simple")


def test_bounds_lie_above_simulated_errors():
    g = np.linspace(-8, 8, 401)
    nodes, weights = np.tanh(2 * (np.c_[-1:2] + SIGMA * g)), np.exp(-(g**2) / 2)
    true = entropy(nodes.ravel(), np.tile(weights, 3)) - entropy(nodes, weights).mean()
    assert true == pytest.approx(0.3752, abs=1e-4)

    rng, estimates = np.random.default_rng(0), []
    for _ in range(60):
        x = rng.integers(-1, 2, N)
        passes = np.tanh(2 * (x[:, None] + SIGMA * rng.standard_normal((N, N + 1))))
        s = passes[:, 0]
        given_label = sum(np.mean(x == y) * entropy(s[x == y]) for y in (-1, 0, 1))
        estimates.append(entropy(s) - np.array([entropy(passes[:, 1:]).mean(), given_label]))
    input_error, label_error = np.abs(np.array(estimates) - true).mean(axis=0)
    assert (input_error, label_error) == pytest.approx((0.02, 0.04), abs=0.012)
    assert input_error < float(theory.input_risk(LAYER, SIGMA, N))
    assert label_error < float(theory.label_risk(LAYER, SIGMA, N, classes=3))


def test_passes_and_monte_carlo_error_enter_each_entropy():
    law = Law(3, cube=True)

    def delta(n):
        return float(theory.risk(law, 2, n)) + math.sqrt(3 / (n * 5))

    expected = delta(400) + delta(50) + 3 * math.log(1.25) / 80
    assert float(theory.input_risk(law, 2, 400, passes=50, draws=5)) == pytest.approx(expected)


def test_unequal_classes_at_small_sigma():
    def delta(n):
        return float(theory.risk(LAYER, 0.01, n))

    c = -math.log(math.tau * math.e * 1e-4) / 2
    expected = delta(200) + c / math.sqrt(200) + 2 * (delta(20) + delta(1) * math.exp(-1.25))
    bound = theory.label_risk(LAYER, 0.01, 200, classes=[0.2, 0.8], method="chernoff")
    assert float(bound) == pytest.approx(expected)


def test_facts_that_conditioning_can_break_are_not_used():
    concentrated = Law(1, cube=True, subgaussian=0.01)
    assert theory.input_risk(concentrated, SIGMA, N).log == theory.input_risk(LAYER, SIGMA, N).log
