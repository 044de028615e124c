"""How a call, and the data that calls share, reach each kind of executor."""

import hashlib
import os
import pickle
import sys
import tempfile
import time
import uuid
import warnings
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from entromix._cached import cached_property

_SMALL_BYTES = 2**15  # cheaper to send with every call than to keep track of
_QUIET_BYTES = 2**23  # Dask warns of a message above 10 MB
_SLOW_BYTES_PER_SECOND = 5e7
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

    def threads(self) -> int:
        """How many calls can run at once."""
        return getattr(self.executor, "_max_workers", None) or _UNKNOWN_THREADS

    def share(self, shared: Any, calls: int) -> Any:
        """What `submit` needs to give `shared` to at most this many calls."""
        return shared

    def submit(self, call: Callable[[Any], Any], held: Any) -> Any:
        return self.executor.submit(call, held)

    def cancel(self, futures: list[Any]) -> None:
        for future in futures:
            future.cancel()


class _PoolRoute(Route):
    """Processes of this machine. Large data waits in a private file, which each reads once."""

    def share(self, shared: Any, calls: int) -> Any:
        data = pickle.dumps(shared, pickle.HIGHEST_PROTOCOL)
        return _Parcel(data) if len(data) <= _SMALL_BYTES else _once(shared, data, None, _Spool)

    def submit(self, call: Callable[[Any], Any], held: Any) -> Any:
        if isinstance(held, _Spool):
            return self.executor.submit(_call_with_file, call, held.path)
        return self.executor.submit(_call_with_parcel, call, held)


class _DaskRoute(Route):
    """Large data is the result of a task, so that, unlike scattered data, it outlives a worker."""

    def threads(self) -> int:
        # An empty cluster gets work all the same, which is what makes an adaptive one grow.
        return sum(self.executor.nthreads().values()) or _UNKNOWN_THREADS

    def share(self, shared: Any, calls: int) -> Any:
        data = self._pickled(shared)
        if len(data) <= _SMALL_BYTES:
            return _Parcel(data)
        cluster = self.executor.id, self.executor.generation
        upload = _once(shared, data, cluster, lambda data: _Upload(self._task("data", _hold, data)))
        if calls > 1:
            upload.spread(self.executor, calls, 1 + len(data) / _SLOW_BYTES_PER_SECOND)
        return upload

    def submit(self, call: Callable[[Any], Any], held: Any) -> Any:
        # Pickling here also keeps Dask from searching our tuples and strings for its own keys.
        shared = held.future if isinstance(held, _Upload) else held
        return self._task("work", _call_parcels, self._pickled(call), shared)

    def cancel(self, futures: list[Any]) -> None:
        if futures and self.executor.status == "running":
            self.executor.cancel(futures)

    def _task(self, name: str, function: Callable[..., Any], data: bytes, *others: Any) -> Any:
        with warnings.catch_warnings() if len(data) > _QUIET_BYTES else nullcontext():
            if len(data) > _QUIET_BYTES:  # the scheduler is meant to keep a copy
                warnings.filterwarnings("ignore", "Sending large graph")
            return self.executor.submit(function, _Parcel(data), *others, key=_key(name))

    @staticmethod
    def _pickled(value: Any) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL)


class _Upload:
    """Data on a Dask cluster, which stays there for as long as this object lives."""

    def __init__(self, future: Any) -> None:
        self.future, self._pins = future, list[Any]()

    def spread(self, client: Any, most: int, patience: float) -> None:
        """Have workers fetch the data, or Dask would queue all calls on the one that holds it.

        The calls themselves must name no worker: should it die, they could wait for ever.
        """
        workers = list(client.nthreads())
        self._pin(client, min(most, len(workers)))
        holders = client.who_has([self.future]).get(self.future.key, ())
        lacking = [worker for worker in workers if worker not in holders]
        errands = [
            client.submit(bool, self.future, key=_key("fetch"), workers=[worker])
            for worker in lacking[: max(0, most - len(holders))]
        ]
        deadline = time.monotonic() + patience
        with suppress(TimeoutError):
            for errand in errands:
                errand.exception(max(deadline - time.monotonic(), 1e-3))

    def _pin(self, client: Any, copies: int) -> None:
        """Between rounds Dask keeps one copy for each task that waits on the data, so some do."""
        if missing := range(len(self._pins), copies):
            never = client.submit(bool, key=_key("never"), resources={"entromix-never": 1})
            self._pins += [client.submit(max, self.future, never, key=_key("pin")) for _ in missing]


def _key(name: str) -> str:
    return f"entromix-{name}-{uuid.uuid4().hex}"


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


def _hold(parcel: _Parcel) -> _Parcel:
    return parcel


def _call_with_file(call: Callable[[Any], Any], path: str) -> Any:
    return call(_read(path))


def _call_with_parcel(call: Callable[[Any], Any], shared: _Parcel) -> Any:
    return call(shared.value)


def _call_parcels(call: _Parcel, shared: _Parcel) -> Any:
    return call.value(shared.value)
