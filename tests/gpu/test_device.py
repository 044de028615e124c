"""The keyword `device`, on the processor and on a GPU if there is one."""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import integrate, stats

import entromix as em
from entromix._cli import main
from entromix._integration import nets

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)
CORNERS = np.array(np.meshgrid(*[[-1.0, 1.0]] * 4)).reshape(4, -1).T
SHEAR = np.tril(np.ones((4, 4)))  # of determinant 1, so it keeps entropies


def cube_entropy(law):
    """That of the corners of the 4-cube plus noise, whose coordinates are independent."""

    def integrand(x):
        p = (law.pdf(x - 1) + law.pdf(x + 1)) / 2
        return -p * math.log(p)

    return 4 * integrate.quad(integrand, -30, 30, points=[-1, 0, 1])[0]


@pytest.fixture(autouse=True)
def _no_host_draws(monkeypatch):
    monkeypatch.delattr(nets, "to_noise")


@pytest.mark.parametrize("where", ["cpu", CUDA])
@pytest.mark.parametrize(
    ("m", "truth"),
    [
        (em.smooth(CORNERS + 1e9, 1.0), cube_entropy(stats.norm)),
        (em.smooth(CORNERS @ SHEAR.T, cov=SHEAR @ SHEAR.T), cube_entropy(stats.norm)),
        (em.Mixture.laplace(CORNERS, scale=1.0), cube_entropy(stats.laplace)),
        (em.Mixture.uniform(CORNERS - 2, CORNERS + 2), 10 * math.log(2)),
        (em.smooth([*CORNERS, *CORNERS + 1e7], 1.0), cube_entropy(stats.norm) + math.log(2)),
    ],
)
def test_entropy_meets_its_tolerance(m, truth, where):
    h = em.entropy(m, method="sampling", tol=3e-3, rng=0, device=where)
    assert type(h.value) is float
    assert abs(h.value - truth) <= h.error <= 3e-3


def test_the_fused_kernel_serves_a_numpy_mixture(device):
    h = em.entropy(em.smooth(CORNERS, 1.0), draws=64, rng=0, device=device)
    assert abs(h.value - cube_entropy(stats.norm)) <= h.error < 0.1


@pytest.mark.parametrize("method", ["sampling", "mc"])
def test_a_batch_of_divergences(method):
    means = np.array([[[1.0, 0, 0]], [[2.0, 0, 0]]])
    p, q = em.Mixture.gaussian(means, std=1.0), em.Mixture.gaussian([[0.0, 0, 0]], std=1.0)
    found = em.kl(p, q, method=method, tol=0.05, rng=0, device="cpu")
    assert (abs(found.value - [0.5, 2]) <= found.error).all()
    assert found.converged.all()


def test_one_seed_gives_one_result_and_leaves_the_global_one_alone():
    m, state = em.smooth(CORNERS, 1.0), torch.get_rng_state()
    a, b, c = (em.entropy(m, draws=64, rng=seed, device="cpu").value for seed in (1, 1, 2))
    assert a == b != c
    assert torch.equal(state, torch.get_rng_state())


def test_a_population():
    samples = np.random.default_rng(0).normal(size=(400, 3))
    found = em.smoothed.entropy(samples, 1.0, rng=0, device="cpu")
    assert abs(found.value - 1.5 * math.log(4 * math.pi * math.e)) <= found.error < 0.3


@pytest.mark.parametrize("where", ["cpu", CUDA])
def test_cuda_tensors_are_sampled_where_they_are(where, monkeypatch):
    m = em.smooth(torch.tensor(CORNERS, device=where), 1.0)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    h = em.entropy(m, method="sampling", tol=3e-3, rng=0)
    assert h.value.device.type == where
    assert abs(h.value - cube_entropy(stats.norm)) <= h.error <= 3e-3


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta", 1.5])
def test_a_missing_device_is_named(name):
    with pytest.raises(ValueError, match=rf"^device={name!r} is not a device[^\n]*$"):
        em.entropy(em.smooth([0, 1], 1.0), device=name)


def test_a_device_needs_pytorch_and_no_executor(monkeypatch):
    m = em.smooth([0, 1], 1.0)
    with ThreadPoolExecutor() as pool, pytest.raises(ValueError, match="device and executor"):
        em.entropy(m, device="cpu", executor=pool)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match="needs PyTorch"):
        em.entropy(m, device="cuda")


def test_the_flag(tmp_path, capsys):
    path = tmp_path / "cube.json"
    path.write_text(json.dumps(em.smooth(CORNERS, 1.0).to_dict()))
    line = ["entropy", str(path), "--method", "sampling", "--tol", "0.01", "--json", "--device"]
    assert main([*line, "cpu"]) == 0
    h = json.loads(capsys.readouterr().out)["entropy"]
    assert abs(h["value"] - cube_entropy(stats.norm)) <= h["error"] <= 0.01
    assert main([*line, "cuda:99"]) != 0
    (message,) = capsys.readouterr().err.splitlines()
    assert "cuda:99" in message
