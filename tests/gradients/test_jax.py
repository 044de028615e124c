import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import entromix as em
from entromix._kernels import reference

M = em.Mixture
KEY = jax.random.key(0)


def entropy(a, rng=None, draws=None):
    return em.entropy(M.gaussian(jnp.stack([-a, a]), std=1), rng=rng, draws=draws).value


def test_the_default_is_accurate_and_has_a_gradient():
    value, slope = jax.value_and_grad(entropy)(1.0)
    assert (value.dtype, value.shape) == (jnp.float32, ())
    assert_allclose([value, slope], [1.755769, 0.4496], atol=1e-4)


def test_jit_vmap_and_grad_with_keys():
    run = jax.jit(jax.vmap(jax.value_and_grad(lambda a, key: entropy(a, key, 4096))))
    values, slopes = run(jnp.ones(3), jax.random.split(KEY, 3))
    assert_allclose(values, 1.755769, atol=1e-3)
    assert_allclose(slopes, 0.4496, atol=2e-3)
    assert len(set(values.tolist())) == 3


def test_a_whole_result_can_leave_a_traced_function():
    u = jax.eval_shape(lambda x: em.uncertainty(M.gaussian(x, std=1), draws=4), jnp.ones((3, 2, 1)))
    assert (u.size, u.total.unit, u.total.error.shape) == (2, "nat", (3,))


def test_tracing_needs_draws():
    with pytest.raises(ValueError, match=r"jax\.jit.*draws="):
        jax.jit(entropy)(1.0)


def test_what_has_no_gradient_is_refused():
    with pytest.raises(ValueError, match="no second derivative"):
        jax.grad(jax.grad(entropy))(1.0)
    with pytest.raises(ValueError, match="no gradient in the edges"):
        jax.jit(jax.grad(lambda x: em.entropy(M.uniform(x, 2), draws=4, rng=KEY).value))(
            jnp.ones(2)
        )
    with pytest.raises(ValueError, match="no gradient"):
        jax.grad(lambda x: em.tv(M.gaussian(x, std=1), M.gaussian([0], std=1)).value)(jnp.ones(2))


def test_the_three_libraries_agree():
    rng = np.random.default_rng(0)
    given = rng.normal(size=(3, 2)), np.array([[1, 0.3], [0.3, 0.5]]), np.array([0.3, 0.7, 0])

    def kl(loc, cov, weights, **keywords):
        p, q = M.gaussian(loc, cov=cov, weights=weights), M.laplace(loc, scale=2, weights=weights)
        return em.kl(p, q, **keywords).value

    leaves = [torch.tensor(x, requires_grad=True) for x in given]
    by_torch = kl(*leaves)
    by_torch.backward()
    run = jax.value_and_grad(lambda *x: kl(*x, draws=2**15, rng=KEY), argnums=(0, 1, 2))
    by_jax, gradients = jax.jit(run)(*map(jnp.asarray, given))
    assert_allclose([by_torch.item(), by_jax], kl(*given), atol=3e-3)
    for ours, theirs in zip(gradients, leaves, strict=True):
        assert_allclose(ours, theirs.grad, atol=0.01)


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_a_key_seeds_calls_on_the_host(make):
    m = M.gaussian(np.eye(4), std=0.5)
    for call in (
        lambda key: m.sample(1, rng=key)[0, 0],
        lambda key: em.entropy(m, draws=8, rng=key),
    ):
        assert call(make(0)) == call(make(0)) != call(make(1))


def test_tiles_keep_values_and_gradients(monkeypatch):
    rng = np.random.default_rng(0)
    loc, x = rng.normal(size=(5, 2)), rng.normal(size=(37, 2))
    monkeypatch.setattr(reference, "tile_elements", lambda _: 100)
    run = jax.jit(jax.value_and_grad(lambda loc: M.gaussian(loc, std=1).log_prob(x).sum()))
    value, slopes = run(jnp.asarray(loc))
    gaps = x[:, None] - loc
    terms = np.exp(-(gaps**2).sum(-1) / 2) / (10 * np.pi)
    assert_allclose(value, np.log(terms.sum(1)).sum(), rtol=1e-5)
    assert_allclose(slopes, np.einsum("nk,nkd->kd", terms / terms.sum(1)[:, None], gaps), atol=1e-4)


def test_a_key_seeds_codewords():
    code = em.channel.reed_muller(2, 4)
    first, again, other = (code.sample(8, rng=jax.random.key(n)).tolist() for n in (0, 0, 1))
    assert first == again != other
