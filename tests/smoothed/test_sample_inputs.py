import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import entromix as em
from entromix._cli import main

X = np.random.default_rng(0).normal(size=(300, 3))
TRUTH = 1.5 * math.log(2)


def information(samples, sigma=1.0, **keywords):
    return em.smoothed.information(samples, sigma, rng=0, **keywords)


def test_degenerate_samples_are_well_defined():
    assert information(np.ones((50, 4))).value == pytest.approx(0, abs=1e-6)
    padded = em.smoothed.entropy(np.c_[X + 1e9, np.full((300, 400), 7)], 1, rng=0)
    assert padded.lower < TRUTH + 403 / 2 * math.log(2 * math.pi * math.e) < padded.upper
    assert padded.error < 0.4
    assert information([-1, 1] * 500).value == pytest.approx(0.336831, abs=2e-3)
    relu = np.maximum(X - [0, 0, 99], 0)
    assert information(relu).value == pytest.approx(information(relu[:, :2]).value, abs=0.01)


def test_a_far_outlier_leaves_the_rest_intact():
    with pytest.warns(em.ConvergenceWarning):
        e = information(np.r_[X, [[1e14, 0, -1e14]]], tol=0.05)
    assert e.value == pytest.approx(information(X).value, abs=0.08)


def test_saturation_is_said_with_a_remedy():
    relu = np.maximum(np.random.default_rng(0).normal(size=(1000, 512)), 0)
    with pytest.warns(em.ConvergenceWarning, match="pinned at ln n.*larger sigma"):
        e = information(relu, 0.1, estimator="plugin")
    assert e.value == pytest.approx(math.log(1000), abs=1e-3)
    assert e.upper > 512 / 2 * math.log(10)
    assert not e.converged


def test_a_tolerance_is_for_the_whole_error():
    assert information(X, tol=0.5).converged
    with pytest.warns(em.ConvergenceWarning, match="more samples"):
        assert not information(X, tol=0.01).converged


def test_shaped_noise_is_a_change_of_coordinates():
    factor = np.array([[2.0, 0, 0], [1, 3, 0], [-1, 1, 0.5]])
    plain = em.smoothed.entropy(X, 1, rng=0).value + math.log(3)
    full = em.smoothed.entropy(X @ factor.T, cov=factor @ factor.T, rng=0)
    diagonal = em.smoothed.entropy(X * [2, 3, 0.5], [2, 3, 0.5], rng=0)
    assert [full.value, diagonal.value] == pytest.approx([plain, plain], abs=0.03)


def test_a_sweep_covers_each_level_and_runs_on_an_executor():
    sigmas = np.array([2, 0.7, 1])
    h = em.smoothed.sweep(X, sigmas, quantity="entropy", base=2, rng=0)
    assert (abs(h.value - 1.5 * np.log2(2 * np.pi * np.e * (1 + sigmas**2))) < h.error).all()
    with ThreadPoolExecutor(2) as pool:
        again = em.smoothed.sweep(X, sigmas, quantity="entropy", base=2, rng=0, executor=pool)
    assert (again.value == h.value).all()


def test_frames_and_tensors():
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    expected = information(X).value
    assert information(pd.DataFrame(X)).value == expected
    for convert in torch.tensor, jax.numpy.asarray:
        e = information(convert(X))
        assert type(e.value) is type(convert(X))
        assert float(e) == pytest.approx(expected, abs=0.03)
    assert em.smoothed.sweep(torch.tensor(X), [1, 2], rng=0).value.shape == (2,)
    with pytest.raises(ValueError, match="gradient"):
        information(torch.tensor(X, requires_grad=True))
    with pytest.raises(ValueError, match="gradient"):
        jax.grad(lambda sigma: information(X, sigma).value)(1.0)


@pytest.mark.parametrize(
    ("samples", "keywords", "cause"),
    [
        ([[1, 2, 3]], {}, "one row"),
        ([0, np.nan], {}, "samples must be finite"),
        ([0, 1e200], {}, "deviations apart"),
        (X, {"sigma": 0}, "sigma must be positive"),
        (X, {"sigma": 1 + X**2}, "sample to sample"),
        (X, {"cov": np.eye(3)}, "exactly one"),
        (X, {"estimator": "best"}, "estimator"),
    ],
)
def test_bad_input(samples, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        information(samples, **keywords)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    (tmp_path / "bits.csv").write_text("x,y,kind\n" + "-1,-1,a\n-1,1,a\n1,-1,b\n1,1,b\n" * 100)

    def run(line):
        assert main(line.split()) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in line else out

    return run


def test_the_smooth_command(run):
    found = run("smooth x.npy --sigma 1 --json")
    assert list(found) == ["entropy", "information"]
    assert found["information"] == information(X).to_dict()
    swept = run("smooth bits.csv --sigma 0.5,1 --sigma 2 --labels kind --alphabet --json")
    assert swept["information"]["value"] == pytest.approx([0.632720, 0.336831, 0.111421], abs=1e-3)
    assert run("smooth bits.csv --sigma 1,2 --labels kind --estimator plugin").count("\n") == 7


def test_the_commands_draw(run, tmp_path):
    run("smooth bits.csv --sigma 0.5,1,2 --labels kind --plot sweep.svg")
    assert "information about the label" in (tmp_path / "sweep.svg").read_text()
    run("plan x.npy --sigma 1 --error 0.05 --plot curve.svg")
    assert "sample size n" in (tmp_path / "curve.svg").read_text()
    assert main(["plan", "-d", "3", "--sigma", "1", "--error", "0.05", "--plot", "none.svg"]) == 1
    assert main(["smooth", "x.npy", "--sigma", "1", "--plot", "nowhere/sweep.svg"]) == 1


def test_a_device_is_used_or_refused(run):
    pytest.importorskip("torch")
    line = "smooth bits.csv --sigma 1 --labels kind --estimator plugin --json --device"
    found = run(f"{line} cpu")
    assert found["information"]["value"] == pytest.approx(0.336831, abs=3e-3)
    assert found["input_information"]["value"] == pytest.approx(2 * 0.336831, abs=3e-3)
    assert main(f"{line} abacus".split()) == 1
    with pytest.raises(ValueError, match="device"):
        em.baselines.knn(X, device="cpu")


def test_the_plan_command(run):
    assert "vacuous: no data set" in run("plan -d 100 --sigma 0.1 --error 0.05")
    worst = run("plan -d 8 --atoms 256 --sigma 0.1 --error 0.1 --json")["sufficient"]["samples"]
    assert math.hypot(1, 1 + math.log(256)) / worst**0.5 + math.log1p(255 / worst) == pytest.approx(
        0.1, rel=1e-3
    )
    assert run("plan x.npy --sigma 1 --error 0.05 --json")["pilot"]["samples"] > 300
    assert "samples should give" in run("plan x.npy --sigma 1 --error 0.05")
    assert "saturated" in run("plan x.npy --sigma 0.001 --error 0.05")
