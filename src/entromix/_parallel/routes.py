"""How a call, and the data that calls share, reach each kind of executor."""

import hashlib
import os
import pickle
import sys
import tempfile
import uuid
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

_SMALL_BYTES = 2**15  # cheaper to send with every call than to keep track of
_PIECE_BYTES = 2**23  # Dask warns of a message above 10 MB, which holds up its scheduler
_UNKNOWN_THREADS = 32

_sent: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def route_to(executor: Any) -> "Route":
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        return _DaskRoute(executor)
    return (_PoolRoute if isinstance(executor, ProcessPoolExecutor) else Route)(executor)


class Route:
    """Any executor. The shared data goes with every call, which between threads costs nothing."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor

    def threads(self) -> dict[Any, int]:
        """How many calls each worker runs at once. None stands for whichever worker is free."""
        return {None: getattr(self.executor, "_max_workers", None) or _UNKNOWN_THREADS}

    def share(self, shared: Any) -> Any:
        """What `submit` needs to give `shared` to a call."""
        return shared

    def submit(self, call: Callable[[Any], Any], held: Any, worker: Any) -> Any:
        return self.executor.submit(call, held)

    def cancel(self, futures: list[Any]) -> None:
        for future in futures:
            future.cancel()


class _PoolRoute(Route):
    """Processes of this machine. Large data waits in a private file, which each reads once."""

    def share(self, shared: Any) -> Any:
        data = pickle.dumps(shared, pickle.HIGHEST_PROTOCOL)
        return _Parcel(data) if len(data) <= _SMALL_BYTES else _once(shared, data, None, _Spool)

    def submit(self, call: Callable[[Any], Any], held: Any, worker: Any) -> Any:
        if isinstance(held, _Spool):
            return self.executor.submit(_call_with_file, call, held.path)
        return self.executor.submit(_call_with_parcel, call, held)


class _DaskRoute(Route):
    """Large data is the result of a task, so that, unlike scattered data, it outlives a worker."""

    def threads(self) -> dict[Any, int]:
        # An empty cluster gets work all the same, which is what makes an adaptive one grow.
        return self.executor.nthreads() or {None: _UNKNOWN_THREADS}

    def share(self, shared: Any) -> Any:
        data = self._pickled(shared)
        if len(data) <= _SMALL_BYTES:
            return _Parcel(data)
        return _once(shared, data, (self.executor.id, self.executor.generation), self._upload)

    def submit(self, call: Callable[[Any], Any], held: Any, worker: Any) -> Any:
        # Pickling here also keeps Dask from searching our tuples and strings for its own keys.
        data = self._pickled(call)
        parcel = _Parcel(data) if len(data) <= _PIECE_BYTES else self._upload(data, worker)
        return self._task("work", worker, _call_parcels, parcel, held)

    def cancel(self, futures: list[Any]) -> None:
        if futures and self.executor.status == "running":
            self.executor.cancel(futures)

    @staticmethod
    def _pickled(value: Any) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def _upload(self, data: bytes, worker: Any = None) -> Any:
        worker = worker or next(iter(self.threads()))
        pieces = [
            self._task("piece", worker, _join, _Parcel(data[start : start + _PIECE_BYTES]))
            for start in range(0, len(data), _PIECE_BYTES)
        ]
        return pieces[0] if len(pieces) == 1 else self._task("data", worker, _join, *pieces)

    def _task(self, name: str, worker: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        # Left to itself, Dask would queue every call on the one worker that has the data.
        wish = {"workers": [worker], "allow_other_workers": True} if worker else {}
        key = f"entromix-{name}-{uuid.uuid4().hex}"
        return self.executor.submit(function, *arguments, key=key, **wish)


def _once(shared: Any, data: bytes, destination: Hashable, send: Callable[[bytes], Any]) -> Any:
    """`send(data)`, or what that gave in an earlier round. Changed contents are sent afresh.

    The result is kept until `shared` dies or, since a tuple has no weak reference, a member does.
    """
    key = destination, hashlib.sha256(data).digest()
    if (held := _sent.get(key)) is None:
        held = _sent[key] = send(data)
        members = shared if isinstance(shared, tuple) else (shared,)
        keeper = [held]
        for member in members:
            if type(member).__weakrefoffset__ and not callable(member):
                weakref.finalize(member, keeper.clear)
    return held


class _Parcel:
    """A pickled value, which a worker opens once and passes on to other workers unopened."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self.data)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Parcel, (self.data,)

    def __sizeof__(self) -> int:
        return 2 * len(self.data)  # once opened; Dask plans its memory by this


class _Spool:
    """A temporary file that lasts as long as this object."""

    def __init__(self, data: bytes) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix=f"entromix-{uuid.uuid4().hex}-")
        weakref.finalize(self, _remove, self.path, os.getpid())
        with open(descriptor, "wb") as stream:
            stream.write(data)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker inherits the finalizer
        with suppress(OSError):
            os.remove(path)


@lru_cache(maxsize=1)
def _read(path: str) -> Any:
    return pickle.loads(Path(path).read_bytes())


def _join(*pieces: _Parcel) -> _Parcel:
    return _Parcel(b"".join(piece.data for piece in pieces))


def _call_with_file(call: Callable[[Any], Any], path: str) -> Any:
    return call(_read(path))


def _call_with_parcel(call: Callable[[Any], Any], shared: _Parcel) -> Any:
    return call(shared.value)


def _call_parcels(call: _Parcel, shared: _Parcel) -> Any:
    return call.value(shared.value)
