"""This machine's cores: how many a job may use, and a pool that keeps to that number."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_in_task = ContextVar("in_task", default=False)


def thread_count() -> int:
    """`ENTROMIX_THREADS`, or else the number of cores that this process may use; 1 in a task."""
    if _in_task.get():
        return 1
    setting = os.environ.get("ENTROMIX_THREADS")
    if not setting:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return cores or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"ENTROMIX_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)


def on_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order."""
    if (threads := min(len(tasks), thread_count())) <= 1:
        yield from map(function, tasks)
        return
    # A pool that outlived the call would hang in a forked child.
    with serial_blas(), ThreadPoolExecutor(threads, "entromix", _in_task.set, (True,)) as pool:
        yield from _in_order((pool.submit(function, task) for task in tasks), 8 * threads)


@contextmanager
def one_core() -> Iterator[None]:
    """For a task on someone else's worker, whose neighbours have the other cores."""
    token = _in_task.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _in_task.reset(token)


def _in_order(futures: Iterable[Future[Result]], window: int) -> Iterator[Result]:
    """Keep `window` tasks in flight, and cancel them on Ctrl-C or an error."""
    pending: deque[Future[Result]] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _SerialBlas:
    """Holds BLAS to one thread while any caller asks, since its idle threads spin on our cores.

    The setting is process-wide, so overlapping callers are counted.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @contextmanager
    def __call__(self, needed: bool = True) -> Iterator[None]:
        if not needed:  # small products never start BLAS threads
            yield
            return
        with self._lock:
            if self._users == 0:
                self._limit = _controller("scipy.linalg" in sys.modules).limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


@cache
def _controller(has_scipy: bool) -> Any:
    """The BLAS libraries loaded so far. SciPy brings a second one, so it prompts a new search."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()
