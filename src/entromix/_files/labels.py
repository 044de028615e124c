"""Class labels: whole numbers, words or one-hot rows."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from entromix._files.binary import check_finite, choose, list_arrays
from entromix._files.cells import MISSING, Kind, column_choices, find_column, kind, number
from entromix._files.layout import find_layout
from entromix._files.rows import Lines, numbered_rows, read_head
from entromix._files.source import FilePath, Source, counted, listing, opened
from entromix._files.text import line_of, read_body

_HEADINGS = ("label", "labels", "class", "classes", "target", "category")


def read_labels(path: FilePath, *, key: str | None = None, count: int | None = None) -> np.ndarray:
    """Read one class label per point, stored as a row, a column or one-hot.

    Parameters
    ----------
    path : path
        A text, .npy, .npz or .mat file. ``FILE:NAME`` is short for ``key=NAME``.
    key : str, optional
        The array or column, if the file has several.
    count : int, optional
        The number of points. It is checked, and tells a header from a first label.

    Returns
    -------
    ndarray of shape (n,)
        Integers or strings. One-hot labels become the position of the 1, from 0.
    """
    if key is None:
        path, key = split_key(path)
    with opened(path) as source:
        if source.format == "text":
            labels = _from_text(source, key, count)
        else:
            entry = choose(list_arrays(source), key, "--labels FILE:NAME", text=True)
            labels = from_array(entry.name, entry.load(), count)
        if count is not None and len(labels) != count:
            raise ValueError(f"has {counted(len(labels), 'label')} for {counted(count, 'point')}")
        return labels


def split_key(path: FilePath) -> tuple[FilePath, str | None]:
    """Split ``FILE:NAME``, unless that is itself the name of a file."""
    file, _, key = os.fspath(path).rpartition(":")
    return (file, key) if os.path.exists(file) and not os.path.exists(path) else (path, None)


def from_array(name: str, array: np.ndarray, count: int | None = None) -> np.ndarray:
    """Labels from a vector, or from a one-hot matrix either way round."""
    check_finite(name, array)
    array = np.atleast_1d(array.squeeze())
    if array.ndim == 1 and array.dtype.kind in "SU":
        cells = (
            np.char.decode(array, errors="backslashreplace") if array.dtype.kind == "S" else array
        )
        return from_cells(cells.tolist(), lambda i: f"{name}, label {i + 1}")
    if array.ndim == 1:
        if not (whole := (array == array.real.round()) & (abs(array) < np.float64(2**63))).all():
            i = whole.argmin()
            raise ValueError(f"{name}, label {i + 1}: {array[i]} is not a whole number or a word")
        return array.real.astype(np.int64)
    if array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        readings = [rows for rows in (array, array.T) if (rows.sum(axis=1) == 1).all()]
        if readings:
            return min(readings, key=lambda rows: len(rows) != count).argmax(axis=1)
    raise ValueError(
        f"{name} has the shape {array.shape} and is not one-hot; "
        "--labels takes one whole number or word for each point"
    )


def from_cells(cells: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
    """Integers if every cell is one, else words. `place` locates a cell for a message."""
    words = {cell: unicodedata.normalize("NFC", cell.strip()) for cell in dict.fromkeys(cells)}
    spellings: dict[str, str] = {}
    for cell, word in words.items():
        if MISSING.fullmatch(word) and word not in ("Na", "na"):
            raise ValueError(f"{place(cells.index(cell))}: the label is missing ({word!r})")
        # Short labels may well differ by case alone, as letters and genotypes do.
        folded = unicodedata.normalize("NFKC", word).casefold().rstrip(".")
        if len(folded) > 2 and (other := spellings.setdefault(folded, word)) != word:
            raise ValueError(
                f"{place(cells.index(cell))}: the labels {word!r} and {other!r} look like one "
                "class; spell them alike, or clearly apart"
            )
    values = {cell: number(word, ".,") for cell, word in words.items()}
    # Leading zeros mark codes such as bit strings, and a float cannot hold a long one.
    if None in values.values() or any(re.match(r"0\d|\d{16}", word) for word in words.values()):
        return np.array([words[cell] for cell in cells])
    for cell, value in values.items():
        if not (isinstance(value, float) and value.is_integer() and abs(value) < 2**53):
            raise ValueError(f"{place(cells.index(cell))}: {cell} is not a whole number or a word")
    return np.array([values[cell] for cell in cells]).astype(np.int64)


def _from_text(source: Source, key: str | None, count: int | None) -> np.ndarray:
    separator, head, _ = read_head(source, None)
    plain = len(head) == 1 or all(row.width <= 1 for row in head)
    if plain or not any(Kind.NUMBER in row.kinds for row in head):
        return _from_list(source, separator, key, count)
    layout = find_layout(source, None, ".")
    names = layout.names
    columns = list(range(layout.has_index, len(names)))
    if key is None and len(columns) > 1 and all(layout.numeric[j] for j in columns):
        values = read_body(source, layout, columns, grouped=False).values
        return from_array("the table", values, count)
    column = _label_column(key, names, columns)
    cells = read_body(source, layout, [], grouped=False).words[column]
    return from_cells(cells, lambda i: f"line {line_of(source, layout, i)}")


def _label_column(key: str | None, names: list[str], columns: list[int]) -> int:
    column = find_column(key, names) if key else columns[0] if len(columns) == 1 else None
    if column is None:
        raise ValueError(f"choose a column with --labels FILE:NAME, from {column_choices(names)}")
    return column


def _from_list(source: Source, separator: str, key: str | None, count: int | None) -> np.ndarray:
    """A single row or column, or a table of words: no numbers show where the header ends."""
    with source.text() as text:
        rows = list(numbered_rows(Lines(text), separator))
    line, top = rows[0]
    if len(rows) == 1:
        cells = top if len(top) > 1 or count == 1 else top[0].split()
        return from_cells(cells, lambda i: f"line {line}, label {i + 1}")
    for line, row in rows:
        if len(row) != len(top):
            raise ValueError(f"line {line} has the cells {listing(row)}; expected {len(top)}")
    column = _label_column(key, top, list(range(len(top))))
    first, *rest = cells = [row[column] for _, row in rows]
    if kind(first) is not Kind.WORD or first in rest:
        skip = False
    elif first.casefold() in (*_HEADINGS, (key or "").casefold()):
        skip = True
    else:
        skip = len(rest) == count or all(kind(cell) is Kind.NUMBER for cell in set(rest))
    return from_cells(cells[skip:], lambda i: f"line {rows[i + skip][0]}")
