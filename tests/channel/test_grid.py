import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import entromix as em
from entromix._integration import Expectation, Goal, Unresolvable
from entromix._integration.grid import Grid


def plan(m, tol):
    return Grid(Expectation(m.flat(), lambda at: -at.log_law, slope=-1), tol, math.inf)


def on_grid(m, tol):
    (value,), (error,), *_ = plan(m, tol).run(Goal(tol))
    assert (error <= tol).all()
    return value, error


def line_entropy(means, stds=1.0):
    """Simpson's rule, far finer than any feature."""
    from scipy.integrate import simpson

    x = np.linspace(np.min(means - 9 * stds), np.max(means + 9 * stds), 8001)
    scores = -(((x[:, None] - means) / stds) ** 2) / 2 - np.log(stds * math.sqrt(2 * math.pi))
    log_p = logsumexp(scores, axis=1) - math.log(len(means))
    return -simpson(np.exp(log_p) * log_p, x=x)


def test_the_error_covers_regular_lattices_where_aliases_add_up():
    for spacing in np.arange(1, 10, 0.23):
        means = spacing * np.arange(17)
        truth = line_entropy(means)
        for tol in (1e-2, 1e-3, 1e-5, 1e-7, 1e-9):
            value, error = on_grid(em.smooth(means, 1.0), tol)
            assert abs(value - truth) <= error


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([1e-2, 1e-3, 1e-4]))
def test_products_of_unequal_scales(seed, d, tol):
    rng = np.random.default_rng(seed)
    means, stds = rng.normal(scale=2, size=(d, 3)), rng.uniform(0.7, 1.2, (d, 3))
    loc, scale = (np.stack(np.meshgrid(*x), axis=-1).reshape(-1, d) for x in (means, stds))
    value, error = on_grid(em.Mixture.gaussian(loc, std=scale), tol)
    assert abs(value - sum(map(line_entropy, means, stds))) <= error


def test_a_batch_with_unused_components():
    means = np.array([[-1, 1, 0], [-2e3, 2e3, 1e5], [9999.5, 10000.5, 0]])[..., None]
    m = em.Mixture.gaussian(means, std=np.reshape([1, 1e3, 1], (3, 1, 1)), weights=[1, 1, 0])
    expected = [1.75576935, 2.05165873 + math.log(1e3), 1.53036002]
    assert on_grid(m, 1e-9)[0] == pytest.approx(expected, abs=1e-8)


def test_distant_clusters_cost_no_more_than_near_ones():
    cluster = np.random.default_rng(0).normal(size=(50, 3))
    near, far = (em.smooth(np.vstack([cluster, cluster + gap]), 0.5) for gap in (30, 3e6))
    assert plan(far, 1e-5).cycles < 2 * plan(near, 1e-5).cycles
    one = on_grid(em.smooth(cluster, 0.5), 1e-5)[0]
    assert on_grid(far, 1e-5)[0] == pytest.approx(one + math.log(2), abs=2e-5)


def test_auto_takes_the_grid_for_a_large_cloud():
    axis = np.random.default_rng(0).normal(scale=2, size=17)
    cloud = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    h = em.entropy(em.smooth(cloud, 1.0), tol=1e-6)
    assert h.method == "quadrature"
    assert abs(h.value - 3 * line_entropy(axis)) <= h.error <= 1e-6


def test_other_integrands_and_families_are_declined():
    m = em.smooth([0, 1], 1.0).flat()
    with pytest.raises(Unresolvable):
        Grid(Expectation(m, lambda at: abs(at.log_law)), 1e-3, math.inf)
    with pytest.raises(Unresolvable):
        plan(em.smooth([0, 1], 1.0, noise="laplace"), 1e-3)
