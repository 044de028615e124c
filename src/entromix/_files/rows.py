"""The rows and cells of a text file, and the separator that yields them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from entromix._files.cells import MISSING, Kind, kind
from entromix._files.source import Source

_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_LINES = 200, 50_000, 12
_SEPARATORS = "\t;|, "
_UNSPLIT = re.compile(r"(?=.*\d)(?=.*[,;|\s])[-+\d.,;|eEij()\s]+")
_SPACED_COMPLEX = re.compile(r"(?<=[\d.]) +([-+−]) *(?=[\d.,]++(?:[eE][-+]?\d+)?[ijIJ]\b)")


class Lines:
    """The lines that hold cells, from line `start` on, with a tally of those passed over."""

    def __init__(self, text: Iterable[str], start: int = 1) -> None:
        self._text, self._start = text, start
        self.number = self.count = self.empty = self.comments = 0
        self.last = self.last_comment = ""

    def __iter__(self) -> Iterator[str]:
        gap = 0
        for position, line in enumerate(islice(self._text, self._start - 1, None), self._start):
            if line[0] not in "0123456789-":
                bare = line.strip().lstrip("\ufeff")
                if not bare.strip(",;|\t \x1a"):
                    gap += self.count > 0
                    continue
                if _is_comment(bare):
                    self.comments += 1
                    if not self.count:
                        self.last_comment = bare
                    continue
            self.number, self.last = position, line
            self.count += 1
            self.empty = gap
            yield line


def _is_comment(line: str) -> bool:
    if not line.startswith("#"):
        return line.startswith(("```", "sep="))
    # A spreadsheet error in the first column (#N/A, #####) starts a row, as does "#,x,y".
    first = re.split(r"[,;|\s]", line, maxsplit=1)[0]
    if first.strip("#"):
        return not MISSING.fullmatch(first)
    return not re.match(r"#+[,;|]|#{3,}\t", line)


def split(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    """The cells of each row. A space as the separator stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (_SPACED_COMPLEX.sub(r"\1", x.strip()).replace("\t", " ") for x in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip().strip("\0") for cell in row]


def numbered_rows(lines: Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of the line on which it ends."""
    done = 0
    try:
        for row in split(lines, separator):
            done = lines.number
            yield done, row
    except csv.Error as error:
        place = f"after line {done}" if done else "in the first row"
        raise ValueError(f"a quote is left open or misplaced {place} ({error})") from error


@dataclass(frozen=True)
class Row:
    """A row of the head."""

    line: int
    cells: list[str]
    kinds: list[Kind]

    @property
    def width(self) -> int:
        """The number of cells, up to the last that holds anything."""
        return max((j + 1 for j, cell in enumerate(self.cells) if cell), default=0)


def read_head(source: Source, decimal: str | None) -> tuple[str, list[Row], Lines]:
    """The separator, the first rows, and the tally of the lines read for them."""
    with source.text() as text:
        sample, size = [], 0
        for line in islice(Lines(text), _HEAD_LINES):
            sample.append(line)
            size += len(line)
            if size > _HEAD_CHARACTERS and len(sample) >= _FEWEST_LINES:
                break
    if not sample:
        raise ValueError("has no rows of data")
    separators = _SEPARATORS.replace(",", "") if decimal == "," else _SEPARATORS
    fits = {separator: _fit(sample, separator) for separator in separators}
    separator = max(fits, key=fits.__getitem__)
    bare = [line.strip() for line in sample]
    lone_numbers = sum(kind(line) is Kind.NUMBER for line in bare)
    if lone_numbers > fits[separator][1] and not any(map(_UNSPLIT.fullmatch, bare)):
        separator = ";"  # one column, under a title that happens to split
    with source.text() as text:
        lines = Lines(text)
        rows = islice(numbered_rows(lines, separator), len(sample))
        return separator, [Row(n, cells, list(map(kind, cells))) for n, cells in rows], lines


def _fit(sample: list[str], separator: str) -> tuple[int, int, int]:
    """How many lines split cleanly into numbers, into some numbers, and (spaces aside) at all."""
    clean = partly = divided = 0
    for line in sample:
        try:
            cells = next(split([line], separator, strict=False), [])
        except csv.Error:  # a cell too long to be one
            continue
        if len(cells) < 2:
            continue
        divided += separator != " "
        others = [cell for cell in cells if kind(cell) is not Kind.NUMBER]
        if len(others) < len(cells):
            partly += 1
            clean += not any(map(_UNSPLIT.fullmatch, others))
    return clean, partly, divided
