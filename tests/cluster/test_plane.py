"""`entromix plane`: its numbers, the files that it reads, and what it keeps."""

import csv
import json
import math
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import entromix as em
from entromix._cli import cells
from entromix._files.epochs import number_epochs

LINE = "epoch*.npz --labels y.npy --sigma 0.5"
BPSK = 0.485944154  # bits through ±1 under unit noise


def numbers(rows):
    return [row["estimates"] for row in rows]


def arrays(path="epoch1.npz"):
    with np.load(path) as file:
        return dict(file)


@pytest.fixture
def computed(monkeypatch):
    """The cells that were not served from the store."""
    origins, compute = [], cells._result
    monkeypatch.setattr(
        cells, "_result", lambda job, r: origins.append(job.origin) or compute(job, r)
    )
    return origins


def test_an_alphabet_has_its_known_information(rows):
    square = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    np.savez("net.npz", square=square, y=square[:, 0])
    (row,) = rows("net.npz --labels y --sigma 1 --alphabet --base 2 --tol 1e-6")
    assert (row["input"], row["label"]) == pytest.approx((2 * BPSK, BPSK), abs=1e-6)
    assert (row["unit"], row["pinned"], row["converged"]) == ("bit", False, True)


def test_a_sample_covers_the_closed_form_at_each_sigma(rows):
    np.save("h.npy", np.random.default_rng(0).normal(size=(1000, 2)))
    found = rows("h.npy --sigma 0.5,1")
    assert [row["sigma"] for row in found] == [0.5, 1]
    for row in found:
        assert abs(row["input"] - math.log(1 + row["sigma"] ** -2)) < row["input_error"] < 0.2
        assert row["label"] is row["label_error"] is None


def test_order_is_natural_and_a_cell_does_not_depend_on_the_others(rows):
    found = rows(LINE)
    assert [(r["epoch"], r["layer"]) for r in found] == [
        (epoch, layer) for epoch in (1, 2, 10) for layer in ("hidden", "answer")
    ]
    assert found == rows(f"epoch10.npz epoch2.npz epoch1.npz ./epoch1.npz {LINE} --store b")
    assert found[-1:] == rows("epoch10.npz --layers answer --labels y.npy --sigma 0.5 --store c")
    same = em.smoothed.information(arrays()["hidden"], 0.5, labels=np.load("y.npy"), rng=0)
    assert found[0]["estimates"]["label"] == same.to_dict()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("seed7_epoch10_loss0.3.npz seed7_epoch9_loss0.41.npz", [(9, ""), (10, "")]),
        ("run3/10/acts.npz run3/9/acts.npz", [(9, ""), (10, "")]),
        ("epoch1.5.npz epoch1.25.npz", [(1.25, ""), (1.5, "")]),
        ("epoch0_step20.npz epoch0_step100.npz", [(20, ""), (100, "")]),
        ("fc1_epoch2.npy fc1_epoch3.npy fc2_epoch2.npy", [(2, "fc1"), (2, "fc2"), (3, "fc1")]),
        ("layer1.npy layer2.npy", [(0, "layer1"), (0, "layer2")]),
        ("after.npz before.npz", [(0, ""), (1, "")]),
    ],
)
def test_epochs_come_from_the_names(names, expected):
    assert [snapshot[1:] for snapshot in number_epochs(names.split())[0]] == expected


@given(st.lists(st.integers(0, 10**6), min_size=1, unique=True), st.sampled_from(["", "05"]))
def test_any_epochs_are_read_and_sorted(epochs, padding):
    snapshots, _ = number_epochs([f"v2_{epoch:{padding}}.npz" for epoch in epochs])
    assert [snapshot.epoch for snapshot in snapshots] == sorted(epochs)


def test_files_as_users_save_them_give_the_clean_result(run, rows):
    clean, y = numbers(rows("epoch1.npz --labels y.npy --sigma 0.5")), np.load("y.npy")
    hidden, answer = arrays().values()
    extras = {"lr": 0.1, "note": "x", "loss": np.ones(7), "y": y, "hot": np.eye(2)[y * 1]}
    np.savez("messy.npz", hidden=hidden.reshape(-1, 1, 2, 1), answer=answer[:, 0], **extras)
    savemat("rows.mat", {"hidden": hidden, "answer": answer[:, 0], "lr": 0.1, "y": y})
    savemat("columns.mat", {"hidden": hidden.T, "answer": answer.T})
    Path("y.csv").write_text("animal\n" + "\n".join(np.where(y, "dog", "cat")))
    np.save("layer1.npy", hidden)
    np.save("layer2.npy", answer)
    for line in (
        "messy.npz --labels y.npy",
        "messy.npz --labels messy.npz:y",
        "messy.npz --labels hot",
        "rows.mat --labels y",
        "columns.mat --transpose --labels y.csv",
        "*.npy --labels y.npy",
    ):
        assert numbers(rows(f"{line} --sigma 0.5")) == clean, line
    err = run("messy.npz --labels y.npy --sigma 0.5")[2]
    for words in "lr (scalar)", "note (text)", "loss (7)", "y (the labels)", "hot (the labels)":
        assert words in err


