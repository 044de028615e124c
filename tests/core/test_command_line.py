import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from truths import cube

from entromix._cli import COMMANDS, main

PAIR = {"components": [{"family": "gaussian", "mean": [a], "std": [1]} for a in (-1, 1)]}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pair.json").write_text(json.dumps(PAIR))
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_entropy_as_json_and_as_a_table(run):
    status, out, _ = run("entropy pair.json --json --tol 1e-9")
    result = json.loads(out)
    assert status == 0
    assert result["entropy"]["value"] == pytest.approx(1.75576935, abs=1e-8)
    assert result["information"]["value"] == pytest.approx(0.485944154 * np.log(2), abs=1e-8)
    assert result["entropy"].keys() >= {"error", "lower", "upper", "unit", "method", "converged"}
    table = run("entropy pair.json --tol 1e-9")[1]
    assert "1.7557693" in table
    assert "0.4859441" in table


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.csv", lambda name, x: np.savetxt(name, x, delimiter=",")),
        ("x.npy", np.save),
        ("x.npz --key F", lambda name, x: np.savez(name, F=x, other=x.T)),
        ("x.mat --key F", lambda name, x: savemat(name, {"F": x, "other": x.T})),
    ],
)
def test_an_alphabet_in_each_format(run, name, save):
    save(name.split()[0], (cube(6) > 0).astype(np.uint8))
    line = f"smooth {name} --sigma 0.5 --alphabet --base 2 --tol 0.003 --json"
    information = json.loads(run(line)[1])["information"]
    assert abs(information["value"] - 6 * 0.485944154) <= information["error"] <= 0.003
    assert run(line) == run(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("entropy missing.json", "missing.json"),
        ("entropy pair.json --tol -1", "tol"),
        ("entropy pair.json --tol fine", "--tol"),
        ("entropy pair.json --speed 9", "--speed"),
        ("entropy", "Missing argument"),
        ("smooth pair.json --alphabet", "--sigma"),
        ("entropie pair.json", "entropie"),
    ],
)
def test_a_mistake_is_one_line(run, line, cause):
    status, out, err = run(line)
    assert status != 0
    assert not out
    assert cause in err
    assert len(err.splitlines()) == 1


@pytest.mark.parametrize("line", ["entropy pair.json", "rate qam16 --snr-db 0:10:5"])
def test_a_picture_on_request(run, line):
    assert run(f"{line} --plot out.png")[0] == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert "format" in run(f"{line} --plot out.txt")[2]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    status, out, _ = run(f"{command} --help")
    assert status == 0
    assert f"entromix {command} " in out.partition("Example")[2]
