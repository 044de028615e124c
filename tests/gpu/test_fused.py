"""The Triton kernel against the reference kernel in float64."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import special

import entromix as em
from entromix._kernels import Density, Points, Profile, Terms
from entromix._kernels.reference import ReferenceKernel

KINDS = ["isotropic", "shared", "diagonal", "full", "laplace"]


def case(kind, d, *, batch=1, size=20, rows=3, m=7, spread=1.0, shift=0.0, seed=0):
    """Float32 heights, locations, gains, anchors and offsets, then owners and terms to skip."""
    rng = np.random.default_rng(seed)
    loc = shift + spread * rng.normal(size=(batch, size, d))
    gain = rng.uniform(0.5, 1.5, (batch, 1 if kind in ("isotropic", "shared") else size, d))
    if kind in ("shared", "full"):
        gain = gain[..., None] * np.eye(d) + np.tril(rng.normal(size=(*gain.shape, d)), -1) / d
    height = rng.normal(size=(batch, size))
    height[:, 1] = -np.inf
    owner, own = rng.integers(batch, size=rows), rng.integers(2, size, size=rows)
    arrays = height, loc, gain, loc[owner, own], rng.normal(size=(rows, d, m))
    return [np.float32(array) for array in arrays], owner, own


def evaluate(kind, arrays, owner, skip, dtype, device, *, gradients=True):
    leaves = [torch.tensor(a, dtype=dtype, device=device, requires_grad=gradients) for a in arrays]
    height, loc, gain, anchor, offset = leaves
    profile = Profile.LAPLACE if kind == "laplace" else Profile.GAUSSIAN
    terms = Terms(profile, height, loc, gain.tril() if gain.ndim == 4 else gain)
    density, points = Density([terms], accuracy=0, compiled=False), Points(anchor, offset, owner)
    assert (type(density.kernels[0]) is ReferenceKernel) == (dtype == torch.float64)
    values = torch.stack([density.log_total(points), *density.sums(points, skip=skip)])
    weights = torch.arange(values.numel()).cos().reshape(values.shape).to(values)
    found = torch.autograd.grad(values, leaves, weights) if gradients else ()
    return [x.detach().cpu().double().numpy() for x in (values, *found)]


def compare(kind, problem, device, *, gradients=True):
    values, *found = evaluate(kind, *problem, torch.float32, device, gradients=gradients)
    truth, *expected = evaluate(kind, *problem, torch.float64, "cpu", gradients=gradients)
    np.testing.assert_allclose(values, truth, atol=5e-4, rtol=1e-6, equal_nan=False)
    for ours, true in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, true, atol=1e-3 * np.abs(true).max(), equal_nan=False)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "batch"), [(2, 1), (4, 2)])
def test_values_and_gradients(kind, d, batch, device):
    compare(kind, case(kind, d, batch=batch, rows=2), device)


@pytest.mark.parametrize(("kind", "d"), [("shared", 40), ("diagonal", 20), ("full", 8)])
def test_several_tiles_of_points_terms_and_features(kind, d, device):
    compare(kind, case(kind, d, size=70, rows=1, m=130, spread=0.5), device)


@pytest.mark.parametrize("kind", ["isotropic", "diagonal", "full"])
def test_near_and_far_points_share_a_tile(kind, device):
    (height, loc, gain, _, offset), owner, _ = case(kind, 4, rows=4, shift=1e4)
    loc[0, 2:4] += 3000
    loc[0, 4:6] -= 3000
    own = np.array([2, 8, 4, 9])
    compare(kind, ([height, loc, gain, loc[0, own], offset], owner, own - 20), device)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kind=st.sampled_from(KINDS),
    d=st.integers(1, 5),
    m=st.integers(1, 300),
    spread=st.sampled_from([0.1, 5.0, 12.0, 1e4]),
    unit=st.sampled_from([1e-20, 1.0, 1e20]),
)
def test_log_densities_hold_at_any_spread_and_scale(kind, d, m, spread, unit, device):
    (height, loc, gain, anchor, offset), owner, own = case(kind, d, rows=2, m=m, spread=spread)
    arrays = [height, loc * unit, gain / unit, anchor * unit, offset * unit]
    compare(kind, (arrays, owner, own + 20), device, gradients=False)


@pytest.mark.parametrize("d", [2, 4])
def test_an_empty_sum_has_no_score_and_no_gradient(d, device):
    arrays, owner, own = case("isotropic", d)
    arrays[0][:] = -np.inf
    (log_total, rest, mean), *gradients = evaluate(
        "isotropic", arrays, owner, own, torch.float32, device
    )
    assert (log_total == -np.inf).all()
    assert (rest == -np.inf).all()
    assert not any(array.any() for array in (mean, *gradients))


def test_measures_and_log_prob_are_the_same_with_and_without_the_kernel(device, monkeypatch):
    def run():
        torch.manual_seed(0)
        p, q = (torch.randn(16, 4, device=device, requires_grad=True) for _ in range(2))
        first, second = em.smooth(p, 1.0), em.smooth(q, 1.5)
        value = em.entropy(first, draws=8).value + second.log_prob(p).sum()
        value = value + em.kl(first, second, draws=8).value
        return value, *torch.autograd.grad(value, (p, q))

    fused = run()
    monkeypatch.delenv("ENTROMIX_TRITON")
    torch.testing.assert_close(fused, run(), atol=1e-4, rtol=1e-4)


def test_a_second_derivative_is_refused(device):
    x = torch.ones(3, 2, device=device, requires_grad=True)
    value = em.smooth(torch.eye(16, 2, device=device), 1.0).log_prob(x).sum()
    with pytest.raises(ValueError, match="first gradient only"):
        torch.autograd.grad(value, x, create_graph=True)


def test_everything_else_takes_the_array_path(device, monkeypatch):
    def is_fused(m):
        kernel = m.flat().density(accuracy=0, compiled=False).kernels[0]
        return type(kernel) is not ReferenceKernel

    loc = torch.eye(16, 2, device=device)
    assert is_fused(em.smooth(loc, 1.0))
    assert not is_fused(em.smooth(loc[:5], 1.0))
    assert not is_fused(em.smooth(loc.double(), 1.0))
    assert not is_fused(em.Mixture.uniform(loc, loc + 1))
    monkeypatch.delenv("ENTROMIX_TRITON")
    assert not is_fused(em.smooth(loc, 1.0))


def test_the_programs_compile_for_a_gpu(device):
    script = Path(__file__).with_name("compile_ahead.py")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    printed = subprocess.check_output([sys.executable, script, "90"], env=environment, text=True)
    for program in ("forward", "backward"):
        assert f"sm_90 {program} tensor cores" in printed
        assert f"sm_90 {program} scalar" in printed


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("sigma", [0.05, 0.25, 1.0])
@pytest.mark.parametrize("d", [2, 10, 32])
def test_many_pairs_on_the_gpu(d, sigma, device):
    rng, n = np.random.default_rng(0), 2**15
    centres = np.float32(rng.normal(size=(n, d)))
    x = np.float32(centres + sigma * rng.normal(size=(n, d)))
    m = em.smooth(torch.tensor(centres, device=device), sigma)
    found = m.log_prob(torch.tensor(x, device=device))[::512].cpu()
    squares = np.square(np.float64(x[::512, None]) - centres).sum(-1) / sigma**2
    constant = math.log(n) + d / 2 * math.log(2 * math.pi * sigma**2)
    np.testing.assert_allclose(found, special.logsumexp(-squares / 2, 1) - constant, atol=1e-3)
