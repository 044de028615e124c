import json

import numpy as np
import pytest

from entromix._cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs `entromix plane` in a folder with three epochs of two layers, and their labels."""
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(120, 2))
    np.save("y.npy", x[:, 0] > 0)
    for epoch in 1, 2, 10:
        np.savez(
            f"epoch{epoch}.npz", hidden=np.tanh(epoch * x / 4), answer=np.tanh(epoch * x[:, :1])
        )
    return lambda line: (main(["plane", *line.split()]), *capsys.readouterr())


@pytest.fixture
def rows(run):
    def rows(line):
        status, out, err = run(f"{line} --json")
        assert status == 0, err
        return json.loads(out)["rows"]

    return rows
