"""What one cell of a text table is, and which columns a user means."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache

from entromix._files.source import listing

Columns = str | Sequence[str | int]

MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|n/?a|<na>|#(n/a|div/0!|[a-z]+[!?]|#+)", re.I)
_PLACEHOLDER = re.compile(r"null|none|missing|[-–—?.]+", re.I)
# A number with something stuck to it: $5, 12%, (1.25), 1.5 mm, 1,234.5.
_DAMAGED = re.compile(r"\W{0,3}\d[\d.,'’\s]*+([eE][-+]?\d*)?(\W{0,3}[^\W\d]{0,3}\W{0,2})")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?"),
}
_SPELLING = str.maketrans({",": ".", "−": "-", "D": "e", "d": "e", "i": "j", "I": "j"})


class Kind(Enum):
    """The contents of a cell. A DAMAGED one stands where a number was meant."""

    NUMBER = auto()
    EMPTY = auto()
    DAMAGED = auto()
    WORD = auto()


@cache
def _number_pattern(marks: str) -> re.Pattern[str]:
    size = rf"(?:\d++(?:[{marks}]\d*+)?|[{marks}]\d++)(?:[eEdD][-+−]?\d++)?"
    imaginary = rf"(?:[-+−]?{size} *[-+−] *|[-+−]?){size}[ijIJ]"
    return re.compile(rf"(?P<real>[-+−]?{size})|{imaginary}|\( *{imaginary} *\)")


def number(cell: str, decimal: str, *, grouped: bool = False) -> float | complex | None:
    """The value of a cell, or None. `grouped` allows separators between thousands.

    >>> number("0,5 - 2i", ","), number("1,234.5", ".", grouped=True), number("(2)", ".")
    ((0.5-2j), 1234.5, None)
    """
    if grouped and _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{decimal}]", "", cell)
    if not (match := _number_pattern(decimal).fullmatch(cell)):
        return None
    plain = cell.translate(_SPELLING)
    return float(plain) if match["real"] else complex(plain.replace(" ", ""))


def kind(cell: str) -> Kind:
    """Classify a cell before the decimal mark is known."""
    if not cell:
        return Kind.EMPTY
    if _number_pattern(".,").fullmatch(cell) or any(p.fullmatch(cell) for p in _GROUPED.values()):
        return Kind.NUMBER
    damaged = any(pattern.fullmatch(cell) for pattern in (MISSING, _PLACEHOLDER, _DAMAGED))
    return Kind.DAMAGED if damaged else Kind.WORD


def find_column(wanted: str | int, names: Sequence[str]) -> int | None:
    """The index of the column with this name or, failing that, this position counted from 1."""
    text = str(wanted).strip()
    if isinstance(wanted, str) and text:
        found = [j for j, name in enumerate(names) if name == text]
        found = found or [j for j, name in enumerate(names) if name.casefold() == text.casefold()]
        if len(found) > 1:
            places = listing(j + 1 for j in found)
            raise ValueError(f"columns {places} are all named {text!r}; give a position")
        if found:
            return found[0]
    return int(text) - 1 if text.isdecimal() and 1 <= int(text) <= len(names) else None


def find_columns(wanted: Columns, names: Sequence[str]) -> list[int]:
    """The indices for names, positions and ranges.

    >>> find_columns("z,1-2", ["x", "y", "z"])
    [2, 0, 1]
    """
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in names else wanted.split(",")
    indices: list[int] = []
    for item in wanted:
        span = re.fullmatch(r"(\d+)[-:](\d+)", str(item).strip())
        if (index := find_column(item, names)) is not None:
            indices.append(index)
        elif span and 1 <= int(span[1]) <= int(span[2]) <= len(names):
            indices.extend(range(int(span[1]) - 1, int(span[2])))
        else:
            raise ValueError(f"has no column {item!r}; --columns takes {column_choices(names)}")
    return indices


def column_choices(names: Sequence[str]) -> str:
    """The ways to name a column, for a message."""
    named = f"{listing(filter(None, names))} or " if any(names) else ""
    return f"{named}a position from 1 to {len(names)}"


def column_title(index: int, names: Sequence[str]) -> str:
    """``column 2 (y)``."""
    return f"column {index + 1}" + (f" ({names[index]})" if names[index] else "")
