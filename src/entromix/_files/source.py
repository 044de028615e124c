"""Opening a user's file, telling its format from its first bytes, and naming it in errors."""

import io
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from entromix._output import FilePath, printable

Format = Literal["text", "npy", "npz", "mat"]

PICKLE = (
    "is a pickle, which can run code and is never loaded; where it was made, export the arrays: "
    "numpy.savez('model.npz', weights=m.weights_, means=m.means_, covariances=m.covariances_) "
    "for a mixture, numpy.save for a table"
)
WORKBOOK = "is a spreadsheet workbook; save the sheet as CSV"
_SAVE_V7 = "save it again with save('-v7', 'file.mat')"
_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy_reg\n", b"cnumpy."): PICKLE,
    (b"\xd0\xcf\x11\xe0",): WORKBOOK,
    (b"MATLAB 7.",): f"is a MATLAB v7.3 (HDF5) file; {_SAVE_V7}",
    (b"# Created by Octave", b"Octave-1-"): f"is in Octave's own format; {_SAVE_V7}",
    (b"\x89HDF",): "is an HDF5 file; export the array with numpy.save",
    (b"PAR1", b"ARROW1"): "is a Parquet or Arrow file; export it as CSV or with numpy.save",
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed; unpack it first",
}


class FileError(ValueError):
    """A fault whose message already names its file."""


@dataclass(frozen=True)
class Source:
    """An open file that can be read more than once."""

    stream: IO[bytes]
    format: Format

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text from its start. Bytes that are not Unicode become escapes, and stay distinct."""
        self.stream.seek(0)
        encoding = json.detect_encoding(self.stream.read(4))
        self.stream.seek(0)
        reader = io.TextIOWrapper(self.stream, encoding, errors="backslashreplace")
        try:
            yield reader
        finally:
            reader.detach()


@contextmanager
def opened(path: FilePath) -> Iterator[Source]:
    """Open `path` (``-`` is standard input), and put its name on every error in the block."""
    piped = os.fspath(path) == "-"
    name = "standard input" if piped else os.fspath(path)
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
            if piped or not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            yield Source(stream, _format(stream, Path(name).suffix.lower()))
    except FileError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(printable(f"{name}: {reason}")) from error


def _format(stream: IO[bytes], suffix: str) -> Format:
    stream.seek(0)
    start = stream.read(128)
    stream.seek(0)
    if not start:
        raise ValueError("is empty")
    for signatures, advice in _REFUSED.items():
        if start.startswith(signatures):
            raise ValueError(advice)
    if start.startswith(b"\x93NUM"):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    # Version 4 of the format has no signature, and `save -ascii` writes text under the same suffix.
    if b"MATLAB 5.0 MAT".startswith(start[:14]) or (suffix == ".mat" and b"\0\0" in start[:4]):
        return "mat"
    if suffix in (".pkl", ".pickle", ".joblib"):
        raise ValueError(PICKLE)
    if b"\0" in start and json.detect_encoding(start) == "utf-8" and b"\n" not in start:
        raise ValueError("is not text, .npy, .npz or .mat; save it as one of these")
    return "text"


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join the first few items for a message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """``1 row``, ``2 rows``."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
