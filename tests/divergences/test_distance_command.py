"""`entromix distance`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import entromix as em
from entromix._cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = {
        "p": em.smooth([0], 1.0),
        "q": em.smooth([1], 1.0),
        "box": em.Mixture.uniform([0], [1]),
        "plane": em.smooth([[0, 0]], 1.0),
    }
    for name, model in models.items():
        Path(f"{name}.json").write_text(json.dumps(model.to_dict()))
    Path("zeros.csv").write_text("x\n" + "0\n" * 20)
    np.savez("tables.npz", ones=np.ones(20), twos=np.full(20, 2))
    np.savez("model.npz", weights=[1.0], means=[[1.0]], covariances=[[[1.0]]])


def run(capsys, line):
    assert main(["distance", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "inputs",
    [
        "p.json q.json",
        "zeros.csv model.npz --sigma 1",
        "zeros.csv tables.npz --key ones --sigma 1",
        "tables.npz:ones tables.npz:twos --sigma 1",
    ],
)
def test_every_measure_of_a_unit_shift(capsys, inputs):
    found = run(capsys, f"{inputs} --measure all")
    truths = {"kl": 0.5, "tv": 2 * stats.norm.cdf(0.5) - 1, "chi2": math.e - 1, "w1": 1, "w2": 1}
    for name, truth in truths.items():
        assert abs(found[name]["value"] - truth) <= found[name]["error"] + 1e-12


def test_noise_on_mixtures_too(capsys):
    found = run(capsys, "p.json model.npz --sigma 2 --smooth-mixtures --measure kl")
    assert found["kl"]["value"] == pytest.approx(0.1)


def test_the_table_gives_the_reason_for_infinity(capsys):
    assert main(["distance", "p.json", "box.json"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[1].split()[:2] == ["kl", "inf"]
    assert "outside the support" in err


def test_permutation_test(capsys):
    found = run(capsys, "zeros.csv tables.npz:ones --sigma 1 --test --permutations 99")
    assert found["test"]["pvalue"] == 0.01


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("zeros.csv p.json", "zeros.csv is a table of points; give --sigma"),
        ("p.json plane.json", "p.json has dimension 1, but plane.json has dimension 2"),
        ("p.json q.json --sigma 1", "--sigma smooths tables"),
        ("p.json q.json --measure kl,w3", "got 'w3'"),
        ("p.json zeros.csv --sigma 1 --test", "needs two tables"),
        ("p.json box.json --sigma 1 --smooth-mixtures", "takes Gaussians"),
        ("p.json missing.json", "missing.json"),
    ],
)
def test_mistakes(capsys, line, message):
    assert main(["distance", *line.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_flags_about_draws_leave_transport_alone(capsys):
    found = run(capsys, "p.json q.json --measure tv,w2 --method mc --draws 100")
    assert found["tv"]["method"] == "monte carlo"
    assert found["w2"]["value"] == pytest.approx(1)
