"""The mixture paper's claims that hold."""

from functools import partial

import laws
import mixtures
import numpy as np
import pytest

import entromix as em

TOL = 2e-3
ONE_COORDINATE = {  # entropies at unit variance
    "G": np.log(2 * np.pi * np.e) / 2,
    "L": np.log(np.sqrt(2) * np.e),
    "U": np.log(np.sqrt(12)),
}


@pytest.mark.parametrize("families", mixtures.PANELS)
def test_entropy_and_the_clipped_form_rise_through_the_sandwich(families):
    d = 8
    s = mixtures.sweep(partial(laws.spread, families, d, 4), [0, 1, 3, 200], samples=4000)
    floor = d * np.mean([ONE_COORDINATE[family] for family in families])
    for curve in s.entropy, s.closed_form:
        assert np.all((floor - TOL <= curve) & (curve <= floor + np.log(4) + TOL))
        assert curve[-1] == pytest.approx(floor + np.log(4), abs=TOL)
    assert np.all(np.diff(s.entropy) > 0)
    assert np.all(em.bounds(laws.spread(families, d, 4, 1)).jensen <= s.entropy[1])
    assert s.monte_carlo == pytest.approx(s.entropy, abs=4 * np.sqrt(d / 4000))
    if len(families) == 1:
        assert (s.entropy[0], s.closed_form[0]) == pytest.approx((floor, floor), abs=TOL)


@pytest.mark.parametrize("families", ["GL", "GU", "LU"])
def test_hybrids_hold_information_before_they_separate_and_more_in_high_dimension(families):
    low, high = (em.information(laws.spread(families, d, 2, 0), tol=5e-3, rng=0) for d in (2, 32))
    assert 0.02 < low.value < high.value - 0.2 < np.log(2)


def test_uniform_components_saturate_first():
    g, laplace, uniform = (em.information(laws.spread(f, 8, 8, 2), rng=0).value for f in "GLU")
    assert uniform > max(g, laplace) + 0.1


@pytest.mark.parametrize(("d", "limit"), [(2, 0.075), (8, 0.2)])
@pytest.mark.parametrize("rho", [0, 0.6, 0.9])
def test_correlation_shifts_the_sandwich_and_the_closed_form_stays_near(rho, d, limit):
    s = mixtures.sweep(partial(laws.correlated, rho, d, d), [0, 1, 2.5, 200], samples=10)
    floor = d * ONE_COORDINATE["G"] + (d - 1) / 2 * np.log(1 - rho**2)
    assert s.entropy[[0, -1]] == pytest.approx([floor, floor + np.log(d)], abs=TOL)
    assert np.abs(s.miss).max() < limit


def test_correlation_hastens_the_transition_in_eight_dimensions():
    found = [em.information(laws.correlated(rho, 8, 8, 1.5), rng=0).value for rho in (0, 0.6, 0.9)]
    assert np.all(np.diff(found) > 0.1)
