"""Labels and probabilities of a constellation's points: telling them apart, and reading them."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from entromix._files.binary import LONE_KEY, list_arrays
from entromix._files.labels import split_key
from entromix._files.source import listing, opened
from entromix._files.table import read_arrays, read_table
from entromix.channel._constellations import as_bits

Arrays = dict[str, np.ndarray]


class Role(NamedTuple):
    """Something that a file may hold for each point."""

    name: str
    headings: tuple[str, ...]
    convert: Callable[[np.ndarray, int], np.ndarray]
    fits: Callable[[np.ndarray, int], bool]  # whether an array is this, unasked
    identity: Callable[[np.ndarray], object]  # equal for arrays that give the same rates


def _is_labelling(array: np.ndarray, size: int) -> bool:
    """Whether the array gives every point a word of its own, with few bits to spare."""
    try:
        bits = as_bits(array, size)
    except ValueError:
        return False
    is_tight = bits.shape[1] <= (size - 1).bit_length() or array.size > size
    return is_tight and len(np.unique(bits, axis=0)) == size


def _as_weights(array: np.ndarray, size: int) -> np.ndarray:
    if array.size != size:
        raise ValueError(f"there are {array.size} probabilities for {size} points")
    return array.ravel()


def _is_distribution(array: np.ndarray, size: int) -> bool:
    is_vector = array.dtype.kind == "f" and array.size == size and size in array.shape
    return is_vector and array.min() >= 0 and abs(array.sum() - 1) < 0.01


LABELS = Role(
    "labels",
    ("label", "labels", "bits", "word", "labeling", "labelling"),
    as_bits,
    _is_labelling,
    lambda bits: frozenset(column.tobytes() for column in bits.T),
)
PROBABILITIES = Role(
    "probabilities",
    ("p", "px", "prob", "probability", "probabilities", "pmf", "weight", "weights"),
    _as_weights,
    _is_distribution,
    np.ndarray.tobytes,
)


def read_companion(role: Role, source: str, size: int) -> tuple[np.ndarray, str]:
    """Labels or probabilities from FILE or FILE:NAME, and words for where they were."""
    path, name = split_key(source)
    arrays = all_arrays(path) or read_arrays(path)
    if name is not None and list(arrays) == [LONE_KEY]:
        arrays = {name: read_table(path, columns=name).values}
    if name is not None and name not in arrays:
        raise ValueError(f"{path}: has no array {name!r}; it holds {listing(arrays)}")
    name = name or (next(iter(arrays)) if len(arrays) == 1 else pick(role, arrays, size, path))
    if name is None:
        raise ValueError(
            f"{path}: no array looks like {role.name} of {size} points; choose with "
            f"--{role.name} FILE:NAME from {listing(arrays)}"
        )
    place = str(path) if name == LONE_KEY else f"{path}:{name}"
    return converted(role, arrays[name], size, place), f"{role.name} from {place}"


def all_arrays(path: str | os.PathLike[str]) -> Arrays:
    """The numbers and strings of a binary file that are more than one value; nothing for text."""
    with opened(path) as source:
        entries = {} if source.format == "text" else list_arrays(source)
        arrays = {e.name: e.load() for e in entries.values() if e.content != "objects"}
    return {name: array for name, array in arrays.items() if array.size > 1}


def pick(role: Role, arrays: Arrays, size: int, path: object) -> str | None:
    fitting = [name for name, array in arrays.items() if role.fits(array, size)]
    if len({role.identity(role.convert(arrays[name], size)) for name in fitting}) > 1:
        raise ValueError(
            f"{path}: several arrays could be the {role.name}; choose one with "
            f"--{role.name} NAME or FILE:NAME: {listing(fitting)}"
        )
    return max(fitting, key=lambda name: arrays[name].size, default=None)


def converted(role: Role, array: np.ndarray, size: int, place: str) -> np.ndarray:
    try:
        return role.convert(array, size)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
