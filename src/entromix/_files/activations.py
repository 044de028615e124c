"""Saved activations: which arrays of each file are layers, and their rows and labels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from entromix._files.binary import LONE_KEY, Entry, check_finite, choose, list_arrays
from entromix._files.epochs import Snapshot, find_files, number_epochs
from entromix._files.labels import from_array, read_labels, split_key
from entromix._files.source import Source, counted, listing, opened

_LABEL_NAMES = ("y", "label", "labels", "target", "targets", "class", "classes")


class Layer(NamedTuple):
    path: str
    epoch: int | float
    name: str
    rows: np.ndarray  # (n, d), in the type in which they were saved
    classes: np.ndarray | None  # (n,) numbered from 0


class Activations:
    """The layers of a run. Every file is checked at once, and arrays are then read one at a time.

    Parameters
    ----------
    patterns
        File names and globs.
    labels
        ``FILE``, ``FILE:NAME``, or the name of an array that each file has.
    chosen
        The names of the arrays to use, in place of all that can be layers.
    transpose
        Whether the inputs lie along the last axis.
    """

    def __init__(
        self, patterns: Sequence[str], labels: str | None, chosen: list[str] | None, transpose: bool
    ) -> None:
        self._chosen, self._axis = chosen, -1 if transpose else 0
        self._labels: np.ndarray | None = None
        self._label_key: str | None = None
        self._aside: dict[str, None] = {}
        self.paths = paths = find_files(patterns)
        if labels is not None:
            paths = self._find_labels(labels)
        snapshots, is_named = number_epochs(paths)
        self._plans = [(snapshot, self._plan(snapshot.path)) for snapshot in snapshots]
        self.count = sum(len(names) for _, names in self._plans)
        span = " to ".join(dict.fromkeys(str(snapshots[i].epoch) for i in (0, -1)))
        layers = {_title(snapshot, name): None for snapshot, names in self._plans for name in names}
        notes = [
            f"{counted(len(paths), 'file')}, epoch {span}"
            + " (not from the names)" * (not is_named),
            f"layers {listing(layers)}",
            f"labels from {labels}" if labels else "no --labels, so no I(Y;T)",
        ]
        if self._aside:
            notes.append(f"set aside: {listing(self._aside)}")
        self.description = "; ".join(notes)

    def __iter__(self) -> Iterator[Layer]:
        for snapshot, names in self._plans:
            with opened(snapshot.path) as source:
                entries = _entries(source)
                classes = self._labels_of(entries)
                for name in names:
                    rows = self._rows(choose(entries, name, "--layers"))
                    yield Layer(
                        snapshot.path, snapshot.epoch, _title(snapshot, name), rows, classes
                    )

    def _find_labels(self, labels: str) -> list[str]:
        """Settle where the labels come from, and return the files that remain for activations."""
        file, key = split_key(labels)
        if labels != "-" and not os.path.exists(file):
            self._label_key = labels
            return self.paths
        is_labels = {path: labels != "-" and os.path.samefile(path, file) for path in self.paths}
        paths = [path for path in self.paths if not is_labels[path]]
        if key is not None and any(is_labels.values()):
            with opened(file) as source:  # it may hold layers too
                entries = [] if source.format == "text" else [*list_arrays(source).values()]
                if any(e.name != key and len(e.shape) > 1 and min(e.shape) > 1 for e in entries):
                    paths = self.paths
        if not paths:
            raise ValueError(f"{file} holds the labels; name the activations too")
        self._aside |= {f"{path} (the labels)": None for path in self.paths if path not in paths}
        found = read_labels(labels)
        with opened(paths[0]) as source:
            counts = set(map(self._length, _entries(source).values()))
        if len(found) not in counts and len(found) - 1 in counts and labels != "-":
            found = read_labels(labels, count=len(found) - 1)  # under a heading
        self._labels = _numbered(found)
        self.paths = [*self.paths, str(file)]
        return paths

    def _labels_of(self, entries: dict[str, Entry]) -> np.ndarray | None:
        if (key := self._label_key) is None:
            return self._labels
        if key not in entries:
            raise ValueError(
                f"--labels {key} is neither a file nor one of its arrays: "
                f"{listing(entries.values())}"
            )
        return _numbered(from_array(key, entries[key].load()))

    def _plan(self, path: str) -> list[str]:
        """The names of one file's layers."""
        with opened(path) as source:
            entries = _entries(source)
            labels = self._labels_of(entries)
            if self._chosen:
                arrays = [choose(entries, name, "--layers") for name in self._chosen]
            else:
                arrays = [e for e in entries.values() if self._may_be_layer(e, labels)]
            if not arrays:
                for entry in entries.values():
                    if entry.content == "objects":
                        entry.load()  # explains how to export
                raise ValueError(f"has no layer; it holds {listing(entries.values()) or 'nothing'}")
            n = self._usual_length(arrays) if labels is None else len(labels)
            layers = [e for e in arrays if self._length(e) == n and e.content == "numbers"]
            others = [entry for entry in arrays if entry not in layers]
            if not layers or (others and self._chosen):
                turned = any(entry.shape[-1 - self._axis :][:1] == (n,) for entry in others)
                hint = f"; {'leave out' if self._axis else 'give'} --transpose" * turned
                wanted = counted(n, "input" if labels is None else "label")
                raise ValueError(f"{listing(others)} must have a row for each of {wanted}{hint}")
            self._aside |= {f"{entry} for want of {n} rows": None for entry in others}
            return [entry.name for entry in layers]

    def _may_be_layer(self, entry: Entry, labels: np.ndarray | None) -> bool:
        if entry.content != "numbers" or entry.size <= 1:
            reason = str(entry)
        elif kind := self._label_kind(entry, labels):
            reason = f"{entry.name} ({kind})"
        else:
            return True
        self._aside[reason] = None
        return False

    def _label_kind(self, entry: Entry, labels: np.ndarray | None) -> str:
        """What to call an array that holds labels; empty for any other."""
        if entry.name == self._label_key:
            return "the labels"
        is_named = entry.name.casefold() in _LABEL_NAMES
        # Under another name, only an array of the labels' size, plain or one-hot, is worth reading.
        sizes = () if labels is None else (len(labels), len(labels) * len(np.unique(labels)))
        if not is_named and (entry.size not in sizes or entry.name == LONE_KEY):
            return ""
        array = entry.load()
        try:
            found = from_array(entry.name, array)
        except ValueError:
            return ""
        if labels is None:
            return f"labels? give --labels {entry.name}"
        if np.array_equal(_numbered(found), labels):
            return "the labels"
        return "labels that differ from --labels" * is_named

    def _length(self, entry: Entry) -> int:
        """The number of inputs. A vector may be a row or a column, as MATLAB has no other."""
        is_vector = entry.size in entry.shape and len(entry.shape) <= 2
        return entry.size if is_vector or not entry.shape else entry.shape[self._axis]

    def _usual_length(self, arrays: list[Entry]) -> int:
        matrices = [entry for entry in arrays if entry.size not in entry.shape]
        (n, votes), *rest = Counter(map(self._length, matrices or arrays)).most_common(2)
        if rest and rest[0][1] == votes:
            raise ValueError(
                f"{listing(arrays)} differ in their number of rows; say which are layers with "
                "--layers or --labels, or give --transpose if the inputs are the columns"
            )
        return n

    def _rows(self, entry: Entry) -> np.ndarray:
        array = entry.load()
        check_finite(entry.name, array)
        rows = np.moveaxis(array, self._axis, 0).reshape(self._length(entry), -1)
        return np.hstack([rows.real, rows.imag]) if np.iscomplexobj(rows) else rows


def _entries(source: Source) -> dict[str, Entry]:
    if source.format == "text":
        raise ValueError("is text; save activations as .npz, .npy or .mat, or use entromix smooth")
    return list_arrays(source)


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _title(snapshot: Snapshot, name: str) -> str:
    if not snapshot.series:
        return name
    return snapshot.series if name == LONE_KEY else f"{snapshot.series}:{name}"