def test_assumptions_are_stated_and_pinned_values_flagged(run, rows):
    np.savez("far.npz", wide=np.eye(120), narrow=arrays()["answer"])
    status, out, err = run("far.npz --sigma 0.1")
    assert status == 0
    assert ["pinned at ln n" in line for line in out.splitlines()] == [False, True, False]
    assert "your choice of probe" in err
    assert "count as a sample" in err
    wide, narrow = rows("far.npz --sigma 0.05 --alphabet --base 2")
    assert (wide["pinned"], narrow["pinned"]) == (True, False)
    assert wide["input"] == pytest.approx(math.log2(120), abs=1e-3)
    assert "count as the whole alphabet" in run("far.npz --sigma 0.05 --alphabet")[2]


def test_csv_and_picture_hold_the_rows_and_names_stay_text(run, rows):
    np.savez("odd.npz", **{"=A1": np.eye(120), "$\\x$\x1b[2J": arrays()["answer"]})
    line = "odd.npz --labels y.npy --sigma 0.1"
    status, out, err = run(f"{line} --csv t.csv --plot p.png")
    table = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert status == 0
    assert "\x1b" not in out + err
    assert table[0]["layer"] == "'=A1"
    assert [float(row["label"]) for row in table] == [row["label"] for row in rows(line)]
    assert run(f"{line} --csv -")[1] == Path("t.csv").read_text()
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_run_resumes_and_loads_no_torch(rows, computed):
    code = f"""
import os, signal, sys
from entromix._cli import main
syncs = []
def die_while_writing(descriptor):
    syncs.append(descriptor)
    if len(syncs) == 4 and "torch" not in sys.modules:
        os.ftruncate(descriptor, 100)
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = die_while_writing
main("plane {LINE}".split())
"""
    killed = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    resumed = rows(LINE)
    assert computed == ["epoch2.npz: answer", "epoch10.npz: hidden", "epoch10.npz: answer"]
    assert resumed == rows(f"{LINE} --store fresh")


@pytest.mark.parametrize(
    "change",
    [
        "--sigma=0.51",
        "--seed=1",
        "--base=2",
        "--tol=0.5",
        "--rtol=0.5",
        "--draws=8",
        "--method=mc",
        "--alphabet",
        "--estimator=plugin",
        "--labels=other.npy",
    ],
)
def test_a_changed_setting_is_never_served_from_the_store(rows, computed, change):
    np.save("other.npy", np.roll(np.load("y.npy"), 1))
    line = "epoch1.npz --layers answer --labels y.npy --sigma 0.5"
    for extra in "", change, "", change:
        rows(f"{line} {extra}")
    assert len(computed) == 2


def test_only_changed_contents_are_computed_again(rows, computed, monkeypatch):
    rows(LINE)
    computed.clear()
    layers = arrays()
    layers["hidden"][5, 0] += 1e-9
    np.savez("epoch1.npz", **layers)
    shutil.move("epoch2.npz", "epoch3.npz")
    rows(LINE)
    assert computed == ["epoch1.npz: hidden"]
    monkeypatch.setattr(cells, "__version__", "99")
    rows(LINE)
    assert len(computed) == 7


def test_damaged_records_are_computed_again(rows, computed):
    expected = rows(LINE)
    cut, edited, newer, empty, *_ = Path(".entromix").glob("*.json")
    cut.write_bytes(cut.read_bytes()[:200])
    edited.write_text(edited.read_text().replace('"value": ', '"value": -'))
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"version": 2}))
    empty.write_text("[]")
    assert rows(LINE) == expected
    assert len(computed) == 6 + 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("nothing*.npz", "no file matches nothing*.npz"),
        (".", "is a folder"),
        ("epoch1.npz --sigma 0", "--sigma takes positive numbers"),
        ("epoch1.npz --sigma nan", "--sigma takes positive numbers"),
        ("epoch1.npz --estimator best", "--estimator must be one of"),
        ("epoch1.npz --labels z.npy", "neither a file nor one of its arrays"),
        ("epoch1.npz --labels short.npy", "a row for each of 50 labels"),
        ("epoch1.npz --layers fc", "has no array 'fc'"),
        ("turned.npz --labels y.npy", "give --transpose"),
        ("turned.npz", "differ in their number of rows"),
        ("epoch1.npz epoch01.npz", "are both epoch 1"),
        ("epoch1.npz epoch9.npz", "epoch9.npz: is cut off or damaged"),
        ("nan.npy", "nan.npy: array, row 2, column 1: nan is not finite"),
        ("objects.npy", "never unpickled"),
        ("y.npy --labels y.npy", "name the activations too"),
        ("--csv epoch1.npz epoch2.npz", "--csv takes a file for the table"),
        ("epoch1.npz --labels y.txt --csv y.txt", "would overwrite the input"),
        ("epoch1.npz --csv missing/t.csv", "a folder that exists"),
        ("epoch1.npz --csv - --json", "both want standard output"),
        ("epoch1.npz --plot p.doc", "unknown picture format"),
        ("epoch1.npz --store y.npy", "choose a folder with --store"),
    ],
)
def test_a_mistake_is_named_before_any_work(run, computed, line, words):
    np.save("short.npy", np.arange(50) % 2)
    np.save("nan.npy", [[0, 1], [np.nan, 2]])
    np.save("objects.npy", np.array({"fc": np.ones(3)}))
    np.savez("turned.npz", a=np.ones((3, 120)), b=np.ones((4, 120)))
    np.savetxt("y.txt", np.load("y.npy"))
    shutil.copy("epoch1.npz", "epoch01.npz")
    Path("epoch9.npz").write_bytes(Path("epoch1.npz").read_bytes()[:999])
    status, out, err = run(f"--sigma 1 {line}")
    assert (status, out, computed) == (1, "", [])
    assert words in err.splitlines()[-1]
