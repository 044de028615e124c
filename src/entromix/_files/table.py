"""A table of points from any supported file, with an account of how it was read."""

import os
from dataclasses import dataclass, field

import numpy as np

from entromix._files.binary import LONE_KEY, check_finite, choose, list_arrays
from entromix._files.cells import (
    Columns,
    Kind,
    column_choices,
    column_title,
    find_column,
    find_columns,
    kind,
)
from entromix._files.labels import from_array, from_cells, read_labels, split_key
from entromix._files.layout import find_layout
from entromix._files.source import FilePath, Source, counted, listing, opened, printable
from entromix._files.text import line_of, read_body

Labels = FilePath | int
_SUMMARIES = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True, eq=False)
class Table:
    """Points read from a file.

    Attributes
    ----------
    values : ndarray of shape (n, d), float64
    labels : ndarray of shape (n,), integers or strings, or None
    description : str
        One line, safe to print: the shape read, its origin and what was set aside.
    """

    values: np.ndarray
    labels: np.ndarray | None
    description: str


@dataclass
class _Reading:
    """A table on its way in, with one point in each row."""

    values: np.ndarray
    is_complex: list[bool]
    labels: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    aside: list[str] = field(default_factory=list)


def read_table(
    path: FilePath,
    *,
    key: str | None = None,
    columns: Columns | None = None,
    labels: Labels | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    transpose: bool | None = False,
) -> Table:
    """Read points, one in each row, from a text, .npy, .npz or .mat file.

    Parameters
    ----------
    path : path
        The file, or ``-`` for standard input.
    key : str, optional
        The array to read, if the file has several.
    columns : str or sequence, optional
        Names, positions from 1 and ranges, such as ``"x,y"`` or ``"2-5"``. Text columns are
        chosen before transposing, those of an array after.
    labels : str, int or path, optional
        A column, another array of the file, or a second file (``FILE`` or ``FILE:NAME``).
    header : bool, optional
        Whether a row of names heads a text table. By default the contents decide.
    decimal : {".", ","}, optional
        The decimal mark. Giving it also allows separators between thousands.
    transpose : bool or None
        Whether the points are the columns. None takes the longer side, as suits constellations.

    Returns
    -------
    Table
        A vector is that many points on a line, and a complex column becomes two, I and Q.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', got {decimal!r}")
    with opened(path) as source:
        if source.format != "text":
            reading = _read_array(source, key, columns, labels, transpose)
        elif key in (None, LONE_KEY):
            reading = _read_text(source, columns, labels, header, decimal, transpose)
        else:
            raise ValueError(f"is text, with no array {key!r}; use --columns in place of --key")
        values = _real_columns(reading)
        n, d = values.shape
        if not values.size:
            raise ValueError("has no columns of numbers; choose some with --columns")
        if labels is not None and reading.labels is None:
            reading.labels = read_labels(str(labels), count=n)
            reading.notes.append(f"labels from {labels}")
        if reading.labels is not None and (found := len(reading.labels)) != n:
            hint = "; give --transpose if the points are the columns" * (found == d)
            raise ValueError(f"has {counted(found, 'label')} for {counted(n, 'point')}{hint}")
    if n < d and not transpose:
        reading.notes.append("give --transpose if the points are the columns")
    if reading.aside:
        reading.notes.append(f"set aside: {listing(reading.aside)}")
    shape = f"{counted(n, 'point')} × {counted(d, 'dimension')}"
    return Table(values, reading.labels, printable("; ".join([shape, *reading.notes])))


def read_arrays(path: FilePath) -> dict[str, np.ndarray]:
    """Read every numeric array of a file, by name, in its stored shape and type.

    Scalars are included; strings and objects are not. The only array of a text or .npy file is
    named ``"array"``, and text is read as `read_table` reads it. NaN and infinity are refused,
    except in a scalar.
    """
    with opened(path) as source:
        if source.format == "text":
            return {LONE_KEY: _real_columns(_read_text(source, None, None, None, None, False))}
        entries = list_arrays(source)
        wanted = [entry for entry in entries.values() if entry.content == "numbers"]
        arrays = {e.name: e.load() for e in wanted or [choose(entries, None, "--key")]}
        for name, array in arrays.items():
            if array.size > 1:
                check_finite(name, array)
        return arrays


def _read_text(
    source: Source,
    columns: Columns | None,
    labels: Labels | None,
    header: bool | None,
    decimal: str | None,
    transpose: bool | None,
) -> _Reading:
    layout = find_layout(source, header, decimal)
    names = layout.names
    label = _label_column(labels, names)
    if columns is None:
        chosen = [j for j in range(layout.has_index, len(names)) if layout.numeric[j]]
    else:
        chosen = find_columns(columns, names)
    chosen = [j for j in chosen if j != label]
    body = read_body(source, layout, chosen, grouped=decimal is not None)
    reading = _Reading(body.values, body.is_complex, aside=layout.above + body.aside)
    if any(names[j] for j in chosen):
        reading.notes.append(f"columns {listing(names[j] or j + 1 for j in chosen)}")
    if layout.decimal == ",":
        reading.notes.append("decimal commas")

    for j, cells in body.words.items():
        title = column_title(j, names)
        if cells[-1].casefold().rstrip(":") in _SUMMARIES and cells.count(cells[-1]) == 1:
            raise ValueError(
                f"line {line_of(source, layout, len(cells) - 1)} ({cells[-1]}) looks like a "
                "summary, not a point; remove it, or start it with #"
            )
        if j == label:
            reading.labels = from_cells(cells, lambda i: f"line {line_of(source, layout, i)}")
            reading.notes.append(f"labels from {title}")
        elif columns is not None:
            reading.aside.append(title)
        elif j == 0 and layout.has_index:
            reading.aside.append(f"index {title}")
        elif late := [cell for cell in dict.fromkeys(cells) if kind(cell) is Kind.NUMBER]:
            raise ValueError(
                f"{title} has no number until line {line_of(source, layout, cells.index(late[0]))}"
                "; fill it in, or choose the columns with --columns and --labels"
            )
        else:
            reading.aside.append(f"{'text' if any(cells) else 'empty'} {title}")

    n, d = body.values.shape
    if columns is None and n > 3 and d > 1 and (np.diff(body.values[:, 0]) == 1).all():
        reading.notes.append(f"column {chosen[0] + 1} counts the rows (--columns leaves it out)")
    _turn(reading, transpose, row_is_vector=not any(names) and label is None)
    return reading


def _read_array(
    source: Source,
    key: str | None,
    columns: Columns | None,
    labels: Labels | None,
    transpose: bool | None,
) -> _Reading:
    entries = list_arrays(source)
    label_entry = entries.get(labels) if isinstance(labels, str) else None
    others = {name: entry for name, entry in entries.items() if entry is not label_entry}
    entry = choose(entries if key else others, key, "--key")
    array = entry.load()
    if entry.content != "numbers" or not array.size:
        raise ValueError(f"{entry} holds no numbers")
    matrix = array.reshape(len(array) if array.ndim else 1, -1)
    reading = _Reading(matrix, [np.iscomplexobj(array)] * matrix.shape[1])
    reading.aside = [str(other) for other in others.values() if other is not entry]
    if source.format != "npy":
        reading.notes.append(f"from {entry}")
    if array.ndim > 2:
        reading.notes.append("axes after the first flattened")
    _turn(reading, transpose, row_is_vector=True)

    matrix = reading.values
    names = [""] * matrix.shape[1]
    label = None if label_entry else _label_column(labels, names, list(entries))
    if label_entry:
        reading.labels = from_array(label_entry.name, label_entry.load(), len(matrix))
        reading.notes.append(f"labels from {label_entry}")
    elif label is not None:
        reading.labels = from_array(column_title(label, names), matrix[:, label])
        reading.notes.append(f"labels from {column_title(label, names)}")
    if columns is None and label is None:
        check_finite(entry.name, array)
        return reading
    chosen = range(len(names)) if columns is None else find_columns(columns, names)
    used = np.isin(np.arange(len(names)), chosen)
    check_finite(entry.name, np.where(used, matrix, 0))
    reading.aside += [column_title(j, names) for j in np.flatnonzero(~used).tolist() if j != label]
    reading.values = matrix[:, [j for j in chosen if j != label]]
    reading.is_complex = reading.is_complex[: reading.values.shape[1]]
    return reading


def _label_column(
    labels: Labels | None, names: list[str], keys: list[str] | None = None
) -> int | None:
    """The column that `labels` names. None if there are none, or they are in a second file."""
    if labels is None or isinstance(labels, os.PathLike):
        return None
    column = find_column(labels, names)
    if column is None and labels != "-" and not os.path.exists(split_key(str(labels))[0]):
        arrays = f"an array ({listing(keys)}), " if keys and keys != [LONE_KEY] else ""
        raise ValueError(
            f"--labels {labels!r} is not {arrays}a column ({column_choices(names)}) or a file"
        )
    return column


def _turn(reading: _Reading, transpose: bool | None, *, row_is_vector: bool) -> None:
    n, d = reading.values.shape
    if transpose or (n < d and (transpose is None or (n == 1 and row_is_vector))):
        reading.values = reading.values.T
        reading.is_complex = [any(reading.is_complex)] * n
        reading.notes.append("transposed")


def _real_columns(reading: _Reading) -> np.ndarray:
    values = reading.values
    if any(reading.is_complex):
        reading.notes.append("complex numbers as I and Q")
        pairs = np.stack([values.real, values.imag], axis=-1)
        values = pairs[:, np.array([(True, flag) for flag in reading.is_complex])]
    return np.ascontiguousarray(values, dtype=np.float64)
