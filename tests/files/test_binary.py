import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from entromix._files import read_arrays, read_labels, read_table

X = np.array([[1, -2], [300, 4], [5, 6]], dtype=np.int16)


def test_the_only_array_is_found_among_scalars_and_strings(saved):
    path = saved(name="design", snr=3.5, C=X)
    table = read_table(path)
    assert table.values.dtype == np.float64
    assert table.values.tolist() == X.tolist()
    assert table.description.endswith("from C (3 × 2); set aside: name (text), snr (scalar)")
    assert set(read_arrays(path)) == {"snr", "C"}


def test_several_arrays_are_listed(saved):
    path = saved(A=X, B=X.T)
    with pytest.raises(ValueError, match=r"--key: A \(3 × 2\), B \(2 × 3\)"):
        read_table(path)
    for key, transpose in [("A", False), ("A", None), ("B", True), ("B", None)]:
        assert read_table(path, key=key, transpose=transpose).values.tolist() == X.tolist()


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ([[1.0, 0.0, 1.0]], [1, 0, 1]),
        (np.array([[1], [0], [1]], np.uint8), [1, 0, 1]),
        ([True, False, True], [1, 0, 1]),
        ([[0, 1], [1, 0], [0, 1]], [1, 0, 1]),
        ([[0, 1, 0], [1, 0, 1]], [1, 0, 1]),
        (["cat", "mouse", "cat"], ["cat", "mouse", "cat"]),
    ],
)
def test_labels(saved, stored, expected):
    path = saved(X=X, y=stored)
    assert read_table(path, labels="y").labels.tolist() == expected
    assert read_labels(f"{path}:y").tolist() == expected


def test_columns_and_a_label_column(saved):
    table = read_table(saved(X=np.c_[X, [np.nan] * 3]), columns="1", labels="2")
    assert (table.values.tolist(), table.labels.tolist()) == ([[1], [300], [5]], [-2, 4, 6])


def test_vectors_complex_numbers_and_images(saved):
    assert read_table(saved(X=X[:, 0] + 1j * X[:, 1])).values.tolist() == X.tolist()
    assert read_table(saved(X=np.arange(8).reshape(2, 2, 2))).values[1].tolist() == [4, 5, 6, 7]


def test_nan_is_placed(saved):
    with pytest.raises(ValueError, match="X, row 2, column 1: nan"):
        read_table(saved(X=np.where(X == 300, np.nan, X)))


def test_a_file_cut_anywhere_is_refused(saved):
    path = saved(X=X)
    whole = path.read_bytes()
    for length in range(1, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"\A.*data\.(npz|mat): .*\Z"):
            read_table(path)


def test_npy(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, X)
    assert read_table(path).values.tolist() == X.tolist()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut off"):
        read_table(path)


def test_sparse_and_version_4_matlab(tmp_path):
    savemat(tmp_path / "a.mat", {"X": sparse.csc_array(X)})
    savemat(tmp_path / "b.mat", {"X": X}, format="4")
    for name in ("a.mat", "b.mat"):
        assert read_table(tmp_path / name).values.tolist() == X.tolist()


def test_a_matlab_string_object_is_set_aside(tmp_path):
    def element(code, data):
        return struct.pack("=II", code, len(data)) + data + bytes(-len(data) % 8)

    path = tmp_path / "a.mat"
    savemat(path, {"X": X})
    names = b"".join(element(1, name) for name in (b"title", b"MCOS", b"string"))
    opaque = element(14, element(6, struct.pack("=II", 17, 0)) + names + element(14, b""))
    path.write_bytes(path.read_bytes() + opaque)
    assert read_table(path).values.tolist() == X.tolist()


def zipped(name, data=b""):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, data)
    return stream.getvalue()


def written(save, *arguments):
    stream = io.BytesIO()
    save(stream, *arguments)
    return stream.getvalue()


HUGE = written(
    np.lib.format.write_array_header_1_0,
    {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)},
)
HUGE_MAT = written(savemat, {"X": X}).replace(struct.pack("=2i", 3, 2), b"\x0f" * 8, 1)
REFUSED = {
    "model.bin": (pickle.dumps([1]), "pickle.*numpy.savez"),
    "model.pkl": (pickle.dumps([1], protocol=0), "pickle"),
    "model.pt": (zipped("model/data.pkl"), "pickle"),
    "objects.npy": (written(np.save, np.array([{}, {}])), "never unpickled"),
    "struct.mat": (written(savemat, {"s": {"X": X}}), "save plain arrays"),
    "book.xlsx": (zipped("xl/workbook.xml"), "as CSV"),
    "book.xls": (b"\xd0\xcf\x11\xe0" + bytes(8), "as CSV"),
    "new.mat": (b"MATLAB 7.3 MAT-file", "-v7"),
    "huge.npy": (HUGE, "limit of 8 GiB"),
    "huge.npz": (zipped("X.npy", HUGE), "limit of 8 GiB"),
    "huge.mat": (HUGE_MAT, "limit of 8 GiB"),
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("read", [read_table, read_arrays, read_labels])
def test_refusals_say_what_to_do(tmp_path, name, read):
    data, advice = REFUSED[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name}: .*{advice}"):
        read(tmp_path / name)


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")
