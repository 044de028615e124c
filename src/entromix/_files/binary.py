"""The arrays of .npy, .npz and .mat files: listed from their headers, and loaded on demand."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Literal

import numpy as np

from entromix._files.source import PICKLE, WORKBOOK, Source, listing

MAX_BYTES = 2**33  # for one array, with its numbers as float64
LONE_KEY = "array"  # the name of the only array of a text or .npy file

Content = Literal["numbers", "text", "objects"]
_OBJECTS = (
    "holds objects, records, cells or a struct, which are never unpickled or unpacked; save plain "
    "arrays: numpy.save('x.npy', numpy.asarray(x, float)), or in MATLAB save('x.mat', 'X')"
)
_MATLAB_CONTENT: dict[str, Content] = {
    "char": "text",
    **dict.fromkeys(("double", "single", "logical", "sparse"), "numbers"),
    **{f"{sign}int{bits}": "numbers" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Entry:
    """An array that has not been read yet."""

    name: str
    shape: tuple[int, ...]
    content: Content
    reader: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def load(self) -> np.ndarray:
        """Read the array, in the type in which it is stored."""
        if self.content == "objects":
            raise ValueError(f"{self.name} {_OBJECTS}")
        with _damage_reported(f"{self.name} is"):
            return self.reader()

    def __str__(self) -> str:
        shape = " × ".join(map(str, self.shape)) if self.size != 1 else "scalar"
        return f"{self.name} ({shape if self.content == 'numbers' else self.content})"


class _RefusalError(ValueError):
    """Our own verdict on a header, as opposed to a library's failure to parse it."""


@contextmanager
def _damage_reported(subject: str) -> Iterator[None]:
    try:
        yield
    except (_RefusalError, MemoryError):
        raise
    except Exception as error:  # the parsers raise a dozen unrelated types for a broken file
        detail = "" if isinstance(error, zlib.error | IndexError) else f" ({error})"
        raise ValueError(f"{subject} cut off or damaged{detail}; copy or save it again") from error


def list_arrays(source: Source) -> dict[str, Entry]:
    """Every array of a binary file, by name."""
    with _damage_reported("is"):
        if source.format == "npy":
            size = source.stream.seek(0, io.SEEK_END)
            entries = [_npy_entry(LONE_KEY, lambda: _rewound(source.stream), size)]
        else:
            entries = list(
                (_npz_entries if source.format == "npz" else _mat_entries)(source.stream)
            )
    return {entry.name: entry for entry in entries}


def choose(entries: dict[str, Entry], key: str | None, how: str, *, text: bool = False) -> Entry:
    """The array named `key`, or the only one that could be meant. `how` is the way to name one."""
    if key is not None:
        if key not in entries:
            raise ValueError(f"has no array {key!r}; it holds {listing(entries.values())}")
        return entries[key]
    usable = [
        e for e in entries.values() if e.content == "numbers" or (text and e.content == "text")
    ]
    candidates = [entry for entry in usable if entry.size > 1] or usable
    if len(candidates) > 1:
        raise ValueError(f"holds several arrays; choose one with {how}: {listing(candidates)}")
    if candidates:
        return candidates[0]
    for entry in entries.values():
        if entry.content == "objects":
            return entry  # loading it explains how to export
    raise ValueError(f"has no array of numbers; it holds {listing(entries.values()) or 'nothing'}")


def check_finite(name: str, array: np.ndarray) -> None:
    """Refuse NaN and infinity, with the place of the first."""
    if array.dtype.kind in "fc" and not (finite := np.isfinite(array)).all():
        index = np.unravel_index(finite.argmin(), array.shape)
        axes = ("row", "column") if array.ndim <= 2 else ("index",) * array.ndim
        place = "".join(f", {axis} {i + 1}" for axis, i in zip(axes, index, strict=False))
        raise ValueError(f"{name}{place}: {array[index]} is not finite; replace or remove it")


def _rewound(stream: IO[bytes]) -> IO[bytes]:
    stream.seek(0)
    return stream


def _check_claim(name: str, shape: tuple[int, ...], item_bytes: int = 8) -> None:
    if math.prod(max(length, 1) for length in shape) * max(item_bytes, 8) > MAX_BYTES:
        raise _RefusalError(
            f"{name} claims the shape {shape}, above the limit of {MAX_BYTES >> 30} GiB "
            "as float64; save a part of it"
        )


def _npy_entry(name: str, open_stream: Callable[[], IO[bytes]], size: int) -> Entry:
    npy, stream = np.lib.format, open_stream()
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    _check_claim(name, shape, dtype.itemsize)
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if not dtype.hasobject and size != needed:
        fault = "is cut off" if size < needed else "is followed by more data; use numpy.savez"
        raise _RefusalError(f"{name} of shape {shape} takes {needed} bytes, not {size}: it {fault}")
    content: Content = (
        "numbers" if dtype.kind in "biufc" else "text" if dtype.kind in "SU" else "objects"
    )
    return Entry(name, shape, content, lambda: npy.read_array(open_stream(), allow_pickle=False))


def _npz_entries(stream: IO[bytes]) -> Iterator[Entry]:
    archive = zipfile.ZipFile(stream)
    names = archive.namelist()
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        raise _RefusalError(WORKBOOK)
    if any(name.endswith(".pkl") for name in names):
        raise _RefusalError(PICKLE)
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    if names and not members:
        raise _RefusalError(f"is a zip archive of {listing(names, 3)}; unpack it first")
    for member in members:
        name = member.filename.removesuffix(".npy")
        yield _npy_entry(name, partial(archive.open, member), member.file_size)


def _mat_entries(stream: IO[bytes]) -> Iterator[Entry]:
    from scipy.io import matlab

    def load(part: IO[bytes], name: str) -> np.ndarray:
        value = matlab.loadmat(_rewound(part), variable_names=[name], spmatrix=False)[name]
        return value if isinstance(value, np.ndarray) else value.toarray()

    parts = [("", stream)]
    if matlab.matfile_version(stream)[0] == 1:
        _check_mat_length(stream)
        # One file per variable, because whosmat cannot list past a MATLAB string or object.
        parts = matlab.varmats_from_mat(stream)
    for label, part in parts:
        try:
            variables = matlab.whosmat(part)
        except TypeError:
            variables = [(label if label != "None" else "a MATLAB object", (), "opaque")]
        for name, shape, matlab_class in variables:
            if not name.startswith("__"):
                _check_claim(name, shape)
                content = _MATLAB_CONTENT.get(matlab_class, "objects")
                yield Entry(name, shape, content, partial(load, part, name))


def _check_mat_length(stream: IO[bytes]) -> None:
    """SciPy lists what it finds before a cut, so follow the variables' stated lengths first."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(126)
    order: Literal["little", "big"] = "little" if stream.read(2) == b"IM" else "big"
    end = 128
    while end < size:
        stream.seek(end)
        end += 8 + int.from_bytes(stream.read(8)[4:], order)
    if end > size:
        raise _RefusalError(f"is cut off at byte {size} of at least {end}; copy or save it again")
