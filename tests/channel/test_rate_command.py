import csv
import io
import itertools
import json

import numpy as np
import pytest
from scipy.io import savemat

from entromix._cli import main
from entromix.channel import qam

QAM = qam(16)
IQ = np.column_stack([QAM.real, QAM.imag]).astype(np.int16)
WORDS = ["".join(map(str, row)) for row in QAM.bits]
NUMBERS = np.array([int(word, 2) for word in WORDS])
AT_5_DB = [1.97317, 1.93157]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        code = main(["rate", *line.split()])
        out, err = capsys.readouterr()
        assert bool(code) == bool(status), err
        return out, err

    return run


@pytest.fixture
def rates(run):
    def rates(line):
        found = json.loads(run(f"{line} --snr-db 5 --json")[0])
        return pytest.approx([found[x]["value"] for x in ("mi", "gmi") if found[x]], abs=5e-6)

    return rates


def write(name, rows, head=""):
    with open(name, "w") as file:
        file.write(head + "\n".join(rows) + "\n")


def test_a_sweep_as_a_table_and_as_csv(run):
    out, err = run("qam64 --snr-db 0:20:0.5")
    assert len(out.splitlines()) == 42
    assert "4.68143" in out
    assert "SNR = signal power / noise power" in err
    rows = list(csv.DictReader(io.StringIO(run("16-QAM --snr-db -5:5:5 --csv -")[0])))
    assert [float(row["snr_db"]) for row in rows] == [-5, 0, 5]
    assert [float(rows[-1][x]) for x in ("mi", "gmi")] == pytest.approx(AT_5_DB, abs=5e-6)


def test_a_target(run):
    found = json.loads(run("bpsk --target 0.5 --json")[0])
    assert found["gmi"]["ebn0_db"] == pytest.approx(0.1871, abs=1.5e-4)
    assert "0.187" in run("qpsk --target 1")[0]


@pytest.mark.parametrize(
    "spell",
    [
        "{0}{1:+}i".format,
        lambda i, q: f"{i} {'-' if q < 0 else '+'} {abs(q)}i",
        "({0}{1:+}j)".format,
        "{0}\t{1}".format,
        "{0},0;{1},0".format,
    ],
)
def test_spellings_of_points(rates, spell):
    write("x.txt", [spell(i, q) for i, q in IQ])
    write("labels.txt", WORDS)
    assert rates("x.txt") == AT_5_DB[:1]
    assert rates("x.txt --labels labels.txt") == AT_5_DB


def test_labels_in_columns(run, rates):
    write(
        "named.csv", [f"{i},{q},{w},1" for (i, q), w in zip(IQ, WORDS, strict=True)], "I,Q,bits,p\n"
    )
    assert rates("named.csv") == AT_5_DB
    for labels, columns in (QAM.bits, "3,4,5,6"), (NUMBERS, "3"):
        np.savetxt("plain.txt", np.column_stack([IQ, labels]), "%d")
        assert f"--labels {columns}," in run("plain.txt --snr-db 5", 1)[1]
        assert rates(f"plain.txt --labels {columns}") == AT_5_DB


def test_unnamed_columns_beside_complex_points(run, rates):
    write("c.txt", [f"{i}{q:+}i,{w},0.0625" for (i, q), w in zip(IQ, WORDS, strict=True)])
    assert "--labels 2," in run("c.txt --snr-db 5", 1)[1]
    assert "--probabilities 3," in run("c.txt --snr-db 5 --labels 2", 1)[1]
    assert rates("c.txt --labels 2 --probabilities 3") == AT_5_DB


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": IQ, "L": QAM.bits},
        {"C": IQ.T, "L": QAM.bits.T, "name": "a title", "best": 1.5},
        {"c": np.asarray(QAM), "a": NUMBERS + 1, "b": QAM.bits, "P": np.full(16, 1 / 16)},
        {"c": np.asarray(QAM), "words": np.array(WORDS)},
    ],
)
def test_arrays_are_found(run, rates, arrays):
    savemat("c.mat", arrays)
    np.savez("c.npz", **arrays)
    assert rates("c.mat") == AT_5_DB
    assert rates("c.npz") == AT_5_DB
    assert "labels from" in run("c.mat --snr-db 5")[1]


def test_probabilities_beside_a_name(run):
    np.save("p.npy", np.exp(-0.03 * abs(qam(64)) ** 2))
    found = json.loads(run("qam64 --snr-db 12 --probabilities p.npy --json")[0])
    assert found["gmi"]["value"] == pytest.approx(4.0122, abs=5e-5)


def test_choices_are_listed(run, rates):
    np.savez("two.npz", first=IQ, second=2 * IQ, gray=QAM.bits, natural=np.arange(16))
    assert "--key: first (16 × 2), second" in run("two.npz --snr-db 5", 1)[1]
    assert "gray, natural" in run("two.npz --key first --snr-db 5", 1)[1]
    assert rates("two.npz --key second --labels gray") == AT_5_DB
    assert rates("qam16 --labels two.npz:gray") == AT_5_DB


def test_classes_beside_a_cube_are_set_aside(run):
    cube = np.array(list(itertools.product([0, 1], repeat=12)), np.uint8)
    savemat("cube.mat", {"F": cube, "y": cube[None, :, 0]})
    out, err = run("cube.mat --sigma 0.5")
    assert float(out.splitlines()[1].split()[2]) == pytest.approx(5.83133, abs=5e-6)
    assert "set aside: y" in err


def test_standard_input(rates, monkeypatch):
    text = "I Q label\n" + "".join(f"{i} {q} {n}\n" for (i, q), n in zip(IQ, NUMBERS, strict=True))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert rates("-") == AT_5_DB


def test_codes(rates):
    write("g.txt", ["1 1 0", "0 1 0", "0 1 1"])
    assert rates("g.txt --generator") == [3 * 0.859194084]
    assert rates("rm1,1") == [2 * 0.859194084]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("qam64", "give one of"),
        ("qam32 --snr-db 1", "power of 4"),
        ("nothing.txt --snr-db 1", "neither a file nor a name"),
        ("qam16 --snr-db 0:0.5:20", "START:STOP:STEP"),
        ("qam16 --snr-db 0:1e9", "START:STOP:STEP"),
        ("qam16 --snr-db loud", "START:STOP:STEP"),
        ("qam16 --target 4.5", "between 0 and 4"),
        ("x.txt --snr-db 1 --csv x.txt", "overwrite the input"),
        ("x.txt --snr-db 1 --labels missing", "is not a column"),
        ("qam4 --snr-db 1 --labels x.txt", "there are 4 points"),
    ],
)
def test_mistakes(run, line, message):
    np.savetxt("x.txt", IQ)
    assert message in run(line, 1)[1].splitlines()[-1]


def test_sampling_on_a_device(capsys):
    arguments = ["rate", "bpsk", "--snr-db", "0", "--method", "sampling", "--json", "--device"]
    assert main([*arguments, "cpu"]) == 0
    mi = json.loads(capsys.readouterr().out)["mi"]
    assert abs(mi["value"] - 0.485944154) <= mi["error"] <= 1e-3
    assert main([*arguments, "abacus"]) == 1
