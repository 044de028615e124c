"""A constellation from a file, with its labels and probabilities wherever they are kept."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from entromix._files.cells import column_choices, find_columns
from entromix._files.companions import (
    LABELS,
    PROBABILITIES,
    Arrays,
    Role,
    all_arrays,
    converted,
    pick,
    read_companion,
)
from entromix._files.labels import split_key
from entromix._files.layout import find_layout
from entromix._files.source import listing, opened, printable
from entromix._files.table import Table, read_table


class Signal(NamedTuple):
    points: np.ndarray  # (K, d)
    bits: np.ndarray | None
    probabilities: np.ndarray | None
    description: str


def read_constellation(
    path: str,
    *,
    key: str | None = None,
    columns: str | None = None,
    labels: str | None = None,
    probabilities: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    transpose: bool | None = None,
) -> Signal:
    """Read points, and the labels and probabilities that are named or that lie beside them.

    `labels` and `probabilities` are each an array of the file, columns, FILE or FILE:NAME. The
    points are the longer side of their matrix unless `transpose` says otherwise.
    """
    with _rereadable(path) as local:
        file = _File(local, header, decimal, transpose)
        wanted = [(LABELS, labels), (PROBABILITIES, probabilities)]
        file.survey(key, {name for _, name in wanted})
        wanted = [(role, name or file.heading(role)) for role, name in wanted]
        taken = {j for _, name in wanted for j in file.columns_named(name)}
        rest = [j for j in file.numeric if j not in taken]
        table = file.read(columns or (",".join(str(j + 1) for j in rest) if taken else None))
        for role, name in wanted:
            if columns is None and name is None:
                _refuse_hidden(role, path, table.values, rest)
        found = [file.companion(role, name, len(table.values)) for role, name in wanted]
    # The table's own account sets aside what was then read as labels or probabilities.
    parts = table.description.split("; ")
    if file.arrays or taken:
        parts = [part for part in parts if not part.startswith("set aside")]
    parts += file.notes
    if unused := [name for name in file.arrays if name not in file.used]:
        parts.append(f"set aside: {listing(unused)}")
    return Signal(table.values, found[0], found[1], printable("; ".join(parts)))


@dataclass
class _File:
    """The file of points, and what has been learnt about it."""

    path: str
    header: bool | None
    decimal: str | None
    transpose: bool | None
    key: str | None = None
    arrays: Arrays = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    numeric: list[int] = field(default_factory=list)
    used: set[str | None] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def survey(self, key: str | None, spoken_for: set[str | None]) -> None:
        self.arrays = all_arrays(self.path)
        free = {name: a for name, a in self.arrays.items() if name not in spoken_for}
        self.key = key or _likely_points(free)
        self.used.add(self.key)
        if self.arrays:
            shape = self.arrays.get(self.key or "", np.empty(0)).shape
            is_matrix = len(shape) == 2 and min(shape) > 1
            width = min(shape) if self.transpose is None else shape[0 if self.transpose else -1]
            self.names = [""] * (width if is_matrix else 1)
            self.numeric = list(range(len(self.names)))
            return
        with opened(self.path) as source:
            if source.format == "text":
                layout = find_layout(source, self.header, self.decimal)
                self.names = layout.names
                every = range(layout.has_index, len(self.names))
                self.numeric = [j for j in every if layout.numeric[j]]

    def read(self, columns: str | None) -> Table:
        return read_table(
            self.path,
            key=self.key,
            columns=columns,
            header=self.header,
            decimal=self.decimal,
            transpose=self.transpose,
        )

    def heading(self, role: Role) -> str | None:
        headed = (self.names[j] for j in self.numeric)
        return next((name for name in headed if name.casefold() in role.headings), None)

    def columns_named(self, name: str | None) -> list[int]:
        if name is None or name in self.arrays or os.path.exists(split_key(name)[0]):
            return []
        try:
            return find_columns(name, self.names)
        except ValueError:
            arrays = f"an array ({listing(self.arrays)}), " if len(self.arrays) > 1 else ""
            raise ValueError(
                f"{name!r} is not {arrays}a column ({column_choices(self.names)}) or a file"
            ) from None

    def companion(self, role: Role, name: str | None, size: int) -> np.ndarray | None:
        spare = {name: a for name, a in self.arrays.items() if name not in self.used}
        name = name or pick(role, spare, size, self.path)
        if name is None:
            return None
        if name in self.arrays:
            array, place = self.arrays[name], name
        elif self.columns_named(name):
            array, place = self.read(name).values, f"column {name}"
        else:
            values, note = read_companion(role, name, size)
            self.notes.append(note)
            return values
        self.used.add(name)
        self.notes.append(f"{role.name} from {place}")
        return converted(role, array, size, f"{self.path}: {place}")


@contextmanager
def _rereadable(path: str) -> Iterator[str]:
    """The path itself, or a copy of what a pipe holds."""
    if path != "-" and os.path.isfile(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with opened(path) as source, copy.open("wb") as stream:
            shutil.copyfileobj(source.stream, stream)
        yield str(copy)


def _likely_points(arrays: Arrays) -> str | None:
    """The one array of which all others could be labels or probabilities."""

    def describes(array: np.ndarray, size: int) -> bool:
        if array.dtype.kind not in "biuf" or size not in array.shape:
            return array.dtype.kind in "SU"
        is_whole = array.size == size and (array >= 0).all() and (array == array.round()).all()
        return bool(is_whole or np.isin(array, (0, 1)).all()) or PROBABILITIES.fits(array, size)

    def is_varied(array: np.ndarray) -> bool:
        return array.size > max(array.shape) or len(np.unique(array)) == array.size

    numeric = {name: a for name, a in arrays.items() if a.dtype.kind not in "SU"}
    likely = [
        name
        for name, a in numeric.items()
        if all(describes(b, max(a.shape)) for b in arrays.values() if b is not a)
    ]
    likely = [name for name in likely if len(likely) == 1 or is_varied(numeric[name])]
    return likely[0] if len(likely) == 1 else None  # the reader of tables lists the choices


def _refuse_hidden(role: Role, path: str, values: np.ndarray, numeric: list[int]) -> None:
    """Columns that look like labels or probabilities would silently count as dimensions."""
    size, d = values.shape
    if size < 4 or len(numeric) < 2:
        return
    binary = np.flatnonzero(np.isin(values, (0, 1)).all(axis=0)).tolist()
    for group in [[j] for j in range(d)] + [binary] * (1 < len(binary) < d):
        if role.fits(values[:, group], size):
            # A complex column has become two, so a group that is not first counts from the end.
            shift = d if group[0] else 0
            named = ",".join(str(numeric[(j - shift) % len(numeric)] + 1) for j in group)
            raise ValueError(
                f"{path}: column {named} could be {role.name} or a coordinate; give "
                f"--{role.name} {named}, or list the coordinates with --columns"
            )
