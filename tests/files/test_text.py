import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from entromix._files import read_labels, read_table

POINTS = [[0.5, -1.25], [1500.0, 2.0], [-3.5, 7.0]]
ROWS = "0.5,-1.25\n1500,2\n-3.5,7\n"


@pytest.fixture
def typed(tmp_path):
    def save(text, name="table.dat"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS.rstrip(),
        "x,y\n" + ROWS,
        ROWS.replace("\n", "\r"),
        ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
        ROWS.replace(",", "\t").encode("utf-16"),
        ("µ,é\n" + ROWS).encode("cp1252"),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", " ").replace(".", ","),
        ROWS.replace(",", " \t "),
        ROWS.replace(",", ",\t"),
        ROWS.replace("-", "−"),
        ROWS.replace("\n", ",\n") + ",,\n",
        ROWS.replace("\n", "\n# note\n\n"),
        "Run 3 of 5\n\nx,y\n" + ROWS,
        "Run 3 of 5\n" + ROWS.replace(",", " "),
        "16 QAM\n" + ROWS,
        "Results,\nRows,3\nx,y\nmm,mm\n" + ROWS,
        "sep=;\nx;y\n" + ROWS.replace(",", ";"),
        '"0,5","-1,25"\n"1500","2"\n"-3,5","7"\n',
        ",0,1\n0,0.5,-1.25\n1,1500.0,2.0\n2,-3.5,7.0\n",
        "id,x,y\n1,0.5,-1.25\n2,1500,2\n3,-3.5,7\n",
        '"x" "y"\n"1" 0.5 -1.25\n"2" 1500 2\n"3" -3.5 7\n',
        "class 1\t0.5\t-1.25\nclass 2\t1500\t2\nclass 1\t-3.5\t7\n",
        "2024-01-01 10:00,0.5,-1.25\n2024-01-02 10:00,1500,2\n2024-01-03 10:00,-3.5,7\n",
        "5.0D-01 -1.25D+00\n1.5D+03 2.0D+00\n-3.5D+00 7.0D+00\n",
    ],
)
def test_spellings_of_one_table(typed, text):
    assert read_table(typed(text)).values.tolist() == POINTS


@pytest.mark.parametrize(
    "text",
    [
        "0.1+2.1i\n0.1-2.1i\n3\n",
        "0.1 + 2.1i\n0.1 - 2.1i\n3 + 0i\n",
        "symbol\n (0.1+2.1j)\n (0.1-2.1j)\n (3+0j)\n",
        "0.1 + 2.1i   0.1 - 2.1i   3.0 + 0.0i\n",
        "0.1+2.1i,0.1-2.1i,3\n",
        "0,1+2,1i;0,1-2,1i;3\n",
        "I,Q\n0.1,2.1\n0.1,-2.1\n3,0\n",
    ],
)
def test_complex_numbers_become_i_and_q(typed, text):
    assert read_table(typed(text)).values.tolist() == [[0.1, 2.1], [0.1, -2.1], [3, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1.5,\n" + ROWS, r"line 2, column 2 \(y\): the cell is empty"),
        ("nan,nan\n" + ROWS, "line 1, column 1: 'nan'"),
        ("oops,2\n" + ROWS, "line 1, column 1: cannot read 'oops'"),
        ("#N/A,2\n" + ROWS, "line 1, column 1: '#N/A'"),
        ("1.5\n" + ROWS, "line 1 has 1 cell"),
        ("a,1.5\nb,1.5,2\nc,2.5,3\nd,1,1\n", "line 1 has 2 cells"),
        ("x\nabout 0.5\n1.5\n2.5\n", "line 2, column 1"),
        ('x\n""\n1.5\n2.5\n', "line 2, column 1"),
        ("a,\nb,1.5\na,2.5\n", "line 1, column 2: the cell is empty"),
        (ROWS + "4.5", "line 4 has 1 cell"),
        (ROWS + "4.5,1e", "line 4, column 2"),
        (ROWS + "4.5,1e999", "line 4, column 2"),
        (ROWS + "x,y\n" + ROWS, "line 4, column 1"),
        (ROWS * 100 + "1,2,3\n", "line 301 has 3 cells"),
        (ROWS * 100 + "1,inf\n", "line 301, column 2"),
        ("x,y\n" + "1.5,\n" * 300 + "1.5,2\n", "no number until line 302"),
        ("1.5,a\n" * 300 + '2.5,"b\n3.5,c\n', "quote is left open .* after line 300"),
        ("1.5,5%\n2.5,7%\n", "cannot read '5%'"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "names 2 columns but the rows have 4"),
        ("a,1.5\nb,2.5\nTotal,4\n", "line 3 .* summary"),
        ("1,5\n2,25\n", "two columns or one number.*--decimal"),
        ("1,234\t5\n2,500\t6\n", "decimals or thousands.*--decimal"),
        ("0,1\n0.5,0.8\n", "--header or --no-header"),
    ],
)
def test_faults_name_the_file_and_the_place(typed, text, message):
    with pytest.raises(ValueError, match=rf"\A.*table\.dat: .*{message}.*\Z"):
        read_table(typed(text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("1,5\n2,25\n", {"decimal": "."}, [[1, 5], [2, 25]]),
        ("1,234\t5\n2,500\t6\n", {"decimal": "."}, [[1234, 5], [2500, 6]]),
        ("1.234,5;5\n2,5;6\n", {"decimal": ","}, [[1234.5, 5], [2.5, 6]]),
        ("400,500\n" + ROWS, {"header": True}, POINTS),
        ("0,1\n0.5,0.8\n", {"header": False}, [[0, 1], [0.5, 0.8]]),
        ("0,1,2\n0.5,0.8,1.0\n", {}, [[0.5, 0.8, 1]]),
        ("# x y\n1 2\n3 nan\n", {"columns": "x"}, [[1], [3]]),
        ("a,b,c\n1,2,3\n4,5,6\n", {"columns": "c,1-2"}, [[3, 1, 2], [6, 4, 5]]),
        ("1 2 3\n4 5 6\n", {"transpose": True}, [[1, 4], [2, 5], [3, 6]]),
        ("1 2 3\n", {}, [[1], [2], [3]]),
    ],
)
def test_options(typed, text, options, expected):
    assert read_table(typed(text), **options).values.tolist() == expected


