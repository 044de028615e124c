import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import entromix as em


def ensembles(means, std):
    return em.Mixture.gaussian(means, std=std, univariate=True)


def test_one_member_disagrees():
    u = em.uncertainty(em.Mixture.gaussian([0, 0, 0, 0, 10], std=0.1), tol=1e-8)
    split = stats.entropy([0.8, 0.2])
    assert u.epistemic.value == pytest.approx(split, abs=1e-8)
    assert u.aleatoric.value == pytest.approx(stats.norm(0, 0.1).entropy(), abs=1e-12)
    assert u.ambiguity.value == pytest.approx(0.8 * math.log(4), abs=1e-8)
    assert u.total.value == pytest.approx(u.aleatoric.value + split, abs=1e-8)


def test_each_entry_of_a_batch_meets_the_tolerance():
    rng = np.random.default_rng(0)
    means, stds = 3 * rng.normal(size=(2, 6, 5)), rng.uniform(0.1, 2, size=(2, 6, 5))
    x = np.linspace(-30, 30, 6001)
    density = stats.norm.pdf(x, means[..., None], stds[..., None]).mean(axis=-2)
    expected = integrate.trapezoid(special.entr(density), x) / math.log(2)
    total = em.uncertainty(ensembles(means, stds), tol=1e-6, base=2).total
    assert (np.abs(total.value - expected) <= total.error).all()
    assert total.error.max() <= 1e-6


@given(arrays(float, (3, 4), elements=st.floats(-20, 20)), st.floats(0.05, 5))
def test_the_parts_add_up(means, std):
    u = em.uncertainty(ensembles(means, std), rtol=1e-3)
    assert_allclose(u.total.value, u.aleatoric.value + u.epistemic.value, atol=1e-12)
    assert_allclose(u.epistemic.value + u.ambiguity.value, math.log(4), atol=1e-12)
    for part in (u.epistemic, u.ambiguity):
        assert (part.lower >= 0).all()
        assert ((part.lower <= part.value) & (part.value <= part.upper)).all()


def test_the_result_shows_how_the_input_was_read():
    means = np.arange(10.0).reshape(2, 5)
    assert "batch=(2,), K=5, d=1" in str(em.uncertainty(ensembles(means, 1)))
    assert "batch=(), K=2, d=5" in str(em.uncertainty(em.Mixture.gaussian(means, std=1), rng=0))


@pytest.mark.parametrize("draws", [None, 2048])
def test_every_part_has_its_gradient(draws):
    std = torch.tensor(1.0, requires_grad=True)
    u = em.uncertainty(em.Mixture.gaussian([-1, 1], std=std), draws=draws, rng=0)
    parts = u.total, u.aleatoric, u.epistemic, u.ambiguity
    found = [torch.autograd.grad(part.value, std, retain_graph=True)[0] for part in parts]
    # I depends on a/σ alone, and dI/da = 0.4496.
    assert_allclose(found, [1 - 0.4496, 1, -0.4496, 0.4496], atol=2e-3)
