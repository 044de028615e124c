"""The files of a training run: which they are, and what their names say of their epochs."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_NAMED = re.compile(
    r"(?:epoch|(?<![a-z])(?:ep|step|iteration|iter))s?[-_= ]?(\d+(?:\.\d+)?)", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<!layer)(?<!layer[-_])(?<!\d)(\d+)", re.IGNORECASE)


class Snapshot(NamedTuple):
    path: str
    epoch: int | float
    series: str
    """Where files share an epoch, the rest of the name, which tells them apart."""


def find_files(patterns: Iterable[str]) -> list[str]:
    """The files that these names and globs mean, each once, in natural order."""
    found: dict[str, str] = {}
    for pattern in patterns:
        if os.path.isdir(pattern):
            example = os.path.join(pattern, "*.npz")
            raise ValueError(f"{pattern} is a folder; name its files, as in '{example}'")
        matches = glob.iglob(os.path.expanduser(pattern), recursive=True)
        paths = [pattern] if os.path.isfile(pattern) else list(filter(os.path.isfile, matches))
        if not paths:
            raise ValueError(f"no file matches {pattern}")
        for path in paths:
            found.setdefault(os.path.abspath(path), path)
    return [found[path] for path in sorted(found, key=natural)]


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which 2 comes before 10.

    >>> sorted(["e10", "E9", "e2"], key=natural)
    ['e2', 'E9', 'e10']
    """
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def number_epochs(paths: Sequence[str]) -> tuple[list[Snapshot], bool]:
    """The files in order of epoch, and whether their names gave the epochs.

    The epoch is the number after a word such as "epoch", or else the first that varies from file
    to file. Failing both, the files are counted from 0.

    >>> [s.epoch for s in number_epochs(["run3_10.npz", "run3_9.npz"])[0]]
    [9, 10]
    """
    whole = [os.path.abspath(path) for path in paths]
    folder = os.path.commonpath([os.path.dirname(path) for path in whole])
    names = [os.path.splitext(os.path.relpath(path, folder))[0] for path in whole]
    if marks := _epoch_marks(names):
        epochs = [float(mark[1]) if "." in mark[1] else int(mark[1]) for mark in marks]
        names = [mark.string[: mark.start()] + mark.string[mark.end() :] for mark in marks]
    elif all("layer" in name.casefold() for name in names):
        epochs = [0] * len(names)
    else:
        epochs = list(range(len(names)))
    is_shared = len(set(epochs)) < len(epochs)
    series = [re.sub(r"([-_./ ])[-_./ ]+", r"\1", name).strip("-_./ ") for name in names]
    seen: dict[tuple[float, str], Snapshot] = {}
    for path, epoch, rest in zip(paths, epochs, series, strict=True):
        if other := seen.get((epoch, rest)):
            raise ValueError(f"{other.path} and {path} are both epoch {epoch}; leave one out")
        seen[epoch, rest] = Snapshot(path, epoch, rest * is_shared)
    return sorted(seen.values(), key=lambda snapshot: snapshot.epoch), bool(marks)


def _epoch_marks(names: list[str]) -> list[re.Match[str]]:
    for pattern in _NAMED, _NUMBER:
        found = [list(pattern.finditer(name)) for name in names]
        places = [list(marks) for marks in zip(*found, strict=False)]
        varying = [marks for marks in places if len({mark[1] for mark in marks}) > 1]
        if varying or (places and (pattern is _NAMED or len(names) == 1)):
            return varying[0] if varying else places[-1]
    return []