def test_description_accounts_for_everything(typed):
    text = "Title\n,x,kind,\x1by,note\n0,1.5,a,2,p\n# gone\n\n1,2.5,b,3,q\n"
    table = read_table(typed(text), labels="kind")
    assert table.labels.tolist() == ["a", "b"]
    assert table.description == (
        r"2 points × 2 dimensions; columns x, \x1by; labels from column 3 (kind); set aside: "
        "line 1 (title), line 2 (header), 1 comment line, 1 empty row, index column 1, "
        "text column 5 (note)"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2\n0\n1\n", [2, 0, 1]),
        ("2.0e+00 0.0e+00 1.0e+00\n", [2, 0, 1]),
        ("digit\n2\n0\n1\n", [2, 0, 1]),
        ("0,0,1\n1,0,0\n0,1,0\n", [2, 0, 1]),
        (",0\n0,2\n1,0\n2,1\n", [2, 0, 1]),
        ("big cat\ndog\nbig cat\n", ["big cat", "dog", "big cat"]),
        ("animal\ncat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("cat,dog,cat\n", ["cat", "dog", "cat"]),
        ("01\n001\n1\n", ["01", "001", "1"]),
    ],
)
def test_labels_in_a_second_file(typed, text, expected):
    assert read_table(typed(ROWS), labels=str(typed(text, "y.txt"))).labels.tolist() == expected


def test_a_column_of_a_second_file(typed):
    path = typed("x,kind\n0.5,a\n1.5,b\n")
    assert read_labels(f"{path}:kind").tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"FILE:NAME, from x, kind"):
        read_labels(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n", "2 labels for 3 points"),
        ("1\nNA\n2\n", "line 2: the label is missing"),
        ("1\n2.5\n2\n", "line 2: 2.5 is not a whole number"),
        ("cat\ndog\nCat\n", "line 3: .* look like one class"),
    ],
)
def test_faulty_labels(typed, text, message):
    with pytest.raises(ValueError, match=rf"y\.txt: .*{message}"):
        read_table(typed(ROWS), labels=typed(text, "y.txt"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ROWS.encode())))
    assert read_table("-").values.tolist() == POINTS


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    arrays(float, st.tuples(st.integers(2, 6), st.integers(1, 4)), elements=st.floats(-1e99, 1e99)),
    st.sampled_from([(",", "."), (" ", "."), ("\t", "."), ("\t", ","), (";", ",")]),
    st.booleans(),
)
def test_written_numbers_come_back_exactly(tmp_path_factory, values, dialect, named):
    separator, decimal = dialect
    rows = [[f"{x:.17e}".replace(".", decimal) for x in row] for row in values]
    rows = [[f"x{j}" for j in range(values.shape[1])]] * named + rows
    path = tmp_path_factory.getbasetemp() / "round.txt"
    path.write_text("\n".join(map(separator.join, rows)))
    table = read_table(path, decimal=decimal if values.shape[1] == 1 else None)
    np.testing.assert_array_equal(table.values, values)


def test_scipy_io_is_imported_on_first_use():
    code = "import sys, entromix._files; sys.exit('scipy.io' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
