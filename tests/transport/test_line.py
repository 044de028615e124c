import numpy as np
import pytest
from cases import divergence_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from transport_cases import FAMILIES, build, on_line, parameters

import entromix as em

ORDERS = pytest.mark.parametrize("order", [1, 2])


@pytest.mark.parametrize(
    ("case", "order"),
    [
        pytest.param(case.values[0], order, id=f"{case.id}-{order}")
        for case in divergence_cases
        for order in (1, 2)
        if case.values[0][f"w{order}"] is not None
    ],
)
def test_reference_cases(case, order):
    found = em.wasserstein(*(em.Mixture.from_dict(case[side]) for side in "pq"), order)
    truth, slack = case[f"w{order}"], case["error"]
    assert found.converged
    assert found.unit == ""
    assert abs(found.value - truth) <= min(found.error + slack, 1e-8)
    assert found.lower - slack <= truth <= found.upper + slack


@ORDERS
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_scipys_cdfs(family, order):
    rng = np.random.default_rng(order)
    first, second = parameters(rng, 4, 1), parameters(rng, 3, 1)
    found = em.wasserstein(build(family, *first), build(family, *second), order)
    assert found.value == pytest.approx(on_line(family, first, second, order), rel=2e-4)


@given(
    st.integers(0, 999),
    st.sampled_from(FAMILIES),
    st.sampled_from([1e-200, 1e-9, 1.0, 1e200]),
    st.sampled_from([0.1, 3.0, 1e3, 1e6]),
    st.floats(1.01, 20),
)
def test_dilations_at_any_scale_and_separation(seed, family, unit, spread, factor):
    weights, centre, scale = parameters(np.random.default_rng(seed), 5, 1, spread)
    p, q = (build(family, weights, a * centre, a * scale) for a in (unit, unit * factor))
    variance = {"gaussian": 1, "laplace": 2, "uniform": 1 / 3}[family] * scale**2
    truth = unit * (factor - 1) * np.sqrt(weights @ (centre**2 + variance)).item()
    found = em.wasserstein(p, q, 2)
    assert abs(found.value - truth) <= found.error + 1e-13 * truth <= 1e-6 * truth


@settings(max_examples=6)
@given(st.integers(0, 999), st.permutations(FAMILIES))
def test_it_is_a_metric_and_grows_with_the_order(seed, families):
    rng = np.random.default_rng(seed)
    p, q, r = (build(family, *parameters(rng, 3, 1)) for family in families)
    pq, qp, qr, pr = (em.wasserstein(*pair, 2).value for pair in ((p, q), (q, p), (q, r), (p, r)))
    assert pq == pytest.approx(qp, rel=1e-8)
    assert em.wasserstein(p, r).value <= pr <= pq + qr + 1e-8


@ORDERS
def test_a_large_offset_costs_no_digits(order):
    p, q = em.smooth([1e12, 1e12 + 2], 1.0), em.smooth([1e12 + 0.5, 1e12 + 2.5], 1.0)
    assert em.wasserstein(p, q, order).value == pytest.approx(0.5, abs=1e-9)


def test_distant_modes_that_balance_are_solved_apart():
    p = em.Mixture.gaussian([0, 1e9], std=[1, 1])
    q = em.Mixture.gaussian([0, 1e9], std=[2, 4])
    assert em.wasserstein(p, q, 2).value == pytest.approx(np.sqrt((1 + 9) / 2), rel=1e-5)


def test_a_rare_distant_component_counts():
    p = em.Mixture.gaussian([0, 1e9], std=1, weights=[1, 1e-12])
    assert em.wasserstein(p, em.smooth([0], 1.0)).value == pytest.approx(1e-3, rel=1e-3)


@ORDERS
def test_a_support_covered_in_pieces(order):
    found = em.wasserstein(em.Mixture.uniform([0], [2]), em.Mixture.uniform([0, 1], [1, 2]), order)
    assert found.converged
    assert found.value <= found.error < 1e-6


@pytest.mark.parametrize("noise", FAMILIES)
def test_vanishing_noise_leaves_the_distance_between_the_samples(noise):
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    p, q = em.smooth(a, 1e-9, noise=noise), em.smooth(b, 1e-9, noise=noise)
    assert em.wasserstein(p, q).value == pytest.approx(stats.wasserstein_distance(a, b), abs=1e-8)
    sorted_gap = np.sqrt(np.mean((np.sort(a) - np.sort(b)) ** 2))
    assert em.wasserstein(p, q, 2).value == pytest.approx(sorted_gap, abs=1e-8)


def test_ten_thousand_smoothed_points():
    a = np.random.default_rng(0).normal(size=10_000)
    found = em.wasserstein(em.smooth(a, 0.5), em.smooth(1.1 * a, 0.55), 2)
    assert found.value == pytest.approx(0.1 * np.sqrt(np.mean(a**2) + 0.25), rel=1e-7)


@pytest.mark.parametrize(("order", "bound"), [(1, em.theory.w1), (2, em.theory.w2_squared)])
def test_the_rate_against_n_stays_under_its_bound(order, bound):
    rng, sizes = np.random.default_rng(0), [20, 600, 20_000]
    atoms, law = np.linspace(-1, 1, 9), em.theory.Law(1, cube=True)
    means = []
    for n in sizes:
        counts = rng.multinomial(n, np.full(9, 1 / 9), size=40)
        samples = em.smooth(np.tile(atoms, (40, 1)), 1.0, weights=counts, univariate=True)
        means.append(np.mean(em.wasserstein(samples, em.smooth(atoms, 1.0), order).value ** order))
        assert means[-1] < float(bound(law, 1.0, n))
    slope = np.polyfit(np.log(sizes), np.log(means), 1)[0]
    assert slope == pytest.approx(-order / 2, abs=0.06 * order)


def test_narrow_boxes_keep_their_masses():
    """0.3 of the mass moves from the first box to the second."""
    low = np.array([-7.3, 11.9])
    p, q = (em.Mixture.uniform(low, low + 1e-11, weights=w) for w in ([6, 4], [3, 7]))
    found = em.wasserstein(p, q, 2)
    assert abs(found.value - 19.2 * 0.3**0.5) <= found.error + 1e-11 < 1e-7
