"""The rule for which rows and columns of a text file are the numbers, judged from its head."""

import re
from collections import Counter
from dataclasses import dataclass

from entromix._files.cells import MISSING, Kind, kind, number
from entromix._files.rows import Row, read_head, split
from entromix._files.source import Source

_TALLEST_PREAMBLE = 12
_INDEX_NAMES = ("index", "idx", "id", "row", "no", "no.", "nr")


@dataclass(frozen=True)
class Layout:
    """Where the table starts and how it is written."""

    separator: str
    decimal: str
    start: int  # the line of the first row of data
    names: list[str]  # one per column, empty where it has none
    numeric: list[bool]
    has_index: bool
    above: list[str]  # descriptions of the rows before the data


def find_layout(source: Source, header: bool | None, decimal: str | None) -> Layout:
    """Tell titles, the header, an index and text columns from the numbers."""
    separator, rows, lines = read_head(source, decimal)
    body = [row for row in rows if Kind.NUMBER in row.kinds]
    if not body:
        last = rows[-1]
        raise ValueError(f"has no rows of numbers (line {last.line} starts {last.cells[0][:40]!r})")
    # Titles come first, so the later rows show what data looks like.
    later = body[len(body) // 2 :]
    width = Counter(row.width for row in later).most_common(1)[0][0]
    numeric = _numeric_columns([row for row in later if row.width == width], width)

    first = _first_data_row(rows, numeric)
    above, data = rows[:first], rows[first:]
    heading = _heading(above, data, width)
    if heading is not None and header is False:
        above, data, heading = rows[: rows.index(heading)], rows[rows.index(heading) :], None
    elif heading is None and (header or (header is None and _is_numeric_header(data))):
        heading, above, data = data[0], rows[: first + 1], data[1:]
    if heading is None and above and header is None and separator != " ":
        _refuse_misfit_header(above[-1], width)
    if not data:
        raise ValueError("has no rows of data below its header")

    if heading is not None:
        names = heading.cells[: heading.width]
        names = [""] * (heading.width == width - 1 and _has_row_names(data)) + names
    else:  # numpy.savetxt writes the header as a comment
        names = next(split([lines.last_comment.lstrip("# ")], separator, strict=False), [])
        names = names if len(names) == width and set(map(kind, names)) == {Kind.WORD} else []
        # The last column may be empty in most rows; it is still a column.
        width = max(width, data[0].width)
    names += [""] * (width - len(names))
    if decimal is None and separator == "," and len(names) <= 2 and not all(names[1:] or [""]):
        _refuse_lone_decimal_commas(data)
    name = names[0].casefold()
    has_index = (heading is not None and len(names) > 1) and (
        name in ("", "unnamed: 0", "#") or (name in _INDEX_NAMES and _has_row_names(data))
    )
    numeric = _numeric_columns(data, len(names))
    mark = decimal or _decimal_mark(data, numeric)
    notes = [f"line {row.line} ({'header' if row is heading else 'title'})" for row in above]
    return Layout(
        separator, mark, above[-1].line + 1 if above else 1, names, numeric, has_index, notes
    )


def _numeric_columns(rows: list[Row], width: int) -> list[bool]:
    """Columns with a number in them, or with nothing but failed attempts at one."""
    seen = [{row.kinds[j] for row in rows if j < len(row.kinds)} for j in range(width)]
    return [Kind.NUMBER in kinds or kinds - {Kind.EMPTY} == {Kind.DAMAGED} for kinds in seen]


def _is_names(row: Row, width: int) -> bool:
    """Whether a row could name `width` columns. That of an index may be blank."""
    named = sum(map(bool, row.cells))
    enough = named >= max(width - 1, min(width, 2)) or (named == 1 and row.width == width == 2)
    return Kind.NUMBER not in row.kinds and Kind.WORD in row.kinds and enough


def _is_preamble(row: Row, after: list[Row], numeric: list[bool], named: bool) -> bool:
    """Whether a row cannot be damaged data. `named` says that a header stands above it."""
    width = len(numeric)
    expected = [found for found, wanted in zip(row.kinds, numeric, strict=False) if wanted]
    words, numbers = row.kinds.count(Kind.WORD), row.kinds.count(Kind.NUMBER)
    header_follows = any(_is_names(later, width) for later in after)
    if numbers:
        prose = numeric[0] and (row.kinds[0] is Kind.WORD or words > numbers)
        if row.width == width:
            return not named and prose and header_follows and Kind.WORD in expected
        return not named and (prose or (header_follows and words > 0))
    if width == 1 and (not row.width or re.search(r"\b\d", row.cells[0])):  # "about 0.5"
        return bool(after) and _is_names(after[0], width)
    short = row.width < width and not named
    title = row.width == 1 and not MISSING.fullmatch(row.cells[0]) and row.cells[0][-1].isalpha()
    return Kind.WORD in expected or (short and (title or (words > 0 and numeric[0])))


def _first_data_row(rows: list[Row], numeric: list[bool]) -> int:
    """A doubtful row counts as data, so that its fault is reported."""
    width, named = len(numeric), False
    body = [row.cells for row in rows if row.width == width and Kind.NUMBER in row.kinds]
    labels = {cells[j] for cells in body[1:] for j in range(width) if not numeric[j]} - {""}
    for i, row in enumerate(rows):
        labelled = row.width <= width and not labels.isdisjoint(row.cells)
        if labelled or not _is_preamble(row, rows[i + 1 : i + _TALLEST_PREAMBLE], numeric, named):
            return i
        named = named or (row.width == width > 1 and _is_names(row, width))
    return len(rows) - 1


def _heading(above: list[Row], data: list[Row], width: int) -> Row | None:
    """The row that names the columns best: groups above it and units below it repeat or lapse."""
    widths = {width, max(row.width for row in data)}
    widths |= {len(row.cells) for row in data[:1]}
    if width > 2 and _has_row_names(data):
        widths.add(width - 1)  # R leaves the column of row names out of the header
    rows = [row for row in above if row.width in widths and _is_names(row, width)]
    if width == 1:
        return rows[-1] if rows else None
    return max(rows, key=lambda row: len(set(row.cells) - {""}), default=None)


def _has_row_names(data: list[Row]) -> bool:
    """Whether the first column holds rising whole numbers or distinct words."""
    cells = [row.cells[0] for row in data]
    if all(map(str.isdecimal, cells)):
        return len(cells) > 1 and list(map(int, cells)) == sorted(set(map(int, cells)))
    return len(set(cells)) == len(cells) and all(row.kinds[0] is Kind.WORD for row in data)


def _is_numeric_header(data: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2 with which pandas heads unnamed columns."""
    top, rest = data[0], data[1:]
    places = [j for j, found in enumerate(top.kinds) if found is Kind.NUMBER]
    if not (rest and places) or any(top.cells[j] != str(i) for i, j in enumerate(places)):
        return False
    if not top.cells[0]:
        return len({row.cells[0] for row in rest} - {""}) == len(rest)
    below = [row.cells[j] for row in rest for j in places if j < len(row.cells)]
    fractional = not any(cell.lstrip("-").isdecimal() for cell in below)
    if fractional != (len(places) > 2):
        raise ValueError(f"line {top.line} could be a header or data; give --header or --no-header")
    return fractional


def _refuse_misfit_header(row: Row, width: int) -> None:
    if row.width > 1 and all(map(str.isidentifier, row.cells[: row.width])):
        raise ValueError(
            f"line {row.line} names {row.width} columns but the rows have {width}; "
            "correct it, or give --no-header if it is a title"
        )


def _refuse_lone_decimal_commas(data: list[Row]) -> None:
    pairs = [row for row in data if len(row.cells) == 2]
    texts = [",".join(row.cells) for row in data]
    if (
        pairs
        and all(re.fullmatch(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?", text) for text in texts)
        and not all(re.fullmatch("[01],[01]", text) for text in texts)
    ):
        raise ValueError(
            f"line {pairs[0].line}: {','.join(pairs[0].cells)!r} could be two columns or one "
            "number; give --decimal . for two columns or --decimal , for one"
        )


def _decimal_mark(data: list[Row], numeric: list[bool]) -> str:
    commas = [
        (row.line, cell)
        for row in data
        for cell, wanted in zip(row.cells, numeric, strict=False)
        if wanted and "," in cell and number(cell, ",") is not None
    ]
    if commas and all(number(cell, ".", grouped=True) is not None for _, cell in commas):
        line, cell = commas[0]
        raise ValueError(
            f"line {line}: the comma in {cell!r} could mark decimals or thousands; "
            "give --decimal , or --decimal ."
        )
    return "," if commas else "."
