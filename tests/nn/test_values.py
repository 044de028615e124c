"""Networks whose information is known."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import entromix as em
from entromix.nn import Noise, information_between, information_plane
from entromix.nn._strata import Strata

BINARY = 0.336831  # I(X; X + Z) for X = ±1 and unit noise
QUICK = {"passes": 64, "repeated": 16, "rng": 0}


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def covers(estimate, truth):
    return abs(estimate.value - truth) <= estimate.error and (
        estimate.lower <= truth <= estimate.upper
    )


@pytest.mark.parametrize(("sigma", "orthogonal"), [(0.5, False), (0.3, True), (1.0, True)])
def test_linear_network_is_within_a_tenth_of_a_nat(linear_network, sigma, orthogonal):
    model, truths = linear_network(0, sigma, orthogonal)
    plane = information_plane(model, torch.randn(3000, 3), rng=0)
    assert list(plane) == ["1", "3", "5"]
    for layer, truth in zip(plane.values(), truths, strict=True):
        assert covers(layer.input, truth)
        assert layer.input.error < 0.1
        assert "sample" in layer.note
    assert plane["1"].passes == 0 < plane["3"].passes


@given(st.integers(0, 1000), st.sampled_from([4, 16, 64]))
@settings(max_examples=6)
def test_errors_cover_even_with_few_passes(seed, passes):
    x = np.random.default_rng(seed).normal(size=(400, 2))
    model = nn.Sequential(Noise(0.7), Noise(0.5))
    found = information_plane(model, x, layers="1", passes=passes, repeated=32, rng=seed)["1"]
    assert covers(found.input, math.log(1 + 1 / 0.74))


@pytest.mark.parametrize(("alphabet", "copies", "most"), [(True, 1, 0.05), (False, 300, 0.2)])
def test_small_exact_network(alphabet, copies, most):
    model = nn.Sequential(Noise(0.5), Apply(lambda x: torch.tanh(2 * x)), Noise(0.5))
    x = torch.tensor([-1, 0, 1] * copies)
    layer = information_plane(model, x, x, layers=[2], alphabet=alphabet, rng=0)["2"]
    for estimate in (layer.input, layer.label):
        assert covers(estimate, 0.3752)
        assert estimate.error < most


def test_information_falls_along_the_layers():
    model = nn.Sequential(*(m for _ in range(3) for m in (nn.Linear(3, 3), nn.Tanh())))
    x = 2 * torch.randn(1000, 3)
    plane = information_plane(em.nn.add_noise(model, 0.2), x, x[:, 0] > 0, **QUICK)
    for earlier, later in pairwise(plane.values()):
        assert later.input.lower <= earlier.input.upper
        assert later.label.lower <= earlier.label.upper
    assert plane["5"].input.upper < plane["1"].input.lower


def test_rare_inputs_with_a_wide_spread_are_counted():
    # Zero gives ±5 at random, and the rest give 5 or −5: I = ln 2 less ln 2 for each zero.
    model = nn.Sequential(Noise(1.0), Apply(lambda x: 5 * x.sign()), Noise(0.1))
    x = np.repeat([-50.0, 0.0, 50.0], [490, 20, 490])
    found = information_plane(model, x, layers="2", alphabet=True, passes=256, rng=0)["2"].input
    assert covers(found, 0.98 * math.log(2))
    assert found.error < 0.02


@given(st.integers(1, 300), st.integers(8, 100))
def test_strata_weigh_every_input_equally(n, picks):
    rng = np.random.default_rng(n)
    strata = Strata.of(rng.exponential(size=n) ** 3, picks, rng)
    assert strata.weights.min() > 0
    assert strata.weights.sum() == pytest.approx(1)


def test_a_tolerance_is_met_on_an_alphabet():
    model = nn.Sequential(Noise(0.6), Noise(0.8))
    found = information_plane(model, [-1.0, 1.0], layers="1", alphabet=True, tol=0.03, rng=0)["1"]
    assert covers(found.input, BINARY)
    assert found.input.error <= 0.03


def test_between_hidden_layers():
    model, x = nn.Sequential(Noise(1.0), Noise(1.0), Noise(1.0)), torch.randn(1500, 1)
    for first, second, ratio in [("0", "1", 2), ("2", "0", 1), ("1", "2", 3)]:
        found = information_between(model, x, first, second, rng=0)
        assert covers(found, math.log(1 + ratio) / 2)
        assert found.error < 0.15


def test_a_skip_connection_is_refused_between_layers():
    class Skip(nn.Sequential):
        def forward(self, x):
            return self[1](self[0](x) + x)

    with pytest.raises(ValueError, match="skip connection"):
        information_between(Skip(Noise(1.0), Noise(1.0)), torch.randn(50, 1), "0", "1")


def test_a_probe_sees_a_convolution_before_an_in_place_activation():
    model = nn.Sequential(nn.Conv2d(1, 1, 1, bias=False), nn.ReLU(inplace=True))
    nn.init.constant_(model[0].weight, 1.0)
    images = torch.tensor([-0.5, 0.5]).reshape(2, 1, 1, 1).expand(2, 1, 2, 2)
    plane = information_plane(model, images, [0, 1], layers=["0", "1"], sigma=1, alphabet=True)
    assert plane["0"].input.value == pytest.approx(BINARY, abs=2e-3)
    assert plane["0"].label.value == pytest.approx(BINARY, abs=2e-3)
    assert plane["1"].input.value == pytest.approx(0.111421, abs=2e-3)
    assert "choice of probe" in plane["0"].note


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_float_types_dropout_and_batch_norm(dtype):
    model = nn.Sequential(nn.BatchNorm1d(1), nn.Dropout(0.5), Noise(1.0)).to(dtype)
    found = information_plane(model, np.array([-1.0, 1.0]), alphabet=True, base=2)["2"].input
    assert (found.value, found.unit) == (pytest.approx(0.485944, abs=2e-3), "bit")


def test_a_noise_module_used_twice_is_two_layers():
    class Twice(nn.Sequential):
        def forward(self, x):
            return self[0](self[0](x))

    noise, x = Noise(1.0), torch.randn(500, 1)
    for model, names in [(Twice(noise), ["0#1", "0#2"]), (nn.Sequential(noise, noise), ["0", "1"])]:
        plane = information_plane(model, x, **QUICK)
        assert list(plane) == names
        assert covers(plane[names[0]].input, math.log(2) / 2)
        assert covers(plane[names[1]].input, math.log(1.5) / 2)
        assert list(information_plane(model, x, layers=names[1], **QUICK)) == names[1:]


def test_saturation_is_flagged():
    with pytest.warns(em.ConvergenceWarning, match="pinned at ln n"):
        layer = information_plane(nn.Sequential(Noise(0.1)), torch.randn(200, 32))["0"]
    assert layer.pinned
    assert covers(layer.input, 16 * math.log(101))


def test_too_few_passes_are_named():
    model = nn.Sequential(Noise(1.0), Noise(0.02))
    with pytest.warns(em.ConvergenceWarning, match="4 passes are too few"):
        layer = information_plane(model, torch.randn(2000, 1), layers="1", passes=4, rng=0)["1"]
    assert covers(layer.input, math.log(1 + 1 / 1.0004) / 2)


def test_an_executor_changes_nothing(linear_network):
    model, x = linear_network(1)[0], torch.randn(300, 3)
    with ThreadPoolExecutor(2) as pool:
        pooled = information_plane(model, x, x[:, 0] > 0, executor=pool, **QUICK)
    assert pooled == information_plane(model, x, x[:, 0] > 0, **QUICK)
