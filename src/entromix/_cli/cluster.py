"""Connects to a Dask scheduler, and turns what can go wrong with a cluster into one line."""

import socket
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit

from entromix import __version__
from entromix._cli.output import remark

_PATIENCE = 10  # seconds, for a host that neither answers nor refuses


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`. Leaving the block withdraws its tasks."""
    endpoint = _endpoint(address)
    try:
        import distributed
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        # Dask alone would keep trying a closed port until its time ran out.
        socket.create_connection(endpoint, _PATIENCE).close()
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:  # the last two are for TLS settings
        reason = getattr(error, "strerror", None) or error
        raise ConnectionError(f"no Dask scheduler answers at {address}: {reason}") from None
    try:
        _check_installation(client)
        yield client
    except distributed.KilledWorker:
        raise MemoryError(
            "one task killed several workers in turn, most likely by running out of memory; "
            "give each thread more"
        ) from None
    except CancelledError:
        raise ConnectionError(f"the scheduler at {address} stopped or dropped the work") from None
    finally:
        client.close()


def _endpoint(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.hostname and parts.port and parts.scheme in ("tcp", "tls"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError(
        f"--scheduler takes HOST:PORT, tcp://HOST:PORT or tls://HOST:PORT, but got {address!r}"
    )


def _check_installation(client: Any) -> None:
    """Another version could give other numbers. The scheduler needs ours to unpack the tasks."""
    try:
        workers = client.run(metadata.version, "entromix")
        found = {client.run_on_scheduler(metadata.version, "entromix"), *workers.values()}
    except metadata.PackageNotFoundError:
        found = {"none"}
    if others := found - {__version__}:
        raise ImportError(
            f"the scheduler and every worker need entromix {__version__}, but one has {min(others)}"
        )
    if not workers:
        remark("the cluster has no workers yet; waiting for one")
