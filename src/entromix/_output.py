"""Output files that are either complete or untouched, in which users' text stays text."""

import csv
import io
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

FilePath = str | os.PathLike[str]

_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def printable(text: str) -> str:
    r"""Escape line breaks and control codes, so that users' text stays text in a terminal.

    >>> print(printable("a\x1b[31m\nb"))
    a\x1b[31m\nb
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def atomic_output(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary stream whose contents replace `path` only if the block ends without an error.

    A link is followed, and an existing file keeps its permissions. A pipe or device is written
    directly. A path that cannot be written raises a ValueError that names it.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with open(draft, "xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ValueError(printable(f"{path}: cannot write: {error.strerror or error}")) from error


def write_csv(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a UTF-8 table atomically, or to standard output if `path` is ``-``.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.

    >>> write_csv("-", ["layer", "value"], [["=A1", -1.5]])
    layer,value
    '=A1,-1.5
    """
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(map(_as_text, r) for r in (header, *rows))
    text = table.getvalue()
    if os.fspath(path) == "-":
        sys.stdout.write(text)
        return
    with atomic_output(path) as stream:
        # Excel reads UTF-8 as such only after a byte-order mark.
        stream.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _as_text(cell: object) -> object:
    if not isinstance(cell, str | os.PathLike):
        return cell
    text = printable(str(cell))
    formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula and not _SIGNED_NUMBER.fullmatch(text) else text
