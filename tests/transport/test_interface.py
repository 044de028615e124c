import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import entromix as em

P, Q = em.smooth([0, 1], 1.0), em.smooth([0, 3], 2.0)


def test_batches_broadcast():
    a, b = np.array([0.0, 1.0]), np.array([0.0, 2.0, 5.0])
    p = em.smooth(a[:, None, None], 1.0, univariate=True)
    q = em.smooth(b[:, None], 1.0, univariate=True)
    with ThreadPoolExecutor(2) as pool:
        found = em.wasserstein(p, q, 2, executor=pool)
    np.testing.assert_allclose(found.value, np.abs(a[:, None] - b), rtol=1e-10)
    assert found.converged.all()


def test_zero_weights_change_nothing():
    padded = em.smooth([0, 1, 1e30], 1.0, weights=[1, 1, 0])
    assert em.wasserstein(padded, Q).value == em.wasserstein(P, Q).value


def test_tol_alone_is_absolute():
    p, q = em.smooth([[0] * 5], 1.0), em.Mixture.laplace([[0] * 5], scale=1.5)
    assert em.wasserstein(p, q, tol=0.9).converged
    with pytest.warns(em.ConvergenceWarning):
        assert not em.wasserstein(p, q, tol=0.01).converged


@pytest.mark.parametrize(
    ("q", "keywords", "message"),
    [
        (em.smooth([[0, 0]], 1.0), {}, "d = 1, but q has d = 2"),
        (Q, {"order": 3}, "order must be 1 or 2"),
        (Q, {"order": "2"}, "order must be 1 or 2"),
        (Q, {"method": "mc"}, "does not sample"),
        (Q, {"draws": 100}, "does not sample"),
        (np.zeros((5, 1)), {}, "q "),
    ],
)
def test_bad_input(q, keywords, message):
    with pytest.raises(ValueError, match=message):
        em.wasserstein(P, q, **keywords)


def test_custom_components_equal_themselves_and_bound_nothing_else():
    class Cauchy:
        def log_prob(self, x):
            return -np.log(np.pi * (1 + x[:, 0] ** 2))

        def sample(self, n, rng):
            return rng.standard_cauchy((n, 1))

        def entropy(self):
            return np.log(4 * np.pi)

    p = em.Mixture.custom([Cauchy()])
    assert em.wasserstein(p, p).value == 0
    with pytest.raises(ValueError, match="p has custom components"):
        em.wasserstein(p, Q)


def test_torch_in_torch_out_and_no_gradient():
    torch = pytest.importorskip("torch")
    points = torch.tensor([2.0, 3.0], requires_grad=True)
    found = em.wasserstein(P, em.smooth(points.detach(), 1.0))
    assert found.value.dtype == torch.float32
    assert float(found) == pytest.approx(2)
    with pytest.raises(ValueError, match="wasserstein has no gradient"):
        em.wasserstein(P, em.smooth(points, 1.0))


def test_jax_in_jax_out_and_no_gradient():
    jax = pytest.importorskip("jax")
    points = jax.numpy.array([2.0, 3.0])
    found = em.wasserstein(em.smooth(points, 1.0), P)
    assert isinstance(found.value, jax.Array)
    assert float(found) == pytest.approx(2)
    with pytest.raises(ValueError, match="gradient"):
        jax.grad(lambda x: em.wasserstein(em.smooth(x, 1.0), P).value)(points)


def test_pot_brings_no_framework_and_leaves_no_trace():
    script = """
import os, sys
import entromix as em
p = em.smooth([[0, 0], [1, 2]], 0.1)
q = em.smooth([[2, 2], [1, 0], [1, 0.001]], 0.1, weights=[2, 1, 1])
assert abs(em.wasserstein(p, q).value - 1) < 1e-3
assert not {"torch", "jax", "ot"} & sys.modules.keys()
assert not [name for name in os.environ if name.startswith("POT_")]
os.environ.update(POT_BACKEND_DISABLE_PYTORCH="1", POT_BACKEND_DISABLE_JAX="1")
import ot
assert ot.emd2([1.0], [1.0], [[2.0]]) == 2
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
