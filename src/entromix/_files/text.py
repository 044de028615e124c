"""Reading the body of a text table: by NumPy if it is clean, else cell by cell."""

import cmath
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from entromix._files.cells import MISSING, Kind, column_title, kind, number
from entromix._files.layout import Layout
from entromix._files.rows import Lines, numbered_rows
from entromix._files.source import Source, counted


@dataclass(frozen=True)
class Body:
    """The chosen columns as numbers, and the others as text."""

    values: np.ndarray
    is_complex: list[bool]  # for each column of `values`
    words: dict[int, list[str]]
    aside: list[str]


def read_body(source: Source, layout: Layout, chosen: list[int], *, grouped: bool) -> Body:
    """Read every row. `grouped` allows separators between thousands."""
    if layout.decimal == ".":
        with source.text() as text:
            if body := _read_clean(Lines(text, layout.start), layout, chosen):
                return body
    with source.text() as text:
        return _read_cells(Lines(text, layout.start), layout, chosen, grouped)


def _read_clean(lines: Lines, layout: Layout, chosen: list[int]) -> Body | None:
    """None wherever the careful reader might disagree, or has a fault to place."""
    width = len(layout.names)
    words: dict[int, list[str]] = {j: [] for j in sorted(set(range(width)) - set(chosen))}

    def keeper(column: list[str]) -> Callable[[str], float]:
        def keep(cell: str) -> float:
            if '"' in cell:
                raise ValueError(cell)
            column.append(cell.strip().strip("\0"))
            return 0.0

        return keep

    try:
        values = np.loadtxt(
            lines,
            delimiter=None if layout.separator == " " else layout.separator,
            comments=None,
            quotechar='"',
            converters={j: keeper(column) for j, column in words.items()},
            ndmin=2,
        )
    except ValueError:
        return None
    if values.shape != (lines.count, width) or lines.last.count('"') % 2:
        return None
    if not np.isfinite([values.min(), values.max()]).all():
        return None
    if chosen != list(range(width)):
        values = values[:, chosen]
    return Body(values, [False] * len(chosen), words, _passed_over(lines))


def _read_cells(lines: Lines, layout: Layout, chosen: list[int], grouped: bool) -> Body:
    width = len(layout.names)
    words: dict[int, list[str]] = {j: [] for j in sorted(set(range(width)) - set(chosen))}
    parts, complex_columns, count = array("d"), set(), 0
    for line, cells in numbered_rows(lines, layout.separator):
        if len(cells) < width or any(cells[width:]):
            raise ValueError(
                f"line {line} has {counted(len(cells), 'cell')} where the table has {width}; "
                "complete the row, or start it with # to leave it out"
            )
        for j in chosen:
            value = number(cells[j], layout.decimal, grouped=grouped)
            if value is None or not cmath.isfinite(value):
                _refuse_cell(cells[j], line, j, layout, first=count == 0)
            if isinstance(value, complex):
                complex_columns.add(j)
            parts.extend((value.real, value.imag))
        for j, column in words.items():
            column.append(cells[j])
        count += 1
    values = np.frombuffer(parts, dtype=complex).reshape(count, len(chosen))
    is_complex = [j in complex_columns for j in chosen]
    return Body(values if complex_columns else values.real, is_complex, words, _passed_over(lines))


def _refuse_cell(cell: str, line: int, column: int, layout: Layout, *, first: bool) -> NoReturn:
    place = f"line {line}, {column_title(column, layout.names)}"
    fault = f"cannot read {cell[:40]!r} as a number"
    remedy = "correct it, or choose the columns with --columns and --labels"
    if MISSING.fullmatch(cell) or number(cell, layout.decimal) is not None:
        fault = f"{cell!r} is not a finite number" if cell else "the cell is empty"
        remedy = "fill it in, remove the row, or choose --columns"
    elif kind(cell) is Kind.NUMBER:
        remedy = "give the file's decimal mark with --decimal . or --decimal ,"
    if first and not any(layout.names):
        remedy += " (give --header if this line names the columns)"
    raise ValueError(f"{place}: {fault}; {remedy}")


def _passed_over(lines: Lines) -> list[str]:
    tallies = ((lines.comments, "comment line"), (lines.empty, "empty row"))
    return [counted(count, noun) for count, noun in tallies if count]


def line_of(source: Source, layout: Layout, row: int) -> int:
    """The line on which a row of data stands."""
    with source.text() as text:
        rows = numbered_rows(Lines(text, layout.start), layout.separator)
        return next(line for i, (line, _) in enumerate(rows) if i == row)
