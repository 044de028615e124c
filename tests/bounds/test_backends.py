"""PyTorch and JAX: the same values, and gradients that match finite differences."""

import jax
import numpy as np
import pytest
import torch

import entromix as em
from entromix._measures.bounds import bounds
from entromix._pairs import estimates, reduce

M = em.Mixture
FIELDS = ["collision", "jensen", "unclipped", "chernoff", "kl", "max_entropy", "lower", "upper"]


def parameters(d=2):
    """Locations, scales and logits, with a coincident centre, equal scales and a zero weight."""
    rng = np.random.default_rng(0)
    loc, scale = rng.normal(0, 0.6, (4, d)), rng.uniform(0.6, 1.5, (4, d))
    loc[1], scale[2] = loc[0], scale[0]
    return loc, scale, np.array([0.3, -0.2, 0.1, -np.inf])


def build(kinds, loc, scale, logits, convert):
    coupling = convert(np.eye(loc.shape[1]) + 0.4)
    cov = coupling * scale[:, None] * scale[..., None]
    makers = {
        "G": lambda: M.gaussian(loc, std=scale, logits=logits),
        "C": lambda: M.gaussian(loc, cov=cov, logits=logits),
        "S": lambda: M.gaussian(loc, cov=cov[0], logits=logits),
        "L": lambda: M.laplace(loc, scale=scale, logits=logits),
        "U": lambda: M.uniform(loc - scale, loc + scale, logits=logits),
        "B": lambda: M.balls(loc, scale[:, 0], logits=logits),
    }
    return M.combine([makers[kind]() for kind in kinds])


def values(kinds, arrays, convert=np.asarray, names=FIELDS):
    b = bounds(build(kinds, *arrays, convert))
    return [getattr(b, name) for name in names]


def slopes(kinds, arrays, direction, names=FIELDS):
    def at(step):
        moved = [a + step * v for a, v in zip(arrays, direction, strict=True)]
        return np.array(values(kinds, moved, names=names))

    return (at(1e-6) - at(-1e-6)) / 2e-6


def random_direction(arrays):
    rng = np.random.default_rng(1)
    return [rng.normal(size=a.shape) for a in arrays]


@pytest.mark.parametrize(
    ("kinds", "d"), [("GLU", 2), ("L", 5), ("CG", 2), ("S", 2), ("B", 3), ("CLU", 2), ("CL", 3)]
)
def test_torch(kinds, d, monkeypatch):
    monkeypatch.setattr(estimates, "_DRAW_BUDGET", 2**15)
    arrays = parameters(d)
    names = FIELDS if kinds != "CL" else ["jensen"]
    direction, tensors = (
        random_direction(arrays),
        [torch.tensor(a).requires_grad_() for a in arrays],
    )
    found = torch.stack(values(kinds, tensors, torch.tensor, names))
    np.testing.assert_allclose(found.detach(), values(kinds, arrays, names=names), atol=1e-10)
    tolerance = 1e-3 if kinds == "CL" else 1e-5  # the gradient of sampled overlaps is sampled too
    for value, slope in zip(found, slopes(kinds, arrays, direction, names), strict=True):
        gradients = torch.autograd.grad(value, tensors, retain_graph=True)
        along = sum((g.numpy() * v).sum() for g, v in zip(gradients, direction, strict=True))
        assert along == pytest.approx(slope, abs=tolerance)


def test_torch_in_parts_and_in_float32(monkeypatch):
    def gradient(dtype):
        tensors = [torch.tensor(a, dtype=dtype).requires_grad_() for a in parameters()]
        (value,) = values("GLU", tensors, lambda a: torch.tensor(a, dtype=dtype), ["lower"])
        assert value.dtype == dtype
        return torch.autograd.grad(value, tensors[1])[0]

    expected = gradient(torch.float64)
    monkeypatch.setattr(reduce, "_FOREIGN_TILE_ELEMENTS", 16)
    np.testing.assert_allclose(gradient(torch.float32), expected, atol=1e-4)


def test_jax_under_jit_in_parts(monkeypatch):
    monkeypatch.setattr(reduce, "_FOREIGN_TILE_ELEMENTS", 16)
    arrays, names = parameters(), ["lower", "upper"]
    direction = random_direction(arrays)

    def total(arrays):
        return sum(values("L", arrays, jax.numpy.asarray, names))

    with jax.enable_x64():
        value, gradients = jax.jit(jax.value_and_grad(total))(arrays)
    along = sum((np.array(g) * v).sum() for g, v in zip(gradients, direction, strict=True))
    assert float(value) == pytest.approx(sum(values("L", arrays, names=names)))
    assert along == pytest.approx(slopes("L", arrays, direction, names).sum(), abs=1e-6)


def test_counted_overlaps_refuse_a_gradient():
    tensors = [torch.tensor(a) for a in parameters()]
    (plain,) = values("BU", tensors, torch.tensor, ["jensen"])
    assert float(plain) == pytest.approx(*values("BU", parameters(), names=["jensen"]))
    tensors[0].requires_grad_()
    assert values("BU", tensors, torch.tensor, ["lower"])[0].requires_grad
    with pytest.raises(ValueError, match="no gradient"):
        values("BU", tensors, torch.tensor, ["jensen"])
