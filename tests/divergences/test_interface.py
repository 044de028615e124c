"""Batches, array libraries, units and mistakes."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import entromix as em
from entromix import Mixture

MEASURES = [em.kl, em.cross_entropy, em.js, em.tv, em.chi2]


@pytest.mark.parametrize("measure", MEASURES)
def test_batches_broadcast(measure):
    means = np.random.default_rng(0).normal(size=(3, 2))
    p = em.smooth(means[:, None], 1.0, univariate=True)
    table = measure(p, em.smooth(means[:2], 1.0, univariate=True))
    assert table.value.shape == table.converged.shape == (3, 2)
    for i, j in np.ndindex(3, 2):
        one = measure(em.smooth(means[i], 1.0), em.smooth(means[j], 1.0))
        assert abs(table.value[i, j] - one.value) <= table.error[i, j] + one.error


def test_a_batch_may_hold_zero_finite_and_infinite_values():
    p = Mixture.uniform([[0], [0], [0]], [[2], [1], [3]], univariate=True)
    found = em.kl(p, Mixture.uniform([0], [2]))
    np.testing.assert_allclose(found.value, [0, math.log(2), math.inf], atol=1e-9)
    assert found.converged.all()
    assert "1 of the pairs" in found.note


def test_a_batch_too_large_for_one_block():
    gap = np.linspace(0.1, 3, 6000)
    p = em.smooth(np.stack([gap, gap + 40], axis=1), 1.0, univariate=True)
    found = em.chi2(p, em.smooth([0, 40], 1.0), draws=8, rng=0)
    assert np.mean(np.abs(found.value - np.expm1(gap**2)) <= found.error) > 0.99
    assert np.median(found.value / np.expm1(gap**2)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_results_are_of_the_kind_given(library):
    xp = pytest.importorskip(library)
    p, q = em.smooth(xp.asarray([[1.0]]), 1.0), em.smooth([0.0], 1.0)
    for measure, truth in ((em.kl, 0.5), (em.tv, 2 * stats.norm.cdf(0.5) - 1)):
        found = measure(q, p)
        assert type(found.value) is type(p.weights)
        assert abs(float(found) - truth) <= float(found.error)


def test_units():
    p, q = em.smooth([0], 1.0), em.smooth([100], 1.0)
    assert em.js(p, q, base=2).value == pytest.approx(1)
    assert em.kl(p, q, base=2).value == pytest.approx(5000 / math.log(2))
    assert (em.tv(p, q, base=2).value, em.tv(p, q).unit) == (pytest.approx(1), "")


@pytest.mark.parametrize("measure", MEASURES)
def test_one_seed_gives_one_result_on_any_executor(measure):
    p, q = (em.smooth(x, 2.0) for x in np.random.default_rng(0).normal(size=(2, 5, 4)))
    with ThreadPoolExecutor(3) as pool:
        assert measure(p, q, draws=64, rng=1) == measure(p, q, draws=64, rng=1, executor=pool)


@pytest.mark.parametrize("measure", MEASURES)
def test_mistakes_are_named(measure):
    line, plane = em.smooth([0, 1], 1.0), em.smooth([[0, 1]], 1.0)
    with pytest.raises(ValueError, match="p has d = 1, but q has d = 2"):
        measure(line, plane)
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\)"):
        measure(line.broadcast((2,)), line.broadcast((3,)))
    with pytest.raises(ValueError, match=r"^q "):
        measure(line, np.zeros((5, 1)))


@pytest.mark.parametrize("measure", [em.kl, em.js, em.tv, em.chi2])
@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(measure, unit, origin):
    plain = measure(em.smooth([0, 1], 1.0), em.smooth([0, 2], 1.0))
    found = measure(*(em.smooth([origin, origin + k * unit], unit) for k in (1, 2)))
    assert abs(found.value - plain.value) <= found.error + plain.error


def test_distances_at_the_limit_of_floats():
    p = em.smooth([0, 1], 1.0)
    assert em.kl(p, em.smooth([-1e12, 1e12], 1.0), rtol=1e-9).value == pytest.approx(5e23)
    assert em.tv(p, em.smooth([-1e20, 1e20], 1.0), rng=0).value == pytest.approx(1)
    with pytest.raises(ValueError, match="Check the units"):
        em.kl(p, em.smooth([-1e20, 1e20], 1.0))
