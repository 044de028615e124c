"""Finished results on disk, each filed under a digest of all that went into it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from entromix._output import FilePath, atomic_output, printable

VERSION = 1


class Store:
    """One JSON file for each result. A file is whole or absent, so runs may share a folder."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = f"cannot keep results there: {error.strerror}; choose a folder with --store"
            raise ValueError(printable(f"{folder}: {reason}")) from error

    def get(self, recipe: dict[str, Any]) -> Any:
        """The result kept for `recipe`. None if there is none, or it is not as it was written."""
        try:
            record = json.loads(self._path(recipe).read_bytes())
            return record["result"] if record == _record(recipe, record["result"]) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def put(self, recipe: dict[str, Any], result: Any) -> None:
        with atomic_output(self._path(recipe)) as stream:
            stream.write(json.dumps(_record(recipe, result), indent=2).encode())

    def _path(self, recipe: dict[str, Any]) -> Path:
        return self.folder / f"{_digest([VERSION, recipe])}.json"


def fingerprint(array: np.ndarray) -> str:
    """The SHA-256 of an array's type, shape and elements."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()


def _record(recipe: dict[str, Any], result: Any) -> dict[str, Any]:
    return {"version": VERSION, "recipe": recipe, "result": result, "checksum": _digest(result)}


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
